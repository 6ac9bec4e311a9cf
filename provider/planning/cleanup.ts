// The resources that a set no longer needs. A resource that is committed to a child resource is deleted only by that
// child's `delete`, so that Pulumi's options apply to it. Rollout and Plan collect the rest.

import { planLabelWrites } from "../handlers/handler";
import type { CloudIpBlock, CloudLan, LabelMap } from "../model/cloud";
import type { KnownIds } from "../model/config";
import {
  isAttachedElsewhere,
  type ManagedBootVolume,
  type ManagedDataVolume,
  type ManagedServer,
  type ObservedReplica,
} from "../model/replica";
import { listServers, listTerminatingReplicas, type SetSnapshot } from "../model/snapshot";
import type { Write } from "../model/writes";
import { collectKnownIds, mergeKnownIds } from "../state/known-ids";
import { extractTag, findDesiredDataVolume, formatDraftTag, hashName, isRetired, LABELS } from "../state/tags";
import { listDesiredIpBlocks } from "./desired";
import type { ReplicaDiff } from "./replica-diff";
import { getRecency, listRetainedBootVolumes } from "./revision-history";

export interface ReplicaResources {
  servers: ManagedServer[];
  bootVolumes: ManagedBootVolume[];
  dataVolumes: ManagedDataVolume[];
}

export interface Cleanup extends ReplicaResources {
  ipBlocks: CloudIpBlock[];
  lans: CloudLan[];
  /** What the run deletes of each terminating replica, through its child resources or otherwise. */
  removals: (ReplicaResources & { index: number })[];
  /** The data volumes that no replica uses, and that stay. */
  retainedVolumes: ManagedDataVolume[];
}

type Resource = { labels: LabelMap; hasBeenReady?: boolean };

export function isOrphan({ labels, hasBeenReady }: Resource): boolean {
  return LABELS.delete in labels || !(LABELS.owner in labels || LABELS.retain in labels || hasBeenReady);
}

export function isDisposable({ config }: SetSnapshot, volume: ManagedDataVolume): boolean {
  return (
    !isRetired(volume) &&
    config.spec.dataVolumes.some(({ name, deleteRule }) => deleteRule !== "NEVER" && hashName(name) === volume.nameHash)
  );
}

/** Returns the terminating replicas whose child resources are still in Pulumi's state. */
export function listRemovedIndexes(snapshot: SetSnapshot, previousIndexes: readonly number[] = []): Set<number> {
  const hasChildren = ({ index, servers }: ObservedReplica): boolean =>
    previousIndexes.includes(index) ||
    servers.some(({ labels }) => !(LABELS.retain in labels || LABELS.delete in labels));
  return new Set(
    listTerminatingReplicas(snapshot)
      .filter(hasChildren)
      .map(({ index }) => index),
  );
}

/** A volume that is attached to a server that stays is never selected. */
function selectResources(
  snapshot: SetSnapshot,
  observed: ObservedReplica,
  isSelected: (resource: Resource) => boolean,
): ReplicaResources {
  if (snapshot.config.spec.keepOnDelete) return { servers: [], bootVolumes: [], dataVolumes: [] };
  const servers = observed.servers.filter(isSelected);
  const isFree = (volume: ManagedBootVolume | ManagedDataVolume): boolean =>
    isSelected(volume) && (!volume.serverId || servers.some(({ id }) => id === volume.serverId));
  const dataVolumes = observed.dataVolumes.filter((volume) => isFree(volume) && isDisposable(snapshot, volume));
  return { servers, bootVolumes: observed.bootVolumes.filter(isFree), dataVolumes };
}

function listUnusedResources(
  { config }: SetSnapshot,
  { observed, bootVolume, staleServers }: ReplicaDiff,
): ReplicaResources {
  // The rollback of an unfinished update needs them.
  if (!observed.server || observed.checkpoint) return { servers: [], bootVolumes: [], dataVolumes: [] };
  const remainingIds = observed.servers.filter((server) => !staleServers.includes(server)).map(({ id }) => id);
  const retained = listRetainedBootVolumes(observed, config.spec.updatePolicy.revisionHistoryLimit);
  const isUnused = (volume: ManagedBootVolume): boolean =>
    volume.id !== bootVolume?.id &&
    !retained.includes(volume) &&
    !isAttachedElsewhere(observed, volume) &&
    !remainingIds.includes(volume.serverId ?? "");
  return { servers: staleServers, bootVolumes: observed.bootVolumes.filter(isUnused), dataVolumes: [] };
}

/** Labels the previous boot volumes that `revisionHistoryLimit` retains, in the order of their use. */
export function planRetirements({ config }: SetSnapshot, { observed, update }: ReplicaDiff): Write[] {
  if (!observed.server || observed.checkpoint || update) return [];
  const retained = listRetainedBootVolumes(observed, config.spec.updatePolicy.revisionHistoryLimit);
  const lastRecency = Math.max(0, ...retained.filter(isRetired).map(getRecency));
  return retained
    .filter((volume) => !isRetired(volume))
    .reverse()
    .flatMap((volume, i) => planLabelWrites("volume", volume, { [LABELS.retired]: String(lastRecency + 1 + i) }));
}

/** `diffs` are those of the replicas that may be written to. `isCollected` selects among the terminating resources. */
export function planCleanup(
  snapshot: SetSnapshot,
  diffs: readonly ReplicaDiff[],
  removedIndexes: ReadonlySet<number>,
  isCollected: (resource: Resource) => boolean = isOrphan,
): Cleanup {
  const { spec, persisted } = snapshot.config;
  const { managedLans, managedIpBlocks } = snapshot.network;
  const terminating = listTerminatingReplicas(snapshot);
  const collected = [
    ...diffs.map((diff) => listUnusedResources(snapshot, diff)),
    ...terminating.map((observed) => selectResources(snapshot, observed, isCollected)),
  ];
  const removals = terminating.map((observed) => ({
    index: observed.index,
    ...selectResources(snapshot, observed, (resource) => removedIndexes.has(observed.index) || isCollected(resource)),
  }));
  const servers = collected.flatMap((resources) => resources.servers);
  const deleted = new Set<unknown>([...servers, ...removals.flatMap(({ dataVolumes }) => dataVolumes)]);
  const remainingNics = listServers(snapshot).flatMap((server) => (deleted.has(server) ? [] : server.nics));
  const usedIps = new Set(remainingNics.flatMap(({ ips }) => ips));
  const desiredBlocks = new Set(listDesiredIpBlocks(snapshot));
  const isLanNeeded = (name: string, lan: CloudLan): boolean =>
    extractTag(lan.name) !== formatDraftTag(persisted.ownershipId) ||
    remainingNics.some((nic) => nic.lan === lan.id) ||
    (persisted.replicas > 0 && spec.lans.some((desired) => desired.name === name));
  return {
    servers,
    bootVolumes: collected.flatMap(({ bootVolumes }) => bootVolumes),
    dataVolumes: collected.flatMap(({ dataVolumes }) => dataVolumes),
    ipBlocks: [...managedIpBlocks].flatMap(([name, block]) =>
      desiredBlocks.has(name) || block.ips.some((ip) => usedIps.has(ip)) ? [] : block,
    ),
    lans: [...managedLans].flatMap(([name, lan]) => (isLanNeeded(name, lan) ? [] : lan)),
    removals,
    retainedVolumes: [
      ...diffs.flatMap(({ observed, desired }) => {
        const used = desired.dataVolumes.map((volume) => findDesiredDataVolume(observed, volume));
        return observed.dataVolumes.filter((volume) => !used.includes(volume));
      }),
      ...terminating.flatMap(({ dataVolumes }) => dataVolumes.filter((volume) => !deleted.has(volume))),
    ],
  };
}

/**
 * Returns the ids to store, without the resources that the run deletes, each of which would cost the next command a read.
 * `diffs` are those of a run that has yet to replace boot volumes and servers.
 */
export function collectLastingIds(
  snapshot: SetSnapshot,
  cleanup: Cleanup,
  diffs: readonly ReplicaDiff[] = [],
): KnownIds {
  const { config, network } = snapshot;
  const desiredBlocks = new Set(listDesiredIpBlocks(snapshot));
  const transient = [
    ...[cleanup, ...cleanup.removals].flatMap(({ servers, bootVolumes, dataVolumes }) => [
      ...servers,
      ...bootVolumes,
      ...dataVolumes,
    ]),
    ...diffs.flatMap(({ observed, targetServer }) => [
      ...observed.bootVolumes,
      ...observed.servers.filter((server) => server !== targetServer),
    ]),
    ...[...network.managedIpBlocks].flatMap(([name, block]) => (desiredBlocks.has(name) ? [] : block)),
    ...[...network.managedLans].flatMap(([name, lan]) =>
      config.spec.lans.some((desired) => desired.name === name) ? [] : lan,
    ),
  ];
  const transientIds = new Set(transient.map(({ id }) => String(id)));
  const bootVolumeIds = new Set(diffs.map(({ observed }) => observed.server?.bootVolumeId));
  const bootVolume = collectKnownIds(snapshot, (id) => bootVolumeIds.has(id)).volume;
  return mergeKnownIds(
    collectKnownIds(snapshot, (id) => !transientIds.has(id)),
    { bootVolume },
  );
}
