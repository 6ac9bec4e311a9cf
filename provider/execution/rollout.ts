// The disruptive part of `up`: the replicas' jobs, the analysis, the final check, and the rollbacks after a failure.
import { getErrorMessage } from "../errors";
import { isAnalyzed, listUnverifiedReplicas } from "../planning/analysis";
import { getLastChangeMs, type PlanningContext } from "../planning/policies";
import { formatList } from "../report/format";
import { AnalysisFailed, runAnalysis } from "./analysis";
import { runFinalCheck } from "./final-check";
import { type CompletedUpdate, isRevertible, RollbackQueue, type UpdateQueue } from "./job-queues";
import { type ReplicaJobs, UpdateFailed } from "./replica-jobs";
import { Scheduler } from "./scheduler";
import type { SetWriter } from "./set-writer";

/** An update whose run was interrupted, or whose bake has failed, is covered too. */
async function bake(writer: SetWriter, updates: readonly CompletedUpdate[]): Promise<void> {
  const { snapshot } = writer;
  const { analysis } = snapshot.config.spec.updatePolicy;
  if (!analysis) return;
  const unverified = listUnverifiedReplicas(snapshot);
  const analyzed = updates.filter(({ update }) => isAnalyzed(snapshot, update.diff, update.health === "ready"));
  if (unverified.length + analyzed.length === 0) return;
  const changedAtMs = Math.max(0, ...unverified.map(({ observed }) => getLastChangeMs(observed.server)));
  await runAnalysis(writer, { changedAtMs, durationSeconds: analysis.bakeSeconds });
}

/** A replica that was not ready before its update has nothing better to return to. */
async function rollBackUpdates(
  writer: SetWriter,
  jobs: ReplicaJobs,
  context: PlanningContext,
  updates: readonly CompletedUpdate[],
): Promise<string[]> {
  const { autoRollback } = writer.snapshot.config.spec.updatePolicy;
  const selected = updates.filter((completed) => {
    const { update, hasBreach } = completed;
    return (
      (autoRollback || hasBreach) &&
      update.health === "ready" &&
      update.diff.desired.running &&
      isRevertible(writer.snapshot, completed)
    );
  });
  const queue = new RollbackQueue(
    writer,
    jobs,
    context,
    new Map(selected.map((completed) => [completed.server.index, completed])),
  );
  const problems = await new Scheduler(writer, queue).run().then(
    () => [],
    (error) => [`The rollback stopped: ${getErrorMessage(error)}`],
  );
  const names = queue.rolledBackIndexes.map((index) => writer.getName(index));
  return [...(names.length > 0 ? [`Rolled back, and ready: ${formatList(names, 20)}.`] : []), ...problems];
}

export async function runRollout(
  writer: SetWriter,
  jobs: ReplicaJobs,
  queue: UpdateQueue,
  context: PlanningContext,
): Promise<void> {
  const messages: string[] = [];
  const listUpdates = (): CompletedUpdate[] => [...queue.completedUpdates.values()];
  let hasLateFailure = false;
  try {
    await new Scheduler(writer, queue).run();
    await bake(writer, listUpdates());
  } catch (error) {
    if (!(error instanceof UpdateFailed || error instanceof AnalysisFailed)) throw error;
    hasLateFailure = error instanceof AnalysisFailed || listUpdates().some(({ hasBreach }) => hasBreach);
    messages.push(error.message);
  }
  const failures = await runFinalCheck(writer, jobs, listUpdates());
  messages.unshift(...failures.values());
  if (messages.length === 0) return;
  messages.push(
    ...(await rollBackUpdates(
      writer,
      jobs,
      context,
      listUpdates().filter(({ server }) => !failures.has(server.index)),
    )),
  );
  if (hasLateFailure || failures.size > 0)
    messages.push("No previous boot volume was deleted. Correct or revert the change, and run `pulumi up` again.");
  throw new UpdateFailed(messages.join("\n"));
}
