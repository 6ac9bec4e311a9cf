// One replica's update or termination, with its recovery: a rollback, or a return to service.

import { awaitAll, Failure, getErrorMessage } from "../errors";
import type { Checkpoint, ManagedServer } from "../model/replica";
import { getReplica } from "../model/snapshot";
import { planReplicaTermination, type ReplicaUpdate } from "../planning/operations";
import { isHealingRestart } from "../planning/policies";
import { planReplicaRollback, type ReplicaRollback } from "../planning/rollback-operations";
import type { Job } from "../planning/scheduling";
import { planJobSteps } from "../planning/set-plan";
import { describeDiff } from "../report/plan";
import { AnalysisFailed } from "./analysis";
import {
  allowsRollback,
  GuardFailed,
  type JobGuard,
  type OperationExecutor,
  QuorumAtRisk,
  StepFailed,
} from "./executor";
import { NotReady } from "./guests";
import type { JobOutcome } from "./run-recorder";
import type { SetWriter } from "./set-writer";
import type { TrafficManager } from "./traffic";
import { SnapshotFailed } from "./volume-snapshots";

export type JobResult =
  /** `breach` says why the analysis after the update has failed. */
  | { outcome: "done"; checkpoint?: Checkpoint; breach?: string }
  /** A guard failed before any disruption. */
  | { outcome: "postponed" }
  /** The job has ended an earlier run's update, and the replica needs another. */
  | { outcome: "resumed" }
  /** The restart of auto-healing did not help. */
  | { outcome: "restartFailed" }
  | { outcome: "rolledBack" };

/** `message` describes the state that the replica is in. */
export interface RollbackResult {
  outcome: "rolledBack" | "postponed" | "failed";
  message: string;
}

/** The update has failed, and no request of it is outstanding. */
export class UpdateFailed extends Failure {
  constructor(
    message: string,
    readonly outcome: JobOutcome = "failed",
  ) {
    super(message);
  }
}

export class ReplicaJobs {
  constructor(
    private readonly writer: SetWriter,
    private readonly traffic: TrafficManager,
    readonly executor: OperationExecutor,
  ) {}

  async runUpdate(job: Job, update: ReplicaUpdate, guard: JobGuard): Promise<JobResult> {
    const { writer } = this;
    const { source, diff } = update;
    const { index } = source;
    const wasActive = writer.snapshot.role.activeIndex === index;
    const isNew = !source.hasBeenReady && !source.bootVolumeId;
    if (job !== "complete") writer.log(index, isNew ? "attach its volumes" : describeDiff(diff).join(", "));
    let checkpoint: Checkpoint | undefined;
    try {
      await this.executor.runSteps(
        index,
        (snapshot) => {
          checkpoint = getReplica(snapshot, index).checkpoint ?? checkpoint;
          return planJobSteps(snapshot, job, update);
        },
        guard,
      );
    } catch (error) {
      if (!(error instanceof StepFailed)) throw error;
      const { cause, recovery } = error;
      if (cause instanceof SnapshotFailed) throw new UpdateFailed(cause.message);
      if (cause instanceof AnalysisFailed) {
        if (recovery === "rollBack") return { outcome: "done", checkpoint, breach: cause.message };
        throw new UpdateFailed(`${cause.message} Its update has not begun, and the rollout stopped here.`);
      }
      if (recovery === "resume")
        return this.resume([source], cause, update.health === "ready", !diff.observed.checkpoint);
      if (recovery !== "rollBack" || !allowsRollback(cause)) throw cause;
      if (cause instanceof NotReady && isHealingRestart(diff)) return { outcome: "restartFailed" };
      // A guest that has taken the role in the meantime serves, whatever the check from this machine says.
      const mayServe = cause instanceof NotReady && !wasActive && !cause.isCertain;
      const allowsRole = (activeIndex: number | undefined): boolean => !mayServe || activeIndex !== index;
      const result = await this.rollBack(
        {
          update,
          checkpoint: getReplica(writer.snapshot, index).checkpoint,
          wasNotReady: cause instanceof NotReady,
          stage: "updating",
        },
        { allowsRole },
      );
      throw new UpdateFailed(
        this.formatFailure(source, cause, result.message),
        result.outcome === "rolledBack" ? "rolledBack" : "failed",
      );
    }
    writer.log(index, diff.desired.running ? (update.waitsForGuest ? "ready" : "started") : "stopped");
    return { outcome: "done", checkpoint };
  }

  async runTermination(servers: readonly ManagedServer[], guard: JobGuard): Promise<JobResult> {
    const index = Number(servers[0]?.index);
    this.writer.log(index, "stop, as it leaves the set");
    try {
      await this.executor.runSteps(index, (snapshot) => planReplicaTermination(snapshot, servers), guard);
    } catch (error) {
      if (!(error instanceof StepFailed)) throw error;
      if (error.recovery !== "resume") throw error.cause;
      return this.resume(servers.slice(0, 1), error.cause, true, false);
    }
    return { outcome: "done" };
  }

  /** Never throws. */
  async rollBack(
    given: Omit<ReplicaRollback, "servers" | "checkpoint"> & { checkpoint?: Checkpoint },
    guard: JobGuard,
  ): Promise<RollbackResult> {
    const { writer } = this;
    const { update, checkpoint } = given;
    const { index } = update.source;
    if (!checkpoint?.bootVolumeShortId)
      return { outcome: "failed", message: "It has no earlier state to roll back to." };
    writer.log(index, "rolling back");
    const rolledBack = "It was rolled back to its old boot volume, size and NICs";
    const listServers = (): readonly ManagedServer[] => getReplica(writer.snapshot, index).servers;
    try {
      await awaitAll(listServers().map(({ id }) => writer.observer.cache.refreshServer(id)));
      const rollback = { ...given, checkpoint, servers: listServers() };
      await this.executor
        .runSteps(index, (snapshot) => planReplicaRollback(snapshot, rollback), guard)
        .catch(async (error) => {
          if (error.recovery === "resume") await this.resume(listServers().slice(0, 1), error.cause, true, false);
          throw error;
        });
      writer.observer.recordReady(index);
      return { outcome: "rolledBack", message: `${rolledBack}, and is ready.` };
    } catch (error) {
      const cause = error instanceof StepFailed ? error.cause : error;
      if (cause instanceof NotReady)
        return { outcome: "failed", message: `${rolledBack}, but is not ready there either: ${cause.message}.` };
      if (cause instanceof GuardFailed)
        return {
          outcome: given.stage === "serving" ? "postponed" : "failed",
          message: `It was not rolled back, because ${cause instanceof QuorumAtRisk ? "that would break etcd's quorum" : "it may be ACTIVE now"}.`,
        };
      return { outcome: "failed", message: `The rollback failed too: ${getErrorMessage(cause)}` };
    }
  }

  private async resume(
    servers: readonly ManagedServer[],
    cause: unknown,
    registers: boolean,
    clearsCheckpoint: boolean,
  ): Promise<JobResult> {
    const current = servers.map(({ index, id }) => this.writer.getServer(index, id));
    const restore = async (): Promise<void> => {
      if (registers) await this.traffic.setRegistration(current, "registered");
      for (const server of clearsCheckpoint ? current : []) await this.executor.writeCheckpoint(server, undefined);
    };
    if (cause instanceof GuardFailed) return restore().then(() => ({ outcome: "postponed" }));
    await restore().catch(() => {});
    throw cause;
  }

  private formatFailure(source: ManagedServer, cause: unknown, result: string): string {
    if (!(cause instanceof NotReady))
      return `${getErrorMessage(cause).replace(/\.$/, "")}. ${result} The rollout stopped here. Run \`pulumi up\` again, or revert the change.`;
    const remedy = source.hasBeenReady
      ? "Correct or revert the change"
      : "Check that the guest serves, and that this machine can reach it,";
    return (
      `${this.writer.getName(source.index)} did not become ready: ${cause.message}. ${result} The rollout stopped here. ` +
      `${remedy} and run \`pulumi up\` again; if the guest only needs longer, raise timeouts.readySeconds.`
    );
  }
}
