import timers from "node:timers/promises";
import { pauseClockDuring } from "./fake-clock";

// Read before a fake clock can replace it.
const { setTimeout: sleep } = timers;

const TIMEOUT_MS = 120_000;
const INTERVAL_MS = 25;

/** Polls in real time until `condition` returns a truthy value, and returns that. An exception counts as false. */
export function waitUntil<T>(description: string, condition: () => T | Promise<T>): Promise<NonNullable<T>> {
  return pauseClockDuring(pollCondition(description, condition));
}

async function pollCondition<T>(description: string, condition: () => T | Promise<T>): Promise<NonNullable<T>> {
  const deadline = performance.now() + TIMEOUT_MS;
  let cause: unknown;
  while (performance.now() < deadline) {
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    await sleep(INTERVAL_MS);
  }
  throw new Error(`Timed out after ${TIMEOUT_MS} ms waiting for ${description}`, { cause });
}
