// Everything around the set: IONOS, the guests, the two ConfigMaps, the state backend and unmanaged resources.

import type { State } from "../../cli/conformance/in-process-engine";
import type { ConfigMapResult } from "../../provider/clients/kubernetes/config-maps";
import type { CommandCall, CommandResult, GuestCall } from "../../provider/runtime";
import { type CloudEvent, type ServerView, Simulator, type SimulatorOptions, type VolumeView } from "../../simulator";
import {
  BROKEN_IMAGE,
  INSUFFICIENT_RAM,
  LATE_CRASH_IMAGE,
  PORT,
  type ProgramContext,
  type Readiness,
  SNAPSHOT_NAMES,
} from "./parameters";
import type { Run } from "./run";

/** The ACTIVE replica's index, or why the identity ConfigMap gives none. */
export type Role = number | "empty" | "unreadable" | "absent";

export interface Conditions extends Pick<SimulatorOptions, "seed" | "queue" | "unknowns"> {
  readiness?: Readiness;
  readySeconds?: number;
  /** The guests elect ACTIVE and report it through `workload.exec`, and there is no identity ConfigMap. */
  hasWorkload?: boolean;
  /** Requests take SHORT_DURATIONS, which halves the polls, and makes most lags longer than a request. */
  hasShortRequests?: boolean;
  /** The role moves when the ACTIVE replica goes down. */
  failsOver?: boolean;
  /** Guests report continuously, and not only when their state changes. */
  heartbeats?: boolean;
}

export const OWNERSHIP_LABEL = "serverset";
export const WRITER_TOKEN_LABEL = "serversetwriter";
export const FAILED_LABEL = "serversetfailed";
export const CHECKPOINT_LABEL = "serversetturn";
const LATE_CRASH_MS = 20_000;
/** A reboot keeps its duration, by which the provider tells the state map reports of two boots apart. */
const SHORT_DURATIONS = {
  ...{ createServer: 3, createImageVolume: 5, createBlankVolume: 1, createNic: 2, createSnapshot: 4 },
  ...{ attach: 1, resize: 1, delete: 1, other: 0.5 },
};

type Named = { name: string };

const getImageName = (alias: string) => alias.replace(":", "-");

/** An out-of-band rename changes a name to upper case: the provider no longer recognizes it, and the tests still do. */
export function getOriginalName({ name }: Named): string {
  return name.toLowerCase();
}

export function isRenamed(resource: Named): boolean {
  return resource.name !== getOriginalName(resource);
}

export function getReplicaIndex(resource: Named): number {
  return Number(getOriginalName(resource).match(/^db-(\d+)-/)?.[1]);
}

export function getGeneration({ name }: ServerView): number {
  return Number(name.split("-")[2]);
}

/** The name that the program gave to a NIC or data volume, or "boot" for a boot volume. */
export function getShortName(resource: Named): string {
  return getOriginalName(resource).replace(/^db-\d+-|-\w+$/g, "");
}

export function isBootVolume(volume: Named): boolean {
  return getShortName(volume) === "boot";
}

export function hasCheckpoint({ labels }: ServerView): boolean {
  return Object.keys(labels).some((key) => key.startsWith(CHECKPOINT_LABEL));
}

/** The value of the parameter `userData` that a boot volume was created with. */
export function getUserData(volume?: VolumeView): string | undefined {
  return atob(volume?.userData ?? "").match(/echo (\w+)/)?.[1];
}

export class TestEnvironment {
  readonly simulator: Simulator;
  readonly context: ProgramContext;
  /** The last checkpoint in the state backend. */
  state: State = new Map();
  role: Role = 0;
  /** A successful `up` has read the identity ConfigMap, so its absence no longer means replica 0. */
  hasReadRole = false;
  isLateCrashEnabled: boolean;
  /** True while an operator or a guest, and not the provider, changes the cloud. */
  isOutOfBand = false;
  /** The run whose API call the simulator is handling. */
  caller?: Run;
  /** The address of an unmanaged NIC, which is also a target and a floating address. */
  unmanagedIp = "";
  readonly activeRuns = new Set<Run>();
  /** The boots, as `serverId/boots`, whose beforeStop hook was called. */
  readonly flushedBoots = new Set<string>();
  /** The volumes from which a guest has booted, ordered by first boot. */
  readonly bootedVolumeIds = new Set<string>();
  /** By replica index: when a guest last booted, in simulated seconds. */
  readonly bootTimes = new Map<number, number>();
  /** The resources that existed after a successful `up`, so that the set has had the chance to store their ids. */
  committedPaths = new Set<string>();
  /** The boot volumes that an operator has attached to one server, where they stay until its next stop. */
  readonly doublyAttachedIds = new Set<string>();
  /** The resources whose ownership label was deleted out of band. */
  readonly unlabeledIds = new Set<string>();
  /** By replica index: when it was last disrupted out of band, in simulated seconds. */
  readonly disruptionTimes = new Map<number, number>();
  private readonly stateReports: Record<string, string> = {};
  private readonly unmanagedIds = new Set<string>();

  constructor(readonly conditions: Conditions) {
    const { readiness = "healthCheck", readySeconds = 30, hasWorkload = false, hasShortRequests } = conditions;
    const { seed, queue, unknowns } = conditions;
    // With only a timer, the provider cannot distinguish a broken guest from a healthy one, so all are healthy.
    const isChecked = readiness !== "timer";
    this.isLateCrashEnabled = isChecked;
    this.simulator = new Simulator({
      seed,
      queue,
      unknowns,
      timeScale: 1,
      durations: hasShortRequests ? SHORT_DURATIONS : {},
      guests: {
        ports: [PORT],
        bootSeconds: 8,
        healthy: ({ imageName, ram }) =>
          !isChecked || (imageName !== getImageName(BROKEN_IMAGE) && ram > INSUFFICIENT_RAM),
        onRequest: (guest, { path }) => {
          if (path === "/demote") this.switchOver();
          else this.flushedBoots.add(`${guest.serverId}/${guest.boots}`);
          return 200;
        },
      },
    });
    this.simulator.addImage({ name: getImageName(LATE_CRASH_IMAGE), imageAliases: [LATE_CRASH_IMAGE] });
    for (const name of SNAPSHOT_NAMES) this.simulator.addSnapshot({ name, size: 10 });
    const { id } = this.simulator.createDatacenter({ lans: [{ public: true }, { public: false }, { public: false }] });
    const { userDataLimit } = this.simulator.settings.unknowns;
    this.context = { readiness, readySeconds, hasWorkload, userDataLimit, ...this.createUnmanagedResources(id) };
    this.simulator.on("event", (event) => this.handleEvent(event));
  }

  getServers(): ServerView[] {
    return this.simulator.servers().filter(({ id }) => !this.unmanagedIds.has(id));
  }

  getVolumes() {
    return this.simulator.volumes().filter(({ id }) => !this.unmanagedIds.has(id));
  }

  getLans() {
    return this.simulator.lans().filter(({ id }) => Number(id) > 3);
  }

  getIpBlocks() {
    return this.simulator.ipBlocks().filter(({ id }) => !this.unmanagedIds.has(id));
  }

  getTargets() {
    return this.simulator.targets().flatMap(({ targets }) => targets);
  }

  getTargetIps(): string[] {
    return this.getTargets().map(({ ip }) => ip);
  }

  getUnmanagedResources(): unknown {
    const { simulator, unmanagedIp } = this;
    return {
      servers: simulator.servers().filter(({ id }) => this.unmanagedIds.has(id)),
      volumes: simulator.volumes().filter(({ id }) => this.unmanagedIds.has(id)),
      targets: this.getTargets().filter(({ ip }) => ip === unmanagedIp),
      failoverGroups: simulator.lans().flatMap(({ ipFailover }) => ipFailover.filter(({ ip }) => ip === unmanagedIp)),
    };
  }

  commitResources(): void {
    const servers = this.getServers();
    const nics = servers.flatMap((server) => server.nics);
    const rules = nics.flatMap((nic) => nic.rules);
    const volumes = servers.flatMap((server) => server.volumes);
    const resources = [...servers, ...nics, ...rules, ...volumes, ...this.getLans(), ...this.getIpBlocks()];
    this.committedPaths = new Set(resources.map(({ path }) => path));
  }

  /** Whether a server does its job, as far as the set's readiness check could tell. */
  isServing(server: ServerView): boolean {
    const { readiness } = this.context;
    if (readiness !== "healthCheck") return readiness === "timer" ? server.up : server.healthy;
    const nic = server.nics.find((nic) => getShortName(nic) === "data" && !nic.pending);
    return server.healthy && Boolean(nic?.ips.length && nic.rules.some((rule) => rule.portRangeStart === PORT));
  }

  isTarget({ nics }: ServerView): boolean {
    const targetIps = this.getTargetIps();
    return nics.some(({ ips }) => ips.some((ip) => targetIps.includes(ip)));
  }

  /** Whether the set has ever recorded the server as ready. */
  hasBeenReady(server: ServerView): boolean {
    return OWNERSHIP_LABEL in server.labels || this.unlabeledIds.has(server.id);
  }

  /** Moves the role to another serving replica that no active run removes, if there is one. */
  switchOver(): void {
    const candidates = this.getServers()
      .filter((server) => this.isServing(server))
      .map(getReplicaIndex)
      .filter(
        (index) => index !== this.role && this.activeRuns.values().every(({ indexes }) => indexes.includes(index)),
      );
    if (candidates.length > 0) this.role = Math.min(...candidates);
  }

  runOutOfBand(change: () => void): void {
    this.isOutOfBand = true;
    try {
      change();
    } finally {
      this.isOutOfBand = false;
    }
  }

  recordDisruption(replicaIndex: number): void {
    this.disruptionTimes.set(replicaIndex, this.simulator.now);
    for (const run of this.activeRuns) run.disruptedOutOfBand.add(replicaIndex);
  }

  /** Only a health check can tell that a guest is still booting after a rename has rebooted it. */
  get hidesRenameReboots(): boolean {
    return this.simulator.settings.unknowns.renameReboots && this.context.readiness !== "healthCheck";
  }

  readStateMap(): ConfigMapResult {
    for (const server of this.conditions.heartbeats ? this.getServers() : [])
      if (server.healthy) this.stateReports[`db-${getReplicaIndex(server)}-timestamp`] = new Date().toISOString();
    return { kind: "found", data: { ...this.stateReports } };
  }

  /** The series of the load balancer and of each running guest, or why there are none. */
  readErrorRates(): number[] | string {
    const userData = this.getServers()
      .flatMap(({ volumes, runningVolumeId }) => volumes.filter(({ id }) => id === runningVolumeId))
      .map(getUserData);
    if (userData.includes("noMetrics")) return "the query returned no series";
    const isOverloaded = userData.filter((value) => value === "overload").length > 1;
    return [0, ...userData.map((value) => Number(value === "errors" || isOverloaded))];
  }

  areMetricsPassing(): boolean {
    const rates = this.readErrorRates();
    return Array.isArray(rates) && rates.every((rate) => rate === 0);
  }

  readIdentityConfigMap(): ConfigMapResult {
    if (this.role === "absent") return { kind: "absent" };
    if (this.role === "unreadable") return { kind: "unreadable", reason: "403" };
    return { kind: "found", data: { identity: this.role === "empty" ? "" : `db-${this.role}` } };
  }

  /** A workload has a leader whenever one of its guests runs, and prefers one that serves. */
  electLeader(): void {
    const getHealthyIndexes = () =>
      this.getServers().flatMap((server) => (server.healthy ? getReplicaIndex(server) : []));
    const isLeaderless = () => typeof this.role === "number" && !getHealthyIndexes().includes(this.role);
    if (isLeaderless()) this.switchOver();
    if (isLeaderless()) this.role = getHealthyIndexes()[0] ?? this.role;
  }

  runCommand({ command: [name], env }: CommandCall): CommandResult {
    const index = Number(env.REPLICA_INDEX);
    const members = this.getServers()
      .filter((server) => getReplicaIndex(server) === index && server.healthy)
      .sort((a, b) => getGeneration(a) - getGeneration(b));
    const member = members.find(
      ({ nics }) => !env.REPLICA_ADDRESS || nics.some(({ ips }) => ips.includes(String(env.REPLICA_ADDRESS))),
    );
    if (!member || this.role === "unreadable") return { stdout: "", stderr: "", error: "exited with 1" };
    if (name === "switch-over") this.role = Number(env.CANDIDATE_INDEX);
    // During a surge the old server leads until it stops.
    return { stdout: this.role === index && member === members[0] ? "ACTIVE" : "PASSIVE", stderr: "" };
  }

  async callGuest(call: GuestCall): Promise<string | undefined> {
    const { guests } = this.simulator;
    if (!guests.answers(call.address, PORT)) return "ECONNREFUSED";
    if ("http" in call) await guests.request(call.address, PORT, { method: "POST", path: call.http.path });
    return undefined;
  }

  private handleEvent(event: CloudEvent): void {
    if (event.type === "serverBooted") {
      this.bootedVolumeIds.add(event.volumeId);
      this.bootTimes.set(getReplicaIndex(event), event.time);
    }
    if (event.type === "serverDown" && this.conditions.failsOver && getReplicaIndex(event) === this.role)
      this.switchOver();
    if (event.type !== "guestReady" && event.type !== "guestUnhealthy") return;
    const index = getReplicaIndex(event);
    this.stateReports[`db-${index}-state`] = event.type === "guestReady" ? "VM-RUNNING" : "VM-ERROR";
    this.stateReports[`db-${index}-timestamp`] = new Date().toISOString();
    if (event.type === "guestReady") this.scheduleLateCrash(event.serverId, index);
  }

  private scheduleLateCrash(serverId: string, replicaIndex: number): void {
    const { guests } = this.simulator;
    const guest = guests.get(serverId);
    if (guest?.imageName !== getImageName(LATE_CRASH_IMAGE)) return;
    setTimeout(() => {
      if (!this.isLateCrashEnabled || guests.get(serverId)?.boots !== guest.boots) return;
      this.recordDisruption(replicaIndex);
      this.runOutOfBand(() => guests.setHealthy(serverId, false));
    }, LATE_CRASH_MS);
  }

  /** They have the names that the set's own resources will have. */
  private createUnmanagedResources(datacenterId: string) {
    const { simulator } = this;
    const basePath = `/datacenters/${datacenterId}`;
    const block = simulator.byHand<any>("POST", "/ipblocks", { properties: { location: "de/fra", size: 1 } });
    const [ip] = block.properties.ips;
    this.unmanagedIp = ip;
    const createResource = (path: string, properties: object) => simulator.byHand("POST", path, { properties }).id;
    const serverId = createResource(`${basePath}/servers`, { name: "db-0-0", cores: 1, ram: 1024 });
    const nicUuid = createResource(`${basePath}/servers/${serverId}/nics`, { name: "data", lan: 1, ips: [ip] });
    const volume = { name: "db-0-pg", size: 10, type: "HDD", licenceType: "LINUX" };
    this.unmanagedIds
      .add(block.id)
      .add(serverId)
      .add(createResource(`${basePath}/volumes`, volume));
    simulator.byHand("PATCH", `${basePath}/lans/1`, { ipFailover: [{ ip, nicUuid }] });
    const targetGroup = { name: "db", algorithm: "ROUND_ROBIN", protocol: "HTTP" };
    return {
      datacenterId,
      subnet: `${simulator.addressPrefix}.9`,
      securityGroupId: createResource(`${basePath}/securitygroups`, { name: "db" }),
      targetGroupId: createResource("/targetgroups", { ...targetGroup, targets: [{ ip, port: PORT, weight: 1 }] }),
    };
  }
}
