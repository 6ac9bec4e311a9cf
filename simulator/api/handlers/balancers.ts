import { isIP } from "node:net";
import type { Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import type { Balancer, ForwardingRule, TargetGroup } from "../../state/model";
import { ensureLan } from "../../state/network";
import {
  buildCreateJob,
  buildDeleteJob,
  buildUpdateJob,
  type Context,
  getDatacenter,
  getResource,
  getUnknowns,
} from "../context";
import { ApiError } from "../errors";
import type { Input } from "../schemas";
import { getNestedItems, parseProperties, parseUpdate } from "../validation";

export function getBalancer(context: Context): Balancer {
  return getResource(context, getDatacenter(context).balancers, "balancer");
}

export function getForwardingRule(context: Context): ForwardingRule {
  return getResource(context, getBalancer(context).rules, "rule");
}

export function getTargetGroup(context: Context): TargetGroup {
  return getResource(context, context.cloud.targetGroups, "group");
}

export function createBalancer(context: Context): Job {
  const { cloud, body } = context;
  const datacenter = getDatacenter(context);
  const properties = parseProperties("balancer", body, ["name", "listenerLan", "targetLan"]);
  const rules = getNestedItems(body, "forwardingrules").map(parseForwardingRule);
  const balancer = cloud.addResource(datacenter.balancers, context.path, {
    type: "networkloadbalancer",
    properties,
    rules: new Map(),
  });
  return buildCreateJob(context, balancer, {
    creates: [balancer, ...rules.map((rule) => addForwardingRule(cloud, balancer, rule))],
    apply: () => {
      for (const lan of [properties.listenerLan, properties.targetLan]) ensureLan(cloud, datacenter, lan);
    },
  });
}

export function updateBalancer(context: Context): Job {
  return buildUpdateJob(context, getBalancer(context), parseUpdate("balancer", context).changes);
}

export function deleteBalancer(context: Context): Job {
  return buildDeleteJob(context, getBalancer(context));
}

export function createForwardingRule(context: Context): Job {
  const balancer = getBalancer(context);
  const rule = addForwardingRule(context.cloud, balancer, parseForwardingRule(context.body));
  return buildCreateJob(context, rule, { locks: [balancer] });
}

export function updateForwardingRule(context: Context): Job {
  const job = buildTargetsUpdateJob(
    context,
    getForwardingRule(context),
    parseUpdate("forwardingRule", context).changes,
  );
  return { ...job, locks: [getBalancer(context)] };
}

export function deleteForwardingRule(context: Context): Job {
  return buildDeleteJob(context, getForwardingRule(context), { locks: [getBalancer(context)] });
}

export function createTargetGroup(context: Context): Job {
  const { cloud } = context;
  const properties = parseProperties("targetGroup", context.body, ["name", "algorithm", "protocol"]);
  checkTargets(properties);
  return buildCreateJob(
    context,
    cloud.addResource(cloud.targetGroups, "/targetgroups", { type: "target-group", properties }),
  );
}

export function updateTargetGroup(context: Context): Job {
  return buildTargetsUpdateJob(context, getTargetGroup(context), parseUpdate("targetGroup", context).changes);
}

export function deleteTargetGroup(context: Context): Job {
  return buildDeleteJob(context, getTargetGroup(context));
}

type TargetsInput = Pick<Input<"targetGroup">, "targets">;

function parseForwardingRule(body: unknown): ForwardingRule["properties"] {
  const properties = parseProperties("forwardingRule", body, [
    "name",
    "algorithm",
    "protocol",
    "listenerIp",
    "listenerPort",
    "targets",
  ]);
  checkTargets(properties);
  return properties;
}

function addForwardingRule(cloud: Cloud, balancer: Balancer, properties: ForwardingRule["properties"]): ForwardingRule {
  return cloud.addResource(balancer.rules, `${balancer.path}/forwardingrules`, { type: "forwarding-rule", properties });
}

function buildTargetsUpdateJob(context: Context, owner: ForwardingRule | TargetGroup, changes: TargetsInput): Job {
  const { zeroTargetWeight, emptyTargetList, targetUpdateHasLocation } = getUnknowns(context);
  checkTargets(changes);
  if (emptyTargetList === "refused" && changes.targets?.length === 0) {
    throw ApiError.createInvalidProperty("targets", "Attribute must not be empty");
  }
  if (zeroTargetWeight === "refused" && changes.targets?.some(({ weight }) => weight === 0)) {
    throw ApiError.createInvalidProperty("targets", "A target's weight must be at least 1");
  }
  return buildUpdateJob(context, owner, changes, {
    omitsLocation: !targetUpdateHasLocation,
    apply: () => {
      Object.assign(owner.properties, changes);
      if (!changes.targets) return;
      context.cloud.record.addEvent({
        type: "targetsChanged",
        id: owner.id,
        targets: structuredClone(changes.targets),
      });
    },
  });
}

function checkTargets({ targets = [] }: TargetsInput): void {
  const seen = new Set<string>();
  for (const { ip, port } of targets) {
    if (!isIP(ip)) throw ApiError.createInvalidProperty("targets", `'${ip}' is not an IP address`);
    if (seen.has(`${ip}:${port}`))
      throw ApiError.createInvalidProperty("targets", `Target ${ip}:${port} is listed twice`);
    seen.add(`${ip}:${port}`);
  }
}
