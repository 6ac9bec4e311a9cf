import type { AutoscalingSettings } from "./autoscaling";
import type { DataVolumeOverride } from "./backups";
import type { BootVolumeSettings, DataVolumeSettings, ServerSettings } from "./machine";
import type { LanSettings, LoadBalancerSettings, ReplicaNicSettings, Substitution } from "./network";
import type { AutoHealing, HealthCheck, Hook, Switchover, Timeouts, UpdatePolicy } from "./policies";
import type { Count, KubernetesName, Percentage, Port, ReplicaCount, ReplicaIndex, Text, Uuid, Zone } from "./scalars";
import type { GuestProxyUrl, IdentityConfigMap, IdentityLease, WorkloadSettings } from "./workloads";

export interface StateMap {
  /** The ConfigMap's name. */
  name: KubernetesName;
  /**
   * Its namespace.
   * @default "default"
   */
  namespace?: KubernetesName;
}

export interface ClusterSettings {
  /**
   * A kubeconfig, or the path of one. Always stored as a secret.
   * @defaultText `kubernetes:kubeconfig`, `KUBECONFIG`, the home directory, the pod's service account
   */
  kubeconfig?: string;
  /**
   * The context to use.
   * @defaultText `kubernetes:context`, else the current one
   */
  context?: string;
}

export interface ConnectionSecret {
  /** The Secret's name. */
  name: KubernetesName;
  /**
   * Its namespace.
   * @defaultText that of the Kubernetes provider
   */
  namespace?: KubernetesName;
  /**
   * Its labels.
   * @defaultText none
   */
  labels?: Record<string, string>;
  /**
   * Its annotations.
   * @defaultText none
   */
  annotations?: Record<string, string>;
}

export interface TemplateOverrides {
  /**
   * Fields that replace those of `server`.
   * @overrides true
   * @defaultText none
   * @cost server
   */
  server?: Partial<ServerSettings>;
  /**
   * Fields that replace those of `bootVolume`.
   * @overrides true
   * @defaultText none
   * @cost bootVolume
   */
  bootVolume?: Partial<BootVolumeSettings>;
}

export interface Canary extends TemplateOverrides {
  /**
   * How many replicas take the overrides. A percentage rounds up. They are selected among the PASSIVE, and then pinned.
   * @cost server
   */
  replicas: Count | Percentage;
}

export interface ReplicaOverride extends TemplateOverrides {
  /**
   * This replica's power state.
   * @defaultText the set's `state`
   * @cost reboot
   */
  state?: "running" | "stopped";
  /**
   * Any text. Each new value reboots the replica once; removing it does nothing.
   * @defaultText none
   * @cost reboot
   */
  restart?: Text;
  /**
   * Any text. Each new value gives the replica a new boot volume; removing it does nothing.
   * @defaultText none
   * @cost bootVolume
   */
  rebuild?: Text;
  /**
   * Settings for its data volumes, by name.
   * @defaultText none
   * @cost reboot
   */
  dataVolumes?: Record<string, DataVolumeOverride>;
}

/**
 * @propertyNames { "pattern": "^(0|[1-9][0-9]{0,2})$", "hint": "a replica's index, such as 0" }
 */
export interface ReplicaOverrides {
  [index: string]: ReplicaOverride;
}

/** @cost none */
export interface ServerSetSettings {
  /**
   * The datacenter that holds the set.
   * @cost refused
   */
  datacenterId: Uuid;
  /**
   * How many replicas there are. Scale-in removes the highest indexes. With `autoscaling`, each new value sets the count once.
   * @defaultText required without `autoscaling`
   * @cost live
   */
  replicas?: ReplicaCount;
  /**
   * Indexes that no replica has. `replicas` stays the count, so lower it too, or the next free index is added.
   * @defaultText none
   * @maxItems 999
   * @cost live
   */
  excludedIndexes?: ReplicaIndex[];
  /**
   * The prefix of server names and hostnames: replica 1 of `db` is the server `db-1-0` with the hostname `db-1`.
   * @defaultText the first name that the set had in Pulumi
   * @pattern ^[a-z0-9][a-z0-9-]{0,54}$
   * @hint 1 to 55 lower-case letters, digits and dashes
   * @cost refused
   */
  name?: string;
  /**
   * `crossplane` adds the boot volume's version to the hostname, as in `db-1-3`.
   * @default "stable"
   * @cost bootVolume
   */
  hostnameStyle?: "stable" | "crossplane";
  /** Each replica's server. */
  server: ServerSettings;
  /** Each replica's boot volume. */
  bootVolume: BootVolumeSettings;
  /**
   * Each replica's NICs.
   * @default []
   * @maxItems 23
   * @cost disruptive
   */
  nics?: ReplicaNicSettings[];
  /**
   * Each replica's data volumes. They outlive its server.
   * @default []
   * @maxItems 23
   * @cost disruptive
   */
  dataVolumes?: DataVolumeSettings[];
  /**
   * LANs that the set creates and owns.
   * @default []
   * @maxItems 50
   * @cost live
   */
  lans?: LanSettings[];
  /**
   * The zones, assigned to replicas round-robin.
   * @defaultText ZONE_1, ZONE_2
   * @minItems 1
   * @maxItems 1000
   * @cost server
   */
  zones?: Zone[];
  /**
   * Text in the user data that is replaced for each replica.
   * @default []
   * @maxItems 100
   * @cost bootVolume
   */
  substitutions?: Substitution[];
  /**
   * Give the guest `environment.nic_pcislot_<NIC name>`. The boot volume then has to wait for the NICs.
   * @defaultText true when the user data mentions `nic_pcislot_`
   * @cost bootVolume
   */
  pciSlots?: boolean;
  /**
   * Always add the `environment` key to the user data of new boot volumes. cloud-init's schema check rejects that key.
   * @defaultText added only for PCI slots, Crossplane hostnames, adopted sets, or user data that uses it
   */
  addEnvironment?: boolean;
  /**
   * Accept user data that can reformat or repartition existing data volumes when it runs on a new boot volume.
   * @defaultText false
   */
  allowDataVolumeFormat?: boolean;
  /**
   * Show a change to user data as a line diff in the plan. User data that was given as a secret is never shown.
   * @defaultText false
   */
  showUserDataDiff?: boolean;
  /**
   * The power state. ACTIVE stops last, or with `workload.patroni` first. A stopped server loses public addresses that are not reserved.
   * @default "running"
   * @cost reboot
   */
  state?: "running" | "stopped";
  /**
   * Any text. Each new value reboots every replica once, in order; removing it does nothing.
   * @defaultText none
   * @cost reboot
   */
  restart?: Text;
  /**
   * Settings for single replicas, by index. They win over the canary's.
   * @default {}
   * @cost server
   */
  replicaOverrides?: ReplicaOverrides;
  /**
   * Try overrides on a few replicas. Move them into the set to promote them, or remove them to abort.
   * @defaultText none
   * @cost server
   */
  canary?: Canary;
  /**
   * The ConfigMap that names the ACTIVE replica. Also takes a `k8s.core.v1.ConfigMap`, or `{ configMap, keyName }`.
   * @defaultText without any source of the role, the lowest index is ACTIVE
   */
  identityConfigMap?: IdentityConfigMap;
  /**
   * The Kubernetes Lease whose holder is the ACTIVE replica.
   * @defaultText none
   */
  identityLease?: IdentityLease;
  /**
   * The software that the replicas run, which supplies the role, readiness and the switchover.
   * @defaultText none
   */
  workload?: WorkloadSettings;
  /**
   * A SOCKS5 or HTTP proxy for every call to a guest. Always stored as a secret.
   * @defaultText none
   */
  guestProxy?: GuestProxyUrl;
  /**
   * Treat this replica as ACTIVE, whatever the source of the role says. For when that is unreachable.
   * @defaultText by `workload`, `identityLease` or `identityConfigMap`
   */
  activeReplica?: ReplicaIndex;
  /**
   * The cluster that holds the ConfigMaps and the Lease. Also takes a `k8s.Provider`.
   * @default {}
   */
  kubernetes?: ClusterSettings;
  /**
   * Write the replicas' addresses to a Kubernetes Secret. It needs `@pulumi/kubernetes`.
   * @defaultText none
   */
  connectionSecret?: ConnectionSecret;
  /**
   * A probe from the machine that runs Pulumi, which tells when a replica is ready.
   * @defaultText none
   */
  healthCheck?: HealthCheck;
  /**
   * A ConfigMap in which guests report `<name>-state` (`VM-RUNNING` or `VM-ERROR`) and `<name>-timestamp`. Also
   * takes a `k8s.core.v1.ConfigMap`.
   * @defaultText none
   */
  stateMap?: StateMap;
  /**
   * How changes roll through the set.
   * @default {}
   */
  updatePolicy?: UpdatePolicy;
  /**
   * Whether a new boot volume is attached to the same server, or comes with a new server and NICs.
   * @default "createBeforeDestroyBootVolume"
   */
  updateStrategy?: "createBeforeDestroyBootVolume" | "createAllBeforeDestroy";
  /**
   * What happens before ACTIVE is updated.
   * @default {}
   */
  switchover?: Switchover;
  /**
   * Called before a guest is stopped or rebooted, or has a data volume detached. If it fails on a healthy replica,
   * the run fails.
   * @defaultText none
   */
  beforeStop?: Hook;
  /**
   * What `up` waits for: the replicas that it `CHANGED`, all of them (`STABLE`), all of them with no change deferred
   * (`UPDATED`), or no new replica (`NONE`). A rollout always waits between replica updates.
   * @default "CHANGED"
   */
  waitFor?: "CHANGED" | "STABLE" | "UPDATED" | "NONE";
  /**
   * Names for the guests' ports.
   * @default {}
   * @cost live
   */
  namedPorts?: Record<string, Port>;
  /**
   * Load balancers that ready replicas join. A replica is drained for its update. Unmanaged targets are preserved.
   * @default []
   * @maxItems 50
   * @cost live
   */
  loadBalancers?: LoadBalancerSettings[];
  /**
   * During `up`, restart a replica that fails its check, and give it a new boot volume if that does not help.
   * @defaultText off
   * @cost bootVolume
   */
  autoHealing?: AutoHealing;
  /**
   * During `up`, take the replica count from Prometheus.
   * @defaultText off
   * @cost live
   */
  autoscaling?: AutoscalingSettings;
  /**
   * How long each step may take.
   * @default {}
   */
  timeouts?: Timeouts;
  /**
   * Delete nothing at destroy, and only stop the replicas that a scale-in removes.
   * @defaultText false, or true with the `retainOnDelete` option
   */
  keepOnDelete?: boolean;
  /**
   * Write nothing to IONOS, not even at destroy. The plan lists every difference as deferred.
   * @defaultText false
   */
  observeOnly?: boolean;
  /**
   * Adopt existing servers: with `true` those named `<name>-<index>` or `<name>-<index>-<n>`, or with a list
   * these ids or names, by index. The run that adopts disrupts nothing.
   * @defaultText false
   * @cost live
   */
  adopt?: boolean | Text[];
  /**
   * The id in the ownership tags of the set's resources in IONOS.
   * @defaultText derived once from organization, project, stack, name and datacenter
   * @pattern ^[0-9a-f]{12}$
   * @hint 12 hexadecimal digits, as in the `ownershipId` output
   * @cost refused
   */
  ownershipId?: string;
  /**
   * Data volumes that were not found and may be recreated, by the id that the error names.
   * @default []
   * @cost live
   */
  replaceLostVolumes?: Text[];
}
