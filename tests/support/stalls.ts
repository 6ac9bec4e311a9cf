// Holds a command at one of its requests, so that a test can act in the middle of a run.
import type { Injection } from "../../simulator";
import { waitDuringRun } from "./commands";
import type { AnyFixture } from "./fixture";
import type { Program, Result } from "./stack";

type CallMatcher = Omit<Injection, "fault">;

/** Runs `up`, and runs `action` while the first request that matches `matcher` is stalled. */
export async function runUpWithStall(
  { sim, stack }: AnyFixture,
  program: Program,
  matcher: CallMatcher,
  action: () => unknown,
): Promise<Result> {
  sim.clearRecord();
  const stall = sim.inject({ ...matcher, fault: { type: "stall" } });
  const run = await stack.startUp(program);
  await waitDuringRun(run, () => stall.hits);
  await action();
  stall.release();
  return run.result;
}

export function matchWritesTo(resourceId: string): CallMatcher {
  return { path: new RegExp(resourceId), match: ({ method }) => method !== "GET" };
}
