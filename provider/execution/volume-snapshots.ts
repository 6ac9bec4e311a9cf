// Takes and prunes the snapshots of a set's data volumes.
import { isDefinite, RequestFailed, RequestTimedOut } from "../clients/ionos/errors";
import { awaitAll, Failure, getErrorMessage } from "../errors";
import type { CloudVolumeSnapshot } from "../model/cloud";
import { getReplica } from "../model/snapshot";
import { findPrunableSnapshots, listOwnSnapshots } from "../observation/volume-snapshots";
import { getSnapshotPrefix, selectExpiredSnapshots } from "../planning/volume-snapshots";
import { formatVolume } from "../report/reasons";
import { formatSnapshotName } from "../state/snapshot-names";
import { findDataVolume } from "../state/tags";
import { waitUntil } from "../wait";
import type { SetWriter } from "./set-writer";

/** IONOS has refused or failed a snapshot, and no request of it is outstanding. */
export class SnapshotFailed extends Failure {}

const POLL_INTERVAL_MS = 5000;

/** By command and volume id: the last snapshot taken, which the retry of a postponed update supersedes. */
const takenSnapshots = new WeakMap<SetWriter, Map<string, CloudVolumeSnapshot>>();

function deleteSnapshot(writer: SetWriter, { id, name }: CloudVolumeSnapshot): Promise<void> {
  writer.log(undefined, `delete the snapshot ${name}`);
  return writer.write(undefined, `delete the snapshot ${name}`, [[{ kind: "deleteSnapshot", snapshotId: id, name }]]);
}

/** A snapshot may still be BUSY when its request is DONE. */
async function waitUntilComplete(
  writer: SetWriter,
  id: string | undefined,
  step: string,
): Promise<CloudVolumeSnapshot> {
  const { createSeconds } = writer.snapshot.config.spec.timeouts;
  const readEnded = async (): Promise<CloudVolumeSnapshot | false> => {
    const snapshot = id === undefined ? undefined : await writer.observer.datacenter.getSnapshot(id);
    if (!snapshot || snapshot.state === "failed")
      throw new RequestFailed(`${step}: the request has ended, but IONOS has no usable snapshot.`);
    return snapshot.state === "complete" && snapshot;
  };
  const options = { timeoutMs: createSeconds * 1000, intervalMs: POLL_INTERVAL_MS, signal: writer.runtime.signal };
  const snapshot = await waitUntil(readEnded, options);
  if (snapshot) return snapshot;
  throw new RequestTimedOut(
    `${step}: ${id} is not complete after ${createSeconds} s, so the replica was not updated. To wait longer, raise timeouts.createSeconds.`,
  );
}

async function createSnapshot(writer: SetWriter, index: number, volumeName: string): Promise<CloudVolumeSnapshot> {
  const { config } = writer.snapshot;
  const step = `${writer.getName(index)}: snapshot of data volume ${volumeName}`;
  const volume = findDataVolume(getReplica(writer.snapshot, index), volumeName);
  if (!volume) throw new RequestFailed(`${step}: the volume was deleted during the run.`);
  const name = formatSnapshotName(config.persisted, getSnapshotPrefix(config, index, volumeName), Date.now());
  writer.log(index, `take the snapshot ${name}`);
  const { id, finished } = await writer.guarded.submit({ kind: "createSnapshot", volumeId: volume.id, name }, step);
  const completion = finished.then(() => waitUntilComplete(writer, id, step));
  const snapshot = await writer.waitUnlessCancelled(completion, `the snapshot ${name}`);
  const taken = takenSnapshots.getOrInsert(writer, new Map());
  const superseded = taken.get(volume.id);
  taken.set(volume.id, snapshot);
  if (superseded) await deleteSnapshot(writer, superseded);
  return snapshot;
}

/** Returns when every snapshot is complete. */
export async function createVolumeSnapshots(
  writer: SetWriter,
  index: number,
  volumeNames: readonly string[],
): Promise<void> {
  await awaitAll(volumeNames.map((name) => createSnapshot(writer, index, name))).catch((error: unknown) => {
    if (!isDefinite(error)) throw error;
    throw new SnapshotFailed(
      `${getErrorMessage(error).replace(/\.$/, "")}. The replica was not updated, and the rollout stopped here. A snapshot needs ` +
        "the privilege to create snapshots, and HDD quota of the volume's size. Run `pulumi up` again, or set snapshotPolicy.beforeUpdate to false.",
    );
  });
}

/** `indexes` are the replicas that this run may write to. */
export async function pruneVolumeSnapshots(writer: SetWriter, indexes: readonly number[]): Promise<void> {
  const { observer, snapshot } = writer;
  const selectExpired = (own: CloudVolumeSnapshot[]): CloudVolumeSnapshot[] =>
    indexes.flatMap((index) => selectExpiredSnapshots(snapshot.config, index, own));
  const prunable = await findPrunableSnapshots(observer, async (listed) => {
    for (const { id, name } of takenSnapshots.get(writer)?.values() ?? [])
      if (!listed.some((other) => other.id === id))
        writer.log(undefined, `IONOS does not list the snapshot ${name} (${id}), so retainCount cannot prune it`);
    if (selectExpired(listed).length === 0) return [];
    // The retained ones are read too, because the list may still have one that was deleted.
    const current = await Promise.all(listed.map(({ id }) => observer.datacenter.getSnapshot(id)));
    return selectExpired(current.filter((found) => found !== undefined));
  });
  await awaitAll(prunable.map((expired) => deleteSnapshot(writer, expired)));
}

/** `snapshotPolicy` may have been removed since the snapshots were taken. */
export async function logRetainedSnapshots(writer: SetWriter): Promise<void> {
  const { config, replicas } = writer.snapshot;
  const { datacenterId, ownershipId } = config.persisted;
  const hasVolumes = replicas.values().some(({ dataVolumes }) => dataVolumes.length > 0);
  if (!hasVolumes && config.spec.dataVolumes.length === 0) return;
  const snapshots = await listOwnSnapshots(writer.observer.datacenter, config.persisted);
  for (const snapshot of snapshots) writer.log(undefined, `retained the snapshot ${formatVolume(snapshot)}`);
  if (hasVolumes || snapshots.length > 0)
    writer.log(
      undefined,
      `to list or prune what is retained: serverset volumes --datacenter ${datacenterId} --ownership-id ${ownershipId}`,
    );
}
