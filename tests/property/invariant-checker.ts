// The invariants that hold at every moment, checked after each call and event in the cloud. The checker knows nothing
// of the provider's code or messages, only what the cloud, the guests and the ConfigMaps saw.
import type { Call, CloudEvent, ServerView } from "../../simulator";
import { checkDisruption } from "./disruption-invariants";
import {
  CHECKPOINT_LABEL,
  getOriginalName,
  getReplicaIndex,
  getShortName,
  isBootVolume,
  isRenamed,
  type TestEnvironment,
  WRITER_TOKEN_LABEL,
} from "./environment";
import { getDataVolumeNames } from "./parameters";
import type { Run } from "./run";
import { type RequestOrigin, RunRecord } from "./run-record";
import { SnapshotChecker } from "./snapshot-invariants";

/** No client can act on an out-of-band edit that happens between its last read and its write. */
const RACE_SECONDS = 1;

const isLabelCall = ({ path, body }: Call, key: string) =>
  path.includes("/labels") && `${path} ${JSON.stringify(body)}`.includes(key);

const hasOwnershipTagInName = ({ name }: ServerView) => /s\d+g\d+$/i.test(name);

function findDuplicates(keys: string[]): string[] {
  return keys.filter((key, index) => keys.indexOf(key) !== index);
}

export class InvariantChecker {
  readonly violations: string[] = [];
  private readonly records = new Map<Run, RunRecord>();
  private latestRun?: Run;
  private readonly origins = new Map<string, RequestOrigin>();
  private lastStartedOrigin?: RequestOrigin;
  /** A request's changes precede the event that names the request. */
  private unattributedEvents: CloudEvent[] = [];
  /** The servers as they were after the last checked event. */
  private servers: ServerView[] = [];
  /** Orders what happens within one simulated instant. */
  private sequenceNumber = 0;
  /** The runs in the order of their first accepted write. */
  private readonly writers: Run[] = [];
  /** The index in `writers` of the latest run that has written more than its writer token. */
  private currentWriterIndex = -1;
  /** By server id: the run that last booted it. */
  private readonly bootingRuns = new Map<string, RunRecord>();
  /** By server id: the sequence number since which its guest fails. */
  private readonly failingSince = new Map<string, number>();
  /** The boot volumes whose guest was healthy when it last ran. */
  private readonly healthyVolumeIds = new Set<string>();
  private readonly attachedOutOfBandIds = new Set<string>();
  private readonly discardedReplacementIds = new Set<string>();
  /** By replica index: the data volumes that its guest last had. */
  private readonly lastDataVolumeNames = new Map<number, string[]>();
  private readonly snapshotChecker: SnapshotChecker;

  constructor(private readonly environment: TestEnvironment) {
    this.snapshotChecker = new SnapshotChecker(environment, this.assertInvariant);
    environment.simulator.on("call", (call) => this.handleCall(call));
    environment.simulator.on("event", (event) => this.handleEvent(event));
  }

  startRun(run: Run): RunRecord {
    this.servers = this.environment.getServers();
    const record = new RunRecord(this.environment, run, this.servers, ++this.sequenceNumber);
    this.records.set(run, record);
    this.latestRun = run;
    return record;
  }

  private readonly assertInvariant = (holds: unknown, violation: string): void => {
    if (!holds) this.violations.push(`${violation} (at ${Math.round(this.environment.simulator.now)} s)`);
  };

  private handleCall(call: Call): void {
    const { environment } = this;
    const isAccepted = call.requestId !== undefined || (call.status >= 200 && call.status < 300);
    if (call.method === "GET" || !isAccepted) return;
    const record = this.records.get(environment.caller as Run) as RunRecord;
    this.checkSingleWriter(call, record.run);
    const server = this.servers.find(({ path }) => call.path.startsWith(path));
    if (server && isLabelCall(call, `${CHECKPOINT_LABEL}0`))
      record.recordCheckpointWrite(server, call.method === "DELETE");
    if (server && !call.path.includes("/labels")) record.recordServerWrite(server);
    if (!call.requestId) return;
    this.origins.set(call.requestId, {
      record,
      time: call.time,
      roleRead: record.run.lastRoleRead,
      servingIds: this.servers.filter((server) => environment.isServing(server)).map(({ id }) => id),
      rollbackVolumeIds: call.method === "DELETE" ? this.getRollbackVolumeIds(record) : [],
    });
  }

  private handleEvent(event: CloudEvent): void {
    const { environment } = this;
    this.sequenceNumber++;
    this.trackServerState(event);
    if ("requestId" in event) {
      const origin = this.origins.get(event.requestId);
      if (event.type === "requestStarted") this.lastStartedOrigin = origin;
      else origin?.record.pendingScaleInStops.delete(origin);
      this.checkEvents(this.unattributedEvents.splice(0), origin);
      if (event.type !== "requestStarted" && event.method === "POST") this.checkNoDuplicates();
    } else if (environment.isOutOfBand || event.type === "guestReady" || event.type === "guestUnhealthy")
      this.checkEvents([event]);
    else if (event.type === "serverDown") this.checkEvents([event], this.lastStartedOrigin);
    else this.unattributedEvents.push(event);
  }

  private trackServerState(event: CloudEvent): void {
    const { isOutOfBand } = this.environment;
    if (event.type === "volumeAttached" && isOutOfBand) this.attachedOutOfBandIds.add(event.volumeId);
    if (event.type === "volumeDetached") this.attachedOutOfBandIds.delete(event.volumeId);
    if (event.type === "serverDown") this.bootingRuns.delete(event.serverId);
    if (event.type === "serverDown" || event.type === "guestReady") this.failingSince.delete(event.serverId);
    if (event.type !== "guestReady" && event.type !== "guestUnhealthy") return;
    const volumeId = String(this.servers.find(({ id }) => id === event.serverId)?.runningVolumeId);
    const record = isOutOfBand ? undefined : this.bootingRuns.get(event.serverId);
    if (event.type === "guestReady") {
      this.healthyVolumeIds.add(volumeId);
      if (record) record.lastReadySequenceNumber = this.sequenceNumber;
    } else {
      this.healthyVolumeIds.delete(volumeId);
      this.failingSince.set(event.serverId, this.sequenceNumber);
      if (record) record.failedIndex ??= getReplicaIndex(event);
    }
  }

  private checkEvents(events: CloudEvent[], origin?: RequestOrigin): void {
    const servers = this.environment.getServers();
    for (const event of events) {
      if (origin) this.checkEvent(event, origin, servers);
      const server = servers.find(({ id }) => "serverId" in event && id === event.serverId);
      this.snapshotChecker.checkEvent(event, server, origin?.record.run);
    }
    this.servers = servers;
    for (const server of servers.filter(({ up }) => up))
      this.lastDataVolumeNames.set(getReplicaIndex(server), server.volumes.map(getShortName));
  }

  private checkEvent(event: CloudEvent, origin: RequestOrigin, servers: ServerView[]): void {
    const { environment, assertInvariant } = this;
    const { record } = origin;
    const serverId = "serverId" in event ? event.serverId : undefined;
    const before = this.servers.find(({ id }) => id === serverId);
    const after = servers.find(({ id }) => id === serverId);
    if (event.type === "volumeDeleted" || event.type === "volumeDetached") this.checkVolumeLoss(event, origin);
    if (event.type === "volumeAttached" && after)
      assertInvariant(getReplicaIndex(event) === getReplicaIndex(after), `Data: ${event.name} is on ${after.name}`);
    if ((event.type === "volumeAttached" || event.type === "serverBooted") && after)
      this.checkSingleRoot(after, record);
    if (event.type === "serverBooted" && after) this.checkBoot(after, record);
    if (event.type === "targetsChanged") {
      const hasUnmanagedTarget = event.targets.some(({ ip }) => ip === environment.unmanagedIp);
      assertInvariant(hasUnmanagedTarget, "Ownership: an unmanaged target was deregistered");
      for (const other of this.records.values()) other.recordTargets(event.targets, event.time, other === record);
    }
    if (!before || record.run.command !== "up") return;

    const index = getReplicaIndex(before);
    const cutsPower = event.type === "serverDown";
    const isReplacement = record.isPendingReplacement(before, this.servers);
    // Where a rename reboots, a replica's first server boots twice, which only a health check can notice.
    if (cutsPower && event.cause === "reconfigure" && hasOwnershipTagInName(before) && !isReplacement) {
      assertInvariant(!environment.isTarget(before), `Traffic: ${before.name} was renamed while in the load balancer`);
      environment.recordDisruption(index);
      return;
    }

    if (cutsPower && event.cause === "delete" && isReplacement) this.discardedReplacementIds.add(before.id);
    // The replica does not reboot when a replacement goes down beside its running server.
    const isBesideRunningServer =
      isReplacement && servers.some((other) => other.up && getReplicaIndex(other) === index);
    if (cutsPower && !isBesideRunningServer) record.downCounts.set(index, (record.downCounts.get(index) ?? 0) + 1);
    const previousLan = "nicId" in event ? before.nics.find(({ id }) => id === event.nicId)?.lan : undefined;
    const losesNic = event.type === "nicRemoved" || (event.type === "nicMoved" && previousLan !== event.lan);
    if (!(cutsPower || losesNic) || !environment.isServing(before) || isReplacement) return;
    // Its update began while it was down, and it became ready while that request ran.
    if (losesNic && !origin.servingIds.includes(before.id)) record.disruptedIndexes.add(index);
    // A request that a dead run had queued cannot be judged by what later runs have done.
    if (record.run.isAlive || record.run === this.latestRun)
      checkDisruption({ environment, origin, server: before, servers, cutsPower, assertInvariant });
  }

  private checkSingleWriter(call: Call, run: Run): void {
    if (!this.writers.includes(run)) this.writers.push(run);
    if (isLabelCall(call, WRITER_TOKEN_LABEL)) return;
    const writerIndex = this.writers.indexOf(run);
    const violation = `Single writer: the superseded command sent ${call.method} ${call.path}`;
    this.assertInvariant(writerIndex >= this.currentWriterIndex, violation);
    this.currentWriterIndex = Math.max(writerIndex, this.currentWriterIndex);
  }

  private checkSingleRoot(server: ServerView, { run }: RunRecord): void {
    const bootVolumes = server.volumes.filter(isBootVolume);
    const isOutOfBand =
      run.disruptedOutOfBand.has(getReplicaIndex(server)) ||
      bootVolumes.some(({ id }) => this.attachedOutOfBandIds.has(id));
    const violation = `Single root: ${server.name} runs with ${bootVolumes.length} boot volumes`;
    this.assertInvariant(!server.up || bootVolumes.length <= 1 || isOutOfBand, violation);
  }

  private checkNoDuplicates(): void {
    const { environment } = this;
    const getKeys = (resources: { name: string; pending: boolean }[], prefix: string) =>
      resources.filter(({ pending }) => !pending).map((resource) => `${prefix} ${getOriginalName(resource)}`);
    const nics = this.servers.flatMap((server) => server.nics);
    // A retained volume outlives the state, and with it the id by which a renamed one is found.
    const volumes = environment.getVolumes().filter((volume) => volume.serverId || !isRenamed(volume));
    const duplicates = findDuplicates([
      // A server loses the ownership tag in its name once it is ready.
      ...getKeys(this.servers, "server").map((key) => key.replace(/(db-\d+-\d+).*/, "$1")),
      ...getKeys(volumes, "volume"),
      ...getKeys(environment.getLans(), "LAN"),
      ...getKeys(environment.getIpBlocks(), "IP block"),
      ...this.servers.flatMap(({ id, nics }) => getKeys(nics, `on server ${id}, NIC`)),
      // An edited rule is created before its old version is deleted.
      ...nics.flatMap(({ id, rules }) =>
        rules.flatMap((rule) => getKeys([rule], `on NIC ${id}, port ${rule.portRangeStart}, rule`)),
      ),
    ]);
    this.assertInvariant(duplicates.length === 0, `Identity: created twice: ${duplicates.join(", ")}`);
  }

  /**
   * The last healthy previous boot volume of each replica whose failure the run must have seen. The final check follows
   * the last boot, so a failure that began later may have escaped it.
   */
  private getRollbackVolumeIds(record: RunRecord): string[] {
    const { environment, servers } = this;
    const bootOrder = [...environment.bootedVolumeIds];
    return servers.flatMap((server) => {
      if ((this.failingSince.get(server.id) ?? Infinity) > record.lastReadySequenceNumber) return [];
      const index = getReplicaIndex(server);
      if (environment.context.readiness === "timer" || record.isTerminating(index)) return [];
      if (servers.some((other) => getReplicaIndex(other) === index && other.healthy)) return [];
      const olderIds = bootOrder.slice(0, bootOrder.indexOf(String(server.runningVolumeId)));
      const candidateIds = environment
        .getVolumes()
        .filter((volume) => getReplicaIndex(volume) === index)
        .map(({ id }) => id);
      return olderIds.findLast((id) => candidateIds.includes(id) && this.healthyVolumeIds.has(id)) ?? [];
    });
  }

  private checkVolumeLoss(event: Extract<CloudEvent, { runningFrom: boolean }>, origin: RequestOrigin): void {
    const { assertInvariant } = this;
    const { command, parameters } = origin.record.run;
    const index = getReplicaIndex(event);
    const isTerminating = origin.record.isTerminating(index);
    const isDeleted = event.type === "volumeDeleted";
    if (isDeleted && !isBootVolume(event)) {
      const isDisposable = isTerminating && parameters.deleteDataVolumes;
      assertInvariant(isDisposable && !this.snapshotChecker.isReplaced(event), `Data: ${event.name} was deleted`);
    }
    const isRace = origin.time < (this.environment.disruptionTimes.get(index) ?? -Infinity) + RACE_SECONDS;
    // A replacement that never served may be deleted, and its data volumes return to the old server.
    if (isRace || (!isDeleted && this.discardedReplacementIds.has(String(event.serverId)))) return;
    assertInvariant(!event.runningFrom || command === "destroy", `In use: a server ran from ${event.name}`);
    if (isDeleted) {
      const violation = `Rollback: ${event.name} was deleted while db-${index} was failing`;
      assertInvariant(!origin.rollbackVolumeIds.includes(event.volumeId), violation);
    } else if (getDataVolumeNames(parameters).includes(getShortName(event)))
      assertInvariant(!event.inUse || isTerminating, `In use: ${event.name} was detached from a running server`);
  }

  private checkBoot(server: ServerView, record: RunRecord): void {
    record.lastBootTime = this.environment.simulator.now;
    this.bootingRuns.set(server.id, record);
    const attachedNames = server.volumes.map(getShortName);
    const missingNames = getDataVolumeNames(record.run.parameters).filter(
      (name) => this.lastDataVolumeNames.get(getReplicaIndex(server))?.includes(name) && !attachedNames.includes(name),
    );
    this.assertInvariant(missingNames.length === 0, `Data: ${server.name} booted without ${missingNames}`);
    const isOpen = server.nics.some((nic) => getShortName(nic) === "data" && !nic.firewallActive);
    this.assertInvariant(!isOpen, `Firewall: ${server.name} booted with its firewall off`);
  }
}
