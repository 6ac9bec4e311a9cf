// The traffic that a run newly admits from any source.

import { normalizeRule } from "../../spec/machine-rules";
import type { FirewallRuleSettings } from "../../spec/network";
import type { SetSpec } from "../../spec/resolved";
import { hasUnknown } from "../../spec/unknown";
import { PENDING_LAN_ID, resolveFirewall } from "../handlers/nic";
import type { CloudNic } from "../model/cloud";
import type { SetSnapshot } from "../model/snapshot";
import { isPublicLan } from "../planning/desired";
import type { SetPlan } from "../planning/set-plan";
import { formatTraffic } from "./firewall";
import { formatList } from "./format";

type Firewall = Pick<CloudNic, "firewallActive" | "firewallType">;

const UNFILTERED = "all traffic, as no firewall filters it,";

function opensPortToEveryone({ type, protocol, sourceIp, sourceMac }: FirewallRuleSettings): boolean {
  const isAnySource = !sourceMac && (!sourceIp || sourceIp.endsWith("/0"));
  return type !== "EGRESS" && !protocol.startsWith("ICMP") && isAnySource;
}

function listOpenTraffic({ firewallActive, firewallType }: Firewall, rules: readonly FirewallRuleSettings[]): string[] {
  if (!firewallActive || firewallType === "EGRESS") return [UNFILTERED];
  return rules
    .filter(opensPortToEveryone)
    .map((rule) => formatTraffic({ ...normalizeRule(rule), sourceIp: undefined }));
}

/** A new replica is compared with the existing ones, so that a scale-out repeats nothing. */
export function listExposures({ config, network }: SetSnapshot, { replicas }: SetPlan): string[] | undefined {
  const template = replicas.find(({ diff }) => diff.observed.server)?.diff.observed.server;
  const namesByText = new Map<string, Set<string>>();
  for (const { diff, isExcluded } of replicas) {
    for (const nic of isExcluded ? [] : diff.desired.nics) {
      const observed = (diff.observed.server ?? template)?.managedNics.get(nic.name);
      const { lan } = config.spec.nics.find(({ name }) => name === nic.name) ?? {};
      const isPublic =
        nic.lan === PENDING_LAN_ID
          ? config.spec.lans.some((candidate) => candidate.name === lan && candidate.public)
          : isPublicLan(network, nic.lan);
      // A NIC on a private LAN has no firewall by default, and the rules of one that moves to a public LAN are new there.
      const previous =
        observed && (!isPublic || isPublicLan(network, observed.lan))
          ? listOpenTraffic(observed, observed.rules)
          : isPublic
            ? []
            : [UNFILTERED];
      for (const traffic of new Set(listOpenTraffic(nic, nic.firewallRules ?? [])).difference(new Set(previous)))
        namesByText
          .getOrInsert(`${traffic} on NIC ${nic.name} (${isPublic ? "public" : "private"} LAN)`, new Set())
          .add(diff.desired.name);
    }
  }
  const exposures = [...namesByText].map(
    ([text, names]) =>
      `${text} of ${formatList([...names].sort((a, b) => a.localeCompare(b, "en", { numeric: true })))}`,
  );
  return exposures.length > 0 ? exposures : undefined;
}

/** For a new set whose datacenter cannot be read yet, so that only its own LANs are known to be public. */
export function listInitialExposures({ nics, lans, server }: SetSpec, setName: string): string[] {
  return nics.flatMap((nic) => {
    if (!Array.isArray(nic.firewallRules ?? [])) return [];
    const knownRules = nic.firewallRules?.filter((rule) => !hasUnknown(rule)) ?? [];
    const isPublic = lans.some((lan) => lan.name === nic.lan && lan.public === true);
    return listOpenTraffic(resolveFirewall(nic, server.securityGroupIds), knownRules).flatMap((traffic) =>
      traffic === UNFILTERED && !isPublic ? [] : `${traffic} on NIC ${nic.name} of ${setName}`,
    );
  });
}
