// The programs that histories run: a few values for each feature, and the arguments that they map to.
import { templateIds } from "../../simulator";
import type { ServerSetSettings } from "../../spec/server-set";

const CUBE = { type: "CUBE", templateUuid: templateIds.basicS } as const;
const INDEXES = [0, 1, 2, 3, 4];

export const PORT = 5432;
export const PASSWORD = "Secr3tPassw0rd";
export const BROKEN_IMAGE = "debian:12";
/** Its guest becomes ready, and then crashes. */
export const LATE_CRASH_IMAGE = "rocky:9";
export const DRAIN_SECONDS = 10;
export const OVERSIZED_USER_DATA = "oversized";
/** A guest with one of these is healthy, but fails the analysis. With "overload" it takes two such guests. */
export const FAILING_USER_DATA = ["errors", "overload", "noMetrics"] as const;
export const SNAPSHOT_NAMES = ["monday", "tuesday"] as const;
export const INSUFFICIENT_RAM = 1024;

/** The first value of each is the default. */
export const PARAMETER_VALUES = {
  replicas: [2, 1, 3, 4],
  excludedIndex: [undefined, 0, 1],
  image: ["ubuntu:22.04", "ubuntu:24.04", BROKEN_IMAGE, LATE_CRASH_IMAGE],
  userData: ["a", "b", OVERSIZED_USER_DATA, ...FAILING_USER_DATA],
  cores: [2, 4],
  ram: [4096, 2048, 8192, INSUFFICIENT_RAM],
  cpuFamily: [undefined, "AMD_EPYC"],
  bootSize: [20, 30],
  hotPlug: [true, false],
  extraPort: [undefined, 80, 443],
  label: [undefined, "blue", "green"],
  extraNic: [undefined, "public", "reserved", "private", "own"],
  dataVolumes: [0, 1, 2, 3],
  dataVolumeSize: [10, 40],
  deleteDataVolumes: [false, true],
  snapshotCount: [undefined, 1, 2],
  restoreFrom: [undefined, ...SNAPSHOT_NAMES],
  fixedIps: [undefined, 10, 20],
  floatingIp: [false, true],
  securityGroup: [false, true],
  substitution: [false, true],
  pciSlots: [false, true],
  swapZones: [false, true],
  replaceServers: [false, true],
  restart: [undefined, "once", "again"],
  restartAll: [undefined, "once", "again"],
  rebuild: [undefined, "once", "again"],
  overrideCores: [false, true],
  stopped: [undefined, "last", "all"],
  beforeStop: [false, true],
  switchover: ["restart", "wait", "hook"],
  maxUnavailable: [1, 2],
  surge: [0, 1, 2],
  minimalAction: ["NONE", "RESTART", "REPLACE"],
  maxAction: ["REPLACE", "RESTART", "REFRESH"],
  timing: ["now", "opportunistic", "closedWindow"],
  historyLimit: [0, 1, 2],
  autoRollback: [false, true],
  analysis: [false, true],
  canary: [undefined, "ubuntu:24.04", BROKEN_IMAGE],
  waitFor: ["CHANGED", "STABLE"],
  loadBalanced: [false, true],
  autoHealing: [false, true],
  autoscaled: [false, true],
} as const;

export type ProgramParameters = { [Name in keyof typeof PARAMETER_VALUES]: (typeof PARAMETER_VALUES)[Name][number] } & {
  /** Not generated, because a Cube excludes many of the other values. */
  cube?: boolean;
};
export type Readiness = "healthCheck" | "stateMap" | "timer";

export const DEFAULT_PARAMETERS = Object.fromEntries(
  Object.entries(PARAMETER_VALUES).map(([name, values]) => [name, values[0]]),
) as ProgramParameters;

export interface ProgramContext {
  datacenterId: string;
  targetGroupId: string;
  securityGroupId: string;
  /** Such as `127.1.9`. */
  subnet: string;
  readiness: Readiness;
  readySeconds: number;
  hasWorkload: boolean;
  userDataLimit: number | null;
}

/** Surge is refused with resources that only one server can use. */
export function getMaxSurge(parameters: ProgramParameters, readiness: Readiness): number {
  const hasExclusiveResource =
    parameters.dataVolumes || parameters.fixedIps || parameters.floatingIp || parameters.extraNic === "reserved";
  return hasExclusiveResource || parameters.substitution || readiness === "stateMap" ? 0 : parameters.surge;
}

export function getDataVolumeNames({ dataVolumes }: ProgramParameters): string[] {
  return ["pg", "wal", "tmp"].slice(0, dataVolumes);
}

export function getIndexes({ replicas, excludedIndex }: ProgramParameters): number[] {
  return INDEXES.filter((index) => index !== excludedIndex).slice(0, replicas);
}

/** The replica whose volume "pg" has `restoreFrom`. */
export function getRestoredIndex(parameters: ProgramParameters): number | undefined {
  return parameters.restoreFrom && parameters.dataVolumes ? getIndexes(parameters).at(-1) : undefined;
}

export function shouldRun(parameters: ProgramParameters, index: number): boolean {
  const { stopped } = parameters;
  return stopped !== "all" && !(stopped === "last" && index === getIndexes(parameters).at(-1));
}

function buildNics(
  parameters: ProgramParameters,
  { subnet, securityGroupId }: ProgramContext,
): ServerSetSettings["nics"] {
  const { extraPort, fixedIps, extraNic } = parameters;
  const buildRule = (name: string, port: number) =>
    ({ name, protocol: "TCP", portRangeStart: port, portRangeEnd: port }) as const;
  const lan = { public: 1, reserved: 1, private: 3, own: "back" };
  return [
    {
      name: "data",
      lan: 2,
      firewallRules: [buildRule("pg", PORT), ...(extraPort ? [buildRule("web", extraPort)] : [])],
      ips: fixedIps && INDEXES.map((index) => `${subnet}.${fixedIps + index}`),
      securityGroupIds: parameters.securityGroup ? [securityGroupId] : undefined,
    },
    ...(parameters.floatingIp ? [{ name: "vip", lan: 1, reservePublicIp: true, floatingIp: "AUTO" }] : []),
    ...(extraNic ? [{ name: "extra", lan: lan[extraNic], reservePublicIp: extraNic === "reserved" || undefined }] : []),
  ];
}

function buildReplicaOverrides(parameters: ProgramParameters): ServerSetSettings["replicaOverrides"] {
  const indexes = getIndexes(parameters);
  const overrides: any = {
    [indexes[0]]: { rebuild: parameters.rebuild, server: parameters.overrideCores ? { cores: 6 } : undefined },
  };
  const last = indexes[indexes.length - 1];
  overrides[last] = {
    ...overrides[last],
    restart: parameters.restart,
    dataVolumes: last === getRestoredIndex(parameters) ? { pg: { restoreFrom: parameters.restoreFrom } } : undefined,
    state: shouldRun(parameters, last) ? undefined : "stopped",
  };
  return overrides;
}

/** With a workload, its own command takes the place of the switchover hook. */
function buildRoleArguments(
  { switchover }: ProgramParameters,
  { hasWorkload }: ProgramContext,
): Partial<ServerSetSettings> {
  const hook = switchover === "hook" ? { port: PORT, path: "/demote" } : undefined;
  if (!hasWorkload) return { identityConfigMap: {}, switchover: { type: switchover, hook } };
  return {
    workload: { exec: { getRole: ["get-role"], switchOver: hook && ["switch-over"] } },
    switchover: hook ? undefined : { type: switchover },
  };
}

export function buildSpec(parameters: ProgramParameters, context: ProgramContext): ServerSetSettings {
  const { readiness } = context;
  const { hotPlug, cores, ram, cpuFamily, label, canary, cube } = parameters;
  const hotPlugFlags = [
    "cpuHotPlug",
    "ramHotPlug",
    "nicHotPlug",
    "nicHotUnplug",
    "discVirtioHotPlug",
    "discVirtioHotUnplug",
  ];
  const padding = "x".repeat(parameters.userData === OVERSIZED_USER_DATA ? (context.userDataLimit ?? 0) : 0);
  const metric = { name: "jobs", query: "jobs", target: 1, type: "WORKLOAD" } as const;
  const scaling = { minReplicas: 1, maxReplicas: 4, warmupSeconds: 0, stabilizationSeconds: 0, rules: [metric] };
  const prometheus = { url: "http://127.0.0.1:9090" };
  const timing = { initialDelaySeconds: 5, bakeSeconds: 20, intervalSeconds: 10, noDataSeconds: 20 };
  const analysis = { prometheus, metrics: [{ name: "errors", query: "errors", max: 0.1 }], ...timing };
  return {
    datacenterId: context.datacenterId,
    replicas: parameters.replicas,
    excludedIndexes: parameters.excludedIndex === undefined ? undefined : [parameters.excludedIndex],
    restart: parameters.restartAll,
    autoscaling: parameters.autoscaled ? { ...scaling, prometheus } : undefined,
    server: { ...(cube ? CUBE : { cores, ram, cpuFamily }), labels: label && { color: label } },
    bootVolume: {
      image: parameters.image,
      ...(cube ? { type: "DAS" } : { size: parameters.bootSize }),
      imagePassword: PASSWORD,
      userData: `#cloud-config\nruncmd:\n  - echo ${parameters.userData} ${PASSWORD} MY_IP${padding && ` ${padding}`}\n`,
      ...Object.fromEntries(hotPlugFlags.map((flag) => [flag, hotPlug])),
    },
    nics: buildNics(parameters, context),
    lans: parameters.extraNic === "own" ? [{ name: "back" }] : [],
    dataVolumes: getDataVolumeNames(parameters).map((name) => ({
      name,
      size: parameters.dataVolumeSize,
      type: "SSD",
      deleteRule: parameters.deleteDataVolumes ? "ON_PERMANENT_INSTANCE_DELETION" : "NEVER",
      snapshotPolicy: parameters.snapshotCount && { beforeUpdate: true, retainCount: parameters.snapshotCount },
    })),
    substitutions: parameters.substitution ? [{ key: "MY_IP", type: "ipv4Address", cidr: "127.9.9.0/24" }] : [],
    pciSlots: parameters.pciSlots,
    zones: parameters.swapZones ? ["ZONE_2", "ZONE_1"] : undefined,
    updateStrategy: parameters.replaceServers ? "createAllBeforeDestroy" : undefined,
    state: parameters.stopped === "all" ? "stopped" : "running",
    replicaOverrides: buildReplicaOverrides(parameters),
    canary: canary && parameters.replicas > 1 ? { replicas: 1, bootVolume: { image: canary } } : undefined,
    ...buildRoleArguments(parameters, context),
    healthCheck: readiness === "healthCheck" ? { tcp: { port: PORT }, intervalSeconds: 5 } : undefined,
    stateMap: readiness === "stateMap" ? { name: "states" } : undefined,
    beforeStop: parameters.beforeStop ? { port: PORT, path: "/flush" } : undefined,
    updatePolicy: {
      maxUnavailable: parameters.maxUnavailable,
      maxSurge: getMaxSurge(parameters, readiness),
      minReadySeconds: readiness === "timer" ? 15 : undefined,
      revisionHistoryLimit: parameters.historyLimit,
      autoRollback: parameters.autoRollback,
      analysis: parameters.analysis ? analysis : undefined,
      minimalAction: parameters.minimalAction,
      mostDisruptiveAllowedAction: parameters.maxAction,
      type: parameters.timing === "opportunistic" ? "OPPORTUNISTIC" : "PROACTIVE",
      maintenanceWindows:
        parameters.timing === "closedWindow" ? [{ days: ["Sunday"], start: "03:00", durationMinutes: 1 }] : undefined,
    },
    waitFor: parameters.waitFor,
    namedPorts: { pg: PORT },
    loadBalancers: parameters.loadBalanced
      ? [{ targetGroupId: context.targetGroupId, port: "pg", drainSeconds: DRAIN_SECONDS }]
      : [],
    autoHealing: parameters.autoHealing ? { initialDelaySeconds: 0 } : undefined,
    timeouts: {
      readySeconds: context.readySeconds,
      blockedSeconds: 10,
      switchoverSeconds: 20,
      apiSeconds: 120,
      updateSeconds: 700,
      deleteSeconds: 700,
    },
  };
}
