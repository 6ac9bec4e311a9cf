import type { SetSpec } from "../../spec/resolved";
import type { Balancer, CloudImage } from "./cloud";

export interface PinnedImage extends Omit<CloudImage, "aliases" | "location"> {
  /** The image that the alias had at first, once IONOS has deleted it. Fingerprints keep it, so no replica is updated. */
  firstId?: string;
}

export interface Membership extends Balancer {
  port: number;
}

/** The entries that a resource added to lists that it shares with other writers, and therefore may remove. */
export interface ManagedEntries {
  labelKeys: readonly string[];
  securityGroupIds: readonly string[];
}

export type ResourceKind = "server" | "volume" | "nic" | "rule" | "lan" | "ipBlock";

/** By kind and IONOS id: the ownership tag of a server or volume, or the program's name for any other resource. */
export type KnownIds = Partial<Record<ResourceKind, Record<string, string>>> & {
  /** The current boot volumes. The run may replace them, so they are recognized on a server, but never read by id. */
  bootVolume?: Record<string, string>;
};

/** The decisions that must not change between runs. Plan stores them in Pulumi's state. */
export interface PersistedState {
  ownershipId: string;
  name: string;
  datacenterId: string;
  location: string;
  /** The contract that holds the datacenter. Null if the credentials may not read it. */
  contractNumber?: number | null;
  replicas: number;
  excludedIndexes?: number[];
  /** The program's `replicas`, which differs from an autoscaled count. */
  givenReplicas?: number;
  lastScaledAtMs?: number;
  /** By the reference in the program. */
  images: Record<string, PinnedImage>;
  canary: number[];
  managed: ManagedEntries & { floatingIps: string[]; fixedIps: string[]; macs?: string[]; memberships: Membership[] };
  /** By IONOS id: the tag or name of each adopted resource, until IONOS stores it too. */
  adopted: Record<string, string>;
  /** By index: the name that an adopted server had, which its guest may still use. */
  formerNames: Record<string, string>;
  hasReadIdentity?: boolean;
  knownIds?: KnownIds;
  /** The arguments that were given as secrets. */
  secretPaths?: string[][];
}

/** The complete definition of a set. */
export interface SetConfig {
  readonly spec: SetSpec;
  readonly persisted: PersistedState;
  /** Secret. It keeps the fingerprints in IONOS's names from revealing a password. */
  readonly salt: string;
  /** The servers and volumes that are managed only if they have the ownership label, whatever their names and NICs. */
  readonly labelRequiredIds?: readonly string[];
}

export function isPinnedImage({ id, firstId = id }: PinnedImage, imageId: string | undefined): boolean {
  return imageId === id || imageId === firstId;
}

export function withPersisted(config: SetConfig, changes: Partial<PersistedState>): SetConfig {
  return { ...config, persisted: { ...config.persisted, ...changes } };
}

export function getReplicaName({ name }: Pick<PersistedState, "name">, index: number): string {
  return `${name}-${index}`;
}

export function getServerName(
  set: Pick<PersistedState, "name">,
  server: { index: number; generation: number },
): string {
  return `${getReplicaName(set, server.index)}-${server.generation}`;
}

export function getIpBlockName({ name }: Pick<PersistedState, "name">, owner: number | string, nic: string): string {
  return `${name}-${owner}-${nic}`;
}

export function listMemberships(spec: SetSpec): Membership[] {
  return spec.loadBalancers.map(({ targetGroupId, networkLoadBalancerId, forwardingRuleId, port }) => ({
    ...(targetGroupId ? { targetGroupId } : { networkLoadBalancerId, forwardingRuleId }),
    port: spec.namedPorts[port] ?? 0,
  }));
}
