// The boot volumes that a replica has run from before. One gets the `retired` label after the final check of the update
// that left it, so a previous volume without that label shows an update that has not been verified yet.
import { isDas } from "../model/cloud";
import { getCurrentBootVolume, type ManagedBootVolume, type ObservedReplica } from "../model/replica";
import { isRetired, LABELS } from "../state/tags";

export function hasBeenReady({ labels }: ManagedBootVolume): boolean {
  return LABELS.owner in labels && !(LABELS.failed in labels);
}

/** Returns the boot volume of a replica that has been ready on it, if its ownership label was deleted out of band. */
export function findUnlabeledBootVolume(observed: ObservedReplica): ManagedBootVolume | undefined {
  const volume = observed.server?.hasBeenReady && !observed.checkpoint ? getCurrentBootVolume(observed) : undefined;
  return volume && !(LABELS.owner in volume.labels) && !(LABELS.failed in volume.labels) ? volume : undefined;
}

/** Higher for a volume that was used later. */
export function getRecency(volume: ManagedBootVolume): number {
  return isRetired(volume) ? Number(volume.labels[LABELS.retired]) || 0 : Number.MAX_SAFE_INTEGER;
}

/** The most recently used comes first. */
export function listPreviousBootVolumes({ server, bootVolumes }: ObservedReplica): ManagedBootVolume[] {
  return bootVolumes
    .filter((volume) => volume.id !== server?.bootVolumeId && hasBeenReady(volume))
    .sort((a, b) => getRecency(b) - getRecency(a) || b.version - a.version);
}

export function listRetainedBootVolumes(observed: ObservedReplica, limit: number): ManagedBootVolume[] {
  return listPreviousBootVolumes(observed)
    .filter((volume) => !isDas(volume))
    .slice(0, limit);
}

/** Returns whether `target` is older than the volume that the replica runs from. */
export function isRevert(observed: ObservedReplica, target: ManagedBootVolume | undefined): boolean {
  return (
    target !== undefined && hasBeenReady(target) && target.version < Number(getCurrentBootVolume(observed)?.version)
  );
}

/** Returns whether the replica has moved to a newer boot volume, and no run has ended successfully since. */
export function hasUnverifiedUpdate(observed: ObservedReplica): boolean {
  return listPreviousBootVolumes(observed).some((volume) => !isRetired(volume) && isRevert(observed, volume));
}
