// Reads a set's snapshots of its data volumes.
import type { DatacenterClient } from "../clients/ionos/datacenter";
import type { CloudVolume, CloudVolumeSnapshot } from "../model/cloud";
import type { PersistedState } from "../model/config";
import type { SetSnapshot } from "../model/snapshot";
import { parseSnapshotPrefix } from "../state/snapshot-names";
import type { SetObserver } from "./observer";

/** From new to old, by IONOS's clock. */
export async function listOwnSnapshots(
  datacenter: DatacenterClient,
  persisted: PersistedState,
): Promise<CloudVolumeSnapshot[]> {
  return (await datacenter.listSnapshots())
    .filter(({ name }) => parseSnapshotPrefix(persisted, name) !== undefined)
    .sort((a, b) => b.createdAtMs - a.createdAtMs || b.name.localeCompare(a.name));
}

/** By snapshot id: a volume outside the set that was created from it. Whatever manages that volume may name the snapshot. */
export async function readSnapshotConsumers(
  datacenter: DatacenterClient,
  { replicas }: SetSnapshot,
): Promise<Map<string | undefined, CloudVolume>> {
  const own = [...replicas.values()].flatMap(({ bootVolumes, dataVolumes }) => [...bootVolumes, ...dataVolumes]);
  const ownIds = new Set(own.map(({ id }) => id));
  const others = (await datacenter.listVolumes()).filter(({ id }) => !ownIds.has(id));
  return new Map(others.map((volume) => [volume.image, volume]));
}

/** Applies `selectExpired` to the set's snapshots, and omits those with a consumer. Without a policy it reads nothing. */
export async function findPrunableSnapshots(
  { datacenter, snapshot }: SetObserver,
  selectExpired: (own: CloudVolumeSnapshot[]) => CloudVolumeSnapshot[] | Promise<CloudVolumeSnapshot[]>,
): Promise<CloudVolumeSnapshot[]> {
  const { spec, persisted } = snapshot.config;
  if (!spec.dataVolumes.some(({ snapshotPolicy }) => snapshotPolicy)) return [];
  const expired = await selectExpired(await listOwnSnapshots(datacenter, persisted));
  if (expired.length === 0) return [];
  const consumers = await readSnapshotConsumers(datacenter, snapshot);
  return expired.filter(({ id }) => !consumers.has(id));
}
