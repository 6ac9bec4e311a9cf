// Load balancers and floating addresses. IONOS takes each as a whole list that others write too, so every change is a
// fresh read, a merge and a write, one at a time.
import { Mutex } from "async-mutex";
import { hasStatus } from "../clients/ionos/errors";
import { awaitAll, Failure } from "../errors";
import { type Change, listWrites } from "../model/change";
import { type Balancer, getBalancerId, type Target } from "../model/cloud";
import type { ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import {
  type FormerAddress,
  getDrainSeconds,
  haveSameTargets,
  listBalancers,
  listManagedTargets,
  listRegisteredBalancers,
  listStaleAddresses,
  planTargets,
  type Registration,
} from "../planning/balancers";
import { diffFloatingIps, listDesiredFloatingNics, listFloatingNics } from "../planning/floating-ips";
import { formatBalancer, formatReason } from "../report/reasons";
import type { Runtime } from "../runtime";
import { sleep, waitUntil } from "../wait";
import type { SetWriter } from "./set-writer";

type FloatingSelector = (snapshot: SetSnapshot, ip: string) => ReturnType<typeof listFloatingNics>;

const MAX_MERGE_COUNT = 10;
/** All sets of a process share these. */
const listLocks = new WeakMap<Runtime, Map<string, Mutex>>();

export class TrafficManager {
  private readonly registrations = new Map<string, ReturnType<Registration>>();
  /** By balancer, replica and port. */
  private readonly lastSeenTargets = new Map<string, Target>();
  private readonly floatingOverrides = new Map<number, string | null>();
  private readonly deletedServerIds = new Set<string>();
  /** IONOS does not say whether it accepts the weight 0. If not, a drain begins with the deregistration. */
  private drainState: "draining" | "deregistered" = "draining";

  constructor(private readonly writer: SetWriter) {}

  /** One write carries the states of all servers, so replicas that are ready together are registered together. */
  async setRegistration(servers: readonly ManagedServer[], state: ReturnType<Registration>): Promise<void> {
    for (const { id } of servers) this.registrations.set(id, state);
    if (servers.length > 0) await this.syncBalancers(({ id }) => this.registrations.get(id));
  }

  /** Gives open connections time to end, and deregisters the server. Returns whether it was in a load balancer. */
  async drain(server: ManagedServer): Promise<boolean> {
    const { snapshot } = this.writer;
    const seconds = getDrainSeconds(snapshot.config.spec);
    const isRegistered = listRegisteredBalancers(snapshot, server).length > 0;
    if (isRegistered && seconds > 0 && server.running) {
      await this.setRegistration([server], "draining");
      this.writer.log(server.index, `takes no new connections; draining for ${seconds} s`);
      await sleep(seconds * 1000);
    }
    await this.setRegistration([server], "deregistered");
    return isRegistered;
  }

  /** Registers the ready replicas that a load balancer lacks. Draining another could otherwise leave it with none. */
  registerMissing(steady: Registration): Promise<void> {
    const isIdle = ({ hasBeenReady, index }: ManagedServer): boolean =>
      hasBeenReady && !getReplica(this.writer.snapshot, index).checkpoint;
    return this.syncBalancers((server) =>
      steady(server) === "registered" && isIdle(server) ? "registeredIfAbsent" : undefined,
    );
  }

  /** Removes the targets of servers that were deleted out of band, unless another NIC has the address by now. */
  async removeStaleTargets(former: readonly FormerAddress[]): Promise<void> {
    const { snapshot, observer } = this.writer;
    const staleIps: string[] = [];
    for (const { lan, ip } of listStaleAddresses(snapshot, former)) {
      const nics = snapshot.network.lans.some(({ id }) => id === lan) ? await observer.datacenter.listLanNics(lan) : [];
      if (!nics.some(({ ips }) => ips.includes(ip))) staleIps.push(ip);
    }
    if (staleIps.length > 0) await this.syncBalancers(() => undefined, staleIps);
  }

  async syncBalancers(registration: Registration, staleIps: readonly string[] = []): Promise<void> {
    const balancers = listBalancers(this.writer.snapshot.config);
    await awaitAll(
      balancers.map((balancer) =>
        this.getLock(getBalancerId(balancer)).runExclusive(() => this.mergeTargets(balancer, registration, staleIps)),
      ),
    );
  }

  /** `serverId` is the server that holds the replica's floating addresses: null for none, undefined for its current one. */
  moveFloatingIps(index: number, serverId: string | null | undefined): Promise<void> {
    if (serverId === undefined) this.floatingOverrides.delete(index);
    else this.floatingOverrides.set(index, serverId);
    return this.syncFloatingIps();
  }

  /** Takes the floating addresses from servers that are about to be deleted, and leaves them on all others. */
  releaseFloatingIps(servers: readonly ManagedServer[]): Promise<void> {
    for (const { id } of servers) this.deletedServerIds.add(id);
    return this.syncFloatingIps((snapshot, ip) =>
      listFloatingNics(snapshot, ip).filter(({ serverId }) => !this.deletedServerIds.has(serverId)),
    );
  }

  async syncFloatingIps(
    selectNics: FloatingSelector = (snapshot, ip) => listDesiredFloatingNics(snapshot, ip, this.floatingOverrides),
  ): Promise<void> {
    const { writer } = this;
    const { cache, datacenter } = writer.observer;
    const getNextChange = (): Change | undefined =>
      diffFloatingIps(writer.snapshot, (ip) => selectNics(writer.snapshot, ip))[0];
    if (!getNextChange()) return;
    await this.getLock(datacenter.id).runExclusive(async () => {
      for (let count = 0; count < MAX_MERGE_COUNT + 2 * writer.snapshot.network.floatingIps.length; count++) {
        await cache.refreshNetwork();
        const change = getNextChange();
        if (!change) return;
        writer.log(undefined, formatReason(change.reason));
        await writer.write(undefined, formatReason(change.reason), change.writes);
        const serverIds = new Set(listWrites([change]).flatMap((write) => ("serverId" in write ? write.serverId : [])));
        await awaitAll([...serverIds].map((id) => cache.refreshServer(id)));
      }
      throw new Failure(
        `${writer.getName()}: another writer keeps changing the LAN's failover groups. Run \`pulumi up\` again.`,
      );
    });
  }

  private getLock(key: string): Mutex {
    return listLocks.getOrInsert(this.writer.runtime, new Map()).getOrInsert(key, new Mutex());
  }

  /** Reads again after each write, because a writer in another process may have reverted it. */
  private async mergeTargets(
    balancer: Balancer,
    registration: Registration,
    staleIps: readonly string[],
  ): Promise<void> {
    const { writer } = this;
    const { cache, datacenter } = writer.observer;
    const id = getBalancerId(balancer);
    const getPreviousTarget = (index: number, port: number): Target | undefined =>
      this.lastSeenTargets.get(`${id}/${index}/${port}`);
    const getState: Registration = (server) =>
      registration(server) === "draining" ? this.drainState : registration(server);
    const readWhenIdle = async (): Promise<{ targets?: Target[] } | false> => {
      const found = await datacenter.getTargets(balancer);
      return !found?.busy && { targets: found?.targets };
    };
    for (let count = 0; count < MAX_MERGE_COUNT; count++) {
      const present = await waitUntil(readWhenIdle, {
        timeoutMs: writer.snapshot.config.spec.timeouts.updateSeconds * 1000,
        intervalMs: 1000,
      });
      if (!present) break;
      if (!present.targets && writer.snapshot.inventory.targets.has(id))
        writer.log(undefined, `${formatBalancer(balancer)} no longer exists`);
      cache.recordTargets(id, present.targets);
      if (!present.targets) return;
      for (const { server, target } of listManagedTargets(writer.snapshot, balancer))
        this.lastSeenTargets.set(`${id}/${server.index}/${target.port}`, target);
      const targets = planTargets(writer.snapshot, balancer, getState, { staleIps, getPreviousTarget });
      if (haveSameTargets(targets, present.targets)) return;
      const drains = this.drainState === "draining" && targets.some(({ weight }) => weight === 0);
      try {
        await writer.write(undefined, `set the targets of ${formatBalancer(balancer)}`, [
          [{ kind: "setTargets", balancer, targets }],
        ]);
      } catch (error) {
        if (!hasStatus(error, 422) || !(drains || targets.length === 0)) throw error;
        if (!drains) return writer.log(undefined, `IONOS keeps the last target of ${formatBalancer(balancer)}`);
        this.drainState = "deregistered";
      }
    }
    throw new Failure(
      `${writer.getName()}: another writer keeps changing ${formatBalancer(balancer)}. Run \`pulumi up\` again.`,
    );
  }
}
