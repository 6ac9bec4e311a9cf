import { IPv4, IPv6, isValidCIDR, parseCIDR } from "ipaddr.js";
import { kubernetesVersions } from "../state/catalog";
import type { Cloud } from "../state/cloud";
import { getDatacenterBlock } from "../state/ipv6";
import { getCpuArchitectures } from "../state/locations";
import type { IpBlock, Nic, Resource, Rule, Server, Volume } from "../state/model";

export type Json = Record<string, unknown>;

export function renderReference(cloud: Cloud, { id, type, path }: { id: string; type: string; path: string }): Json {
  return { id, type, href: cloud.url + path };
}

/** A resource's `properties` as the API returns them. */
export function renderProperties(cloud: Cloud, resource: Resource): Json {
  switch (resource.type) {
    case "datacenter":
      return {
        ...fillNulls(resource.properties, "name", "description"),
        createDefaultSecurityGroup: undefined,
        version: resource.revision,
        features: ["SSD", "MULTIPLE_CPU"],
        cpuArchitecture: getCpuArchitectures(resource.properties.location),
        ipv6CidrBlock: getDatacenterBlock(resource),
      };
    case "server":
      return renderServerProperties(cloud, resource);
    case "volume":
      return renderVolumeProperties(cloud, resource);
    case "nic":
      return renderNicProperties(cloud, resource);
    case "firewall-rule":
      return renderRuleProperties(cloud, resource);
    case "lan":
      return {
        ...fillNulls(resource.properties, "name", "pcc", "ipv6CidrBlock"),
        ipFailover: resource.pending ? null : cloud.shuffleIfEnabled(resource.properties.ipFailover),
        ipv4CidrBlock: resource.properties.public ? null : `${cloud.addresses.prefix}.0.0/17`,
      };
    case "ipblock":
      return {
        ...fillNulls(resource.properties, "name"),
        ips: cloud.shuffleIfEnabled(resource.ips),
        ipConsumers: renderIpConsumers(cloud, resource),
      };
    case "forwarding-rule":
    case "target-group":
      return {
        ...fillNulls(resource.properties, "healthCheck"),
        targets: cloud.shuffleIfEnabled(resource.properties.targets ?? []),
      };
    case "k8s": {
      const { k8sVersion } = resource.properties;
      return {
        ...fillNulls(resource.properties, "apiSubnetAllowList", "s3Buckets"),
        availableUpgradeVersions: resource.pending ? null : getUpgradeVersions(k8sVersion),
        viableNodePoolVersions: resource.pending
          ? null
          : kubernetesVersions.slice(0, kubernetesVersions.indexOf(k8sVersion) + 1),
      };
    }
    case "nodepool":
      return {
        ...resource.properties,
        autoScaling: resource.properties.autoScaling ?? { minNodeCount: 0, maxNodeCount: 0 },
        availableUpgradeVersions: getUpgradeVersions(resource.properties.k8sVersion),
      };
    default:
      return { ...resource.properties };
  }
}

/** Later versions, up to the next minor one. */
export function getUpgradeVersions(version: string): string[] {
  const [, minor = 0, patch = 0] = version.split(".").map(Number);
  return kubernetesVersions.filter((other) => {
    const [, otherMinor = 0, otherPatch = 0] = other.split(".").map(Number);
    return otherMinor === minor + 1 || (otherMinor === minor && otherPatch > patch);
  });
}

/** Copies `properties`, with null for each unset key of `nullable`. */
function fillNulls<Properties extends object>(
  properties: Properties,
  ...nullable: (keyof Properties & string)[]
): Json {
  const result = { ...properties } as Json;
  for (const key of nullable) result[key] ??= null;
  return result;
}

function renderServerProperties(cloud: Cloud, server: Server): Json {
  return {
    ...fillNulls(server.properties, "name", "templateUuid", "cpuFamily", "bootCdrom"),
    vmState: server.vmStateLagCount > 0 ? "NOSTATE" : server.vmState,
    bootVolume: server.bootVolume ? renderReference(cloud, server.bootVolume) : null,
  };
}

function renderVolumeProperties(cloud: Cloud, volume: Volume): Json {
  const { properties, pending, server } = volume;
  const isDetached = !server && !pending;
  return {
    ...fillNulls(properties, "name", "image", "backupunitId"),
    type: properties.type === "SSD" ? cloud.settings.unknowns.ssdEcho : properties.type,
    availabilityZone: properties.availabilityZone ?? (pending ? null : "AUTO"),
    bus: isDetached ? null : properties.bus,
    bootOrder: isDetached ? "NONE" : properties.bootOrder,
    bootServer: server?.id ?? null,
    deviceNumber: volume.deviceNumber ?? null,
    pciSlot: volume.pciSlot ?? null,
    imageAlias: null,
    imagePassword: null,
    sshKeys: pending ? [] : null,
    userData: null,
  };
}

function renderNicProperties(cloud: Cloud, nic: Nic): Json {
  const hasAddresses = !nic.pending || cloud.settings.unknowns.pendingNicHasAddresses;
  return {
    ...fillNulls(nic.properties, "name", "dhcpv6", "ipv6CidrBlock", "ipv6Ips"),
    ips: cloud.shuffleIfEnabled(nic.properties.ips.filter((ip) => hasAddresses || ip !== nic.lease)),
    mac: hasAddresses ? nic.properties.mac : null,
    pciSlot: hasAddresses ? nic.pciSlot : null,
    deviceNumber: null,
  };
}

function renderRuleProperties(cloud: Cloud, { properties, pending }: Rule): Json {
  const family = `${properties.sourceIp}${properties.targetIp}`.includes(":") ? "IPv6" : "IPv4";
  return {
    ...fillNulls(
      properties,
      "name",
      "sourceMac",
      "sourceIp",
      "targetIp",
      "icmpCode",
      "icmpType",
      "portRangeStart",
      "portRangeEnd",
    ),
    ...(cloud.settings.unknowns.ruleAddresses === "normalized" && {
      sourceIp: normalizeRuleAddress(properties.sourceIp),
      targetIp: normalizeRuleAddress(properties.targetIp),
    }),
    type: properties.type ?? (pending ? null : "INGRESS"),
    ipVersion: properties.ipVersion ?? (pending ? null : family),
  };
}

function normalizeRuleAddress(address: string | undefined): string | null {
  if (address === undefined || !isValidCIDR(address)) return address ?? null;
  const [ip, prefixLength] = parseCIDR(address);
  if (prefixLength === 0) return null;
  return `${(ip.kind() === "ipv4" ? IPv4 : IPv6).networkAddressFromCIDR(address)}/${prefixLength}`;
}

function renderIpConsumers(cloud: Cloud, block: IpBlock): Json[] {
  const consumers = block.ips.flatMap((ip) =>
    cloud.addresses.getNicsWithIp(ip).map(({ id, properties, server }) => ({
      ip,
      mac: properties.mac,
      nicId: id,
      serverId: server.id,
      serverName: server.properties.name,
      datacenterId: server.datacenter.id,
      datacenterName: server.datacenter.properties.name,
    })),
  );
  return cloud.shuffleIfEnabled(consumers);
}
