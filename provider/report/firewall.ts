// The text of firewall rules and of their changes.
import type { FirewallRuleSettings } from "../../spec/network";
import type { FirewallChange } from "../model/firewall";
import { formatList } from "./format";

const MAX_EDITS = 10;

/** As in "TCP 8000-8080 from 192.0.2.0/24". */
export function formatTraffic(rule: FirewallRuleSettings): string {
  const { protocol, portRangeStart, portRangeEnd, icmpType, icmpCode, sourceIp, sourceMac, targetIp } = rule;
  const isEgress = rule.type === "EGRESS";
  const hasPorts = ["TCP", "UDP", "ANY"].includes(protocol);
  const source = [sourceIp, sourceMac].filter(Boolean).join(" and ") || (!isEgress && "anywhere");
  const target = targetIp || (isEgress && "anywhere");
  return [
    isEgress && "outgoing",
    rule.ipVersion === "IPv6" && "IPv6",
    protocol === "ANY" ? "any protocol" : protocol,
    hasPorts && ([...new Set([portRangeStart, portRangeEnd])].join("-") || "on all ports"),
    icmpType !== undefined && `type ${icmpType}`,
    icmpCode !== undefined && `code ${icmpCode}`,
    source && `from ${source}`,
    target && `to ${target}`,
  ]
    .filter(Boolean)
    .join(" ");
}

function formatEdit(verb: string, name: string | undefined, ...versions: FirewallRuleSettings[]): string {
  return `${verb} rule${name ? ` ${name}:` : ""} ${versions.map(formatTraffic).join(" → ")}`;
}

export function formatFirewallChange({ name, added, removed }: FirewallChange, otherEdits: readonly string[]): string {
  const unpaired = new Set(removed);
  const additions = added.map((rule) => {
    const previous = unpaired.values().find((candidate) => rule.name && candidate.name === rule.name);
    if (!previous) return formatEdit("add", rule.name, rule);
    unpaired.delete(previous);
    return formatEdit("change", rule.name, previous, rule);
  });
  const removals = [...unpaired].map((rule) => formatEdit("remove", rule.name, rule));
  return `firewall of NIC ${name} (${formatList([...otherEdits, ...additions, ...removals], MAX_EDITS)})`;
}
