// The ids that Pulumi's state keeps, so that a resource stays managed through a rename, a deleted label or a lagging list.
import type { KnownIds, ResourceKind } from "../model/config";
import type { ManagedBootVolume, ManagedDataVolume, ManagedServer } from "../model/replica";
import { listServers, type SetSnapshot } from "../model/snapshot";
import { formatTag, getLanUid, LABELS, type OwnershipTag } from "./tags";

export function mergeKnownIds(...sources: (KnownIds | undefined)[]): KnownIds {
  const merged: KnownIds = {};
  for (const [kind, entries] of sources.flatMap((source) => Object.entries(source ?? {})))
    for (const [id, tag] of Object.entries(entries ?? {})) {
      merged[kind as ResourceKind] ??= {};
      const ids = merged[kind as ResourceKind] as Record<string, string>;
      // An id that was stored before its tag was known must not hide the tag.
      ids[id] = tag || (ids[id] ?? "");
    }
  return merged;
}

export function getOwnershipTag(
  index: number,
  resource: ManagedServer | ManagedBootVolume | ManagedDataVolume,
): OwnershipTag {
  if ("generation" in resource) return { kind: "server", index, generation: resource.generation };
  if ("nameHash" in resource) return { kind: "data", index, nameHash: resource.nameHash, restore: resource.restore };
  return { kind: "boot", index, version: resource.version, revision: resource.revision };
}

/** `include` selects among the resources. One that is only about to be adopted is never included. */
export function collectKnownIds(
  snapshot: Omit<SetSnapshot, "role" | "health">,
  include: (id: string) => boolean = () => true,
): KnownIds {
  const { config, replicas, network } = snapshot;
  const { ownershipId, adopted } = config.persisted;
  const knownIds: KnownIds = {};
  const add = (kind: ResourceKind, id: string | number, value: string | undefined, key = String(id)): void => {
    const isAdoptionPending =
      id in adopted && snapshot.inventory.labels.get(String(id))?.[LABELS.owner] !== adopted[id];
    if (value === undefined || isAdoptionPending || !include(String(id))) return;
    knownIds[kind] ??= {};
    knownIds[kind][key] = value;
  };
  for (const { index, servers, bootVolumes, dataVolumes } of replicas.values()) {
    for (const resource of [...servers, ...bootVolumes, ...dataVolumes])
      add(
        "generation" in resource ? "server" : "volume",
        resource.id,
        formatTag(ownershipId, getOwnershipTag(index, resource)),
      );
  }
  for (const [name, nic] of listServers(snapshot).flatMap(({ managedNics }) => [...managedNics])) {
    add("nic", nic.id, name);
    for (const rule of nic.rules) add("rule", rule.id, rule.programName);
  }
  const stripDuplicateSuffix = (name: string): string => name.replace(/\n.*/, "");
  for (const [name, lan] of network.managedLans) add("lan", lan.id, stripDuplicateSuffix(name), getLanUid(lan));
  for (const [name, { id }] of network.managedIpBlocks) add("ipBlock", id, stripDuplicateSuffix(name));
  return knownIds;
}
