import { buildLiveChanges, planLabelWrites } from "../handlers/handler";
import type { Change, ResourceKey } from "../model/change";
import type { PersistedState } from "../model/config";
import type { ManagedBootVolume, ManagedDataVolume, ManagedServer, ObservedReplica } from "../model/replica";
import type { SetSnapshot } from "../model/snapshot";
import type { Write } from "../model/writes";
import { getOwnershipTag } from "../state/known-ids";
import {
  findDataVolume,
  formatResourceIdLabels,
  formatTag,
  getLanUid,
  getRecordedId,
  getShortId,
  LABELS,
} from "../state/tags";
import { type DesiredReplica, getVolumeName, listDesiredIpBlocks } from "./desired";

export interface ServerComparison {
  snapshot: SetSnapshot;
  desired: DesiredReplica;
  observed: ObservedReplica;
  server: ManagedServer;
  /** The volume that the server should run from, if it exists. */
  bootVolume?: ManagedBootVolume;
}

/** The same writes delete the labels for which `isObsolete` holds. */
export function planOwnerLabel(
  { ownershipId }: PersistedState,
  index: number,
  resource: ManagedServer | ManagedBootVolume | ManagedDataVolume,
  isObsolete?: (key: string) => boolean,
): Write[] {
  const labels = { [LABELS.owner]: formatTag(ownershipId, getOwnershipTag(index, resource)) };
  return planLabelWrites("nics" in resource ? "server" : "volume", resource, labels, isObsolete);
}

function planVolumeTags(
  persisted: PersistedState,
  index: number,
  purpose: string,
  volume: ManagedBootVolume | ManagedDataVolume,
): Write[] {
  const tag = getOwnershipTag(index, volume);
  const name = getVolumeName(persisted, purpose, tag);
  const isObsolete = (key: string): boolean => key === LABELS.failed || key === LABELS.retain || key === LABELS.delete;
  return [
    ...planOwnerLabel(persisted, index, volume, isObsolete),
    ...(volume.name === name ? [] : [{ kind: "patchVolume" as const, volumeId: volume.id, properties: { name } }]),
  ];
}

function planResourceIdLabels({ snapshot, desired, observed, server }: ServerComparison): Write[] {
  const { managedLans, managedIpBlocks } = snapshot.network;
  const keepFound = (entries: [ResourceKey, string | undefined][]): [ResourceKey, string][] =>
    entries.filter((entry): entry is [ResourceKey, string] => entry[1] !== undefined);
  const own = keepFound([
    ...desired.nics.map(({ name }): [ResourceKey, string | undefined] => [
      `nic/${name}`,
      server.managedNics.get(name)?.id,
    ]),
    ...desired.dataVolumes.map(({ name }): [ResourceKey, string | undefined] => [
      `disk/${name}`,
      findDataVolume(observed, name)?.id,
    ]),
  ]);
  const shared = keepFound([
    ...[...managedLans].map(([name, lan]): [ResourceKey, string | undefined] => [
      `lan/${name}`,
      desired.nics.some((nic) => nic.lan === lan.id) ? getLanUid(lan) : undefined,
    ]),
    ...listDesiredIpBlocks(snapshot, [desired.index]).map((name): [ResourceKey, string | undefined] => [
      `ip/${name}`,
      managedIpBlocks.get(name)?.id,
    ]),
  ]);
  const planWrites = (entries: [ResourceKey, string][]): Write[] =>
    planLabelWrites("server", server, formatResourceIdLabels(entries), (key) => key.startsWith(LABELS.resourceIds));
  // The shared resources are also in Pulumi's state, so no write is made only to add them.
  const recordedShared = shared.filter(([key, id]) => getRecordedId(server.labels, key) === getShortId(id));
  return planWrites([...own, ...recordedShared]).length === 0 && server.hasBeenReady
    ? []
    : planWrites([...own, ...shared]);
}

/** The server's own tag is written after the others, because it records that the server has been ready. */
export function diffTags(comparison: ServerComparison): Change[] {
  const { snapshot, desired, observed, server } = comparison;
  const { persisted } = snapshot.config;
  const { index } = desired;
  const boot = observed.bootVolumes.find(({ id }) => id === server.bootVolumeId);
  const isObsolete = (key: string): boolean =>
    key === LABELS.retain || key === LABELS.delete || (key.startsWith(LABELS.checkpoint) && !observed.checkpoint);

  const writes: Write[][] = [
    [
      ...(boot ? planVolumeTags(persisted, index, "boot", boot) : []),
      ...desired.dataVolumes.flatMap(({ name }) => {
        const volume = findDataVolume(observed, name);
        return volume ? planVolumeTags(persisted, index, name, volume) : [];
      }),
      ...planResourceIdLabels(comparison),
    ],
    planOwnerLabel(persisted, index, server, isObsolete),
  ];
  return buildLiveChanges("server", { kind: "tags" }, writes, "tagging");
}
