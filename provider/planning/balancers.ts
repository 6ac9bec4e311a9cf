// Which targets of a load balancer belong to the set, and what they should be.
import type { SetSpec } from "../../spec/resolved";
import type { Change } from "../model/change";
import { type Balancer, getBalancerId, type Target } from "../model/cloud";
import { getReplicaName, listMemberships, type Membership, type SetConfig } from "../model/config";
import type { ManagedServer } from "../model/replica";
import { listServers, type SetSnapshot } from "../model/snapshot";
import { getGuestAddress } from "./desired";

/**
 * The desired state of a server's targets, or undefined to leave them as they are. `draining` sets their weight to 0,
 * so that IONOS sends no new connections. `registeredIfAbsent` registers it only where it gets no traffic.
 */
export type Registration = (
  server: ManagedServer,
) => "registered" | "registeredIfAbsent" | "draining" | "deregistered" | undefined;

export interface FormerAddress {
  lan: number;
  ip: string;
}

export interface TargetHistory {
  /** Addresses that replicas had, and that no NIC has now. */
  staleIps?: readonly string[];
  /** A replica's target before its update. Fields that others set on it, such as the proxy protocol, are preserved. */
  getPreviousTarget?: (index: number, port: number) => Target | undefined;
}

function listAllMemberships({ spec, persisted }: SetConfig): Membership[] {
  return [...listMemberships(spec), ...persisted.managed.memberships];
}

/** Returns the balancers that the set should be in, and those that it may have to leave. */
export function listBalancers(config: SetConfig): Balancer[] {
  return [
    ...new Map(listAllMemberships(config).map(({ port, ...balancer }) => [getBalancerId(balancer), balancer])).values(),
  ];
}

export function listPorts(config: SetConfig, balancer: Balancer): number[] {
  return listAllMemberships(config).flatMap((membership) =>
    getBalancerId(membership) === getBalancerId(balancer) ? membership.port : [],
  );
}

export function getTargets({ inventory }: SetSnapshot, balancer: Balancer): readonly Target[] {
  return inventory.targets.get(getBalancerId(balancer)) ?? [];
}

function indexTargets(targets: readonly Target[]): Map<string, Target> {
  return new Map(targets.map((target) => [getTargetKey(target), target]));
}

function getTargetKey({ ip, port }: Target): string {
  return `${ip}:${port}`;
}

/** A target is managed if it has the address of one of the servers, and a port that the set registers or once did. */
export function listManagedTargets(
  snapshot: SetSnapshot,
  balancer: Balancer,
  targets: readonly Target[] = getTargets(snapshot, balancer),
  servers: readonly ManagedServer[] = listServers(snapshot),
): { server: ManagedServer; target: Target }[] {
  const ports = listPorts(snapshot.config, balancer);
  const serversByIp = new Map(
    servers.flatMap((server) => [...server.managedNics.values()].flatMap((nic) => nic.ips.map((ip) => [ip, server]))),
  );
  for (const ip of snapshot.network.floatingIps) serversByIp.delete(ip);
  return targets.flatMap((target) => {
    const server = serversByIp.get(target.ip);
    return server && ports.includes(target.port) ? [{ server, target }] : [];
  });
}

function listDesiredTargets(snapshot: SetSnapshot, balancer: Balancer, server: ManagedServer): Target[] {
  const { loadBalancers, namedPorts } = snapshot.config.spec;
  return loadBalancers.flatMap((entry) => {
    const ip = getBalancerId(entry) === getBalancerId(balancer) && getGuestAddress(snapshot, server, entry);
    return ip ? [{ ip, port: namedPorts[entry.port] ?? 0, weight: entry.weight }] : [];
  });
}

/** Returns the whole list that a balancer should have. */
export function planTargets(
  snapshot: SetSnapshot,
  balancer: Balancer,
  registration: Registration,
  history: TargetHistory = {},
): Target[] {
  const present = indexTargets(getTargets(snapshot, balancer));
  const managed = listManagedTargets(snapshot, balancer);
  const servingIds = new Set(managed.filter(({ target }) => target.weight > 0).map(({ server }) => server.id));
  const ports = listPorts(snapshot.config, balancer);
  const targets = new Map(
    [...present].filter(([, { ip, port }]) => !(history.staleIps?.includes(ip) && ports.includes(port))),
  );
  for (const { server, target } of managed) {
    const state = registration(server);
    if (state === "draining") targets.set(getTargetKey(target), { ...target, weight: 0 });
    if (state === "registered" || state === "deregistered") targets.delete(getTargetKey(target));
  }
  for (const server of listServers(snapshot)) {
    const state = registration(server);
    if (state !== "registered" && (state !== "registeredIfAbsent" || servingIds.has(server.id))) continue;
    for (const target of listDesiredTargets(snapshot, balancer, server)) {
      const previous = present.get(getTargetKey(target)) ?? history.getPreviousTarget?.(server.index, target.port);
      targets.set(getTargetKey(target), { ...previous, ...target });
    }
  }
  return [...targets.values()];
}

/** Returns the former addresses that are still targets although no replica has them. */
export function listStaleAddresses(snapshot: SetSnapshot, former: readonly FormerAddress[]): FormerAddress[] {
  const usedIps = new Set(listServers(snapshot).flatMap(({ nics }) => nics.flatMap(({ ips }) => ips)));
  const targetIps = new Set([...snapshot.inventory.targets.values()].flat().map(({ ip }) => ip));
  return former.filter(({ ip }) => targetIps.has(ip) && !usedIps.has(ip));
}

/** The changes have no writes, because each write is merged from a fresh read of the list. */
export function diffBalancers(snapshot: SetSnapshot, registration: Registration): Change[] {
  return listBalancers(snapshot.config).flatMap((balancer) => {
    if (!snapshot.inventory.targets.has(getBalancerId(balancer))) return [];
    const [before, after] = [
      indexTargets(getTargets(snapshot, balancer)),
      indexTargets(planTargets(snapshot, balancer, registration)),
    ];
    const groups = [
      ["addTargets", [...after].filter(([key]) => !before.has(key))],
      ["weighTargets", [...after].filter(([key, { weight }]) => (before.get(key)?.weight ?? weight) !== weight)],
      ["removeTargets", [...before].filter(([key]) => !after.has(key))],
    ] as const;
    return groups.flatMap(([kind, entries]): Change[] => {
      const targets = listManagedTargets(
        snapshot,
        balancer,
        entries.map(([, target]) => target),
      )
        .sort((a, b) => a.server.index - b.server.index || a.target.port - b.target.port)
        .map(({ server, target }) => `${getReplicaName(snapshot.config.persisted, server.index)}:${target.port}`);
      return targets.length > 0
        ? [{ resource: "set", reason: { kind, targets, balancer }, level: "live", phase: "beforeRollout", writes: [] }]
        : [];
    });
  });
}

export function listRegisteredBalancers(snapshot: SetSnapshot, server: ManagedServer): Balancer[] {
  return listBalancers(snapshot.config).filter(
    (balancer) => listManagedTargets(snapshot, balancer, undefined, [server]).length > 0,
  );
}

export function listMissingBalancers(snapshot: SetSnapshot, server: ManagedServer): Balancer[] {
  return listBalancers(snapshot.config).filter((balancer) =>
    listDesiredTargets(snapshot, balancer, server).some(
      ({ ip, port }) => !getTargets(snapshot, balancer).some((target) => target.ip === ip && target.port === port),
    ),
  );
}

export function getDrainSeconds({ loadBalancers }: SetSpec): number {
  return Math.max(0, ...loadBalancers.map(({ drainSeconds }) => drainSeconds));
}

export function haveSameTargets(a: readonly Target[], b: readonly Target[]): boolean {
  const serialize = (targets: readonly Target[]): string =>
    targets
      .map((target) => `${getTargetKey(target)}*${target.weight}`)
      .sort()
      .join();
  return serialize(a) === serialize(b);
}
