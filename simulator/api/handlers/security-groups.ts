import type { Job } from "../../runtime/job";
import { deleteResource } from "../../state/deletion";
import type { SecurityGroup } from "../../state/model";
import { checkLimit } from "../../state/quota";
import {
  buildCreateJob,
  buildDeleteJob,
  buildUpdateJob,
  type Context,
  getDatacenter,
  getNic,
  getResource,
  getServer,
} from "../context";
import { ApiError } from "../errors";
import { listResources } from "../lists";
import { getField, getNestedItems, parseProperties, parseUpdate } from "../validation";
import { addRule, parseRule } from "./rules";

export function getSecurityGroup(context: Context): SecurityGroup {
  return getResource(context, getDatacenter(context).securityGroups, "group");
}

export function createSecurityGroup(context: Context): Job {
  const { cloud, body } = context;
  const datacenter = getDatacenter(context);
  const properties = parseProperties("securityGroup", body, ["name"]);
  const rules = getNestedItems(body, "rules").map(parseRule);
  const group = cloud.addResource(datacenter.securityGroups, context.path, {
    type: "security-group",
    properties,
    datacenter,
    rules: new Map(),
  });
  return buildCreateJob(context, group, {
    creates: [group, ...rules.map((rule) => addRule(cloud, group, rule))],
    checkCapacity: () => {
      checkLimit(cloud, "securityGroupsPerVdc", datacenter.securityGroups.size);
      checkLimit(cloud, "rulesPerSecurityGroup", rules.length);
    },
  });
}

export function updateSecurityGroup(context: Context): Job {
  return buildUpdateJob(context, getSecurityGroup(context), parseUpdate("securityGroup", context).changes);
}

export function deleteSecurityGroup(context: Context): Job {
  const group = getSecurityGroup(context);
  return buildDeleteJob(context, group, {
    apply: () => {
      deleteResource(context.cloud, group);
      context.cloud.guests.syncAllListeners();
    },
  });
}

export function assignSecurityGroups(context: Context): Job {
  const { cloud } = context;
  const server = getServer(context);
  const target = context.params.nic ? getNic(context) : server;
  const ids = getField(context.body, "ids");
  if (!Array.isArray(ids)) throw ApiError.fromStatus(422, "100", "[(root).ids] Attribute is required");
  const groups = [...new Set(ids)].map((id) => {
    const group = server.datacenter.securityGroups.get(id);
    if (!group)
      throw ApiError.fromStatus(422, "100", `[(root).ids] Security group '${id}' does not exist in this datacenter`);
    return group;
  });
  return buildUpdateJob(
    context,
    target,
    {},
    {
      locks: [server],
      response: { status: 200, body: () => listResources(context, groups).body },
      checkCapacity: () => checkLimit(cloud, "securityGroupsPerResource", groups.length),
      apply: () => {
        target.securityGroups = groups.filter((group) => !group.isDeleted);
        cloud.guests.syncListeners(server);
      },
    },
  );
}
