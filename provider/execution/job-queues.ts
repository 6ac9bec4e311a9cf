// The jobs that the scheduler starts: those of a rollout, or the rollbacks that follow its failure.
import type { Checkpoint, ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import type { ReplicaUpdate } from "../planning/operations";
import { allowsAction, type PlanningContext } from "../planning/policies";
import type { ForcedAction } from "../planning/replica-diff";
import { isMidUpdate } from "../planning/rollback";
import {
  buildReplicaUpdate,
  planReplicas,
  planTerminations,
  type ReplicaPlan,
  type Termination,
} from "../planning/set-plan";
import { describeDiff } from "../report/plan";
import type { JobGuard } from "./executor";
import { type JobResult, type ReplicaJobs, UpdateFailed } from "./replica-jobs";
import type { SetWriter } from "./set-writer";

export type Entry = ReplicaPlan | Termination;

export interface JobQueue {
  /** Returns every replica, with the job that it needs. */
  listEntries(): Entry[];
  runJob(entry: Entry, guard: JobGuard): Promise<JobResult>;
}

export interface CompletedUpdate {
  update: ReplicaUpdate;
  checkpoint: Checkpoint;
  /** The server as the update left it. */
  server: ManagedServer;
  /** The analysis after it has failed. */
  hasBreach?: boolean;
}

/** Returns whether a rollback would change anything, which it would not after a mere restart. */
export function isRevertible(snapshot: SetSnapshot, { update, checkpoint, server }: CompletedUpdate): boolean {
  return update.source.id !== server.id || isMidUpdate(snapshot, { ...getReplica(snapshot, server.index), checkpoint });
}

export class UpdateQueue implements JobQueue {
  /** By index, for the final check. */
  readonly completedUpdates = new Map<number, CompletedUpdate>();

  /** `forceRebuild` gives a replica a new forced action, and creates what that needs. */
  constructor(
    private readonly writer: SetWriter,
    private readonly jobs: ReplicaJobs,
    private readonly getContext: () => PlanningContext,
    private readonly forceRebuild: (index: number, action: ForcedAction) => Promise<void>,
  ) {}

  listEntries(): Entry[] {
    const { snapshot } = this.writer;
    return [...planReplicas(snapshot, this.getContext()), ...planTerminations(snapshot)];
  }

  async runJob(entry: Entry, guard: JobGuard): Promise<JobResult> {
    const { writer } = this;
    const { index, job = "complete" } = entry;
    writer.recorder.recordJobStart(index, job, "diff" in entry ? describeDiff(entry.diff) : ["leave the set"]);
    if (!("diff" in entry)) return this.jobs.runTermination(entry.servers, guard);
    const update = buildReplicaUpdate(entry, this.waitsForGuest(entry));
    const result = await this.jobs.runUpdate(job, update, guard);
    const { server } = getReplica(writer.snapshot, index);
    if (result.outcome === "restartFailed") await this.rebuild(index, server);
    if (result.outcome !== "done") return result;
    const { checkpoint, breach } = result;
    if (checkpoint?.bootVolumeShortId && server)
      this.completedUpdates.set(index, { update, checkpoint, server, hasBreach: breach !== undefined });
    if (breach) throw new UpdateFailed(`${breach} The rollout stopped here.`);
    return job === "complete" && entry.diff.update ? { outcome: "resumed" } : result;
  }

  private waitsForGuest({ diff }: ReplicaPlan): boolean {
    const isRolling = (other: Entry): unknown =>
      !("diff" in other) || (other.diff.update && other.diff.observed.server?.hasBeenReady);
    return (
      this.writer.snapshot.config.spec.waitFor !== "NONE" ||
      diff.observed.server?.hasBeenReady ||
      this.listEntries().some(isRolling)
    );
  }

  private rebuild(index: number, server: ManagedServer | undefined): Promise<void> {
    const { writer } = this;
    if (!allowsAction(writer.snapshot.config, "REPLACE"))
      throw new UpdateFailed(
        `${writer.getName(index)} is not ready after a restart, and updatePolicy.mostDisruptiveAllowedAction allows no rebuild. Raise it, or repair the guest.`,
      );
    writer.log(index, "the restart did not help; it gets a new boot volume");
    return this.forceRebuild(index, { cause: "healing", bootVolumeId: server?.bootVolumeId });
  }
}

/** Returns replicas that serve to their checkpoints, under the same rules of role and budget as their updates. */
export class RollbackQueue implements JobQueue {
  readonly rolledBackIndexes: number[] = [];

  constructor(
    private readonly writer: SetWriter,
    private readonly jobs: ReplicaJobs,
    private readonly context: PlanningContext,
    private readonly updates: ReadonlyMap<number, CompletedUpdate>,
  ) {}

  listEntries(): Entry[] {
    return planReplicas(this.writer.snapshot, this.context).map((plan) => {
      const { update } = this.updates.get(plan.index) ?? {};
      return { ...plan, job: update && (update.surges && plan.health === "ready" ? "surge" : "change") };
    });
  }

  async runJob({ index, job, health }: Entry, guard: JobGuard): Promise<JobResult> {
    const { update, checkpoint } = this.updates.get(index) as CompletedUpdate;
    const stage = health === "ready" ? "serving" : "committed";
    const rollback = { update: { ...update, surges: job === "surge" }, checkpoint, wasNotReady: true, stage } as const;
    const result = await this.jobs.rollBack(rollback, guard);
    if (result.outcome === "failed")
      throw new UpdateFailed(`${this.writer.getName(index)}: ${result.message}`, "rollbackFailed");
    if (result.outcome === "rolledBack") this.rolledBackIndexes.push(index);
    return { outcome: result.outcome };
  }
}
