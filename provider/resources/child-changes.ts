// What the create or update of a child resource writes to IONOS.

import type { Creation } from "../execution/provisioner";
import { haveSameEffect } from "../handlers/nic";
import { listWrites } from "../model/change";
import type { Entity } from "../model/writes";
import { stripTag } from "../state/tags";
import { type ChildOutputs, observeChild, parseChildKey } from "./child-state";
import type { PlannedSet } from "./sessions";

function listNested(creation: Creation, collection: "nics" | "volumes"): Entity[] {
  return creation?.entity?.entities?.[collection]?.items ?? [];
}

/**
 * Live changes are finished when it returns. A create has only been accepted, because waiting would hold one of the
 * engine's few slots for each replica. Rollout waits for all of them.
 */
export async function applyChild({ reconciler, previousIndexes }: PlannedSet, member: string): Promise<ChildOutputs> {
  const { writer, provisioner } = reconciler;
  const { index, type, name, resource } = parseChildKey(member);
  await writer.begin();
  if (index === undefined) {
    await provisioner.ensureSharedResources();
    return observeChild(writer.snapshot, member);
  }
  // Only Rollout's state has the ids of all resources, so only it recreates one that seems to be missing.
  const { desired, observed, changes } = reconciler.planReplica(index).diff;
  const mayCreateServer = observed.server !== undefined || !previousIndexes.includes(index);
  const unrecognizedRules = (observed.server?.managedNics.get(name)?.rules ?? []).filter(
    ({ programName }) => programName === undefined,
  );
  const mayDuplicateRule =
    listWrites(changes).some(({ kind }) => kind === "createRule") &&
    desired.nics.some(
      (nic) =>
        nic.name === name &&
        nic.firewallRules?.some((rule) => unrecognizedRules.some((other) => haveSameEffect(rule, other))),
    );
  if (!mayDuplicateRule) await provisioner.applyLiveChanges(index, resource);

  if (type === "DataVolume") {
    const volume = await provisioner.ensureDataVolume(index, name);
    return volume ? { volumeId: volume.id } : observeChild(writer.snapshot, member);
  }
  const server = mayCreateServer ? await provisioner.ensureServer(index) : undefined;
  if (server && type === "Server") return { serverId: server.id };
  if (server && type === "Nic") {
    const isThisNic = ({ properties }: Entity): boolean =>
      stripTag(String(properties?.name), writer.snapshot.config.persisted.ownershipId) === name;
    return { serverId: server.id, nicId: listNested(server, "nics").find(isThisNic)?.id };
  }
  if (type === "BootVolume") {
    const { bootVolume } = reconciler.planReplica(index).diff;
    if (server?.hasBootVolume)
      return {
        volumeId: listNested(server, "volumes").find(
          ({ properties }) => properties?.bootOrder === "PRIMARY" || properties?.type === "DAS",
        )?.id,
      };
    if (server && !bootVolume && (!observed.server || desired.template.needsPciSlots))
      await writer.waitUnlessCancelled(server.finished, "a new server");
    const volumeId = (await provisioner.ensureBootVolume(index))?.id ?? bootVolume?.id;
    if (volumeId !== observed.server?.bootVolumeId) return { volumeId };
  }
  const { diff } = reconciler.planReplica(index);
  return observeChild(writer.snapshot, member, { ...diff.observed, server: diff.targetServer ?? diff.observed.server });
}
