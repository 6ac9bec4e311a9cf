// What the cloud has seen of one run, for the invariant checker.
import type { ServerView, TargetsView } from "../../simulator";
import { getGeneration, getReplicaIndex, type TestEnvironment } from "./environment";
import type { Run } from "./run";

/** The run that sent a request, and the state at that time. */
export interface RequestOrigin {
  record: RunRecord;
  time: number;
  roleRead: Run["lastRoleRead"];
  servingIds: string[];
  /** The boot volumes that a failing replica needs for its rollback. */
  rollbackVolumeIds: string[];
}

const getEnabledIps = (targets: TargetsView["targets"]) => targets.filter(({ weight }) => weight).map(({ ip }) => ip);

export class RunRecord {
  /** By replica index: how often it went down. */
  readonly downCounts = new Map<number, number>();
  /** The replicas that were serving when the run first disrupted them. */
  readonly disruptedIndexes = new Set<number>();
  /** The servers that had never been ready, and were not serving, when the run saved their checkpoint. */
  readonly repairedServerIds = new Set<string>();
  /** By id of a server whose checkpoint the run has saved: whether it has changed the server since. */
  private readonly hasChangedSinceCheckpoint = new Map<string, boolean>();
  /** The replicas whose update the run has finished, so that only a rollback may disrupt them. */
  readonly committedIndexes = new Set<number>();
  isRollingBack = false;
  readonly pendingScaleInStops = new Set<RequestOrigin>();
  /** By address: when the run took its traffic away. */
  readonly drainTimes = new Map<string, number>();
  readonly initiallyServingIds: Set<string>;
  /** The servers whose guest was healthy but unreachable. */
  readonly initiallyUnreachableIds: Set<string>;
  disruptedActiveIndex?: number;
  /** The first replica that failed after a boot. */
  failedIndex?: number;
  lastBootTime = -1;
  private enabledIps: string[];

  constructor(
    private readonly environment: TestEnvironment,
    readonly run: Run,
    servers: ServerView[],
    /** When a guest that the run booted last became ready, or else when the run started. */
    public lastReadySequenceNumber: number,
  ) {
    const getIds = (predicate: (server: ServerView) => boolean) =>
      new Set(servers.filter(predicate).map(({ id }) => id));
    this.initiallyServingIds = getIds((server) => environment.isServing(server));
    this.initiallyUnreachableIds = getIds((server) => server.healthy && !environment.isServing(server));
    this.enabledIps = getEnabledIps(environment.getTargets());
  }

  isTerminating(replicaIndex: number): boolean {
    return this.run.command === "destroy" || !this.run.indexes.includes(replicaIndex);
  }

  /** Whether `server` is a replacement that has not taken over from the replica's old server. */
  isPendingReplacement(server: ServerView, servers: ServerView[]): boolean {
    const { environment } = this;
    const others = servers.filter((other) => other !== server && getReplicaIndex(other) === getReplicaIndex(server));
    const hasTakenOver = this.initiallyServingIds.has(server.id) && others.every(({ up }) => !up);
    const hasPredecessor = others.some(
      (other) => environment.hasBeenReady(other) || getGeneration(other) < getGeneration(server),
    );
    return !environment.hasBeenReady(server) && hasPredecessor && !hasTakenOver;
  }

  recordCheckpointWrite(server: ServerView, isCleared: boolean): void {
    const { environment } = this;
    const index = getReplicaIndex(server);
    // A postponed update clears its checkpoint too.
    if (isCleared && this.hasChangedSinceCheckpoint.get(server.id)) this.committedIndexes.add(index);
    if (!isCleared) this.hasChangedSinceCheckpoint.set(server.id, false);
    if (!isCleared && !environment.isServing(server) && !environment.hasBeenReady(server))
      this.repairedServerIds.add(server.id);
  }

  recordServerWrite({ id }: ServerView): void {
    if (this.hasChangedSinceCheckpoint.has(id)) this.hasChangedSinceCheckpoint.set(id, true);
  }

  recordTargets(targets: TargetsView["targets"], time: number, isOwnWrite: boolean): void {
    const enabledIps = getEnabledIps(targets);
    for (const ip of this.enabledIps) if (isOwnWrite && !enabledIps.includes(ip)) this.drainTimes.set(ip, time);
    this.enabledIps = enabledIps;
  }
}
