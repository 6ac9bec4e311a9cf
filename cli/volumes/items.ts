// What a set retains, and what keeps each item from being pruned.
import type { CloudVolumeSnapshot } from "../../provider/model/cloud";
import { getReplicaName } from "../../provider/model/config";
import type { ManagedBootVolume, ManagedDataVolume, ObservedReplica } from "../../provider/model/replica";
import type { SetSnapshot } from "../../provider/model/snapshot";
import { diffReplica } from "../../provider/planning/replica-diff";
import { findDataVolume, findDesiredDataVolume, isRetired } from "../../provider/state/tags";
import { includesIndex } from "../../spec/indexes";

export interface RetainedItem {
  kind: "dataVolume" | "bootVolume" | "snapshot";
  id: string;
  name: string;
  size: number;
  /** Why it cannot be pruned. */
  inUse?: string;
}

/** By a snapshot's id or name: the argument of the program that names it. */
export type SnapshotReferences = ReadonlyMap<string, string>;

function listReplicaVolumes(snapshot: SetSnapshot, observed: ObservedReplica): RetainedItem[] {
  const { index, checkpoint, server } = observed;
  const { persisted } = snapshot.config;
  const diff = includesIndex(persisted, index) ? diffReplica(snapshot, index) : undefined;
  const desired = diff?.desired.dataVolumes ?? [];
  const current = desired.flatMap((volume) => [
    findDataVolume(observed, volume.name),
    findDesiredDataVolume(observed, volume),
  ]);
  const getUse = ({ id, serverId, pciSlot }: ManagedBootVolume | ManagedDataVolume): string | undefined => {
    if (serverId || pciSlot !== undefined) return `attached to the server ${serverId ?? "of another owner"}`;
    if (diff && checkpoint) return `the update of ${getReplicaName(persisted, index)} has not ended`;
    return id === diff?.bootVolume?.id ? `the program returns ${getReplicaName(persisted, index)} to it` : undefined;
  };
  const volumes = [
    ...observed.dataVolumes.filter((volume) => !current.includes(volume)),
    ...observed.bootVolumes.filter((volume) => !diff || (isRetired(volume) && volume.id !== server?.bootVolumeId)),
  ];
  return volumes.map((volume) => {
    const { id, name, size } = volume;
    return { kind: "nameHash" in volume ? "dataVolume" : "bootVolume", id, name, size, inUse: getUse(volume) };
  });
}

export function listRetainedVolumes(snapshot: SetSnapshot): RetainedItem[] {
  return [...snapshot.replicas.values()].flatMap((observed) => listReplicaVolumes(snapshot, observed));
}

export function toSnapshotItem({ id, name, size }: CloudVolumeSnapshot, references: SnapshotReferences): RetainedItem {
  const argument = references.get(id) ?? references.get(name);
  return { kind: "snapshot", id, name, size, inUse: argument && `named by ${argument}` };
}
