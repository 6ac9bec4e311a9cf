import type { Nic, Rule } from "../state/model";
import type { Unknowns } from "../unknowns";

/** Whether inbound TCP to `port` is allowed. The source and target addresses of rules are ignored. */
export function allowsInboundPort(nic: Nic, port: number, unknowns: Unknowns): boolean {
  const { firewallActive, firewallType } = nic.properties;
  const groups = [...nic.securityGroups, ...nic.server.securityGroups];
  const isFiltered = firewallActive
    ? firewallType !== "EGRESS"
    : unknowns.groupsFilterWithoutFirewall && groups.length > 0;
  if (!isFiltered) return true;
  const ruleOwners = firewallActive ? [nic, ...groups] : groups;
  return ruleOwners.some((owner) => [...owner.rules.values()].some((rule) => opensPort(rule, port)));
}

function opensPort({ pending, properties }: Rule, port: number): boolean {
  const { protocol, type, ipVersion, portRangeStart = 1, portRangeEnd = 65535 } = properties;
  if (pending || type === "EGRESS" || ipVersion === "IPv6") return false;
  return (protocol === "TCP" || protocol === "ANY") && portRangeStart <= port && port <= portRangeEnd;
}
