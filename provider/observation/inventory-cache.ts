// The only mutable copy of a set's cloud state. The command's own writes keep it current.

import { Mutex } from "async-mutex";
import { listIndexes } from "../../spec/indexes";
import type { DatacenterClient } from "../clients/ionos/datacenter";
import type { PendingRequest } from "../clients/ionos/requests";
import { Failure } from "../errors";
import { type CloudServer, type CloudVolume, getBalancerId, type Inventory, isDas, type Target } from "../model/cloud";
import type { KnownIds, ResourceKind, SetConfig } from "../model/config";
import type { ObservedReplica } from "../model/replica";
import type { NetworkContext, SetSnapshot } from "../model/snapshot";
import { isLabelWrite, type Write } from "../model/writes";
import { listBalancers } from "../planning/balancers";
import { collectKnownIds, mergeKnownIds } from "../state/known-ids";
import type { WriterToken } from "../state/writer-token";
import { waitUntil } from "../wait";
import {
  addMissingResources,
  listIds,
  type MutableInventory,
  type ReadOptions,
  readInventory,
  readIpBlocks,
  readLabelsById,
} from "./inventory";
import { buildNetworkContext, buildObservedReplica, findTag, type OwnershipEvidence } from "./ownership";
import { readServer } from "./servers";

export type CloudState = Omit<SetSnapshot, "role" | "health">;

const LIST_POLL_MS = 1000;

export class InventoryCache {
  /** As the last read found it. */
  writerToken?: WriterToken;
  loadedAtMs = 0;
  private inventory: MutableInventory = {
    servers: new Map(),
    volumes: new Map(),
    labels: new Map(),
    lans: [],
    ipBlocks: [],
    targets: new Map(),
  };
  private knownIds: KnownIds;
  /** The ids that IONOS has handed to this command. */
  private acceptedIds: KnownIds = {};
  private requests: PendingRequest[] = [];
  private expectations: { description: string; isMet: (inventory: Inventory) => boolean }[] = [];
  private readonly servingIds = new Set<string>();
  private readonly idsByIndex = new Map<number, Set<string>>();
  private readonly replicas = new Map<number, ObservedReplica>();
  private readonly mutex = new Mutex();
  private network?: NetworkContext;
  private cachedState?: CloudState;

  constructor(
    private readonly datacenter: DatacenterClient,
    private config: SetConfig,
    knownIds?: KnownIds,
  ) {
    this.knownIds = mergeKnownIds(config.persisted.knownIds, knownIds);
  }

  get state(): CloudState {
    const { servers, volumes, labels, targets } = this.inventory;
    this.network ??= buildNetworkContext(
      this.evidence,
      [...this.replicas.values()].flatMap((replica) => replica.servers),
    );
    this.cachedState ??= {
      config: this.config,
      inventory: {
        ...this.inventory,
        servers: new Map(servers),
        volumes: new Map(volumes),
        labels: new Map(labels),
        targets: new Map(targets),
      },
      network: this.network,
      replicas: new Map(this.replicas),
      pendingRequestCount: this.requests.length,
    };
    return this.cachedState;
  }

  /** The requests on the set's resources that had not ended at the last read. */
  get pendingRequests(): readonly PendingRequest[] {
    return this.requests;
  }

  /** The ids that this command has created and not seen yet, which a later command must not create again. */
  get unlistedIds(): KnownIds {
    const { servers, volumes } = this.inventory;
    const pick = (kind: ResourceKind): Record<string, string> =>
      Object.fromEntries(
        Object.entries(this.acceptedIds[kind] ?? {}).filter(([id]) => !servers.has(id) && !volumes.has(id)),
      );
    return { server: pick("server"), volume: pick("volume") };
  }

  private get evidence(): OwnershipEvidence & { inventory: MutableInventory } {
    return { config: this.config, inventory: this.inventory, knownIds: this.knownIds };
  }

  setConfig(config: SetConfig): void {
    this.config = config;
    this.classify();
  }

  /** Reads everything again, until all that `expect` was told of is visible. `keepsLabels` needs the writer token. */
  async reload({ keepsLabels, ...options }: ReadOptions & { keepsLabels?: boolean } = {}): Promise<void> {
    const expectations = this.expectations.splice(0);
    const read = async (): Promise<boolean> => {
      const labels = keepsLabels ? this.inventory.labels : undefined;
      const result = await readInventory(this.datacenter, this.config, mergeKnownIds(this.knownIds, this.acceptedIds), {
        ...options,
        labels,
      });
      this.inventory = result.inventory;
      if (!keepsLabels) this.writerToken = result.writerToken;
      // Shared lists count as outdated, so that they are read again before the first write.
      this.loadedAtMs = options.sharedLists?.hasReused ? 0 : Date.now();
      this.classify();
      this.requests = this.filterRequests(result.requests);
      this.cachedState = undefined;
      // The id of a deleted resource would otherwise cost a read each time.
      this.knownIds = mergeKnownIds(this.requests.length > 0 ? this.knownIds : {}, collectKnownIds(this.state));
      return expectations.every(({ isMet }) => isMet(this.inventory));
    };
    await this.waitUntilVisible(
      () => expectations.find(({ isMet }) => !isMet(this.inventory))?.description,
      () => this.mutex.runExclusive(read),
    );
  }

  /** IONOS may show a resource only some time after its request has ended. Until then it could be created twice. */
  expect(description: string, isMet: (inventory: Inventory) => boolean): void {
    this.expectations.push({ description, isMet });
  }

  /** Adds ids from Pulumi's state, and returns whether they revealed a resource that was not recognized before. */
  addKnownIds(knownIds: KnownIds = {}): Promise<boolean> {
    const listNewIds = (kind: ResourceKind): string[] =>
      listIds(
        {
          [kind]: Object.fromEntries(Object.entries(knownIds[kind] ?? {}).filter(([id]) => !this.knownIds[kind]?.[id])),
        },
        kind,
      );
    return this.mutex.runExclusive(async () => {
      const newIds = new Map(Object.keys(knownIds).map((kind) => [kind, listNewIds(kind as ResourceKind)]));
      if ([...newIds.values()].flat().length === 0) return false;
      const countKnown = (): number => Object.values(collectKnownIds(this.state)).flatMap(Object.keys).length;
      const countBefore = countKnown();
      this.knownIds = mergeKnownIds(knownIds, this.knownIds);

      await addMissingResources(this.datacenter, this.evidence, (kind) => newIds.get(kind) ?? []);
      await readLabelsById(this.datacenter, this.evidence, (id) => !this.inventory.labels.has(id));
      this.classify();
      return countKnown() > countBefore;
    });
  }

  recordAccepted(kind: "server" | "volume" | "lan" | "ipBlock", id: string, tag: string): void {
    this.acceptedIds[kind] ??= {};
    this.acceptedIds[kind][kind === "lan" ? `-${id}` : id] = tag;
    if (kind === "server" || kind === "volume") this.inventory.labels.set(id, {});
  }

  recordServing(server: CloudServer): void {
    this.servingIds.add(server.id);
    this.classifyResources([server]);
  }

  recordTargets(balancerId: string, targets: readonly Target[] | undefined): void {
    if (targets) this.inventory.targets.set(balancerId, targets);
    else this.inventory.targets.delete(balancerId);
    this.cachedState = undefined;
  }

  /** Applies a write whose result needs no read. */
  recordWrite(write: Write): void {
    const { servers, volumes, labels } = this.inventory;
    if (write.kind === "deleteServer") this.recordServer(write.serverId, undefined);
    if (write.kind === "deleteVolume") this.recordVolume(write.volumeId, undefined);
    if (write.kind === "deleteLan" || write.kind === "deleteIpBlock") {
      this.inventory.lans = this.inventory.lans.filter(({ id }) => !("lanId" in write && write.lanId === id));
      this.inventory.ipBlocks = this.inventory.ipBlocks.filter(
        ({ id }) => !("ipBlockId" in write && write.ipBlockId === id),
      );
      this.network = this.cachedState = undefined;
    }
    if (!isLabelWrite(write)) return;
    const { [write.key]: _, ...others } = labels.get(write.id) ?? {};
    labels.set(write.id, "value" in write ? { ...others, [write.key]: write.value } : others);
    this.classifyResources([servers.get(write.id) ?? volumes.get(write.id)]);
  }

  /** Reads a server by id until `isComplete` holds, or until it is not found. */
  async refreshServer(
    id: string,
    isComplete: (server: CloudServer | undefined) => boolean = () => true,
  ): Promise<void> {
    await this.waitUntilVisible(
      () => `server ${id} or one of its NICs`,
      async () => {
        const server = await readServer(this.datacenter, id);
        this.recordServer(id, server);
        return isComplete(server);
      },
    );
  }

  async addCreatedVolume(id: string): Promise<void> {
    await this.waitUntilVisible(
      () => `volume ${id}`,
      async () => {
        this.recordVolume(id, await this.datacenter.getVolume(id));
        return this.inventory.volumes.has(id);
      },
    );
  }

  /** With `waitsForCreated`, it reads until every LAN and IP block that this command has created is visible. */
  async refreshNetwork(waitsForCreated = false): Promise<void> {
    const read = async (): Promise<boolean> => {
      const [lans, ipBlocks] = await Promise.all([
        this.datacenter.listLans(),
        readIpBlocks(this.datacenter, this.config),
      ]);
      // The next command may have no id for a new block or a removed LAN, and then relies on the lists.
      const visibleIds = new Set([...lans, ...ipBlocks].map(({ id }) => String(id)));
      const knownIds = mergeKnownIds(this.knownIds, this.acceptedIds);
      const getIds = (kind: ResourceKind): string[] =>
        kind === "lan" || kind === "ipBlock" ? listIds(knownIds, kind) : [];
      await addMissingResources(
        this.datacenter,
        { ...this.evidence, inventory: { ...this.inventory, lans, ipBlocks } },
        getIds,
      );
      Object.assign(this.inventory, { lans, ipBlocks });
      this.network = this.cachedState = undefined;
      return (
        !waitsForCreated ||
        [...listIds(this.acceptedIds, "lan"), ...listIds(this.acceptedIds, "ipBlock")].every((id) => visibleIds.has(id))
      );
    };
    await this.waitUntilVisible(() => "a LAN or an IP block", read);
  }

  private async waitUntilVisible(describe: () => string | undefined, read: () => Promise<boolean>): Promise<void> {
    const { apiSeconds } = this.config.spec.timeouts;
    if (await waitUntil(read, { timeoutMs: apiSeconds * 1000, intervalMs: LIST_POLL_MS })) return;
    throw new Failure(
      `${this.config.persisted.name}: ${describe()} was created but is not listed after ${apiSeconds} s (timeouts.apiSeconds). Run \`pulumi up\` again.`,
    );
  }

  private recordServer(id: string, server: CloudServer | undefined): void {
    const { servers, volumes } = this.inventory;
    const previous = servers.get(id);
    for (const volume of previous?.volumes ?? []) {
      if (volumes.get(volume.id)?.serverId === id)
        volumes.set(volume.id, { ...volume, serverId: undefined, pciSlot: undefined });
    }
    for (const volume of server?.volumes ?? []) volumes.set(volume.id, volume);
    if (server) servers.set(id, server);
    else servers.delete(id);
    if (previous && !server) delete this.acceptedIds.server?.[id];
    for (const volume of server ? [] : (previous?.volumes.filter(isDas) ?? [])) this.recordVolume(volume.id, undefined);
    this.classifyResources([previous, server, ...(previous?.volumes ?? []), ...(server?.volumes ?? [])]);
  }

  private recordVolume(id: string, volume: CloudVolume | undefined): void {
    const previous = this.inventory.volumes.get(id);
    if (volume) this.inventory.volumes.set(id, volume);
    else this.inventory.volumes.delete(id);
    if (previous && !volume) delete this.acceptedIds.volume?.[id];
    this.classifyResources([volume ?? previous]);
  }

  private classify(): void {
    this.idsByIndex.clear();
    this.replicas.clear();
    this.network = undefined;
    this.knownIds = mergeKnownIds(this.knownIds, { server: this.acceptedIds.server, volume: this.acceptedIds.volume });
    this.classifyResources(
      [...this.inventory.servers.values(), ...this.inventory.volumes.values()],
      listIndexes(this.config.persisted),
    );
  }

  private classifyResources(resources: (CloudServer | CloudVolume | undefined)[], indexes: number[] = []): void {
    const { evidence } = this;
    const changedIndexes = new Set(indexes);
    for (const resource of resources) {
      const index = resource && findTag(evidence, resource)?.index;
      if (!resource || index === undefined) continue;
      this.idsByIndex.getOrInsert(index, new Set()).add(resource.id);
      changedIndexes.add(index);
    }
    for (const index of changedIndexes)
      this.replicas.set(
        index,
        buildObservedReplica(evidence, index, this.idsByIndex.get(index) ?? [], this.servingIds),
      );
    this.cachedState = undefined;
  }

  private filterRequests(requests: readonly PendingRequest[]): PendingRequest[] {
    const { ownershipId, datacenterId } = this.config.persisted;
    const { managedLans, managedIpBlocks } = this.state.network;
    const ids = new Set([
      ...[...this.idsByIndex.values()].flatMap((group) => [...group]),
      ...[...managedIpBlocks.values()].map(({ id }) => id),
      ...listBalancers(this.config).map(getBalancerId),
    ]);
    const isOnLan = ({ url, body }: PendingRequest): boolean => {
      const lanId = url.match(`/${datacenterId}/lans/(\\d+)(\\?|$)`)?.[1];
      return (
        lanId !== undefined &&
        (body.includes("ipFailover") || [...managedLans.values()].some(({ id }) => id === Number(lanId)))
      );
    };
    return requests.filter(
      (request) =>
        request.body.includes(ownershipId) ||
        request.url.split(/[/?]/).some((segment) => ids.has(segment)) ||
        isOnLan(request),
    );
  }
}
