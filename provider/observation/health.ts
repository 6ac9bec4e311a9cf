// Whether guests are ready, according to the set's checks.
import { type HealthResult, isOff, type ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { isMidUpdate } from "../planning/rollback";
import { getProbeTiming, isProtectedLeader } from "../planning/workload-policy";
import { getRecordedId } from "../state/tags";
import { sleep } from "../wait";
import type { SetWorkload } from "../workloads";
import type { HealthProblem } from "../workloads/workload";

const MAX_CLOCK_SKEW_SECONDS = 60;

export class HealthProber {
  private readonly firstBootTimestamps = new Map<number, number>();
  /** When the last request of an earlier run ended, in seconds. It may have booted a guest. */
  earlierRequestTimestamp = 0;

  constructor(
    private readonly workload: SetWorkload,
    private readonly getSnapshot: () => SetSnapshot,
  ) {}

  async readLastReportMs(index: number): Promise<number> {
    return this.workload.stateMap?.readLastReportMs(this.getSnapshot(), index) ?? 0;
  }

  /** Returns the time, in seconds, from which a report can only come from the boot that is about to start. */
  async getNextBootTimestamp(index: number): Promise<number> {
    const nowSeconds = Math.floor(Date.now() / 1000);
    const lastReportMs = await this.readLastReportMs(index);
    // The guest's clock may differ from this machine's, so its own last timestamp is the better bound.
    return lastReportMs ? Math.max((lastReportMs + 1) / 1000, nowSeconds - MAX_CLOCK_SKEW_SECONDS) : nowSeconds;
  }

  /** The last report of a server that was deleted out of band must not count as the first report of its replacement. */
  async expectFirstBoot(index: number): Promise<void> {
    this.firstBootTimestamps.set(index, await this.getNextBootTimestamp(index));
  }

  /**
   * Returns the time from which reports count for a server that this command has not booted. An update that shows no
   * change may have been interrupted before its reboot, so it gets only `gracePeriodSeconds` to produce a new report.
   */
  getMinReportTimestamp(server: ManagedServer, gracePeriodSeconds = 0, resumeTimestamp = 0): number {
    const snapshot = this.getSnapshot();
    const replica = getReplica(snapshot, server.index);
    const firstBoot = Math.max(Math.floor(server.createdAtMs / 1000), this.firstBootTimestamps.get(server.index) ?? 0);
    const updateStart = replica.checkpoint?.minReportTimestamp ?? 0;
    // `updateStart` is by the guest's clock, so it may be in the future.
    const elapsedSeconds = Date.now() / 1000 - Math.max(updateStart, this.earlierRequestTimestamp);
    const isWithinGracePeriod = Math.max(elapsedSeconds, 0) < gracePeriodSeconds;
    const updateBound = isMidUpdate(snapshot, replica) ? updateStart : 0;
    // A guest that reports periodically may have done so between the checkpoint and its reboot.
    const graceBound = isWithinGracePeriod && updateStart > 0 ? Math.max(updateStart, resumeTimestamp) : 0;
    return Math.max(server.hasBeenReady ? 0 : firstBoot, updateBound, graceBound);
  }

  /** Checks once. Returns undefined if the guest passes. */
  checkGuest(
    server: ManagedServer,
    minReportTimestamp = this.getMinReportTimestamp(server),
  ): Promise<HealthProblem | undefined> {
    return this.workload.checkReady(this.getSnapshot(), server, minReportTimestamp);
  }

  /** Checks until the guest passes, or has failed `unhealthyThreshold` times. */
  async probeReplica(index: number): Promise<HealthResult> {
    const snapshot = this.getSnapshot();
    const { spec } = snapshot.config;
    const { intervalSeconds, unhealthyThreshold } = getProbeTiming(spec);
    const replica = getReplica(snapshot, index);
    const { server } = replica;
    if (!server || isOff(replica)) return { health: "off", message: "its server is off" };
    let problem = await this.checkGuest(server);
    for (let count = 1; problem && !problem.reportsError && count < unhealthyThreshold; count++) {
      await sleep(intervalSeconds * 1000);
      problem = await this.checkGuest(server);
    }
    if (!problem) return { health: "ready" };
    const { patroni, etcd, exec } = spec.workload ?? {};
    const nicName = (spec.healthCheck ?? patroni ?? etcd ?? exec)?.nic ?? spec.nics[0]?.name ?? "";
    const hasLostNic = !server.managedNics.has(nicName) && getRecordedId(server.labels, `nic/${nicName}`) !== undefined;
    const isCertain = problem.reportsError || !server.hasBeenReady || hasLostNic || isMidUpdate(snapshot, replica);
    // A broken replica is disrupted whatever its role, but a leader takes writes whichever check it fails.
    const isLeader =
      isCertain &&
      spec.workload &&
      isProtectedLeader({ ...snapshot, role: await this.workload.getRole(snapshot) }, index);
    return { health: isCertain && !isLeader ? "broken" : "failing", ...problem };
  }
}
