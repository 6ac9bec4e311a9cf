// How a Kubernetes cluster and its node pools differ from their settings. A PUT replaces all properties, so each one
// repeats those that it does not change.
import { normalizeAddress } from "../../../spec/addresses";
import type {
  KubernetesClusterSpec,
  KubernetesMaintenanceWindow,
  NodePoolSpec,
} from "../../../spec/kubernetes-cluster";
import { errorIf } from "../../../spec/machine-rules";
import type { ValidationError } from "../../../spec/validate";
import type { Reason } from "../../model/change";
import type { CloudCluster, CloudNodePool, ClusterWrite, MaintenanceWindow } from "../../model/kubernetes";
import { describeProperty } from "../handler";
import { chooseVersion, compareVersions, validateVersion } from "./versions";

export interface DesiredCluster {
  spec: KubernetesClusterSpec;
  /** The entries from `listManagedEntries`, of this program and the previous one. */
  managed: readonly string[];
}

export interface ClusterChange {
  write: ClusterWrite;
  pool?: { name: string; nodeCount: number };
  edits: Reason[];
}

/** The three lists are applied in this order. */
export type ClusterDiff = Record<"controlPlane" | "pools" | "removals", ClusterChange[]> & {
  errors: ValidationError[];
};

type PartialDiff = { errors: ValidationError[]; changes: ClusterChange[] };

const ALLOW_LIST = "apiSubnetAllowList";
const IMMUTABLE_FIELDS = [
  "datacenterId",
  "coresCount",
  "ramSize",
  "storageSize",
  "storageType",
  "availabilityZone",
  "cpuFamily",
] as const;

export function listManagedEntries({ apiSubnetAllowList, nodePools }: KubernetesClusterSpec): string[] {
  return [
    ...(apiSubnetAllowList ? [ALLOW_LIST] : []),
    ...nodePools.flatMap(({ name, labels = {}, lans = [] }) => [
      `pool/${name}`,
      ...Object.keys(labels).map((key) => `label/${name}/${key}`),
      ...lans.map((id) => `lan/${name}/${id}`),
    ]),
  ];
}

export function listManagedPools({ managed }: DesiredCluster, { pools }: CloudCluster): CloudNodePool[] {
  return pools.filter(({ name }) => managed.includes(`pool/${name}`));
}

export function toMaintenanceWindow(window: KubernetesMaintenanceWindow | undefined): MaintenanceWindow | undefined {
  if (!window) return undefined;
  const [hours, minutes, seconds = "00"] = window.time.replace("Z", "").split(":");
  return { dayOfTheWeek: window.dayOfTheWeek, time: `${hours}:${minutes}:${seconds}Z` };
}

function serializeSet(items: readonly (string | number)[]): string | undefined {
  return [...new Set(items)].sort().join(" ") || undefined;
}

/** Compares the properties in a canonical form. */
function listEdits<T extends Pick<CloudCluster, "k8sVersion" | "maintenanceWindow">>(
  observed: T,
  desired: T,
  normalize: (properties: T) => Record<string, unknown>,
): Reason[] {
  const [from = {}, to = {}] = [observed, desired].map((properties): Record<string, unknown> => {
    const { k8sVersion, maintenanceWindow: window } = properties;
    const maintenanceWindow = window && `${window.dayOfTheWeek} ${window.time.slice(0, 8)}`;
    return { k8sVersion, maintenanceWindow, ...normalize(properties) };
  });
  return Object.keys(to).flatMap((key) => (from[key] === to[key] ? [] : describeProperty(key, from[key], to[key])));
}

function diffControlPlane(
  { spec, managed }: DesiredCluster,
  cluster: CloudCluster,
): PartialDiff & { version?: string } {
  const choice = chooseVersion(spec.k8sVersion, cluster.k8sVersion, cluster.availableUpgradeVersions);
  const properties = {
    name: spec.name,
    k8sVersion: choice.version,
    maintenanceWindow: toMaintenanceWindow(spec.maintenanceWindow) ?? cluster.maintenanceWindow,
    apiSubnetAllowList: spec.apiSubnetAllowList ?? (managed.includes(ALLOW_LIST) ? [] : cluster.apiSubnetAllowList),
    s3Buckets: cluster.s3Buckets,
  };
  const edits = listEdits(cluster, { ...cluster, ...properties }, ({ name, apiSubnetAllowList }) => ({
    name,
    apiSubnetAllowList: serializeSet(apiSubnetAllowList.map(normalizeAddress)) ?? "any address",
  }));
  const changes: ClusterChange[] = edits.length > 0 ? [{ write: { kind: "putCluster", properties }, edits }] : [];
  return { version: choice.version, errors: validateVersion(choice, "k8sVersion"), changes };
}

function planPoolCreate({ spec }: DesiredCluster, pool: NodePoolSpec, offered: string[], path: string): PartialDiff {
  const choice = chooseVersion(pool.k8sVersion, undefined, offered);
  const properties = {
    ...pool,
    k8sVersion: choice.version,
    maintenanceWindow: toMaintenanceWindow(pool.maintenanceWindow ?? spec.maintenanceWindow),
    lans: pool.lans?.map((id) => ({ id: Number(id), dhcp: true })),
  };
  const changes: ClusterChange[] = [{ write: { kind: "createPool", properties }, pool, edits: [] }];
  return { errors: validateVersion(choice, `${path}.k8sVersion`), changes };
}

function diffPool(
  { spec, managed }: DesiredCluster,
  desired: NodePoolSpec,
  pool: CloudNodePool,
  offered: string[],
  path: string,
): PartialDiff {
  const { name, autoScaling } = desired;
  const choice = chooseVersion(desired.k8sVersion ?? spec.k8sVersion, pool.k8sVersion, offered);
  const unmanagedLabels = Object.entries(pool.labels).filter(([key]) => !managed.includes(`label/${name}/${key}`));
  const lanIds = new Set(desired.lans?.map(Number));
  const properties = {
    ...pool.untouched,
    nodeCount: autoScaling
      ? Math.min(Math.max(pool.nodeCount, autoScaling.minNodeCount), autoScaling.maxNodeCount)
      : desired.nodeCount,
    k8sVersion: choice.version,
    maintenanceWindow:
      toMaintenanceWindow(desired.maintenanceWindow ?? spec.maintenanceWindow) ?? pool.maintenanceWindow,
    autoScaling,
    labels: { ...Object.fromEntries(unmanagedLabels), ...desired.labels },
    lans: [
      ...pool.lans.filter(({ id }) => lanIds.has(id) || !managed.includes(`lan/${name}/${id}`)),
      ...[...lanIds].filter((id) => !pool.lans.some((lan) => lan.id === id)).map((id) => ({ id, dhcp: true })),
    ],
  };
  const edits = listEdits(pool, { ...pool, ...properties }, ({ nodeCount, autoScaling: range, labels, lans }) => ({
    nodeCount,
    autoScaling: range && `${range.minNodeCount} to ${range.maxNodeCount}`,
    labels: serializeSet(Object.entries(labels).map((entry) => entry.join("="))),
    lans: serializeSet(lans.map(({ id }) => id)),
  }));
  const errors = [
    ...IMMUTABLE_FIELDS.flatMap((field) =>
      errorIf(
        ![undefined, "AUTO", pool[field]].includes(desired[field]),
        `${path}.${field}`,
        `is ${pool[field]} in IONOS, which cannot change it. Give the pool a new name: the new pool is then ready before the old one is deleted.`,
      ),
    ),
    ...errorIf(
      pool.autoScaling && !autoScaling,
      `${path}.autoScaling`,
      `is enabled in IONOS, which cannot disable it. For a fixed count, set minNodeCount and maxNodeCount to ${desired.nodeCount}, or give the pool a new name.`,
    ),
    ...validateVersion(choice, `${path}.k8sVersion`),
  ];
  return {
    errors,
    changes: edits.length > 0 ? [{ write: { kind: "putPool", poolId: pool.id, properties }, pool, edits }] : [],
  };
}

export function planPoolDelete(pool: CloudNodePool): ClusterChange {
  return { write: { kind: "deletePool", poolId: pool.id }, pool, edits: [] };
}

export function diffCluster(desired: DesiredCluster, cluster: CloudCluster): ClusterDiff {
  const { nodePools } = desired.spec;
  const controlPlane = diffControlPlane(desired, cluster);
  const filterSupported = (versions: string[]): string[] =>
    versions.filter((version) => compareVersions(version, controlPlane.version ?? version) <= 0);
  const newPoolVersions = filterSupported([...cluster.viableNodePoolVersions, ...cluster.availableUpgradeVersions]);
  const pools = nodePools.map((spec, i) => {
    const pool = cluster.pools.find(({ name }) => name === spec.name);
    return pool
      ? diffPool(desired, spec, pool, filterSupported(pool.availableUpgradeVersions), `nodePools[${i}]`)
      : planPoolCreate(desired, spec, newPoolVersions, `nodePools[${i}]`);
  });
  return {
    // Pools follow the control plane's version, and would only repeat its error.
    errors: controlPlane.errors.length > 0 ? controlPlane.errors : pools.flatMap(({ errors }) => errors),
    controlPlane: controlPlane.changes,
    pools: pools.flatMap(({ changes }) => changes),
    removals: listManagedPools(desired, cluster)
      .filter((pool) => !nodePools.some(({ name }) => name === pool.name))
      .map(planPoolDelete),
  };
}
