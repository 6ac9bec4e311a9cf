// The text of each reason and operation. Nothing parses it.

import type { Cause, Change, Reason } from "../model/change";
import { type Balancer, type CloudVolume, getBalancerId } from "../model/cloud";
import type { ServerOperation } from "../model/operation";
import { formatFirewallChange } from "./firewall";
import { formatCount } from "./format";

const CAUSES: Record<Cause | "tags" | "orphans" | "detachBootVolume", string> = {
  userData: "user data",
  login: "SSH keys or password, or backup unit",
  pciSlots: "PCI slots",
  devices: "mounted volumes or PCI slots",
  missingBootVolume: "it has none",
  unmanagedBootVolume: "the server boots from an unmanaged volume, which is detached",
  rebuild: "rebuild",
  restart: "restart",
  replace: "--replace",
  healing: "healing",
  notReady: "not ready",
  minimalRestart: "minimalAction is RESTART",
  minimalReplace: "minimalAction is REPLACE",
  cube: "a Cube's boot volume comes with its server",
  maxSurge: "maxSurge",
  createAllBeforeDestroy: "createAllBeforeDestroy",
  tags: "ownership tags",
  orphans: "delete the orphans of a create",
  detachBootVolume: "detach an unused boot volume",
};

const PROPERTY_NAMES: Record<string, string> = {
  image: "",
  ram: "RAM",
  cpuFamily: "CPU family",
  availabilityZone: "zone",
  placementGroupId: "placement group",
  templateUuid: "template",
  lan: "LAN",
  ips: "address",
};

export function formatTransition(from: unknown, to: unknown): string {
  return `${from ?? "none"} → ${to ?? "none"}`;
}

export function formatBalancer(balancer: Balancer): string {
  return `${balancer.targetGroupId ? "target group" : "forwarding rule"} ${getBalancerId(balancer)}`;
}

export function formatVolume({ name, id, size }: Pick<CloudVolume, "name" | "id" | "size">): string {
  return `${name} (${size} GB, ${id})`;
}

export function formatLostIp(ip: string): string {
  return `loses its ${ip.includes(":") ? "IPv6" : "unreserved public"} address ${ip}`;
}

export function formatReasons(reasons: readonly Reason[]): string {
  return reasons.map(formatReason).join(", ");
}

export function formatChanges(changes: readonly Change[]): string[] {
  return [...new Set(changes.map(({ reason }) => formatReason(reason)))];
}

export function formatReason(reason: Reason): string {
  switch (reason.kind) {
    case "property": {
      const { property, from, to } = reason;
      return `${PROPERTY_NAMES[property] ?? property} ${formatTransition(from, to)}${property === "ram" ? " MB" : ""}`.trim();
    }
    case "growVolume":
      return `${reason.name ? `data volume ${reason.name}` : "boot volume"} ${formatTransition(reason.from, reason.to)} GB`;
    case "addNic":
      return `add NIC ${reason.name}`;
    case "restoreNic":
      return `restore NIC ${reason.name}${reason.hasNewAddress ? " (with a new address)" : ""}`;
    case "removeNic":
      return `remove NIC ${reason.name}`;
    case "nicLink":
      return `NIC ${reason.name} (${formatReasons(reason.edits)})`;
    case "firewall":
      return formatFirewallChange(reason, reason.edits.map(formatReason));
    case "attachDataVolume":
      return `attach data volume ${reason.name}`;
    case "restoreDataVolume":
      return `restore data volume ${reason.name} from ${reason.snapshot}`;
    case "detachDataVolume":
      return `detach and retain ${reason.name}`;
    case "rename":
      return `rename to ${reason.name}`;
    case "labels": {
      const edits = reason.writes.map((write) =>
        "value" in write ? `${write.key}=${write.value}` : `no ${write.key}`,
      );
      return `${reason.writes[0]?.on} labels (${edits.join(", ")})`;
    }
    case "securityGroups":
      return `security groups of ${reason.nicName === undefined ? "server" : `NIC ${reason.nicName}`}`;
    case "createLan":
      return `create LAN ${reason.name}`;
    case "enableIpv6":
      return `enable IPv6 on LAN ${reason.name}`;
    case "tagLan":
      return `set the name and ownership tag of LAN ${reason.name}`;
    case "reserveAddresses":
      return `reserve ${formatCount(reason.count, "public IP")}`;
    case "addFloatingIp":
      return `set up floating address ${reason.ip}`;
    case "removeFloatingIp":
      return `remove floating address ${reason.ip}`;
    case "addTargets":
      return `add ${reason.targets.join(" ")} to ${formatBalancer(reason.balancer)}`;
    case "weighTargets":
      return `set the weight of ${reason.targets.join(" ")} in ${formatBalancer(reason.balancer)}`;
    case "removeTargets":
      return `remove ${reason.targets.join(" ")} from ${formatBalancer(reason.balancer)}`;
    default:
      return CAUSES[reason.kind];
  }
}

export function formatOperation(operation: ServerOperation): string {
  if (operation.kind === "applyChange") return formatReason(operation.change.reason);
  if (operation.kind === "resizeServer") return formatChanges(operation.changes).join(", ");
  if (operation.kind === "setBootVolume")
    return [...formatChanges(operation.resizes), "set the boot device"].join(", ");
  return {
    stopServer: "stop",
    startServer: "start",
    rebootServer: "reboot",
    attachVolume: "attach the boot volume",
    detachVolume: "detach a volume",

    restoreAddresses: "restore its private address",
  }[operation.kind];
}
