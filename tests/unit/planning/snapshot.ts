// Hand-built snapshots of the set "db", for the planner's table tests.

import { expect } from "chai";
import { type CloudLan, type CloudNic, type CloudVolume, HOT_PLUG_FLAGS } from "../../../provider/model/cloud";
import type { PinnedImage, SetConfig } from "../../../provider/model/config";
import type {
  Checkpoint,
  Health,
  ManagedBootVolume,
  ManagedServer,
  ObservedReplica,
} from "../../../provider/model/replica";
import { getReplica, type NetworkContext, type Role, type SetSnapshot } from "../../../provider/model/snapshot";
import { getDesiredReplica, getVolumeName } from "../../../provider/planning/desired";
import { NO_MANAGED_ENTRIES } from "../../../provider/planning/persisted-state";
import type { PlanningContext } from "../../../provider/planning/policies";
import { getGuestDevices, getRevision } from "../../../provider/planning/revision";
import { formatResourceIdLabels, formatTag, hashName, LABELS } from "../../../provider/state/tags";
import { listIndexes } from "../../../spec/indexes";
import type { SetSpec } from "../../../spec/resolved";
import { validate } from "../../../spec/validate";
import { buildSetArgs } from "../../support/args";

export const OWNERSHIP_ID = "0123456789ab";
export const UUID = "00000000-0000-4000-8000-000000000001";
/** A Monday, at noon. */
export const NOW_MS = Date.UTC(2027, 0, 4, 12);
export const UNKNOWN_ROLE: Role = { source: "unknown", message: "the ConfigMap cannot be read" };
export const RESERVED_IPS = ["192.0.2.1", "192.0.2.2"];

/** How one replica deviates from what the deployed arguments describe. */
export interface ReplicaState {
  /** Null: the server was deleted, and its volumes are detached. */
  server?: Partial<ManagedServer> | null;
  bootVolume?: Partial<ManagedBootVolume>;
  /** No resource of it has been ready, so none has the ownership label. */
  isNew?: boolean;
  health?: Health;
  reportsError?: boolean;
  checkpoint?: Partial<Checkpoint>;
  /** A boot volume of the next version, created from `args`. */
  nextBootVolume?: Partial<ManagedBootVolume>;
  /** A stopped server of the next generation, created from `args`. */
  nextServer?: Partial<ManagedServer>;
}

export interface SetState {
  /** Overrides of `buildSetArgs`, as IONOS holds them. */
  deployed?: object;
  /** What the program changes in `deployed`. */
  args?: object;
  replicas?: Record<number, ReplicaState>;
  role?: number | Role;
}

export const STOPPED = { server: { running: false, vmState: "SHUTOFF" } };

function buildImage(id: string, overrides: Partial<PinnedImage> = {}): PinnedImage {
  const flags = Object.fromEntries(HOT_PLUG_FLAGS.map((flag) => [flag, false]));
  return { id, name: id, kind: "public", size: 3, cloudInit: true, flags, ...overrides };
}

function buildConfig(overrides: object): SetConfig {
  const { value: spec, errors } = validate<SetSpec>("ServerSet", structuredClone(buildSetArgs(UUID, overrides)));
  expect(errors).to.deep.equal([]);
  const images = {
    "ubuntu:22.04": buildImage("image-22"),
    "ubuntu:24.04": buildImage("image-24"),
    seed: buildImage("snapshot", { kind: "snapshot", cloudInit: undefined }),
  };
  const identity = { ownershipId: OWNERSHIP_ID, name: "db", datacenterId: UUID, location: "de/fra" };
  const history = { canary: [], managed: NO_MANAGED_ENTRIES, adopted: {}, formerNames: {} };
  return { spec, salt: "salt", persisted: { ...identity, ...history, replicas: spec.replicas ?? 1, images } };
}

/** LAN 1 is public, LAN 2 private, and LAN 3 private with IPv6. The set's own LANs start at 10. */
function buildNetwork({ spec }: SetConfig): NetworkContext {
  const buildLan = (id: number, name: string, settings: Partial<CloudLan> = {}): CloudLan => {
    return { id, createdAtMs: 0, public: false, ipFailover: [], ...settings, name };
  };
  const managedLans = new Map(
    spec.lans.map((lan, i) => [lan.name, buildLan(10 + i, `${lan.name}-${OWNERSHIP_ID}`, lan)]),
  );
  const lans = [
    buildLan(1, "public", { public: true }),
    buildLan(2, "private"),
    buildLan(3, "dual", { ipv6CidrBlock: "2001:db8::/64" }),
    ...managedLans.values(),
  ];
  const ipBlocks = [{ id: "ip-block", name: "unmanaged", location: "de/fra", ips: RESERVED_IPS, consumers: [] }];
  const assignedIps = new Set(spec.nics.flatMap(({ ips = [] }) => ips.flat()));
  return { lans, ipBlocks, managedLans, managedIpBlocks: new Map(), floatingIps: [], assignedIps };
}

function buildEmptySnapshot(config: SetConfig, network: NetworkContext): SetSnapshot {
  const { lans, ipBlocks } = network;
  return {
    config,
    // Planning caches by the identity of the network context.
    network: { ...network },
    inventory: { servers: new Map(), volumes: new Map(), labels: new Map(), targets: new Map(), lans, ipBlocks },
    replicas: new Map(),
    role: UNKNOWN_ROLE,
    health: new Map(),
    pendingRequestCount: 0,
  };
}

/** The resources that `snapshot`'s arguments describe. Ids are unique in their first 8 characters, which labels store. */
function buildResources(snapshot: SetSnapshot, index: number, generation: number, isCommitted: boolean) {
  const { persisted } = snapshot.config;
  const desired = getDesiredReplica(snapshot, getReplica(snapshot, index));
  const buildLabels = (tag: any) => (isCommitted ? { [LABELS.owner]: formatTag(OWNERSHIP_ID, tag) } : {});
  const serverId = `srv-${index}-g${generation}`;
  const nics = desired.nics.map((nic, i): [string, CloudNic] => {
    const rules = (nic.firewallRules ?? []).map((rule) => {
      return { ...rule, id: rule.name, name: `${rule.name}-${OWNERSHIP_ID}`, programName: rule.name };
    });
    const { name, lan, dhcp, dhcpv6, firewallActive, firewallType, ips = [`10.${generation}.${i}.${index + 1}`] } = nic;
    const settings = { lan, dhcp, dhcpv6, firewallActive, firewallType, ips, rules, ipv6Ips: [], securityGroupIds: [] };
    return [
      name,
      {
        ...settings,
        id: `nic-${index}-${generation}${i}`,
        name: `${name}-${OWNERSHIP_ID}`,
        mac: `02:01:00:0${generation}:0${i}:0${index}`,
        pciSlot: 6 + i,
      },
    ];
  });
  const dataVolumes = desired.dataVolumes.map(({ name, cloudName, size, type }, i) => {
    const nameHash = hashName(name);
    const labels = buildLabels({ kind: "data", index, nameHash });
    return { id: `disk-${index}-${i}`, name: cloudName, size, type, availabilityZone: desired.zone, nameHash, labels };
  });
  const resourceIds = formatResourceIdLabels([
    ...nics.map(([name, { id }]) => [`nic/${name}`, id] as const),
    ...desired.dataVolumes.map(({ name }, i) => [`disk/${name}`, dataVolumes[i].id] as const),
  ]);
  const server: ManagedServer = {
    ...{ cpuFamily: "INTEL_ICELAKE", nicMultiQueue: false, ...desired.server, availabilityZone: desired.zone },
    ...{ id: serverId, name: `db-${index}-${generation}`, index, generation, hasBeenReady: isCommitted },
    ...{ busy: false, running: true, vmState: "RUNNING", createdAtMs: 0, changedAtMs: 0 },
    ...{ nics: nics.map(([, nic]) => nic), managedNics: new Map(nics), duplicateNics: [], unmanagedNics: [] },
    labels: { ...buildLabels({ kind: "server", index, generation }), ...(isCommitted ? resourceIds : {}) },
    securityGroupIds: [],
    volumes: [],
  };
  const devices = getGuestDevices(desired, { index, servers: [], bootVolumes: [], dataVolumes }, server);
  const tag = { kind: "boot", index, version: generation, revision: devices && getRevision(desired, devices) } as any;
  const { size, type } = desired.bootVolume;
  const bootVolume: ManagedBootVolume = {
    ...desired.flags,
    ...{ id: `boot-${index}v${generation}`, name: getVolumeName(persisted, "boot", tag), labels: buildLabels(tag) },
    ...{ size, type, availabilityZone: desired.zone, image: desired.image.id },
    ...{ version: generation, revision: tag.revision },
  };
  return { server, bootVolume, dataVolumes };
}

function buildReplica(before: SetSnapshot, after: SetSnapshot, index: number, state: ReplicaState): ObservedReplica {
  const current = buildResources(before, index, 0, !state.isNew);
  const next = buildResources(after, index, 1, false);
  const serverId = state.server === null ? undefined : current.server.id;
  const dataVolumes = current.dataVolumes.map((volume) => ({ ...volume, serverId }));
  const bootVolumes = [
    { ...current.bootVolume, serverId, ...state.bootVolume },
    ...(state.nextBootVolume ? [{ ...next.bootVolume, ...state.nextBootVolume }] : []),
  ];
  const servers = [
    ...(serverId ? [{ ...current.server, bootVolumeId: current.bootVolume.id, ...state.server }] : []),
    ...(state.nextServer ? [{ ...next.server, ...STOPPED.server, ...state.nextServer }] : []),
  ].map((server) => {
    const attached: CloudVolume[] = [...bootVolumes, ...dataVolumes].filter((volume) => volume.serverId === server.id);
    return { ...server, volumes: [...attached, ...server.volumes] };
  });
  const { cores, ram } = current.server;
  const checkpoint = state.checkpoint && {
    ...{ minReportTimestamp: 0, bootVolumeShortId: current.bootVolume.id, cores, ram },
    ...state.checkpoint,
  };
  return { index, server: servers[0], servers, bootVolumes, dataVolumes, checkpoint };
}

/** By default both replicas are ready and as the program specifies, and db-0 is ACTIVE. */
export function buildSnapshot({
  deployed = {},
  args = {},
  replicas: states = {},
  role = 0,
}: SetState = {}): SetSnapshot {
  const deployedConfig = buildConfig(deployed);
  const network = buildNetwork(deployedConfig);
  const before = buildEmptySnapshot(deployedConfig, network);
  const after = buildEmptySnapshot(buildConfig({ ...deployed, ...args }), network);
  const indexes = listIndexes(deployedConfig.persisted);
  const replicas = indexes.map((index) => buildReplica(before, after, index, states[index] ?? {}));
  const servers = replicas.flatMap((replica) => replica.servers);
  const volumes = replicas.flatMap(({ bootVolumes, dataVolumes }) => [...bootVolumes, ...dataVolumes]);
  return {
    ...after,
    inventory: {
      ...after.inventory,
      servers: new Map(servers.map((server) => [server.id, server])),
      volumes: new Map(volumes.map((volume) => [volume.id, volume])),
      labels: new Map([...servers, ...volumes].map(({ id, labels }) => [id, labels])),
    },
    replicas: new Map(replicas.map((replica) => [replica.index, replica])),
    role: typeof role === "number" ? { activeIndex: role, source: "argument", message: "set by activeReplica" } : role,
    health: new Map(
      indexes.map((index) => {
        const { health = "ready", reportsError } = states[index] ?? {};
        return [index, { health, reportsError, message: health === "ready" ? undefined : "its check fails" }];
      }),
    ),
  };
}

export function buildContext(overrides: Partial<PlanningContext> = {}): PlanningContext {
  return {
    nowMs: NOW_MS,
    plannedAtMs: NOW_MS,
    forcedActions: new Map(),
    skippedIndexes: new Set(),
    removedIndexes: new Set(),
    removedLanNames: [],
    isAdopting: false,
    ...overrides,
  };
}
