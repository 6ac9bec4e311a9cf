// The checkpoint that an update saves first, and the changes that lead back to it.
import { planDataVolumeAttach, planDataVolumeDetach } from "../handlers/data-volume";
import { type DesiredNic, diffNicLink, planNicAddition, planNicRemoval } from "../handlers/nic";
import { diffServerSize } from "../handlers/server";
import { diffVolumeFlags } from "../handlers/volume";
import { type Change, getResourceName, listWrites } from "../model/change";
import { type CloudNic, getBootVolume, STARTUP_FLAGS } from "../model/cloud";
import { mergeServerPatches } from "../model/operation";
import type { Checkpoint, ManagedDataVolume, ManagedServer, NicCheckpoint, ObservedReplica } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { getShortId } from "../state/tags";
import { isPublicLan } from "./desired";
import { needsNewBootVolume, type ReplicaDiff } from "./replica-diff";

function buildNicCheckpoint({ network, config }: SetSnapshot, nic: CloudNic | undefined): NicCheckpoint | null {
  if (!nic) return null;
  const { lan, dhcp, dhcpv6, vnet, firewallActive } = nic;
  const mac = config.persisted.managed.macs?.find((chosen) => chosen === nic.mac);
  return {
    lan,
    ips: nic.ips.filter((ip) => !network.floatingIps.includes(ip)),
    dhcp,
    dhcpv6,
    vnet,
    firewallActive,
    mac,
  };
}

function omitIfEmpty<T extends object>(collection: T): T | undefined {
  return Object.keys(collection).length > 0 ? collection : undefined;
}

/** The checkpoint of an interrupted update describes an older state, so its fields take precedence. */
export function buildCheckpoint(
  snapshot: SetSnapshot,
  diff: ReplicaDiff,
  server: ManagedServer,
  surges: boolean,
): Checkpoint {
  const { network } = snapshot;
  const { checkpoint: earlier, dataVolumes } = diff.observed;
  const replacesServer = diff.newServerReasons.length > 0;
  const changes = replacesServer ? [] : diff.changes.filter(({ level }) => level !== "live");
  const changedNics = changes.flatMap(({ resource }) => (resource.startsWith("nic/") ? getResourceName(resource) : []));
  const nicNames = replacesServer && !surges ? [...server.managedNics.keys()] : changedNics;
  const stopsServer =
    needsNewBootVolume(diff) || !diff.desired.running || changes.some(({ requiresStop }) => requiresStop);
  const addresses = [...server.managedNics]
    .filter(
      ([name, { lan, ips }]) =>
        stopsServer &&
        !nicNames.includes(name) &&
        !isPublicLan(network, lan) &&
        ips.some((ip) => !network.assignedIps.has(ip)),
    )
    .map(([name, { lan, ips }]) => [name, [lan, ...ips]]);
  const detachedIds = replacesServer
    ? dataVolumes.flatMap(({ id, serverId }) => (serverId === server.id ? id : []))
    : listWrites(changes).flatMap((write) => (write.kind === "detach" ? write.volumeId : []));
  const patch = mergeServerPatches(changes);
  const volumeFlags = listWrites(diff.changes).flatMap((write) => {
    if (write.kind !== "patchVolume") return [];
    const volume = snapshot.inventory.volumes.get(write.volumeId);
    const flags = STARTUP_FLAGS.flatMap((flag) => (flag in write.properties ? [[flag, volume?.[flag]]] : []));
    return flags.length > 0 ? [[getShortId(write.volumeId), Object.fromEntries(flags)]] : [];
  });
  return {
    minReportTimestamp: 0,
    bootVolumeShortId: server.bootVolumeId && getShortId(server.bootVolumeId),
    cores: server.cores,
    ram: server.ram,
    cpuFamily: "cpuFamily" in patch ? server.cpuFamily : undefined,
    nicMultiQueue: "nicMultiQueue" in patch ? server.nicMultiQueue : undefined,
    pendingAction: diff.pendingAction,
    needsReboot: diff.restartCauses.includes("notReady") || undefined,
    ...earlier,
    nics: omitIfEmpty({
      ...Object.fromEntries(nicNames.map((name) => [name, buildNicCheckpoint(snapshot, server.managedNics.get(name))])),
      ...earlier?.nics,
    }),
    addresses: omitIfEmpty({ ...Object.fromEntries(addresses), ...earlier?.addresses }),
    volumeFlags: omitIfEmpty({ ...Object.fromEntries(volumeFlags), ...earlier?.volumeFlags }),
    dataVolumeShortIds: omitIfEmpty([
      ...new Set([...(earlier?.dataVolumeShortIds ?? []), ...detachedIds.map(getShortId)]),
    ]),
  };
}

function diffNicToCheckpoint(
  snapshot: SetSnapshot,
  server: ManagedServer,
  name: string,
  saved: NicCheckpoint | null,
  original?: CloudNic,
): Change[] {
  const { network, config } = snapshot;
  const nic = server.managedNics.get(name);
  const observed = nic && { ...nic, serverId: server.id };
  if (!saved) return observed ? [planNicRemoval(name, observed, getBootVolume(server)?.nicHotUnplug)] : [];
  // A public address that was not reserved cannot be requested again.
  const canRequestIps =
    saved.ips.length > 0 && (!isPublicLan(network, saved.lan) || saved.ips.every((ip) => network.assignedIps.has(ip)));
  const desired: DesiredNic = {
    ...saved,
    name,
    ips: canRequestIps ? saved.ips : undefined,
    tag: config.persisted.ownershipId,
    managed: config.persisted.managed,
    floatingIps: network.floatingIps,
    firewallType: (original?.firewallType ?? "INGRESS") as DesiredNic["firewallType"],
    firewallRules: original?.rules.flatMap(({ programName, ...rule }) =>
      programName === undefined ? [] : { ...rule, name: programName },
    ),
  };
  return observed ? diffNicLink(desired, observed) : [planNicAddition(desired, server, { kind: "restoreNic", name })];
}

/** Of two volumes with one name, the first was in use before the update. The other is from an interrupted restore. */
export function listCheckpointDataVolumes(
  { dataVolumes }: ObservedReplica,
  { dataVolumeShortIds = [] }: Checkpoint,
): ManagedDataVolume[] {
  const volumes = dataVolumeShortIds.flatMap(
    (shortId) => dataVolumes.find(({ id }) => getShortId(id) === shortId) ?? [],
  );
  return volumes.filter((volume) => volume === volumes.find(({ nameHash }) => nameHash === volume.nameHash));
}

/**
 * Labels have no room for firewall rules. A removed NIC gets them back from `original`, the server as this command first
 * saw it. After a kill it is restored with all ports closed, and the next `up` adds the rules.
 */
export function diffToCheckpoint(
  snapshot: SetSnapshot,
  server: ManagedServer,
  checkpoint: Checkpoint,
  original?: ManagedServer,
): Change[] {
  const { cores, ram, cpuFamily, nicMultiQueue = server.nicMultiQueue, nics = {} } = checkpoint;
  const observed = getReplica(snapshot, server.index);
  const { bootVolumes, dataVolumes } = observed;
  const missing = listCheckpointDataVolumes(observed, checkpoint).filter(({ serverId }) => serverId !== server.id);
  const restored = dataVolumes.filter(
    ({ serverId, nameHash }) => serverId === server.id && missing.some((volume) => volume.nameHash === nameHash),
  );
  return [
    ...[...bootVolumes, ...dataVolumes].flatMap((volume) =>
      diffVolumeFlags("boot", ["bootVolume"], checkpoint.volumeFlags?.[getShortId(volume.id)] ?? {}, volume),
    ),
    ...diffServerSize({ cores, ram, cpuFamily, nicMultiQueue }, server),
    ...Object.entries(nics).flatMap(([name, saved]) =>
      diffNicToCheckpoint(snapshot, server, name, saved, original?.managedNics.get(name)),
    ),
    ...restored.map((volume) => planDataVolumeDetach(server, volume, false)),
    ...missing.map((volume) => planDataVolumeAttach(volume.name, server, volume)),
  ];
}

/** Returns whether an interrupted update has already changed the server. */
export function isMidUpdate(snapshot: SetSnapshot, { server, checkpoint }: ObservedReplica): boolean {
  if (!server || !checkpoint) return false;
  const hasSwapped = getShortId(server.bootVolumeId ?? "") !== (checkpoint.bootVolumeShortId ?? "");
  return checkpoint.needsReboot || hasSwapped || diffToCheckpoint(snapshot, server, checkpoint).length > 0;
}
