import { capturePreview } from "../../cli/previews";
import { runServerset } from "../../cli/run";
import { expectNoWrites, waitDuringRun } from "../../support/commands";
import type { Fixture } from "../../support/fixture";
import type { BackgroundRun, Program } from "../../support/stack";

export function runStatusCommand({ stack }: Fixture, ...args: string[]) {
  return runServerset(["status", "--stack", stack.name, "--cwd", stack.directory, ...args], { env: stack.environment });
}

/** Runs one preview. The returned function runs `serverset plan` on its output. */
export async function preparePlanCommand(fixture: Fixture, program: Program) {
  fixture.sim.clearRecord();
  const { digest } = await capturePreview(fixture.stack, program);
  expectNoWrites(fixture);
  return (...args: string[]) => runServerset(["plan", ...args], { input: digest });
}

/** Kills the command once `condition` holds, and releases the stack's lock. */
export async function killRunWhen({ sim, stack }: Fixture, run: BackgroundRun<any>, condition: () => unknown) {
  await waitDuringRun(run, condition);
  run.kill("SIGKILL");
  await run.result;
  await stack.cancel();
  sim.clearFaults();
  await sim.idle();
}
