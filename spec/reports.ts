// A set's public reports: the plan before a run, and each replica's status after it.
import type { Action } from "./scalars";

export type ReplicaRole = "ACTIVE" | "PASSIVE" | "UNKNOWN";

/** A volume, an address or a snapshot that a replica loses in a step. */
export interface Loss {
  kind: "bootVolume" | "deletedDataVolume" | "detachedDataVolume" | "address" | "snapshot";
  /** The resource, as the plan names it. */
  resource: string;
  /** A boot volume that `revisionHistoryLimit` has retained, and from which the replica does not run. */
  wasRetained?: boolean;
}

/** The ways to change a replica, each with its own duration. The last one that a run has dominates its duration. */
export const UPDATE_METHODS = [
  "live",
  "stop",
  "delete",
  "disruptive",
  "reboot",
  "create",
  "bootVolume",
  "server",
  "surge",
] as const;
export type UpdateMethod = (typeof UPDATE_METHODS)[number];

export interface PlanStep {
  /** The replica's hostname, or the set's name for what belongs to no replica. */
  replica: string;
  role?: ReplicaRole;
  action: Action | "CREATE" | "DELETE";
  /** Present if the step updates an existing replica. */
  method?: UpdateMethod;
  changes: string[];
  /** `may` when it depends on a value that is not known yet. A stop counts as a reboot. */
  reboots: 0 | 1 | "may";
  /** The replica's boot volume is deleted. */
  losesBootDisk: boolean;
  losses: Loss[];
  /** Why the step is deferred to a later run. */
  held?: string;
}

export interface UserDataDiff {
  /** The replicas that it applies to, as text. */
  replicas: string;
  /** In the unified format. */
  lines: string[];
}

export interface PlanReport {
  set: string;
  /** The ACTIVE replica, and the source of that role. */
  active: string;
  /** In the order in which they disrupt replicas. */
  steps: PlanStep[];
  /** Retained data volumes that no replica uses after the run. */
  kept: string[];
  warnings: string[];
  /** The traffic that the run newly admits from any source. */
  exposures?: string[];
  userDataDiffs?: UserDataDiff[];
  /** How many replicas may be updated at once. */
  parallelism?: number;
}

export interface NicStatus {
  name: string;
  id: string;
  lan: number;
  /** The replica's own addresses, without the floating one. */
  ips: string[];
  ipv6Ips: string[];
  /** The first of `floatingIps`. */
  floatingIp?: string;
  floatingIps?: string[];
  mac?: string;
  pciSlot?: number;
}

export interface ReplicaStatus {
  index: number;
  /** The server's name. */
  name: string;
  hostname: string;
  role: ReplicaRole;
  /** `UNKNOWN` is a server that runs but fails the probe; `BUSY` one that is being updated or is not yet ready. */
  status: "READY" | "BUSY" | "ERROR" | "STOPPED" | "UNKNOWN";
  /** False without a `healthCheck` or `stateMap`: READY then means only that the server is running. */
  isChecked: boolean;
  /** Why the status is not READY, or that the replica is not checked. */
  message?: string;
  /** The replica matches the program. */
  isUpdated: boolean;
  /** The changes that have not been applied yet. */
  pendingChanges: string[];
  canary: boolean;
  serverId?: string;
  bootVolumeId?: string;
  /** The image that it runs, as the program named it. */
  image?: string;
  zone?: string;
  cores?: number;
  ram?: number;
  nics: NicStatus[];
  /** The target groups and forwarding rules in which it is a target, by id. */
  loadBalancers: string[];
  dataVolumes: { name: string; id: string; size: number; pciSlot?: number }[];
  /** The addresses that its substitutions stand for, by key. */
  substitutions: Record<string, string>;
}

export interface KeptVolume {
  id: string;
  name: string;
  size: number;
}

export interface SetStatus {
  replicas: ReplicaStatus[];
  /** Null while it is unknown which replica is ACTIVE. */
  active: ReplicaStatus | null;
  isStable: boolean;
  isUpdated: boolean;
  keptVolumes: KeptVolume[];
  /** The ids of the LANs that the set owns, by name. */
  lanIds: Record<string, number>;
  /** By NIC name. */
  floatingIps: Record<string, string>;
}
