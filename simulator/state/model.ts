import type { Input, InputWith } from "../api/schemas";
import type { Downtime } from "../runtime/recorder";

export interface Base<Type extends string, Properties> {
  type: Type;
  id: string;
  /** The URL path relative to the API root. */
  path: string;
  properties: Properties;
  labels: Map<string, string>;
  createdAt: number;
  modifiedAt: number;
  revision: number;
  /** Ids of the unfinished requests that make it BUSY, oldest first. */
  requestQueue: string[];
  /** The create request has not ended. */
  pending: boolean;
  /** The resource exists, but reads omit it until `nicMissingSeconds` have elapsed. */
  isHidden?: boolean;
  /** Its create is DONE, but `listLagSeconds` have not elapsed. */
  isUnlisted?: boolean;
  isDeleted?: boolean;
  /** The `metadata.state` of a Kubernetes resource, or of a snapshot that is incomplete after its request. */
  state?: string;
  /** The map that contains the resource. */
  collection: Map<string, unknown>;
}

export const hotPlugFlags = [
  "cpuHotPlug",
  "ramHotPlug",
  "nicHotPlug",
  "nicHotUnplug",
  "discVirtioHotPlug",
  "discVirtioHotUnplug",
] as const;
export type HotPlugFlag = (typeof hotPlugFlags)[number];
export type HotPlug = Record<HotPlugFlag, boolean>;

export interface Datacenter extends Base<"datacenter", InputWith<"datacenter", "location">> {
  /** Its /56 is 2001:db8:N::/56. */
  number: number;
  servers: Map<string, Server>;
  volumes: Map<string, Volume>;
  lans: Map<string, Lan>;
  securityGroups: Map<string, SecurityGroup>;
  balancers: Map<string, Balancer>;
}

/** One boot of an operating system. */
export interface Boot {
  volume: Volume;
  ready: boolean;
  healthy: boolean;
}

export interface Server extends Base<"server", InputWith<"server", "cores" | "ram">> {
  datacenter: Datacenter;
  vmState: "NOSTATE" | "RUNNING" | "SHUTOFF" | "SUSPENDED";
  bootVolume?: Volume;
  volumes: Set<Volume>;
  nics: Map<string, Nic>;
  securityGroups: SecurityGroup[];
  boots: number;
  /** While this is above 0, the API reports `vmState` as NOSTATE. */
  vmStateLagCount: number;
  running?: Boot;
  /** The boot that the current request interrupted. */
  interruptedBoot?: Boot;
  currentDowntime?: Downtime;
}

export interface Volume extends Base<"volume", InputWith<"volume", "size" | "type">> {
  datacenter: Datacenter;
  /** A reference, because the image or snapshot may be deleted from the catalog. */
  source?: Source;
  server?: Server;
  /** The server that a queued request attaches it to. */
  pendingServer?: Server;
  pciSlot?: number;
  deviceNumber?: number;
}

export interface Nic extends Base<"nic", InputWith<"nic", "lan" | "ips" | "mac">> {
  server: Server;
  rules: Map<string, Rule>;
  securityGroups: SecurityGroup[];
  pciSlot: number;
  /** The automatically allocated address, if any. */
  lease?: string;
}

export interface Rule extends Base<"firewall-rule", InputWith<"rule", "protocol">> {}

export interface Lan extends Base<"lan", InputWith<"lan", "public" | "ipFailover">> {
  datacenter: Datacenter;
  protectedBy?: string;
}

export interface IpBlock extends Base<"ipblock", InputWith<"ipBlock", "location" | "size">> {
  ips: string[];
}

export interface SecurityGroup extends Base<"security-group", Input<"securityGroup">> {
  datacenter: Datacenter;
  rules: Map<string, Rule>;
}

export interface SourceProperties extends HotPlug {
  name: string;
  location: string;
  size: number;
  licenceType: string;
  exposeSerial?: boolean;
  requireLegacyBios?: boolean;
}

export interface ImageProperties extends SourceProperties {
  imageType: "HDD" | "CDROM";
  public: boolean;
  imageAliases: string[];
  cloudInit: "V1" | "NONE";
}

export interface Image extends Base<"image", ImageProperties> {
  isBootable: true;
}
export interface Snapshot extends Base<"snapshot", SourceProperties & { description?: string }> {
  /** False for a snapshot of a volume without an operating system. */
  isBootable: boolean;
  /** The volume that it was taken of. The API does not return it. */
  volumeId?: string;
}

export type Source = Image | Snapshot;

export interface Template
  extends Base<"template", { name: string; cores: number; ram: number; storageSize: number; category: string }> {}

export interface Balancer extends Base<"networkloadbalancer", Input<"balancer">> {
  rules: Map<string, ForwardingRule>;
}

export interface ForwardingRule extends Base<"forwarding-rule", Input<"forwardingRule">> {}
export interface TargetGroup extends Base<"target-group", Input<"targetGroup">> {}

export interface Cluster extends Base<"k8s", InputWith<"cluster", "name" | "k8sVersion">> {
  nodePools: Map<string, NodePool>;
  kubeconfig?: string;
}

export interface NodePool extends Base<"nodepool", InputWith<"nodePool", "k8sVersion">> {}

export type Resource =
  | Datacenter
  | Server
  | Volume
  | Nic
  | Rule
  | Lan
  | IpBlock
  | SecurityGroup
  | Source
  | Template
  | Balancer
  | ForwardingRule
  | TargetGroup
  | Cluster
  | NodePool;
