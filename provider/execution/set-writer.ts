// Writes to one set, and keeps the inventory cache current with each write.

import type { PendingRequest } from "../clients/ionos/requests";
import { awaitAll, Failure } from "../errors";
import { isCube } from "../model/cloud";
import { getReplicaName } from "../model/config";
import { getWriteBatches, type ServerOperation } from "../model/operation";
import type { ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { isLabelWrite, type Write } from "../model/writes";
import type { SetObserver } from "../observation/observer";
import { formatCount } from "../report/format";
import type { Runtime } from "../runtime";
import { LABELS } from "../state/tags";
import { getOwnerId } from "../state/writer-token";
import { waitUntil } from "../wait";
import { GuardedWriter } from "./guarded-writer";
import { RunRecorder } from "./run-recorder";
import { WriterLock } from "./writer-lock";

const MAX_SNAPSHOT_AGE_MS = 2000;

export class Cancelled extends Failure {}

export class SetWriter {
  readonly guarded: GuardedWriter;
  readonly recorder: RunRecorder;
  /** By server id: when its last request was last known to be unfinished. */
  readonly pendingTimesMs = new Map<string, number>();
  private beginning?: Promise<void>;

  /** The writer token that `observer` has seen may be taken over, whichever Plan owns it. */
  constructor(
    readonly runtime: Runtime,
    readonly observer: SetObserver,
  ) {
    const { datacenter, cache, snapshot } = observer;
    const { persisted, salt } = snapshot.config;
    this.recorder = new RunRecorder(cache.writerToken);
    const label = { on: "datacenter", id: datacenter.id, key: LABELS.writer + persisted.ownershipId } as const;
    const lock = new WriterLock(datacenter, label, persisted.name, getOwnerId(salt), cache.writerToken?.ownerId);
    this.guarded = new GuardedWriter(datacenter, lock, {
      isBootVolume: ({ id }) =>
        [...this.snapshot.replicas.values()].some(({ bootVolumes }) => bootVolumes.some((volume) => volume.id === id)),
      isCube: (id) => isCube(this.snapshot.inventory.servers.get(id)),
      onWritten: (write, { getPendingAtMs = Date.now }) => {
        cache.recordWrite(write);
        if ("serverId" in write) this.pendingTimesMs.set(write.serverId, getPendingAtMs());
      },
      log: runtime.log,
    });
  }

  get snapshot(): SetSnapshot {
    return this.observer.snapshot;
  }

  get hasBegun(): boolean {
    return this.beginning !== undefined;
  }

  /** Returns the name of a replica, or of the set. */
  getName(index?: number): string {
    const { persisted } = this.snapshot.config;
    return index === undefined ? persisted.name : getReplicaName(persisted, index);
  }

  log(index: number | undefined, text: string): void {
    this.runtime.log(this.recorder.formatLine(index, this.getName(index), text));
  }

  getServer(index: number, id: string): ManagedServer {
    const server = getReplica(this.snapshot, index).servers.find((candidate) => candidate.id === id);
    if (server) return server;
    throw new Failure(
      `${this.getName(index)}: the server ${id} was deleted during the run. Run \`pulumi up\` again to recreate it.`,
    );
  }

  /** Acquires the writer token, and waits for the requests that earlier commands have left in IONOS's queue. */
  begin(): Promise<void> {
    const { cache } = this.observer;
    const takeOver = async (): Promise<void> => {
      const previous = await this.guarded.lock.acquire();
      const hadOtherWriter = previous && !(previous.isReleased && previous.commandId === cache.writerToken?.commandId);
      const interruptedAtMs = hadOtherWriter ? previous.acquiredAtMs : undefined;
      if (hadOtherWriter || Date.now() - cache.loadedAtMs > MAX_SNAPSHOT_AGE_MS)
        await cache.reload({ keepsLabels: !hadOtherWriter, interruptedAtMs });
      await this.waitForEarlierRequests(interruptedAtMs);
      await this.observer.detectServingReplacements();
    };
    this.beginning ??= takeOver();
    return this.beginning;
  }

  /** Rejects as soon as the engine cancels the command. IONOS finishes the requests that it has accepted. */
  async waitUnlessCancelled<T>(work: Promise<T>, subject: string): Promise<T> {
    const { signal } = this.runtime;
    const { promise, reject } = Promise.withResolvers<never>();
    const cancel = (): void =>
      reject(
        new Cancelled(`${this.getName()}: cancelled while waiting for ${subject}. Run \`pulumi up\` to continue.`),
      );
    if (signal.aborted) cancel();
    signal.addEventListener("abort", cancel);
    return Promise.race([work, promise]).finally(() => signal.removeEventListener("abort", cancel));
  }

  write(index: number | undefined, description: string, batches: readonly (readonly Write[])[]): Promise<void> {
    return this.guarded.performBatches(batches, `${this.getName(index)}: ${description}`);
  }

  /** Runs the operations in order, and then reads the servers that they have changed. */
  async perform(index: number, operations: readonly ServerOperation[]): Promise<void> {
    for (const operation of operations)
      await this.recorder.trackOperation(index, operation, () =>
        this.guarded.performOperation(operation, this.getName(index)),
      );
    for (const [serverId, group] of Map.groupBy(operations, (operation) => operation.serverId)) {
      const writes = group.flatMap((operation) => getWriteBatches(operation).flat());
      if (writes.every(isLabelWrite)) continue;
      const nicNames = writes.flatMap((write) => (write.kind === "createNic" ? [write.body.properties?.name] : []));
      await this.observer.cache.refreshServer(
        serverId,
        (server) => !server || nicNames.every((name) => server.nics.some((nic) => nic.name === name)),
      );
      this.getServer(index, serverId);
    }
  }

  private async waitForEarlierRequests(interruptedAtMs: number | undefined): Promise<void> {
    const { cache, datacenter } = this.observer;
    while (cache.pendingRequests.length > 0) {
      this.log(
        undefined,
        `waiting for ${formatCount(cache.pendingRequests.length, "unfinished IONOS request")} of an earlier run`,
      );
      const waitForRequest = async (request: PendingRequest): Promise<void> => {
        if (await datacenter.waitForRequest(request, this.runtime.log)) this.expectNics(request);
      };
      await this.waitUnlessCancelled(awaitAll(cache.pendingRequests.map(waitForRequest)), "an earlier run's requests");
      this.observer.prober.earlierRequestTimestamp = Date.now() / 1000;

      await cache.reload({
        keepsLabels: true,
        interruptedAtMs: interruptedAtMs ?? cache.pendingRequests[0]?.createdAtMs,
      });
    }
    // The request list may lag or be forbidden, and then only the state of a resource shows a request.
    const isIdle = (): boolean => {
      const { replicas, network } = this.snapshot;
      return ![
        ...replicas
          .values()
          .flatMap(({ servers, bootVolumes, dataVolumes }) => [...servers, ...bootVolumes, ...dataVolumes]),
        ...network.managedLans.values(),
        ...network.managedIpBlocks.values(),
      ].some(({ busy }) => busy);
    };
    if (!interruptedAtMs || isIdle()) return;
    const options = {
      timeoutMs: this.snapshot.config.spec.timeouts.createSeconds * 1000,
      intervalMs: 5000,
      signal: this.runtime.signal,
    };
    await waitUntil(() => cache.reload({ keepsLabels: true }).then(isIdle), options);
  }

  /** For a request that has created a NIC, or a server with its NICs. */
  private expectNics({ method, url, body }: PendingRequest): void {
    const match = url.match(/\/servers(?:\/([^/]+)\/nics)?(?:\?|$)/);
    if (method !== "POST" || !match || !body.includes(this.snapshot.config.persisted.ownershipId)) return;
    const serverId = match[1];
    const isInBody = ({ name }: { name: string }): boolean => body.includes(JSON.stringify(name));
    const nicCount = serverId ? 1 : (body.match(/"lan"\s*:/g)?.length ?? 0);
    this.observer.cache.expect("a NIC", ({ servers }) => {
      const server = serverId ? servers.get(serverId) : [...servers.values()].find(isInBody);
      return !server || server.nics.filter(isInBody).length >= nicCount;
    });
  }
}
