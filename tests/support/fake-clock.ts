// A fake clock that jumps to its next timer whenever nothing else can make progress.
import { type Clock, install } from "@sinonjs/fake-timers";

/** A Monday, at noon. */
const FIXED_START_MS = Date.UTC(2027, 0, 4, 12);
const MAX_DURATION_MS = 365 * 86_400_000;

let clock: Clock | undefined;
const pendingIo = new Set<Promise<unknown>>();

/** Replaces `Date` and `setTimeout`. Time then passes only in `runOnFakeClock`. */
export function installFakeClock(now = Date.now()): void {
  clock ??= install({ now, toFake: ["setTimeout", "clearTimeout", "Date"], shouldClearNativeTimers: true });
}

export function uninstallFakeClock(): void {
  clock?.uninstall();
  clock = undefined;
}

function getClock(): Clock {
  if (!clock) throw new Error("The fake clock is not installed: use createInProcessFixture.");
  return clock;
}

export function setFakeTime(time: string): void {
  getClock().setSystemTime(new Date(time));
}

/** Stops the fake clock until real I/O has finished, so that no timeout expires during it. */
export function pauseClockDuring<T>(io: Promise<T>): Promise<T> {
  pendingIo.add(io);
  return io.finally(() => pendingIo.delete(io));
}

/** Advances the clock until `operation` settles. */
export async function runOnFakeClock<T>(operation: Promise<T>): Promise<T> {
  const clock = getClock();
  let isSettled = false;
  void Promise.allSettled([operation]).then(() => {
    isSettled = true;
  });
  for (let elapsedMs = 0; elapsedMs < MAX_DURATION_MS; ) {
    await new Promise(setImmediate);
    if (isSettled) return operation;
    if (pendingIo.size > 0) await Promise.allSettled(pendingIo);
    else if (clock.countTimers() === 0) throw new Error("Deadlock: the operation is pending, and no timer is set.");
    else elapsedMs += -clock.now + clock.next();
  }
  throw new Error("The operation has not finished after a year on the fake clock.");
}

/** Runs `operation` on a fake clock of its own, which starts at a fixed time so that the run can be reproduced. */
export function runWithFakeClock<T>(operation: () => Promise<T>): Promise<T> {
  installFakeClock(FIXED_START_MS);
  // The client's retries have jitter.
  const { random } = Math;
  Math.random = () => 0.5;
  return runOnFakeClock(operation()).finally(() => {
    Math.random = random;
    uninstallFakeClock();
  });
}
