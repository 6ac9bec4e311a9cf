import { includesIndex, listIndexes } from "../../spec/indexes";
import type { CloudIpBlock, CloudLan, Inventory } from "./cloud";
import type { SetConfig } from "./config";
import type { HealthResult, ManagedServer, ObservedReplica } from "./replica";

/** The voting members of a cluster that stops without a majority. */
export interface Quorum {
  /** Includes those that are down, and those that are no replica. */
  voterCount: number;
  /** The replicas that were seen to vote, and to have caught up. */
  healthyIndexes: readonly number[];
}

export interface Role {
  /** Undefined when it is unknown which replica is ACTIVE. */
  activeIndex?: number;
  /** `fallback` is replica 0 for an identity ConfigMap that has never existed. */
  source: "argument" | "default" | "configMap" | "lease" | "workload" | "fallback" | "unknown";
  /** How the role was determined, or why it is unknown. */
  message: string;
  /** The namespace in which the ConfigMap exists, if the program names none and it is not in `default`. */
  foundInNamespace?: string;
  /** The workload has answered that it has no leader, rather than not at all. */
  isLeaderless?: boolean;
  quorum?: Quorum;
}

/** The LANs and addresses that the replicas share. Planning caches by its identity, which changes with the config. */
export interface NetworkContext {
  readonly lans: readonly CloudLan[];
  readonly ipBlocks: readonly CloudIpBlock[];
  /** By the name in the program. */
  readonly managedLans: ReadonlyMap<string, CloudLan>;
  readonly managedIpBlocks: ReadonlyMap<string, CloudIpBlock>;
  readonly floatingIps: readonly string[];
  /** The addresses that the set assigned to NICs, and removes when the program no longer names them. */
  readonly assignedIps: ReadonlySet<string>;
}

/** All that is known of a set at one moment. Preview, `up`, `refresh`, `destroy` and `status` all work from it. */
export interface SetSnapshot {
  readonly config: SetConfig;
  readonly inventory: Inventory;
  readonly network: NetworkContext;
  /** Every desired index, and every other one that still has a resource. */
  readonly replicas: ReadonlyMap<number, ObservedReplica>;
  readonly role: Role;
  /** A running replica without an entry was not probed, and counts as ready. */
  readonly health: ReadonlyMap<number, HealthResult>;
  /** The IONOS requests on the set's resources that had not ended. */
  readonly pendingRequestCount: number;
}

export function getReplica({ replicas }: Pick<SetSnapshot, "replicas">, index: number): ObservedReplica {
  return replicas.get(index) ?? { index, servers: [], bootVolumes: [], dataVolumes: [] };
}

export function listDesiredIndexes({ config }: SetSnapshot): number[] {
  return listIndexes(config.persisted);
}

export function listTerminatingReplicas({ config, replicas }: SetSnapshot): ObservedReplica[] {
  return [...replicas.values()]
    .filter(({ index }) => !includesIndex(config.persisted, index))
    .sort((a, b) => a.index - b.index);
}

export function listServers({ replicas }: Pick<SetSnapshot, "replicas">): ManagedServer[] {
  return [...replicas.values()].flatMap(({ servers }) => servers);
}
