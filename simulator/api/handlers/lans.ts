import type { Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { assignIpv6, resolveLanBlock } from "../../state/ipv6";
import type { Lan } from "../../state/model";
import { addLan, getLanNics } from "../../state/network";
import { buildCreateJob, buildDeleteJob, buildUpdateJob, type Context, getDatacenter, getResource } from "../context";
import { ApiError } from "../errors";
import { parseProperties, parseUpdate } from "../validation";

export function getLan(context: Context): Lan {
  return getResource(context, getDatacenter(context).lans, "lan");
}

export function createLan(context: Context): Job {
  const datacenter = getDatacenter(context);
  const properties = parseProperties("lan", context.body);
  if (properties.ipFailover?.length)
    throw ApiError.createInvalidProperty("ipFailover", "Attribute is not allowed in create requests");
  properties.ipv6CidrBlock &&= resolveLanBlock(datacenter, properties.ipv6CidrBlock);
  return buildCreateJob(context, addLan(context.cloud, datacenter, properties));
}

export function updateLan(context: Context): Job {
  const { cloud } = context;
  const lan = getLan(context);
  const { changes, nulls } = parseUpdate("lan", context);
  if (nulls.includes("ipv6CidrBlock")) changes.ipv6CidrBlock = undefined;
  changes.ipv6CidrBlock &&= resolveLanBlock(lan.datacenter, changes.ipv6CidrBlock, lan);
  return buildUpdateJob(context, lan, changes, {
    check: () => {
      if (changes.ipFailover) checkFailover(cloud, lan, changes.ipFailover);
    },
    apply: () => {
      Object.assign(lan.properties, changes);
      for (const nic of getLanNics(lan)) if (!nic.pending) assignIpv6(cloud, nic, lan);
    },
  });
}

export function deleteLan(context: Context): Job {
  const lan = getLan(context);
  if (lan.protectedBy) {
    throw ApiError.fromStatus(403, "451", `Access Denied: Lan ${lan.id} is delete-protected by '${lan.protectedBy}'.`);
  }
  return buildDeleteJob(context, lan, {
    check: () => {
      const [nic] = getLanNics(lan);
      if (nic) throw ApiError.createVdcError(`LAN ${lan.id} cannot be deleted while NIC ${nic.id} is connected to it`);
    },
  });
}

function checkFailover(cloud: Cloud, lan: Lan, entries: Lan["properties"]["ipFailover"]): void {
  const nics = getLanNics(lan).filter((nic) => !nic.pending);
  for (const { ip, nicUuid } of entries) {
    if (!cloud.addresses.reserved.has(ip))
      throw ApiError.createInvalidProperty("ipFailover", `Failover IP '${ip}' is not reserved`);
    if (entries.filter((entry) => entry.ip === ip).length > 1) {
      throw ApiError.createInvalidProperty("ipFailover", `Failover IP '${ip}' is listed twice`);
    }
    if (!nics.some((nic) => nic.id === nicUuid && nic.properties.ips.includes(ip))) {
      throw ApiError.createInvalidProperty(
        "ipFailover",
        `Failover IP '${ip}' is not on Master NIC '${nicUuid}' of this LAN`,
      );
    }
  }
  for (const { ip, nicUuid } of lan.properties.ipFailover) {
    if (entries.some((entry) => entry.ip === ip)) continue;
    const other = nics.find((nic) => nic.id !== nicUuid && nic.properties.ips.includes(ip));
    if (!other) continue;
    const message = `Failover IP '${ip}' found in Slave NIC '${other.id}'. IP failover settings cannot be deleted.`;
    throw ApiError.createInvalidProperty("ipFailover", message, "184");
  }
}
