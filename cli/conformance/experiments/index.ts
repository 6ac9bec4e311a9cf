import { hasStatus } from "../../../provider/clients/ionos/errors";
import { getErrorMessage } from "../../../provider/errors";
import type { Environment, Experiment } from "../environment";
import { NotRun, summarizeError } from "../errors";
import { balancerExperiments } from "./balancers";
import { disruptionExperiments } from "./disruptions";
import { labelExperiments } from "./labels";
import { listExperiments } from "./lists";
import { nicExperiments } from "./nics";
import { serverExperiments } from "./servers";
import { volumeExperiments } from "./volumes";

/** One at a time, so that no request waits for that of another experiment. */
const EXPERIMENTS: Experiment[] = [
  ...listExperiments,
  ...labelExperiments,
  ...volumeExperiments,
  ...serverExperiments,
  ...nicExperiments,
  ...balancerExperiments,
  ...disruptionExperiments,
];

export async function runExperiments(environment: Environment): Promise<void> {
  const { runtime, recorder } = environment;
  // The guest boots during the first experiments. Those that need it report a failure of its create.
  await environment.getGuest().catch(() => {});
  for (const [index, { questions, run }] of EXPERIMENTS.entries()) {
    runtime.signal.throwIfAborted();
    runtime.log(`Experiment ${index + 1} of ${EXPERIMENTS.length}: ${questions.join(", ")}`);
    try {
      await run(environment);
    } catch (error) {
      if (runtime.signal.aborted || hasStatus(error, 0, 401)) throw error;
      const status = error instanceof NotRun || hasStatus(error, 403) ? "notRun" : "failed";
      if (!(error instanceof NotRun)) runtime.log(`error: ${getErrorMessage(error)}`);
      for (const name of questions) recorder.outcomes.getOrInsert(name, { status, reason: summarizeError(error) });
    }
  }
}
