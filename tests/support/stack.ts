import { join } from "node:path";
import { expect } from "chai";
import { type RunResult, Stack, type StackOptions } from "../../tools/stack";

export type { BackgroundRun, Program, RunOptions, StackOptions, Step } from "../../tools/stack";
export type TestStack = Stack<any>;
export type Result = RunResult<any>;

// Saves a third of the provider's start-up time.
const COMPILE_CACHE_ENV = {
  NODE_COMPILE_CACHE: join(__dirname, "../../node_modules/.cache/provider"),
  NODE_OPTIONS: `--require ${JSON.stringify(require.resolve("./flush-compile-cache.cjs"))}`,
};

/** A temporary stack on the real engine. Its providers load dist/, so build before running a file directly with mocha. */
export function createStack(options: StackOptions = {}): Promise<TestStack> {
  return Stack.create<any>({ ...options, env: { ...COMPILE_CACHE_ENV, ...options.env } });
}

/** Asserts that a command succeeded, showing its output if it did not. */
export function expectSuccess(result: Result): Result {
  expect(result.ok, result.output).to.equal(true);
  return result;
}

/** Asserts that a command failed, showing its output if it did not. */
export function expectFailure(result: Result): Result {
  expect(result.ok, result.output).to.equal(false);
  return result;
}
