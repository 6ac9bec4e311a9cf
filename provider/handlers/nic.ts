import { isDeepStrictEqual } from "node:util";
import { normalizeRule, serializeRule } from "../../spec/machine-rules";
import type { FirewallRuleSettings, NicSettings } from "../../spec/network";
import { getDisruptionLevel, getMaxDisruptionLevel } from "../../spec/schema";
import type { Change, Reason } from "../model/change";
import { type CloudNic, type CloudRule, type CloudServer, getBootVolume } from "../model/cloud";
import type { ManagedEntries } from "../model/config";
import type { Entity, Properties, Write } from "../model/writes";
import { appendTag } from "../state/tags";
import {
  buildChange,
  buildLiveChanges,
  describeProperty,
  diffSecurityGroups,
  type Handler,
  haveSameItems,
  requireHotPlug,
} from "./handler";

/** The id of a LAN that the set has yet to create. It appears in plans, and is never sent. */
export const PENDING_LAN_ID = 0;

export interface DesiredNic extends Omit<NicSettings, "lan"> {
  name: string;
  /** The ownership tag at the end of the names of the NIC and its rules. */
  tag: string;
  lan: number;
  dhcp: boolean;
  firewallActive: boolean;
  firewallType: "INGRESS" | "EGRESS" | "BIDIRECTIONAL";
  /** Undefined leaves the address to IONOS, and an empty list requests a new one. */
  ips?: string[];
  /** It applies to a new NIC only. */
  mac?: string;
  /** Addresses of failover groups, which a NIC keeps although they are not in `ips`. */
  floatingIps: readonly string[];
  managed: ManagedEntries;
}

export type ObservedNic = CloudNic & { serverId: string };

const PATH = ["nics", 0];

/** `serverGroupIds` are the security groups of the server, which also need the NIC's firewall. */
export function resolveFirewall(
  nic: NicSettings,
  serverGroupIds: readonly string[] = [],
): Pick<DesiredNic, "firewallActive" | "firewallType"> {
  const { firewallRules: rules = [], securityGroupIds = [] } = nic;
  return {
    firewallActive: nic.firewallActive ?? rules.length + securityGroupIds.length + serverGroupIds.length > 0,
    firewallType: nic.firewallType ?? (rules.some((rule) => rule.type === "EGRESS") ? "BIDIRECTIONAL" : "INGRESS"),
  };
}

/** A rule's identity is its name and its content together, so an exact duplicate counts once. */
export function indexRules(rules: readonly FirewallRuleSettings[] = []): Map<string, FirewallRuleSettings> {
  return new Map(rules.map((rule) => [getRuleKey(rule), rule]));
}

function getRuleKey(rule: FirewallRuleSettings): string {
  return `${rule.name ?? ""}\n${serializeRule(rule)}`;
}

export function haveSameEffect(a: FirewallRuleSettings, b: FirewallRuleSettings): boolean {
  return isDeepStrictEqual(normalizeRule(a), normalizeRule(b));
}

function buildRuleProperties(rule: FirewallRuleSettings, tag: string): Properties {
  return { name: appendTag(rule.name ?? "", tag), ...normalizeRule(rule) };
}

/** The NIC and its rules are one create, so that the guest never runs without its firewall. */
export function buildNicEntity(nic: DesiredNic, unmanagedRules: readonly CloudRule[] = []): Entity {
  const { name, tag, lan, dhcp, dhcpv6, ips, firewallActive, firewallType, vnet, mac } = nic;
  const rules = [...indexRules(nic.firewallRules).values()];
  // One that equals a managed rule may be that rule, renamed.
  const copies = unmanagedRules.filter((copy) => !rules.some((rule) => haveSameEffect(rule, copy)));
  const items = [
    ...rules.map((rule) => buildRuleProperties(rule, tag)),
    ...copies.map((rule) => ({ name: rule.name, ...normalizeRule(rule) })),
  ].map((properties) => ({ properties }));
  return {
    properties: { name: appendTag(name, tag), lan, dhcp, dhcpv6, ips, firewallActive, firewallType, vnet, mac },
    entities: items.length > 0 ? { firewallrules: { items } } : undefined,
  };
}

/**
 * An edited rule is created before its old version is deleted. That never closes a port in between, works for the
 * protocol, which no PATCH can change, and does not depend on whether a null in a PATCH clears a field.
 */
function diffFirewall(desired: DesiredNic, nic: ObservedNic): Change[] {
  const { name, tag } = desired;
  const target = { serverId: nic.serverId, nicId: nic.id };
  const missing = indexRules(desired.firewallRules);
  const obsolete = new Map<string, FirewallRuleSettings>();
  const renames: Write[] = [];
  for (const { id: ruleId, programName, ...rule } of nic.rules) {
    if (programName === undefined) continue;
    const cloudName = appendTag(programName, tag);
    const named = { ...rule, name: programName };
    if (!missing.delete(getRuleKey(named))) obsolete.set(ruleId, named);
    else if (rule.name !== cloudName)
      renames.push({ kind: "patchRule", ...target, ruleId, properties: { name: cloudName } });
  }
  const fields = (["firewallActive", "firewallType"] as const).filter((field) => desired[field] !== nic[field]);
  const properties = Object.fromEntries(fields.map((field) => [field, desired[field]]));
  const writes: Write[][] = [
    [...missing.values()].map((rule) => ({
      kind: "createRule",
      ...target,
      properties: buildRuleProperties(rule, tag),
    })),
    fields.length > 0 ? [{ kind: "patchNic", ...target, properties }] : [],
    [...obsolete.keys()].map((ruleId) => ({ kind: "deleteRule", ...target, ruleId })),
  ];
  const reason: Reason = {
    kind: "firewall",
    name,
    added: [...missing.values()],
    removed: [...obsolete.values()],
    edits: fields.map((field) => describeProperty(field, nic[field], desired[field])),
  };
  return [
    ...(writes.flat().length > 0 ? [buildChange(`nic/${name}`, [...PATH, "firewallRules"], reason, writes)] : []),
    ...buildLiveChanges(`nic/${name}`, { kind: "tags" }, [renames], "tagging"),
  ];
}

/** Returns the changes that interrupt the NIC's connections, as one PATCH. */
export function diffNicLink(desired: DesiredNic, nic: ObservedNic): Change[] {
  const changesLan = desired.lan !== nic.lan;
  const ownIps = nic.ips.filter((ip) => !desired.floatingIps.includes(ip));
  const properties: Properties = {};
  const edits: Reason[] = [];
  if (changesLan) {
    Object.assign(properties, { lan: desired.lan, ips: desired.ips ?? [] });
    edits.push(describeProperty("lan", nic.lan, desired.lan === PENDING_LAN_ID ? "a new one" : desired.lan));
  }
  if (desired.ips && !haveSameItems(desired.ips, ownIps)) {
    properties.ips = [...desired.ips, ...(changesLan ? [] : nic.ips.filter((ip) => !ownIps.includes(ip)))];
    edits.push(describeProperty("ips", ownIps.join(" ") || undefined, desired.ips.join(" ") || "automatic"));
  }
  const settings = { dhcp: desired.dhcp, dhcpv6: desired.dhcpv6 ?? nic.dhcpv6, vnet: desired.vnet };
  for (const field of ["dhcp", "dhcpv6", "vnet"] as const) {
    if ((settings[field] || undefined) === (nic[field] || undefined)) continue;
    properties[field] = settings[field] ?? null;
    edits.push(describeProperty(field, nic[field], settings[field]));
  }
  if (edits.length === 0) return [];
  const level = getMaxDisruptionLevel(Object.keys(properties).map((field) => getDisruptionLevel([...PATH, field])));
  const writes: Write[][] = [[{ kind: "patchNic", serverId: nic.serverId, nicId: nic.id, properties }]];
  const { name } = desired;
  return [{ resource: `nic/${name}`, reason: { kind: "nicLink", name, edits }, level, phase: "duringUpdate", writes }];
}

export function planNicAddition(desired: DesiredNic, server: CloudServer, reason: Reason): Change {
  const writes = [[nicHandler.buildCreateRequest({ ...desired, serverId: server.id })]];
  const change = buildChange(`nic/${desired.name}`, [...PATH, "name"], reason, writes, "up");
  return requireHotPlug(change, getBootVolume(server)?.nicHotPlug);
}

/** A deleted NIC's MAC address and slot cannot be restored, so a live removal waits until the replica is ready. */
export function planNicRemoval(name: string, nic: ObservedNic, canRemoveLive: boolean | undefined): Change {
  const change = buildChange(`nic/${name}`, [...PATH, "name"], { kind: "removeNic", name }, [
    [nicHandler.planDelete(nic)],
  ]);
  return requireHotPlug({ ...change, phase: "afterReady" }, canRemoveLive);
}

export const nicHandler: Handler<DesiredNic & { serverId: string }, ObservedNic> = {
  observe({ name, ips, ipv6Ips, lan, mac, pciSlot }) {
    return { name, ips, ipv6Ips, lanId: lan, mac, pciSlot };
  },

  /** The firewall changes before the link, which may move the NIC to a public LAN. */
  diff(desired, nic) {
    const { name, tag, securityGroupIds, managed } = desired;
    const target = { serverId: nic.serverId, nicId: nic.id };
    const cloudName = appendTag(name, tag);
    const renames: Write[] =
      nic.name === cloudName ? [] : [{ kind: "patchNic", ...target, properties: { name: cloudName } }];
    return [
      ...diffSecurityGroups({ ...target, nicName: name }, nic.securityGroupIds, securityGroupIds, managed),
      ...diffFirewall(desired, nic),
      ...diffNicLink(desired, nic),
      ...buildLiveChanges(`nic/${name}`, { kind: "rename", name: cloudName }, [renames], "tagging"),
    ];
  },

  buildCreateRequest(desired) {
    return { kind: "createNic", serverId: desired.serverId, body: buildNicEntity(desired) };
  },

  planDelete({ id, serverId }) {
    return { kind: "deleteNic", serverId, nicId: id };
  },
};
