/** An error for the user. It has no stack trace, because Pulumi would print it. */
export class Failure extends Error {
  constructor(message: string) {
    super(message);
    this.stack = "";
  }
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Like Promise.all, but nothing is still running when it rejects. */
export async function awaitAll<T>(promises: Iterable<Promise<T>>): Promise<T[]> {
  const results = await Promise.allSettled(promises);
  return results.map((result) => {
    if (result.status === "rejected") throw result.reason;
    return result.value;
  });
}
