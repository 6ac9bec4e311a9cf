// Rules across fields that a schema cannot state. They run on values that are known and valid by the schema.
import { normalizeAddress } from "./addresses";
import type { BootVolumeSettings, ServerSettings } from "./machine";
import type { FirewallRuleSettings, NicSettings } from "./network";
import type { ValidationError } from "./validate";

export const HOT_PLUG_RAM = { min: 1024, max: 240 * 1024 };

export function errorIf(condition: unknown, path: string, reason: string): ValidationError[] {
  return condition ? [{ path, reason }] : [];
}

export function findDuplicates<T>(
  items: readonly T[],
  getKey: (item: T) => string,
  path: (i: number) => string,
): ValidationError[] {
  const seen = new Set<string>();
  return items.flatMap((item, i) => {
    const key = getKey(item);
    const repeated = seen.has(key);
    seen.add(key);
    return errorIf(repeated, path(i), `"${key}" is used twice. Each must be different.`);
  });
}

export function validateCubeZone(zone: string | undefined, path: string): ValidationError[] {
  return errorIf(zone && zone !== "AUTO", path, "IONOS chooses the zone of a Cube. Remove it.");
}

export function validateServer(server: ServerSettings, prefix: string): ValidationError[] {
  if (server.type === "CUBE")
    return [
      ...errorIf(!server.templateUuid, `${prefix}templateUuid`, "is required for a Cube"),
      ...(["cores", "ram", "cpuFamily", "nicMultiQueue"] as const).flatMap((field) =>
        errorIf(server[field], prefix + field, "a Cube takes none, as its template fixes its hardware. Remove it."),
      ),
      ...validateCubeZone(server.availabilityZone, `${prefix}availabilityZone`),
    ];
  return [
    ...(["cores", "ram"] as const).flatMap((field) => errorIf(!server[field], prefix + field, "is required")),
    ...errorIf(server.templateUuid, `${prefix}templateUuid`, 'is only for a Cube. Remove it, or set type to "CUBE".'),
    ...errorIf(
      server.type === "VCPU" && server.cpuFamily,
      `${prefix}cpuFamily`,
      "a VCPU server takes none. Remove it.",
    ),
  ];
}

export function validateBootVolume(
  volume: BootVolumeSettings,
  ram: number | undefined,
  prefix: string,
): ValidationError[] {
  const outOfRange = ram !== undefined && (ram < HOT_PLUG_RAM.min || ram > HOT_PLUG_RAM.max);
  const isDas = volume.type === "DAS";
  return [
    ...errorIf(!isDas && !volume.size, `${prefix}size`, "is required"),
    ...errorIf(isDas && volume.size, `${prefix}size`, "a Cube's template fixes the size of its DAS volume. Remove it."),
    ...validateCubeZone(isDas ? volume.availabilityZone : undefined, `${prefix}availabilityZone`),
    ...errorIf(
      volume.ramHotPlug && outOfRange,
      `${prefix}ramHotPlug`,
      "needs from 1024 MB to 240 GB of RAM. Remove it.",
    ),
    ...(volume.sshKeys ?? []).flatMap((key, i) =>
      errorIf(
        !/^(\S.* )?(ssh|ecdsa|sk)-\S+ +\S.*$/.test(key.trim()),
        `${prefix}sshKeys[${i}]`,
        'must be one public key, as in "ssh-ed25519 AAAA…": the text of a .pub file, not a path or a private key.',
      ),
    ),
  ];
}

export function getIpVersion(rule: FirewallRuleSettings): "IPv4" | "IPv6" {
  const isIpv6 = rule.protocol === "ICMPv6" || (rule.sourceIp ?? rule.targetIp)?.includes(":");
  return rule.ipVersion ?? (isIpv6 ? "IPv6" : "IPv4");
}

/** The rule with its defaults filled in and its addresses in canonical form. */
export function normalizeRule(rule: FirewallRuleSettings): Omit<FirewallRuleSettings, "name"> {
  const { protocol, portRangeStart, portRangeEnd, icmpType, icmpCode } = rule;
  return {
    protocol,
    type: rule.type ?? "INGRESS",
    ipVersion: getIpVersion(rule),
    sourceMac: rule.sourceMac?.toLowerCase(),
    sourceIp: rule.sourceIp && normalizeAddress(rule.sourceIp),
    targetIp: rule.targetIp && normalizeAddress(rule.targetIp),
    portRangeStart,
    portRangeEnd,
    icmpType,
    icmpCode,
  };
}

export function serializeRule(rule: FirewallRuleSettings): string {
  return JSON.stringify(normalizeRule(rule));
}

function validateFirewallRule(rule: FirewallRuleSettings, nic: NicSettings, prefix: string): ValidationError[] {
  const { protocol, portRangeStart: start, portRangeEnd: end } = rule;
  const version = getIpVersion(rule);
  const direction = rule.type ?? "INGRESS";
  const hasPorts = protocol === "TCP" || protocol === "UDP";
  return [
    ...errorIf(
      !hasPorts && (start ?? end),
      `${prefix}.portRangeStart`,
      `${protocol} has no ports. Remove the range, or use TCP or UDP.`,
    ),
    ...errorIf(
      hasPorts && start && !end,
      `${prefix}.portRangeEnd`,
      `is required with portRangeStart. For one port, set it to ${start} too.`,
    ),
    ...errorIf(
      hasPorts && end && !start,
      `${prefix}.portRangeStart`,
      `is required with portRangeEnd. For one port, set it to ${end} too.`,
    ),
    ...errorIf(start && end && start > end, `${prefix}.portRangeEnd`, `must be at least portRangeStart (${start}).`),
    ...(["icmpType", "icmpCode"] as const).flatMap((field) =>
      errorIf(
        rule[field] !== undefined && !protocol.startsWith("ICMP"),
        `${prefix}.${field}`,
        "is only for ICMP and ICMPv6. Remove it.",
      ),
    ),
    ...(["sourceIp", "targetIp"] as const).flatMap((field) =>
      errorIf(
        rule[field] && rule[field].includes(":") !== (version === "IPv6"),
        `${prefix}.${field}`,
        `must be ${version}, like the rest of the rule. Write one rule for each family.`,
      ),
    ),
    ...errorIf(
      nic.firewallType && nic.firewallType !== "BIDIRECTIONAL" && nic.firewallType !== direction,
      `${prefix}.type`,
      `an ${direction} rule does nothing on a firewall of type ${nic.firewallType}. Set firewallType to BIDIRECTIONAL.`,
    ),
  ];
}

export function validateNic(nic: NicSettings, prefix: string): ValidationError[] {
  return (nic.firewallRules ?? []).flatMap((rule, i) =>
    validateFirewallRule(rule, nic, `${prefix}firewallRules[${i}]`),
  );
}
