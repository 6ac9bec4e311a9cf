// Uses the global timers only, so that tests can run hours of rollouts on a fake clock.
import pWaitFor from "p-wait-for";

export interface WaitOptions {
  timeoutMs: number;
  intervalMs: number;
  signal?: AbortSignal;
}

/** Resolves early, without an error, when `signal` aborts. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await pWaitFor(() => true, { interval: Math.max(ms, 0), before: false, signal }).catch(() => {});
}

/**
 * Resolves to the first result of `condition` that is neither undefined nor false, or to undefined after `timeoutMs` or
 * an abort. `condition` runs at least once, and is never abandoned while it runs, because it may write.
 */
export function waitUntil<T>(
  condition: () => Promise<T | undefined | false>,
  { timeoutMs, intervalMs, signal }: WaitOptions,
): Promise<T | undefined> {
  const deadlineMs = Date.now() + timeoutMs;
  return pWaitFor<T | undefined>(
    async () => {
      const result = await condition();
      if (result !== undefined && result !== false) return pWaitFor.resolveWith(result);
      return (Date.now() >= deadlineMs || Boolean(signal?.aborted)) && pWaitFor.resolveWith(undefined);
    },
    { interval: Math.min(intervalMs, timeoutMs) },
  );
}
