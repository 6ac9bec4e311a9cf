// Converts API replies to provider/model. The SDK's types lack a few fields, and call `public` `_public`.
import type * as ionos from "@ionos-cloud/sdk-nodejs";
import type { HotPlugFlags } from "../../../spec/machine";
import {
  type CloudImage,
  type CloudIpBlock,
  type CloudLan,
  type CloudNic,
  type CloudRule,
  type CloudServer,
  type CloudVolume,
  type CloudVolumeSnapshot,
  HOT_PLUG_FLAGS,
} from "../../model/cloud";

interface UndeclaredProperties {
  public?: boolean;
  placementGroupId?: string;
  vnet?: string;
}

export function getProperties<T>(resource: { properties?: T }): Partial<T> & UndeclaredProperties {
  const entries = Object.entries(resource.properties ?? {}).filter(([, value]) => value !== null);
  return Object.fromEntries(entries) as Partial<T> & UndeclaredProperties;
}

/** IONOS's order is arbitrary, and the decoded order must be stable. */
function sortById<T extends { id?: string }>(collection: { items?: T[] } | undefined): T[] {
  return (collection?.items ?? []).toSorted((a, b) => (String(a.id) < String(b.id) ? -1 : 1));
}

function getIds(collection: { items?: { id?: string }[] } | undefined): string[] {
  return sortById(collection).map((item) => String(item.id));
}

function getHotPlugFlags(properties: HotPlugFlags): HotPlugFlags {
  return Object.fromEntries(HOT_PLUG_FLAGS.map((flag) => [flag, properties[flag] ?? false]));
}

export function getCreatedAtMs({ metadata }: { metadata?: { createdDate?: string } }): number {
  return Date.parse(metadata?.createdDate ?? "") || 0;
}

function isBusy({ metadata }: { metadata?: { state?: string } }): boolean {
  return metadata?.state === "BUSY";
}

export function decodeVolume(volume: ionos.Volume): CloudVolume {
  const properties = getProperties(volume);
  return {
    id: String(volume.id),
    busy: isBusy(volume),
    name: properties.name ?? "",
    size: properties.size ?? 0,
    type: properties.type ?? "HDD",
    availabilityZone: properties.availabilityZone ?? "AUTO",
    image: properties.image,
    licenceType: properties.licenceType,
    serverId: properties.bootServer,
    pciSlot: properties.pciSlot,
    exposeSerial: properties.exposeSerial ?? false,
    requireLegacyBios: properties.requireLegacyBios ?? true,
    ...getHotPlugFlags(properties),
  };
}

export function decodeNic(nic: ionos.Nic): CloudNic {
  const properties = getProperties(nic);
  return {
    id: String(nic.id),
    name: properties.name ?? "",
    lan: Number(properties.lan),
    ips: (properties.ips ?? []).toSorted(),
    ipv6Ips: (properties.ipv6Ips ?? []).toSorted(),
    dhcp: properties.dhcp ?? true,
    dhcpv6: properties.dhcpv6 ?? undefined,
    firewallActive: properties.firewallActive ?? false,
    firewallType: properties.firewallType ?? "INGRESS",
    vnet: properties.vnet,
    mac: properties.mac?.toLowerCase(),
    pciSlot: properties.pciSlot,
    rules: sortById(nic.entities?.firewallrules).map(
      (rule) => ({ name: "", ...getProperties(rule), id: rule.id }) as CloudRule,
    ),
    securityGroupIds: getIds(nic.entities?.securitygroups),
  };
}

export function decodeServer(server: ionos.Server): CloudServer {
  const properties = getProperties(server);
  const id = String(server.id);
  return {
    id,
    name: properties.name ?? "",
    busy: isBusy(server),
    running: properties.vmState === "RUNNING",
    vmState: properties.vmState ?? "NOSTATE",
    createdAtMs: getCreatedAtMs(server),
    changedAtMs: Date.parse(server.metadata?.lastModifiedDate ?? "") || 0,
    cores: properties.cores ?? 0,
    ram: properties.ram ?? 0,
    cpuFamily: properties.cpuFamily,
    type: properties.type ?? "ENTERPRISE",
    availabilityZone: properties.availabilityZone ?? "AUTO",
    nicMultiQueue: properties.nicMultiQueue ?? false,
    placementGroupId: properties.placementGroupId,
    templateUuid: properties.templateUuid,
    bootVolumeId: properties.bootVolume?.id,
    volumes: sortById(server.entities?.volumes).map((volume) => ({ ...decodeVolume(volume), serverId: id })),
    nics: sortById(server.entities?.nics).map(decodeNic),
    securityGroupIds: getIds(server.entities?.securitygroups),
  };
}

export function decodeLan(lan: ionos.Lan): CloudLan {
  const properties = getProperties(lan);
  return {
    id: Number(lan.id),
    busy: isBusy(lan),
    createdAtMs: Date.parse(lan.metadata?.createdDate ?? "") || 0,
    name: properties.name ?? "",
    public: properties.public ?? false,
    ipv6CidrBlock: properties.ipv6CidrBlock ?? undefined,
    ipFailover: (properties.ipFailover ?? []).map(({ ip, nicUuid }) => ({ ip: String(ip), nicUuid: String(nicUuid) })),
  };
}

export function decodeIpBlock(block: ionos.IpBlock): CloudIpBlock {
  const properties = getProperties(block);
  const consumers = (properties.ipConsumers ?? []).map(({ ip = "", nicId, serverName }) => ({ ip, nicId, serverName }));
  return {
    id: String(block.id),
    busy: isBusy(block),
    name: properties.name ?? "",
    location: properties.location ?? "",
    ips: properties.ips ?? [],
    consumers,
  };
}

export function decodeSnapshot(snapshot: ionos.Snapshot): CloudVolumeSnapshot {
  const { name = "", size = 0 } = getProperties(snapshot);
  const cloudState = String(snapshot.metadata?.state);
  const state = cloudState === "AVAILABLE" ? "complete" : cloudState.startsWith("FAILED") ? "failed" : "busy";
  return { id: String(snapshot.id), name, size, createdAtMs: getCreatedAtMs(snapshot), state };
}

export function decodeImage(image: ionos.Image | ionos.Snapshot): CloudImage {
  const properties = getProperties(image as ionos.Image);
  const isSnapshot = image.type === "snapshot";
  const imageKind = properties.imageType === "CDROM" ? "cdrom" : properties.public ? "public" : "private";
  return {
    id: String(image.id),
    name: properties.name ?? "",
    aliases: properties.imageAliases ?? [],
    location: properties.location ?? "",
    kind: isSnapshot ? "snapshot" : imageKind,
    size: properties.size ?? 0,
    cloudInit: isSnapshot ? undefined : properties.cloudInit === "V1",
    licenceType: properties.licenceType,
    flags: getHotPlugFlags(properties),
  };
}
