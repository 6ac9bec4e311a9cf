import type { Filled } from "./resolved";
import type { AddressOrCidr, Gigabytes, Positive, Uuid, Zone } from "./scalars";
import type { StandaloneSettings, StandaloneSpec } from "./standalone";

/**
 * @pattern ^[0-9]+\.[0-9]+(\.[0-9]+)?$
 * @hint a version in quotes, such as "1.33" or "1.33.4"
 */
export type KubernetesVersion = string;

export interface KubernetesMaintenanceWindow {
  /** The day on which IONOS may do maintenance. */
  dayOfTheWeek: "Monday" | "Tuesday" | "Wednesday" | "Thursday" | "Friday" | "Saturday" | "Sunday";
  /**
   * When it starts, in UTC.
   * @pattern ^([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?Z?$
   * @hint a time of day in UTC, such as "03:00"
   */
  time: string;
}

export interface NodeCountRange {
  /** The minimum node count. */
  minNodeCount: Positive;
  /** The maximum node count. */
  maxNodeCount: Positive;
}

export interface NodePoolSettings {
  /**
   * Identifies the pool within its cluster. A pool whose name is removed is deleted once the others are ready.
   * @pattern ^[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?$
   * @hint 1 to 63 letters, digits, dots, dashes or underscores, with a letter or digit at each end
   * @cost server
   */
  name: string;
  /**
   * The datacenter that holds the nodes.
   * @cost refused
   */
  datacenterId: Uuid;
  /**
   * How many nodes there are. With `autoScaling`, the count to start from.
   * @cost disruptive
   * @costUp live
   */
  nodeCount: Positive;
  /**
   * IONOS picks the count within this range. The count that it picks is no drift.
   * @defaultText a fixed count
   * @cost live
   */
  autoScaling?: NodeCountRange;
  /**
   * Cores of each node.
   * @cost refused
   */
  coresCount: Positive;
  /**
   * Memory of each node in MB, in steps of 1024.
   * @unit MB
   * @minimum 2048
   * @multipleOf 1024
   * @cost refused
   */
  ramSize: number;
  /**
   * Disk size of each node in GB.
   * @unit GB
   * @cost refused
   */
  storageSize: Gigabytes;
  /**
   * Disk type of each node.
   * @default "SSD"
   * @cost refused
   */
  storageType?: "HDD" | "SSD";
  /**
   * The nodes' zone. AUTO accepts whichever they have.
   * @default "AUTO"
   * @cost refused
   */
  availabilityZone?: Zone;
  /**
   * CPU family, such as `INTEL_ICELAKE`.
   * @defaultText IONOS picks one
   * @pattern ^[A-Z0-9_]+$
   * @hint a CPU family in capitals, such as INTEL_ICELAKE
   * @cost refused
   */
  cpuFamily?: string;
  /**
   * The nodes' minimum version. It cannot be lowered, and an upgrade rebuilds the nodes.
   * @defaultText the cluster's `k8sVersion`
   * @cost refused
   * @costUp server
   */
  k8sVersion?: KubernetesVersion;
  /**
   * When IONOS may rebuild the nodes.
   * @defaultText the cluster's `maintenanceWindow`
   * @cost live
   */
  maintenanceWindow?: KubernetesMaintenanceWindow;
  /**
   * The ids of private LANs that the nodes join, such as that of a set. Unmanaged LANs are preserved.
   * @defaultText none
   * @maxItems 20
   * @cost disruptive
   */
  lans?: (Positive | LanId)[];
  /**
   * Kubernetes labels of the nodes. Unmanaged labels are preserved.
   * @defaultText none
   * @maxProperties 100
   * @cost live
   */
  labels?: Record<string, string>;
}

/**
 * @pattern ^[1-9][0-9]*$
 * @hint a LAN's id
 */
export type LanId = string;

export interface KubernetesClusterSettings extends StandaloneSettings {
  /**
   * The name in IONOS.
   * @defaultText the name in Pulumi
   * @pattern ^[a-zA-Z0-9]([a-zA-Z0-9_.-]{0,61}[a-zA-Z0-9])?$
   * @hint 1 to 63 letters, digits, dots, dashes or underscores, with a letter or digit at each end
   * @cost live
   */
  name?: string;
  /**
   * The control plane's minimum version. `1.33` starts with the newest patch. A later patch, which IONOS installs in
   * the maintenance window, is no drift. It cannot be lowered, and pools without a version of their own follow it.
   * @defaultText IONOS picks one
   * @cost refused
   * @costUp server
   */
  k8sVersion?: KubernetesVersion;
  /**
   * When IONOS may install patches.
   * @defaultText IONOS picks one
   * @cost live
   */
  maintenanceWindow?: KubernetesMaintenanceWindow;
  /**
   * The addresses and blocks that may reach the API server. Include the machine that runs Pulumi.
   * @defaultText all, or those set out of band
   * @minItems 1
   * @maxItems 500
   * @cost live
   */
  apiSubnetAllowList?: AddressOrCidr[];
  /**
   * The worker nodes. Unmanaged pools are preserved.
   * @default []
   * @maxItems 50
   * @cost server
   */
  nodePools?: NodePoolSettings[];
  /**
   * Adopt the cluster that has this `name`, if it is not in the state.
   * @defaultText false
   * @cost none
   */
  adopt?: boolean;
}

export type NodePoolSpec = Filled<NodePoolSettings, "storageType" | "availabilityZone">;
export type KubernetesClusterSpec = StandaloneSpec<
  Omit<KubernetesClusterSettings, "nodePools"> & { nodePools: NodePoolSpec[] }
>;
