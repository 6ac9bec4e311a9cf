import type { Input } from "./api/schemas";
import type { Cloud } from "./state/cloud";
import type { IpBlock, Lan, Nic, Resource, Rule, Server, Snapshot, Volume } from "./state/model";
import { getLanNics } from "./state/network";
import { isSnapshotComplete } from "./state/snapshots";

interface View {
  id: string;
  name: string;
  /** The URL path relative to the API root, as `byHand` accepts it. */
  path: string;
  /** The create request has not ended. */
  pending: boolean;
}

interface LabelledView extends View {
  labels: Record<string, string>;
}

export type RuleView = View & Rule["properties"];
export type NicView = View &
  Omit<Nic["properties"], "pciSlot"> & {
    serverId: string;
    pciSlot: number;
    rules: RuleView[];
    securityGroupIds: string[];
  };
/** Includes the API's write-only fields. `userData` is base64. */
export type VolumeView = LabelledView &
  Omit<Volume["properties"], "pciSlot"> & {
    datacenterId: string;
    serverId?: string;
    imageName?: string;
    /** The snapshot that it was created from, which may have been deleted since. */
    snapshotId?: string;
    pciSlot?: number;
  };
export type SnapshotView = LabelledView & Snapshot["properties"] & { volumeId?: string; complete: boolean };
export type LanView = View & Lan["properties"] & { datacenterId: string; nicIds: string[] };
export type IpBlockView = LabelledView & { location: string; ips: string[]; usedBy: string[] };
export type TargetsView = View & {
  kind: "forwarding-rule" | "target-group";
  targets: NonNullable<Input<"targetGroup">["targets"]>;
};

export interface ServerView extends LabelledView {
  datacenterId: string;
  properties: Server["properties"];
  vmState: Server["vmState"];
  /** A request on the server has not ended. */
  busy: boolean;
  /** A guest is running. */
  up: boolean;
  /** The guest has finished booting and is healthy. */
  healthy: boolean;
  boots: number;
  bootVolumeId?: string;
  /** The volume that the guest booted from, which can differ from `bootVolumeId`. */
  runningVolumeId?: string;
  volumes: VolumeView[];
  nics: NicView[];
  securityGroupIds: string[];
}

export function toServerView(server: Server): ServerView {
  return {
    ...toLabelledView(server),
    datacenterId: server.datacenter.id,
    properties: { ...server.properties },
    vmState: server.vmState,
    busy: server.requestQueue.length > 0,
    up: server.running !== undefined,
    healthy: server.running?.ready === true && server.running.healthy,
    boots: server.boots,
    bootVolumeId: server.bootVolume?.id,
    runningVolumeId: server.running?.volume.id,
    volumes: [...server.volumes].map(toVolumeView),
    nics: [...server.nics.values()].map(toNicView),
    securityGroupIds: server.securityGroups.map(({ id }) => id),
  };
}

export function toVolumeView(volume: Volume): VolumeView {
  return {
    ...volume.properties,
    ...toLabelledView(volume),
    datacenterId: volume.datacenter.id,
    serverId: volume.server?.id,
    imageName: volume.source?.properties.name,
    snapshotId: volume.source?.type === "snapshot" ? volume.source.id : undefined,
    pciSlot: volume.pciSlot,
  };
}

export function toSnapshotView(snapshot: Snapshot): SnapshotView {
  const { properties, volumeId } = snapshot;
  return { ...properties, ...toLabelledView(snapshot), volumeId, complete: isSnapshotComplete(snapshot) };
}

export function toNicView(nic: Nic): NicView {
  return {
    ...nic.properties,
    ...toBaseView(nic),
    ips: [...nic.properties.ips],
    serverId: nic.server.id,
    pciSlot: nic.pciSlot,
    rules: [...nic.rules.values()].map((rule) => ({ ...rule.properties, ...toBaseView(rule) })),
    securityGroupIds: nic.securityGroups.map(({ id }) => id),
  };
}

export function toLanView(lan: Lan): LanView {
  const nicIds = getLanNics(lan).map(({ id }) => id);
  return { ...structuredClone(lan.properties), ...toBaseView(lan), datacenterId: lan.datacenter.id, nicIds };
}

export function toIpBlockView(cloud: Cloud, block: IpBlock): IpBlockView {
  const usedBy = block.ips.flatMap((ip) => cloud.addresses.getNicsWithIp(ip)).map(({ id }) => id);
  return { ...toLabelledView(block), location: block.properties.location, ips: [...block.ips], usedBy };
}

export function toTargetsViews(cloud: Cloud): TargetsView[] {
  const balancers = [...cloud.datacenters.values()].flatMap((datacenter) => [...datacenter.balancers.values()]);
  return [...balancers.flatMap((balancer) => [...balancer.rules.values()]), ...cloud.targetGroups.values()].map(
    (owner) => ({ ...toBaseView(owner), kind: owner.type, targets: structuredClone(owner.properties.targets ?? []) }),
  );
}

function toBaseView({ id, path, pending, properties }: Resource): View {
  return { id, name: properties.name ?? "", path, pending };
}

function toLabelledView(resource: Resource): LabelledView {
  return { ...toBaseView(resource), labels: Object.fromEntries(resource.labels) };
}
