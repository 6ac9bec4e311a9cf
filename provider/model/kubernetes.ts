// IONOS Managed Kubernetes, reduced to the fields that we act on. Absent values are undefined, never null.
import type { NodeCountRange } from "../../spec/kubernetes-cluster";
import type { Properties } from "./writes";

export interface MaintenanceWindow {
  dayOfTheWeek: string;
  time: string;
}

interface Managed {
  id: string;
  name: string;
  /** Such as DEPLOYING, ACTIVE or FAILED_UPDATING. */
  state: string;
  k8sVersion?: string;
  availableUpgradeVersions: string[];
  maintenanceWindow?: MaintenanceWindow;
}

export interface CloudNodePool extends Managed {
  datacenterId?: string;
  nodeCount: number;
  autoScaling?: NodeCountRange;
  coresCount?: number;
  ramSize?: number;
  storageSize?: number;
  storageType?: string;
  availabilityZone?: string;
  cpuFamily?: string;
  labels: Record<string, string>;
  lans: { id: number; dhcp?: boolean; routes?: unknown }[];
  /** What others may have set, and a PUT has to send back. */
  untouched: Properties;
}

export interface CloudCluster extends Managed {
  apiSubnetAllowList: string[];
  viableNodePoolVersions: string[];
  s3Buckets?: unknown;
  pools: CloudNodePool[];
}

export type ClusterWrite =
  | { kind: "putCluster" | "createPool"; properties: Properties }
  | { kind: "putPool"; poolId: string; properties: Properties }
  | { kind: "deletePool"; poolId: string }
  | { kind: "deleteCluster" };

export function isChanging({ state }: Managed): boolean {
  return ["DEPLOYING", "UPDATING", "MAINTENANCE", "DESTROYING", "BUSY"].includes(state);
}

export function hasFailed({ state }: Managed): boolean {
  return state.startsWith("FAILED");
}
