// Which snapshots a replica's update takes, and which ones `retainCount` prunes.
import type { CloudVolumeSnapshot } from "../model/cloud";
import { getReplicaName, type SetConfig } from "../model/config";
import { includeIf, type Operation } from "../model/operation";
import { parseSnapshotPrefix } from "../state/snapshot-names";
import { findDataVolume, getShortId, isRetired, LABELS } from "../state/tags";
import { listImageReferences } from "./persisted-state";
import { needsNewBootVolume, type ReplicaDiff } from "./replica-diff";
import { hasBeenReady, isRevert } from "./revision-history";

export function getSnapshotPrefix({ persisted }: SetConfig, index: number, volumeName: string): string {
  return `${getReplicaName(persisted, index)}-${volumeName}`;
}

/** A return to an earlier volume is no new boot. Its snapshot could displace the one from before the update. */
function bootsNewVolume(diff: ReplicaDiff): boolean {
  const { observed, targetServer, bootVolume } = diff;
  const { server, checkpoint } = observed;
  if (server && !diff.update) return false;
  if (!bootVolume) return true;
  const isRunning = targetServer?.running && targetServer.bootVolumeId === bootVolume.id;
  if (isRunning || isRevert(observed, bootVolume)) return false;
  if (checkpoint?.bootVolumeShortId) return checkpoint.bootVolumeShortId !== getShortId(bootVolume.id);
  if (server?.bootVolumeId && !checkpoint) return needsNewBootVolume(diff);
  // The replica has lost its server or its boot device, and may get back the volume that it last ran from.
  return isRetired(bootVolume) || !hasBeenReady(bootVolume);
}

/** The names of the data volumes that need a snapshot. Those of a replica that has never booted hold no data of it. */
export function listVolumesToSnapshot(diff: ReplicaDiff): string[] {
  const { desired, observed } = diff;
  const hasBooted = observed.server?.hasBeenReady || observed.server?.bootVolumeId !== undefined;
  return desired.dataVolumes.flatMap(({ name, snapshotPolicy, restoreDigest }) => {
    const volume = findDataVolume(observed, name);
    // A missing volume is attached before the update, unless it is restored.
    const hasData = volume ? hasBooted || LABELS.owner in volume.labels : hasBooted && !restoreDigest;
    return snapshotPolicy?.beforeUpdate && hasData && bootsNewVolume(diff) ? name : [];
  });
}

/** `diff` is that of the update's beginning. Every attempt takes new snapshots, as the data may have changed since the last. */
export function planVolumeSnapshots(diff: ReplicaDiff): Operation[] {
  const volumeNames = listVolumesToSnapshot(diff);
  const serverId = String(diff.observed.server?.id);
  return includeIf(volumeNames.length > 0, { kind: "createSnapshots", serverId, volumeNames });
}

/** Returns the argument that names `snapshot`, if any. */
export function findSnapshotReference(
  { spec, persisted }: SetConfig,
  { id, name }: CloudVolumeSnapshot,
): string | undefined {
  return [...listImageReferences(spec)].find(
    ([reference]) => [id, name].includes(reference) || persisted.images[reference]?.id === id,
  )?.[1];
}

/**
 * Returns the snapshots beyond `retainCount`, and the failed ones. `own` is sorted from new to old.
 * `countsBusy` is for a plan, whose run waits for them. `upcomingNames` are the volumes of which it takes one more.
 */
export function selectExpiredSnapshots(
  config: SetConfig,
  index: number,
  own: readonly CloudVolumeSnapshot[],
  { upcomingNames = [], countsBusy = false }: { upcomingNames?: readonly string[]; countsBusy?: boolean } = {},
): CloudVolumeSnapshot[] {
  return config.spec.dataVolumes.flatMap(({ name, snapshotPolicy }) => {
    if (!snapshotPolicy) return [];
    const prefix = getSnapshotPrefix(config, index, name);
    const series = own.filter((snapshot) => parseSnapshotPrefix(config.persisted, snapshot.name) === prefix);
    const counted = series.filter(({ state }) => state === "complete" || (countsBusy && state === "busy"));
    return [
      ...counted.slice(snapshotPolicy.retainCount - Number(upcomingNames.includes(name))),
      ...series.filter(({ state }) => state === "failed"),
    ].filter((snapshot) => !findSnapshotReference(config, snapshot));
  });
}
