import type { Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { checkDevices, countNics, findFreePciSlot } from "../../state/devices";
import { assignIpv6, checkIpv6 } from "../../state/ipv6";
import type { Nic, Rule, Server } from "../../state/model";
import {
  checkAddresses,
  checkFailoverMaster,
  connectNic,
  ensureLan,
  getDatacenterNics,
  getNicLan,
  leaseAddress,
  recordNicEvent,
} from "../../state/network";
import { getHotPlugDisruption } from "../../state/power";
import { buildCreateJob, buildDeleteJob, buildUpdateJob, type Context, getNic, getServer } from "../context";
import { ApiError } from "../errors";
import type { InputWith } from "../schemas";
import { assertUnchanged, getNestedItems, parseProperties, parseUpdate } from "../validation";
import { addRule, parseRule } from "./rules";

interface NicInput {
  properties: InputWith<"nic", "lan">;
  rules: Rule["properties"][];
}

export function parseNic(body: unknown): NicInput {
  return {
    properties: parseProperties("nic", body, ["lan"]),
    rules: getNestedItems(body, "firewallrules").map(parseRule),
  };
}

export function addNic(cloud: Cloud, server: Server, { properties, rules }: NicInput): Nic {
  const mac = `02:01${cloud.random.nextHex(8).replace(/../g, ":$&")}`;
  const nic = cloud.addResource(server.nics, `${server.path}/nics`, {
    type: "nic",
    properties: { dhcp: true, firewallActive: false, firewallType: "INGRESS", mac, ips: [], ...properties },
    server,
    rules: new Map(),
    securityGroups: [],
    pciSlot: findFreePciSlot(cloud, server, "nic"),
  });
  if (nic.properties.ips.length === 0) nic.properties.ips = [leaseAddress(cloud, nic)];
  for (const rule of rules) addRule(cloud, nic, rule);
  return nic;
}

export function checkNewNic(cloud: Cloud, nic: Nic): void {
  checkAddresses(cloud, nic, nic.properties.lan, nic.properties.ips);
  checkIpv6(getNicLan(nic), nic.properties);
  if (cloud.settings.unknowns.duplicateMac === "accepted") return;
  const mac = nic.properties.mac.toLowerCase();
  const conflictingNic = getDatacenterNics(nic.server.datacenter).find(
    (other) => !other.pending && other.properties.mac.toLowerCase() === mac,
  );
  if (conflictingNic) throw ApiError.createVdcError(`MAC ${mac} is already used by NIC ${conflictingNic.id}`);
}

export function createNic(context: Context): Job {
  const { cloud } = context;
  const server = getServer(context);
  const nic = addNic(cloud, server, parseNic(context.body));
  return buildCreateJob(context, nic, {
    creates: [nic, ...nic.rules.values()],
    locks: [server],
    seconds: cloud.settings.durations.createNic,
    check: () => {
      checkDevices([...server.volumes], countNics(server) + 1);
      checkNewNic(cloud, nic);
    },
    getDisruption: () => getHotPlugDisruption(server, "nicHotPlug", "nic"),
    apply: () => connectNic(cloud, nic),
  });
}

export function updateNic(context: Context): Job {
  const { cloud } = context;
  const nic = getNic(context);
  const { properties, server } = nic;
  const {
    changes: { ips: requestedIps, ...changes },
    nulls,
  } = parseUpdate("nic", context);
  assertUnchanged(properties, changes, ["mac"]);
  const getLanId = (): number => changes.lan ?? properties.lan;
  const changesLan = (): boolean => getLanId() !== properties.lan;
  /** Empty if an address must be allocated. */
  const getDesiredIps = (): string[] => {
    if (requestedIps?.length) return requestedIps;
    const retainedIps =
      requestedIps || nulls.includes("ips") ? properties.ips.filter((ip) => ip === nic.lease) : properties.ips;
    return changesLan() ? [] : retainedIps;
  };
  return buildUpdateJob(context, nic, changes, {
    locks: [server],
    check: () => {
      checkAddresses(
        cloud,
        nic,
        getLanId(),
        getDesiredIps().filter((ip) => changesLan() || !properties.ips.includes(ip)),
      );
      checkFailoverMaster(nic, changesLan() ? [] : getDesiredIps());
      checkIpv6(getNicLan(nic, getLanId()), changes, properties.ipv6CidrBlock);
    },
    apply: () => {
      const [previousIps, ips, hasChangedLan] = [properties.ips, getDesiredIps(), changesLan()];
      Object.assign(properties, changes);
      ensureLan(cloud, server.datacenter, properties.lan);
      if (!ips.includes(nic.lease ?? "")) nic.lease = undefined;
      const needsLease = ips.length === 0 && (hasChangedLan || previousIps.length > 0);
      cloud.addresses.assignIps(nic, needsLease ? [leaseAddress(cloud, nic)] : ips);
      assignIpv6(cloud, nic, getNicLan(nic));
      cloud.guests.syncListeners(server, previousIps);
      if (hasChangedLan || previousIps.toSorted().join() !== properties.ips.toSorted().join())
        recordNicEvent(cloud, "nicMoved", nic);
    },
  });
}

export function deleteNic(context: Context): Job {
  const nic = getNic(context);
  return buildDeleteJob(context, nic, {
    locks: [nic.server],
    check: () => checkFailoverMaster(nic, []),
    getDisruption: () => getHotPlugDisruption(nic.server, "nicHotUnplug", "nic"),
  });
}
