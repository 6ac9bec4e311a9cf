/** The duration of `operation` in seconds, with its result. */
export async function measureDuration<T>(operation: () => Promise<T>): Promise<{ seconds: number; result: T }> {
  const start = performance.now();
  const result = await operation();
  return { seconds: (performance.now() - start) / 1000, result };
}
