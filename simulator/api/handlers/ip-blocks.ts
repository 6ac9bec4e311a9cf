import type { Job } from "../../runtime/job";
import { getMetroRegion } from "../../state/locations";
import type { IpBlock } from "../../state/model";
import { checkLimit, getUsage } from "../../state/quota";
import { buildCreateJob, buildDeleteJob, buildUpdateJob, type Context, getResource } from "../context";
import { ApiError } from "../errors";
import { assertAbsent, assertUnchanged, parseProperties, parseUpdate } from "../validation";
import { checkLocation } from "./datacenters";

export function getIpBlock(context: Context): IpBlock {
  return getResource(context, context.cloud.ipBlocks, "block");
}

export function createIpBlock(context: Context): Job {
  const { cloud } = context;
  const properties = parseProperties("ipBlock", context.body, ["location", "size"]);
  checkLocation(properties.location);
  const metroRegion = getMetroRegion(properties.location);
  if (metroRegion !== properties.location) {
    throw ApiError.createInvalidProperty(
      "location",
      `IP blocks for ${properties.location} are reserved in ${metroRegion}`,
    );
  }
  const ips = Array.from({ length: properties.size }, () => cloud.addresses.allocateIp("reserved"));
  const block = cloud.addResource(cloud.ipBlocks, "/ipblocks", { type: "ipblock", properties, ips });
  return buildCreateJob(context, block, {
    checkCapacity: () => checkLimit(cloud, "reservableIps", getUsage(cloud).ips + properties.size),
    apply: () => {
      for (const ip of ips) cloud.addresses.reserved.set(ip, block);
    },
  });
}

export function updateIpBlock(context: Context): Job {
  const block = getIpBlock(context);
  const { changes } = parseUpdate("ipBlock", context);
  if (context.method === "PATCH") assertAbsent(changes, ["location"]);
  assertUnchanged(block.properties, changes, ["location", "size"]);
  return buildUpdateJob(context, block, changes);
}

export function deleteIpBlock(context: Context): Job {
  const block = getIpBlock(context);
  return buildDeleteJob(context, block, {
    check: () => {
      const usedIp = block.ips.find((ip) => context.cloud.addresses.getNicsWithIp(ip).length > 0);
      if (usedIp) throw ApiError.createVdcError(`IP block ${block.id} cannot be released while ${usedIp} is in use`);
    },
  });
}
