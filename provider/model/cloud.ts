// What IONOS holds, reduced to the fields that we act on. Absent values are undefined, never null.
import type { HotPlugFlags, StartupFlags } from "../../spec/machine";
import type { FirewallRuleSettings } from "../../spec/network";

export type LabelMap = Readonly<Record<string, string>>;

export interface CloudRule extends FirewallRuleSettings {
  id: string;
  name: string;
  /** The rule's name in the program, or "". Undefined for an unmanaged rule, and until ownership has been determined. */
  programName?: string;
}

export interface CloudNic {
  id: string;
  name: string;
  lan: number;
  ips: string[];
  ipv6Ips: string[];
  dhcp: boolean;
  dhcpv6?: boolean;
  firewallActive: boolean;
  firewallType: string;
  vnet?: string;
  mac?: string;
  pciSlot?: number;
  rules: CloudRule[];
  securityGroupIds: string[];
}

export interface CloudVolume extends HotPlugFlags, StartupFlags {
  busy?: boolean;
  id: string;
  name: string;
  size: number;
  type: string;
  availabilityZone: string;
  image?: string;
  licenceType?: string;
  /** The server that it is attached to. */
  serverId?: string;
  pciSlot?: number;
}

export interface CloudServer {
  id: string;
  name: string;
  busy: boolean;
  running: boolean;
  vmState: string;
  createdAtMs: number;
  changedAtMs: number;
  cores: number;
  ram: number;
  cpuFamily?: string;
  type: string;
  availabilityZone: string;
  nicMultiQueue: boolean;
  placementGroupId?: string;
  templateUuid?: string;
  bootVolumeId?: string;
  volumes: CloudVolume[];
  nics: CloudNic[];
  securityGroupIds: string[];
}

export interface FailoverEntry {
  ip: string;
  nicUuid: string;
}

export interface CloudLan {
  busy?: boolean;
  id: number;
  name: string;
  createdAtMs: number;
  public: boolean;
  ipv6CidrBlock?: string;
  ipFailover: FailoverEntry[];
}

export interface CloudIpBlock {
  busy?: boolean;
  id: string;
  name: string;
  location: string;
  ips: string[];
  /** The NICs that hold its addresses. */
  consumers: { ip: string; nicId?: string; serverName?: string }[];
}

/** An image or a snapshot. */
export interface CloudImage {
  id: string;
  name: string;
  aliases: string[];
  location: string;
  kind: "public" | "private" | "snapshot" | "cdrom";
  size: number;
  /** Undefined for a snapshot, of which IONOS does not say. */
  cloudInit?: boolean;
  licenceType?: string;
  flags: HotPlugFlags;
}

/** A snapshot of a volume, as opposed to a `SetSnapshot`. */
export interface CloudVolumeSnapshot {
  id: string;
  name: string;
  size: number;
  createdAtMs: number;
  state: "complete" | "busy" | "failed";
}

export interface Target {
  ip: string;
  port: number;
  weight: number;
}

/** A target group, or a rule of a network load balancer. */
export interface Balancer {
  targetGroupId?: string;
  networkLoadBalancerId?: string;
  forwardingRuleId?: string;
}

export function getBalancerId(balancer: Balancer): string {
  return balancer.targetGroupId ?? balancer.forwardingRuleId ?? "";
}

/** The part of a datacenter that may concern one set. Maps are by id. */
export interface Inventory {
  readonly servers: ReadonlyMap<string, CloudServer>;
  readonly volumes: ReadonlyMap<string, CloudVolume>;
  readonly labels: ReadonlyMap<string, LabelMap>;
  readonly lans: readonly CloudLan[];
  readonly ipBlocks: readonly CloudIpBlock[];
  /** A balancer that does not exist has no entry. */
  readonly targets: ReadonlyMap<string, readonly Target[]>;
}

export const HOT_PLUG_FLAGS = [
  "cpuHotPlug",
  "ramHotPlug",
  "nicHotPlug",
  "nicHotUnplug",
  "discVirtioHotPlug",
  "discVirtioHotUnplug",
] as const satisfies readonly (keyof HotPlugFlags)[];

export const STARTUP_FLAGS = ["exposeSerial", "requireLegacyBios"] as const;

/** IONOS gives Premium for `SSD`, and may echo either. */
export function normalizeStorageType(type: string): string {
  return type === "SSD" ? "SSD Premium" : type;
}

/** Returns the location that holds the images and IP blocks of `location`: de/fra for de/fra/2. */
export function getMetroRegion(location: string): string {
  return location.split("/", 2).join("/");
}

export function isWindows(source: { licenceType?: string } | undefined): boolean {
  return source?.licenceType?.startsWith("WINDOWS") ?? false;
}

/** A paused or crashed guest is not running either, but still has its root file system mounted. */
export function isPoweredOff(server: CloudServer): boolean {
  return (
    server.vmState === "SHUTOFF" || server.vmState === "NOSTATE" || (isCube(server) && server.vmState === "SUSPENDED")
  );
}

/** A server without a boot device may be running behind NOSTATE, and would then ignore a start. */
export function mayBeRunning(server: CloudServer): boolean {
  return !isPoweredOff(server) || server.vmState === "NOSTATE";
}

/** A Cube is suspended and resumed, where another server is stopped and started. */
export function isCube(server: { type?: string } | undefined): boolean {
  return server?.type === "CUBE";
}

/** A Cube's own volume is created and deleted with it, and cannot be detached. */
export function isDas({ type }: { type: string }): boolean {
  return type === "DAS";
}

export function getBootVolume(server: CloudServer): CloudVolume | undefined {
  return server.volumes.find((volume) => volume.id === server.bootVolumeId);
}
