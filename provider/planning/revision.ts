// The part of a boot volume's fingerprint that depends on its devices: the NICs' slots, and the mounted data volumes.
import { normalizeMountPath } from "../../spec/mount-rules";
import type { GuestMount } from "../cloud-init";
import type { ManagedBootVolume, ManagedServer, ObservedReplica, Revision } from "../model/replica";
import { findDesiredDataVolume, LABELS, listDataVolumes } from "../state/tags";
import type { DesiredReplica } from "./desired";
import { computeSlotsDigest } from "./user-data";

/** What a boot volume's user data says about the devices of its server. */
export interface GuestDevices {
  /** By NIC name. */
  pciSlots: Record<string, number>;
  mounts: GuestMount[];
}

/** Returns whether the guest would see more than one disk beside its boot volume. */
function hasSeveralDataDisks(
  { dataVolumes }: DesiredReplica,
  observed: ObservedReplica,
  server: ManagedServer | undefined,
): boolean {
  // A volume that a restore replaces is detached before the boot.
  const known = [...observed.bootVolumes, ...dataVolumes.flatMap(({ name }) => listDataVolumes(observed, name))];
  const knownIds = [server?.bootVolumeId, ...known.map(({ id }) => id)];
  return dataVolumes.length > 1 || Boolean(server?.volumes.some(({ id }) => !knownIds.includes(id)));
}

/** Returns undefined until each mounted volume exists, and each device that the guest finds by its slot has one. */
export function getGuestDevices(
  desired: DesiredReplica,
  observed: ObservedReplica,
  server: ManagedServer | undefined,
  needsDiskSlots = hasSeveralDataDisks(desired, observed, server),
): GuestDevices | undefined {
  const devices: GuestDevices = { pciSlots: {}, mounts: [] };
  for (const { name } of desired.template.needsPciSlots ? desired.nics : []) {
    const pciSlot = server?.managedNics.get(name)?.pciSlot;
    if (pciSlot === undefined) return undefined;
    devices.pciSlots[name] = pciSlot;
  }
  for (const spec of desired.dataVolumes) {
    const { mount } = spec;
    if (!mount) continue;
    const volume = findDesiredDataVolume(observed, spec);
    const pciSlot = needsDiskSlots ? server?.volumes.find(({ id }) => id === volume?.id)?.pciSlot : undefined;
    if (!volume || (needsDiskSlots && pciSlot === undefined)) return undefined;
    devices.mounts.push({
      volumeId: volume.id,
      path: normalizeMountPath(mount.path),
      filesystem: mount.filesystem ?? "ext4",
      pciSlot,
      isNew: !volume.image && !(LABELS.owner in volume.labels),
    });
  }
  return devices;
}

function computeDevicesDigest({ pciSlots, mounts }: GuestDevices): string {
  const diskSlots = mounts.map(({ volumeId, pciSlot }) => [`disk/${volumeId}`, pciSlot ?? -1]);
  return computeSlotsDigest({ ...pciSlots, ...Object.fromEntries(diskSlots) });
}

export function getRevision(desired: DesiredReplica, devices: GuestDevices): Revision {
  return { ...desired.revision, slots: computeDevicesDigest(devices) };
}

/**
 * Returns whether a boot volume was created for these devices. One that has been ready has identified its disks, so a
 * data volume that is added without `mount` does not make it need their slots.
 */
export function matchesDevices(
  { revision, labels }: ManagedBootVolume,
  desired: DesiredReplica,
  observed: ObservedReplica,
  server: ManagedServer | undefined,
): boolean {
  const needsSlots = !(LABELS.owner in labels) && hasSeveralDataDisks(desired, observed, server);
  return [needsSlots, true].some((needsDiskSlots) => {
    const devices = getGuestDevices(desired, observed, server, needsDiskSlots);
    return devices !== undefined && computeDevicesDigest(devices) === revision.slots;
  });
}
