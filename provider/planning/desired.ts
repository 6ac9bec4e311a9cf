// The desired state of each replica, with its overrides, zone, LANs and addresses resolved.

import { isIPv4 } from "node:net";
import { listFloatingEntries, listFloatingOwners } from "../../spec/addresses";
import type { HotPlugFlags } from "../../spec/machine";
import type { GuestAddress } from "../../spec/policies";
import type { BootVolumeSpec, NicSpec, ServerSpec } from "../../spec/resolved";
import type { Zone } from "../../spec/scalars";
import { getReplicaTemplate, getReplicaZone } from "../../spec/templates";
import { resolveHotPlugFlags } from "../handlers/boot-volume";
import { findLans } from "../handlers/lan";
import { type DesiredNic, PENDING_LAN_ID, resolveFirewall } from "../handlers/nic";
import type { CloudLan, LabelMap } from "../model/cloud";
import { getIpBlockName, getReplicaName, type PersistedState, type PinnedImage } from "../model/config";
import type { ManagedServer, ObservedReplica, Revision } from "../model/replica";
import { listDesiredIndexes, type NetworkContext, type SetSnapshot } from "../model/snapshot";
import { appendTag, computeDigest, formatTag, hashName, LABELS, type OwnershipTag } from "../state/tags";
import { getNextRestore, type RestorableDataVolume } from "./restore";
import { computeRevision, getSubstitutionAddress, getUserDataTemplate, type UserDataTemplate } from "./user-data";

/** Stands for an address that the set has yet to reserve. It appears in plans, and is never sent. */
const PENDING_ADDRESS = "a reserved address";

export interface DesiredReplica {
  index: number;
  name: string;
  running: boolean;
  zone: Zone;
  server: ServerSpec;
  bootVolume: BootVolumeSpec;
  image: PinnedImage;
  flags: HotPlugFlags;
  template: UserDataTemplate;
  revision: Omit<Revision, "slots">;
  hasRebuildValue: boolean;
  /** The labels that record its `restart` values once they are applied. */
  restartLabels: LabelMap;
  nics: DesiredNic[];
  dataVolumes: RestorableDataVolume[];
}

const desiredCache = new WeakMap<NetworkContext, Map<number, DesiredReplica>>();

export function getVolumeName(persisted: PersistedState, purpose: string, tag: OwnershipTag): string {
  return appendTag(`${getReplicaName(persisted, tag.index)}-${purpose}`, formatTag(persisted.ownershipId, tag));
}

export function findNicLan({ config, network }: SetSnapshot, nic: NicSpec): CloudLan | undefined {
  const isManaged = config.spec.lans.some(({ name }) => name === nic.lan);
  return isManaged ? network.managedLans.get(String(nic.lan)) : findLans(nic.lan, network.lans)[0];
}

export function isPublicLan({ lans }: NetworkContext, lanId: number): boolean {
  return lans.some((lan) => lan.id === lanId && lan.public);
}

function getReservedIp({ config, network }: SetSnapshot, nic: NicSpec, owner: number | string): string {
  return network.managedIpBlocks.get(getIpBlockName(config.persisted, owner, nic.name))?.ips[0] ?? PENDING_ADDRESS;
}

export function resolveFloatingIps(snapshot: SetSnapshot, nic: NicSpec): string[] {
  return listFloatingEntries(nic).map((entry) => (isIPv4(entry) ? entry : getReservedIp(snapshot, nic, entry)));
}

/** Returns the names of the IP blocks that the replicas with these indexes use. */
export function listDesiredIpBlocks(snapshot: SetSnapshot, indexes = listDesiredIndexes(snapshot)): string[] {
  const { spec, persisted } = snapshot.config;
  return spec.nics.flatMap((nic) => {
    const owners = [...(nic.reservePublicIp ? indexes : []), ...(indexes.length > 0 ? listFloatingOwners(nic) : [])];
    return owners.map((owner) => getIpBlockName(persisted, owner, nic.name));
  });
}

function buildDesiredNic(snapshot: SetSnapshot, nic: NicSpec, index: number, server: ServerSpec): DesiredNic {
  const { spec, persisted } = snapshot.config;
  const fixedIps = nic.reservePublicIp ? getReservedIp(snapshot, nic, index) : nic.ips?.[index];
  const lan = findNicLan(snapshot, nic);
  const hasIpv6 = lan?.ipv6CidrBlock ?? spec.lans.find(({ name }) => name === nic.lan)?.ipv6CidrBlock;
  return {
    ...nic,
    ...resolveFirewall(nic, server.securityGroupIds),
    // IONOS refuses even `false` on a LAN without IPv6.
    dhcpv6: hasIpv6 ? nic.dhcpv6 : undefined,
    tag: persisted.ownershipId,
    lan: lan?.id ?? PENDING_LAN_ID,
    ips: fixedIps === undefined ? undefined : [fixedIps].flat(),
    mac: nic.macs?.[index]?.toLowerCase(),
    floatingIps: snapshot.network.floatingIps,
    managed: persisted.managed,
  };
}

function buildDesiredReplica(snapshot: SetSnapshot, index: number): DesiredReplica {
  const { config } = snapshot;
  const { spec, persisted } = config;
  const { server, bootVolume } = getReplicaTemplate(spec, index, persisted.canary);
  const { state = spec.state, restart, rebuild } = spec.replicaOverrides[index] ?? {};
  const zone = getReplicaZone(spec, { server, bootVolume }, index);
  const image = persisted.images[bootVolume.image] as PinnedImage;
  const flags = resolveHotPlugFlags(bootVolume, image, server.ram);
  return {
    index,
    name: getReplicaName(persisted, index),
    running: state === "running",
    zone,
    server: { ...server, availabilityZone: zone },
    bootVolume,
    image,
    flags,
    template: getUserDataTemplate(config, bootVolume.userData),
    revision: computeRevision(config, { index, zone }, bootVolume, image.firstId ?? image.id, rebuild),
    hasRebuildValue: rebuild !== undefined,
    restartLabels: {
      ...(restart && { [LABELS.restart]: computeDigest(8, restart) }),
      ...(spec.restart && { [LABELS.setRestart]: computeDigest(8, spec.restart) }),
    },
    nics: spec.nics.map((nic) => buildDesiredNic(snapshot, nic, index, server)),
    dataVolumes: spec.dataVolumes.map((volume) => ({
      ...volume,
      cloudName: getVolumeName(persisted, volume.name, { kind: "data", index, nameHash: hashName(volume.name) }),
      serverZone: zone,
      snapshotId: volume.snapshot && persisted.images[volume.snapshot]?.id,
      managed: persisted.managed,
      canGrowLive: Boolean(flags.discVirtioHotPlug),
    })),
  };
}

/** Determines the addresses of a NIC for which the program fixes none. */
function resolveNicAddresses(
  network: NetworkContext,
  nic: DesiredNic,
  { server, checkpoint }: ObservedReplica,
): DesiredNic {
  if (nic.ips) return nic;
  if (isPublicLan(network, nic.lan)) {
    const ips = server?.managedNics.get(nic.name)?.ips ?? [];
    return ips.some((ip) => network.assignedIps.has(ip) && !network.floatingIps.includes(ip))
      ? { ...nic, ips: [] }
      : nic;
  }
  // A replacement server takes over the private addresses. The checkpoint holds them while neither server does.
  const previous = checkpoint?.nics?.[nic.name];
  return previous?.lan === nic.lan && previous.ips.length > 0 ? { ...nic, ips: previous.ips } : nic;
}

function applyRestoreFrom(
  { config: { spec, persisted } }: SetSnapshot,
  volume: RestorableDataVolume,
  observed: ObservedReplica,
): RestorableDataVolume {
  const { index } = observed;
  const { name } = volume;
  const snapshot = spec.replicaOverrides[index]?.dataVolumes?.[name]?.restoreFrom;
  if (!snapshot) return volume;
  const snapshotId = persisted.images[snapshot]?.id;
  const restore = getNextRestore(observed, name, computeDigest(8, snapshotId));
  const cloudName = getVolumeName(persisted, name, { kind: "data", index, nameHash: hashName(name), restore });
  return { ...volume, snapshot, snapshotId, cloudName, restoreDigest: restore.digest };
}

export function getDesiredReplica(snapshot: SetSnapshot, observed: ObservedReplica): DesiredReplica {
  const { network } = snapshot;
  const desired = desiredCache
    .getOrInsert(network, new Map())
    .getOrInsertComputed(observed.index, (index) => buildDesiredReplica(snapshot, index));
  return {
    ...desired,
    nics: desired.nics.map((nic) => resolveNicAddresses(network, nic, observed)),
    dataVolumes: desired.dataVolumes.map((volume) => applyRestoreFrom(snapshot, volume, observed)),
  };
}

/** By default the address of the first NIC. Never a floating one, which another guest may answer. */
export function getGuestAddress(
  { config, network }: SetSnapshot,
  server: ManagedServer,
  { nic, substitution }: GuestAddress,
): string | undefined {
  if (substitution) return getSubstitutionAddress(config, substitution, server.index);
  const spec = nic === undefined ? config.spec.nics[0] : config.spec.nics.find(({ name }) => name === nic);
  const ips = server.managedNics.get(spec?.name ?? "")?.ips.filter((ip) => !network.floatingIps.includes(ip)) ?? [];
  const [preferredIp] = [spec?.ips?.[server.index]].flat();
  return ips.find((ip) => ip === preferredIp) ?? ips[0];
}
