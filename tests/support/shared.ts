import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Context } from "mocha";

/** A path in the reference material beside the checkout, which may not be redistributed. */
export function getSharedPath(...segments: string[]): string {
  return resolve(__dirname, "../../../shared", ...segments);
}

/** Skips the test, or from a `before` hook the suite, when that material is absent. */
export function requireShared(context: Context): void {
  if (existsSync(getSharedPath())) return;
  console.log(`Skipping ${context.runnable().fullTitle()}: it reads ../shared, which is absent.`);
  context.skip();
}
