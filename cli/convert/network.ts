// A set's NICs, firewall rules and LANs.

import type { ConversionContext, LanTarget } from "./context";
import type { FieldReader, Mapping } from "./fields";
import { deduplicateNames } from "./names";
import { resolveAddress, resolveLan } from "./references";

export interface OwnedLan {
  name: string;
  public?: boolean;
  ipv6CidrBlock?: string;
}

const DIRECTIONS = ["INGRESS", "EGRESS"] as const;

function getIcmpField(rule: FieldReader, key: string): number | undefined {
  const value = rule.getNumber(key);
  if (value === 0) rule.dropField(key, "Crossplane treats 0 as any.");
  return value || undefined;
}

function convertRule(context: ConversionContext, rule: FieldReader, firewallType: string): Mapping[] {
  const protocol = rule.require("protocol").getString("protocol");
  const type = rule.getEnum("type", DIRECTIONS) ?? "INGRESS";
  const settings = {
    name: rule.getString("name"),
    protocol,
    type: type === "INGRESS" ? undefined : type,
    sourceMac: rule.getString("sourceMac")?.replaceAll("-", ":"),
    sourceIp: resolveAddress(context, rule.getMapping("sourceIpConfig")),
    targetIp: resolveAddress(context, rule.getMapping("targetIpConfig")),
    portRangeStart: rule.getNumber("portRangeStart"),
    portRangeEnd: rule.getNumber("portRangeEnd"),
    icmpType: getIcmpField(rule, "icmpType"),
    icmpCode: getIcmpField(rule, "icmpCode"),
  };
  if (firewallType === "BIDIRECTIONAL" || firewallType === type) return [settings];
  rule.addNote("", `not carried over. An ${type} rule does nothing on a firewall of type ${firewallType}.`);
  return [];
}

function convertFirewall(context: ConversionContext, nic: FieldReader): Mapping {
  const type = nic.getEnum("firewallType", [...DIRECTIONS, "BIDIRECTIONAL"]) ?? "INGRESS";
  if (!nic.getBoolean("firewallActive")) {
    const reason = "Crossplane ignores it, as firewallActive is not true.";
    if (type !== "INGRESS") nic.dropField("firewallType", reason);
    nic.dropField("firewallRules", reason);
    return {};
  }
  const rules = nic.getMappings("firewallRules").flatMap((rule) => convertRule(context, rule, type));
  return {
    firewallActive: true,
    firewallType: type === "INGRESS" ? undefined : type,
    firewallRules: rules.length > 0 ? rules : undefined,
  };
}

function convertNic(
  context: ConversionContext,
  nic: FieldReader,
  lans: readonly OwnedLan[],
): Mapping & { name: string } {
  const reference = nic.require("name", "lanReference", "dhcp").getString("lanReference") ?? "";
  const own = lans.find(({ name }) => name === reference);
  const { lan, hasIpv6 }: LanTarget = own
    ? { lan: own.name, hasIpv6: own.ipv6CidrBlock !== undefined }
    : resolveLan(context, reference);
  if (hasIpv6 === false) nic.dropField("dhcpv6", `Crossplane ignores it, as the LAN ${reference} has no IPv6.`);
  return {
    name: nic.getString("name") ?? "",
    lan,
    dhcp: nic.getBoolean("dhcp"),
    dhcpv6: hasIpv6 === false ? undefined : nic.getBoolean("dhcpv6"),
    vnet: nic.getString("vnetId"),
    ...convertFirewall(context, nic),
  };
}

export function convertNics(context: ConversionContext, server: FieldReader, lans: readonly OwnedLan[]): Mapping[] {
  const nics = server.getMappings("nics").map((nic) => convertNic(context, nic, lans));
  return deduplicateNames(nics, server, "nics");
}

export function convertLans(parameters: FieldReader): OwnedLan[] {
  return parameters.getMappings("lans").map((lan) => {
    const [metadata, spec] = [lan.getMapping("metadata").require("name"), lan.getMapping("spec")];
    metadata.dropField("labels", "IONOS has no labels on LANs.");
    return {
      name: metadata.getString("name") ?? "",
      public: spec.getBoolean("public"),
      ipv6CidrBlock: spec.getString("ipv6cidr"),
    };
  });
}
