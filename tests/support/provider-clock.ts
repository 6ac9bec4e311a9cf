import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Fixture } from "./fixture";

/** Sets the time that the stack's providers see. The clock keeps running from `time`. */
export function setProviderClock({ stack }: Fixture, time: string | number): void {
  const file = join(stack.directory, "clock-shift");
  writeFileSync(`${file}.new`, String(new Date(time).getTime() - Date.now()));
  renameSync(`${file}.new`, file);
  const preload = JSON.stringify(require.resolve("./shifted-clock.cjs"));
  Object.assign(stack.env, { CLOCK_SHIFT_FILE: file, NODE_OPTIONS: `--require ${preload}` });
}
