import { isIPv4 } from "node:net";
import { ApiError } from "../api/errors";
import type { Input } from "../api/schemas";
import type { Cloud } from "./cloud";
import { assignIpv6 } from "./ipv6";
import { getMetroRegion } from "./locations";
import type { Datacenter, Lan, Nic } from "./model";

export function getNicLan(nic: Nic, id: number = nic.properties.lan): Lan | undefined {
  return nic.server.datacenter.lans.get(`${id}`);
}

export function getDatacenterNics(datacenter: Datacenter): Nic[] {
  return [...datacenter.servers.values()].flatMap((server) => [...server.nics.values()]);
}

export function getLanNics(lan: Lan): Nic[] {
  return getDatacenterNics(lan.datacenter).filter((nic) => `${nic.properties.lan}` === lan.id);
}

export function addLan(cloud: Cloud, datacenter: Datacenter, properties: Input<"lan">, id?: number): Lan {
  let freeId = 1;
  while (datacenter.lans.has(`${freeId}`)) freeId++;
  return cloud.addResource(datacenter.lans, `${datacenter.path}/lans`, {
    type: "lan",
    id: `${id ?? freeId}`,
    datacenter,
    properties: { public: false, ipFailover: [], ...properties },
  });
}

export function ensureLan(cloud: Cloud, datacenter: Datacenter, id: number): void {
  if (!datacenter.lans.has(`${id}`)) addLan(cloud, datacenter, {}, id).pending = false;
}

export function leaseAddress(cloud: Cloud, nic: Nic): string {
  nic.lease = cloud.addresses.allocateIp(getNicLan(nic)?.properties.public ? "public" : "private");
  return nic.lease;
}

/** Checks that `nic` may use `ips` on LAN `lanId`. */
export function checkAddresses(cloud: Cloud, nic: Nic, lanId: number, ips: string[]): void {
  const lan = getNicLan(nic, lanId);
  const { datacenter } = nic.server;
  const blockLocation = getMetroRegion(datacenter.properties.location);
  if (new Set(ips).size < ips.length) throw ApiError.createInvalidProperty("ips", "An IP address is listed twice");
  for (const ip of ips) {
    if (!isIPv4(ip)) throw ApiError.createInvalidProperty("ips", `'${ip}' is not an IPv4 address`);
    const block = cloud.addresses.reserved.get(ip);
    const isLeased = ip === nic.lease && lanId === nic.properties.lan;
    if (lan?.properties.public && !isLeased && block?.properties.location !== blockLocation) {
      throw ApiError.createVdcError(`IP ${ip} is not from an IP block reserved in ${blockLocation}`);
    }
    if (block && !lan?.properties.public)
      throw ApiError.createVdcError(`Public IP ${ip} cannot be used on private LAN ${lanId}`);
    const isFailoverIp = lan?.properties.ipFailover.some((entry) => entry.ip === ip);
    for (const otherNic of cloud.addresses.getNicsWithIp(ip)) {
      const isSameLan = otherNic.server.datacenter === datacenter && otherNic.properties.lan === lanId;
      if (otherNic !== nic && (isSameLan ? !isFailoverIp : block))
        throw ApiError.createVdcError(`IP ${ip} is already used by NIC ${otherNic.id}`);
    }
  }
}

/** Checks that `retainedIps` includes every address for which `nic` is the failover master. */
export function checkFailoverMaster(nic: Nic, retainedIps: string[]): void {
  const entry = getNicLan(nic)?.properties.ipFailover.find(
    ({ ip, nicUuid }) => nicUuid === nic.id && !retainedIps.includes(ip),
  );
  if (entry)
    throw ApiError.createVdcError(
      `NIC ${nic.id} is the master of failover IP ${entry.ip}. Move or remove the group first`,
    );
}

/** Connects a new NIC to its LAN. */
export function connectNic(cloud: Cloud, nic: Nic): void {
  ensureLan(cloud, nic.server.datacenter, nic.properties.lan);
  cloud.addresses.assignIps(nic, nic.properties.ips);
  assignIpv6(cloud, nic, getNicLan(nic));
  cloud.guests.syncListeners(nic.server);
  const { nicMissingSeconds } = cloud.settings.unknowns;
  if (nicMissingSeconds > 0 && nic.requestQueue.length > 0) {
    nic.isHidden = true;
    cloud.clock.runAfter(nicMissingSeconds, () => {
      nic.isHidden = false;
    });
  }
  recordNicEvent(cloud, "nicAdded", nic);
}

export function recordNicEvent(cloud: Cloud, type: "nicAdded" | "nicMoved" | "nicRemoved", nic: Nic): void {
  const { name = "", lan, ips } = nic.properties;
  const inUse = (nic.server.running ?? nic.server.interruptedBoot) !== undefined;
  cloud.record.addEvent({ type, nicId: nic.id, name, serverId: nic.server.id, lan, ips: [...ips], inUse });
}
