// Floating addresses are IONOS failover groups, which must be changed in a fixed order of steps.
import { buildLiveChanges, haveSameItems } from "../handlers/handler";
import type { ObservedNic } from "../handlers/nic";
import type { Change } from "../model/change";
import type { CloudLan } from "../model/cloud";
import { getReplica, listDesiredIndexes, listServers, type SetSnapshot } from "../model/snapshot";
import type { Write } from "../model/writes";
import { getDesiredReplica, resolveFloatingIps } from "./desired";

/** By index: the server that holds a replica's floating addresses instead of its current one, or null for none. */
export type FloatingOverrides = ReadonlyMap<number, string | null>;

export function listDesiredFloatingNics(
  snapshot: SetSnapshot,
  ip: string,
  overrides: FloatingOverrides = new Map(),
): ObservedNic[] {
  const names = snapshot.config.spec.nics
    .filter((nic) => resolveFloatingIps(snapshot, nic).includes(ip))
    .map(({ name }) => name);
  return listDesiredIndexes(snapshot).flatMap((index) => {
    const observed = getReplica(snapshot, index);
    const server = overrides.has(index)
      ? observed.servers.find(({ id }) => id === overrides.get(index))
      : observed.server;
    if (!server) return [];
    return getDesiredReplica(snapshot, observed).nics.flatMap((desired) => {
      const nic = names.includes(desired.name) ? server.managedNics.get(desired.name) : undefined;
      const ownIps = nic?.ips.filter((other) => !desired.floatingIps.includes(other)) ?? [];
      const isConfigured =
        nic?.lan === desired.lan && (nic.ips.includes(ip) || haveSameItems(ownIps, desired.ips ?? []));
      return isConfigured ? [{ ...nic, serverId: server.id }] : [];
    });
  });
}

export function listFloatingNics(snapshot: SetSnapshot, ip: string): ObservedNic[] {
  return listServers(snapshot).flatMap(({ id: serverId, managedNics }) =>
    [...managedNics.values()].flatMap((nic) => (nic.ips.includes(ip) ? { ...nic, serverId } : [])),
  );
}

/** `consumerIds` are all NICs, managed or not, that held the address at the last read. */
function planGroupWrites(
  ip: string,
  lan: CloudLan,
  desired: ObservedNic[],
  holders: ObservedNic[],
  consumerIds: string[],
): Write[][] {
  const setIps = ({ serverId, id }: ObservedNic, ips: string[]): Write => ({
    kind: "patchNic",
    serverId,
    nicId: id,
    properties: { ips },
  });
  const assign = (nic: ObservedNic): Write[] => (nic.ips.includes(ip) ? [] : [setIps(nic, [...nic.ips, ip])]);
  const unassign = (nic: ObservedNic): Write =>
    setIps(
      nic,
      nic.ips.filter((other) => other !== ip),
    );
  const otherGroups = lan.ipFailover.filter((entry) => entry.ip !== ip);
  const setMaster = (nicUuid?: string): Write[] => [
    {
      kind: "patchLan",
      lanId: lan.id,
      properties: { ipFailover: nicUuid ? [...otherGroups, { ip, nicUuid }] : otherGroups },
    },
  ];
  const masterId = lan.ipFailover.find((entry) => entry.ip === ip)?.nicUuid;
  const isMaster = ({ id }: ObservedNic): boolean => id === masterId;
  const obsolete = holders.filter((holder) => !desired.some(({ id }) => id === holder.id));
  const first = desired.find(({ ips }) => ips.includes(ip)) ?? desired[0];
  if (!first) {
    // A group cannot be deleted while an unmanaged NIC holds the address, so that NIC becomes the master.
    const unmanagedId = consumerIds.find((id) => !holders.some((holder) => holder.id === id));
    const master = obsolete.filter(isMaster);
    return [
      obsolete.filter((nic) => !isMaster(nic)).map(unassign),
      master.length > 0 ? setMaster(unmanagedId) : [],
      master.map(unassign),
    ];
  }
  if (!masterId)
    return [
      obsolete.map(unassign),
      assign(first),
      setMaster(first.id),
      desired.filter((nic) => nic !== first).flatMap(assign),
    ];
  return [desired.flatMap(assign), desired.some(isMaster) ? [] : setMaster(first.id), obsolete.map(unassign)];
}

/** Each change replaces the LAN's whole list of groups, so only the first may be applied before the LANs are read again. */
export function diffFloatingIps(snapshot: SetSnapshot, listDesiredNics: (ip: string) => ObservedNic[]): Change[] {
  const { floatingIps, ipBlocks, lans } = snapshot.network;
  return floatingIps.flatMap((ip) => {
    const [desired, holders] = [listDesiredNics(ip), listFloatingNics(snapshot, ip)];
    const consumerIds = ipBlocks
      .flatMap(({ consumers }) => consumers)
      .flatMap((consumer) => (consumer.ip === ip && consumer.nicId) || []);
    const filterByLan = (nics: ObservedNic[], lan: CloudLan): ObservedNic[] => nics.filter((nic) => nic.lan === lan.id);
    // The address leaves one LAN before it joins another.
    return lans
      .toSorted((a, b) => filterByLan(desired, a).length - filterByLan(desired, b).length)
      .flatMap((lan) => {
        const kind = filterByLan(desired, lan).length > 0 ? "addFloatingIp" : "removeFloatingIp";
        return buildLiveChanges(
          "set",
          { kind, ip },
          planGroupWrites(ip, lan, filterByLan(desired, lan), filterByLan(holders, lan), consumerIds),
          "beforeRollout",
        );
      });
  });
}
