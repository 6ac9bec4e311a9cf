import { isIP } from "node:net";
import { isValidCIDR } from "ipaddr.js";
import type { Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { deleteResource } from "../../state/deletion";
import type { Nic, Rule, SecurityGroup } from "../../state/model";
import { checkLimit } from "../../state/quota";
import {
  buildCreateJob,
  buildDeleteJob,
  buildUpdateJob,
  type Context,
  getDatacenter,
  getNic,
  getResource,
} from "../context";
import { ApiError } from "../errors";
import { renderResource } from "../render";
import { assertAbsent, assertUnchanged, parseProperties, parseUpdate } from "../validation";

type RuleOwner = Nic | SecurityGroup;

const nullableKeys = [
  "sourceMac",
  "sourceIp",
  "targetIp",
  "icmpCode",
  "icmpType",
  "portRangeStart",
  "portRangeEnd",
] as const;

export function getRule(context: Context): Rule {
  return getResource(context, getRuleOwner(context).rules, "rule");
}

export function parseRule(body: unknown): Rule["properties"] {
  const properties = parseProperties("rule", body, ["protocol"]);
  checkRule(properties);
  return properties;
}

export function addRule(cloud: Cloud, owner: RuleOwner, properties: Rule["properties"]): Rule {
  const path = `${owner.path}/${owner.type === "nic" ? "firewallrules" : "rules"}`;
  return cloud.addResource(owner.rules, path, { type: "firewall-rule", properties });
}

export function createRule(context: Context): Job {
  const owner = getRuleOwner(context);
  const rule = addRule(context.cloud, owner, parseRule(context.body));
  const renderBody = (): unknown => renderResource(context, rule, 0);
  return buildCreateJob(context, rule, {
    ...buildOwnerEffects(context.cloud, owner),
    response: { status: owner.type === "nic" ? 202 : 200, body: renderBody },
    checkCapacity: () => {
      if (owner.type === "security-group") checkLimit(context.cloud, "rulesPerSecurityGroup", owner.rules.size);
    },
  });
}

export function updateRule(context: Context): Job {
  const rule = getRule(context);
  const { changes, nulls } = parseUpdate("rule", context);
  const { ruleNulls } = context.cloud.settings.unknowns;
  const isPut = context.method === "PUT";
  if (isPut) assertUnchanged(rule.properties, changes, ["protocol"]);
  else assertAbsent(changes, ["protocol"]);
  for (const key of nullableKeys) {
    const isNull = !isPut && nulls.includes(key);
    if (isNull && ruleNulls === "refused" && rule.properties[key] !== undefined) {
      throw ApiError.createInvalidProperty(key, "Attribute must not be null");
    }
    if (isPut || (isNull && ruleNulls === "cleared")) changes[key] ??= undefined;
  }
  return buildUpdateJob(context, rule, changes, {
    ...buildOwnerEffects(context.cloud, getRuleOwner(context), () => Object.assign(rule.properties, changes)),
    check: () => checkRule({ ...rule.properties, ...changes }),
  });
}

export function deleteRule(context: Context): Job {
  const { cloud } = context;
  const rule = getRule(context);
  return buildDeleteJob(context, rule, {
    ...buildOwnerEffects(cloud, getRuleOwner(context), () => deleteResource(cloud, rule)),
    seconds: cloud.settings.durations.other,
  });
}

function getRuleOwner(context: Context): RuleOwner {
  return context.params.nic ? getNic(context) : getResource(context, getDatacenter(context).securityGroups, "group");
}

/** A write to a rule makes `owner` BUSY, and changes which guest ports are open. */
function buildOwnerEffects(cloud: Cloud, owner: RuleOwner, applyChange?: () => void): Partial<Job> {
  return {
    locks: [owner, owner.type === "nic" ? owner.server : undefined],
    apply: () => {
      applyChange?.();
      if (owner.type === "nic") cloud.guests.syncListeners(owner.server);
      else cloud.guests.syncAllListeners();
    },
  };
}

function checkRule(rule: Rule["properties"]): void {
  const { protocol, portRangeStart: start, portRangeEnd: end } = rule;
  if ((start === undefined) !== (end === undefined) || (start ?? 0) > (end ?? 0)) {
    throw ApiError.createInvalidProperty(
      "portRangeEnd",
      "portRangeStart and portRangeEnd must both be set, with portRangeStart <= portRangeEnd",
    );
  }
  if (start !== undefined && protocol !== "TCP" && protocol !== "UDP") {
    throw ApiError.createInvalidProperty("portRangeStart", "Ports are allowed only for TCP and UDP");
  }
  if ((rule.icmpType ?? rule.icmpCode) !== undefined && !protocol.startsWith("ICMP")) {
    throw ApiError.createInvalidProperty("icmpType", "Type and code are allowed only for ICMP");
  }
  let family = rule.ipVersion;
  for (const key of ["sourceIp", "targetIp"] as const) {
    const address = rule[key];
    if (address === undefined) continue;
    if (!isValidCIDR(address) && !address.split("-").every(isIP))
      throw ApiError.createInvalidProperty(key, `'${address}' is not an IP address`);
    const addressFamily = address.includes(":") ? "IPv6" : "IPv4";
    family ??= addressFamily;
    if (addressFamily !== family) throw ApiError.createInvalidProperty(key, `'${address}' is not an ${family} address`);
  }
}
