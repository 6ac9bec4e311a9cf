// `restoreFrom`: a replica gets a new data volume from a snapshot, and retains the old one.
import type { DesiredDataVolume } from "../handlers/data-volume";
import { planLabelWrites } from "../handlers/handler";
import type { ManagedDataVolume, ObservedReplica, Restore } from "../model/replica";
import type { Write } from "../model/writes";
import { findDataVolume, findDesiredDataVolume, LABELS, listDataVolumes } from "../state/tags";

/** With `restoreDigest`, its `snapshot` is the value of `restoreFrom`. */
export type RestorableDataVolume = DesiredDataVolume & { restoreDigest?: string };

export function getNextRestore(observed: ObservedReplica, name: string, digest: string): Restore {
  return {
    version: Math.max(-1, ...listDataVolumes(observed, name).map(({ restore }) => restore?.version ?? 0)) + 1,
    digest,
  };
}

/** Returns whether the replica has a volume of this name that `restoreFrom` has yet to replace. */
export function isRestorePending(observed: ObservedReplica, desired: RestorableDataVolume): boolean {
  const current = desired.restoreDigest && findDataVolume(observed, desired.name);
  return Boolean(current) && current !== findDesiredDataVolume(observed, desired);
}

/** Returns whether a pending restore has yet to create its new volume. */
export function needsRestoredVolume(observed: ObservedReplica, desired: RestorableDataVolume): boolean {
  return isRestorePending(observed, desired) && !findDesiredDataVolume(observed, desired);
}

/**
 * Labels the volumes that `current` have replaced. One that has no ownership label yet belongs to a pending restore,
 * unless that restore `isRolledBack`.
 */
export function planDataVolumeRetirement(
  { dataVolumes }: ObservedReplica,
  current: readonly ManagedDataVolume[],
  isRolledBack = false,
): Write[] {
  const isReplaced = (volume: ManagedDataVolume): boolean =>
    current.some(
      ({ id, nameHash, restore }) =>
        id !== volume.id &&
        nameHash === volume.nameHash &&
        (restore || volume.restore) &&
        (isRolledBack || !volume.restore?.version || LABELS.owner in volume.labels),
    );
  return [
    ...current.flatMap((volume) => planLabelWrites("volume", volume, {}, (key) => key === LABELS.retired)),
    ...dataVolumes.filter(isReplaced).flatMap((volume) => planLabelWrites("volume", volume, { [LABELS.retired]: "1" })),
  ];
}
