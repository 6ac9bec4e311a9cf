// Creates what a set lacks and applies its live changes, none of which disrupts a guest. Each method is idempotent.

import type { Accepted } from "../clients/ionos/client";
import { hasStatus } from "../clients/ionos/errors";
import { awaitAll } from "../errors";
import { dataVolumeHandler } from "../handlers/data-volume";
import { type ApplyPhase, filterByPhase, listWrites, type ResourceKey } from "../model/change";
import type { Write } from "../model/writes";
import { diffSharedResources, planBootVolumeCreate, planServerCreate } from "../planning/creates";
import { defersBootVolume } from "../planning/policies";
import { listBlockingServers } from "../planning/replica-diff";
import type { ReplicaPlan } from "../planning/set-plan";
import { formatChanges, formatReason } from "../report/reasons";
import { extractTag, findDesiredDataVolume, formatDraftTag, stripTag } from "../state/tags";
import type { SetWriter } from "./set-writer";

/** `finished` resolves when the resource is in the inventory cache. */
export type Creation = (Accepted & { hasBootVolume: boolean }) | undefined;

const CREATED_KINDS = {
  createServer: "server",
  createVolume: "volume",
  createLan: "lan",
  createIpBlock: "ipBlock",
} as const;

export class Provisioner {
  private readonly started = new Map<string, Promise<unknown>>();
  private readonly unfinished: Promise<unknown>[] = [];

  constructor(
    private readonly writer: SetWriter,
    private readonly planReplica: (index: number) => ReplicaPlan,
  ) {}

  /** LANs and reserved addresses, which all other resources refer to. */
  ensureSharedResources(phase: ApplyPhase = "beforeRollout"): Promise<void> {
    return this.runOnce(`shared/${phase}`, async () => {
      const { writer } = this;
      const changes = filterByPhase(diffSharedResources(writer.snapshot), phase);
      if (changes.length === 0) return;
      writer.log(undefined, formatChanges(changes).join(", "));
      const submitAll = changes.flatMap((change) =>
        listWrites([change]).map((write) => this.submit(undefined, formatReason(change.reason), write)),
      );
      await awaitAll(submitAll.map(async (accepted) => (await accepted).finished));
      await writer.observer.cache.refreshNetwork(true);
      // IONOS gives each NIC on the LAN an IPv6 address.
      if (changes.some(({ reason }) => reason.kind === "enableIpv6"))
        await writer.observer.cache.reload({ keepsLabels: true });
    });
  }

  ensureDataVolume(index: number, name: string): Promise<Creation> {
    return this.runOnce(`${index}/disk/${name}`, async () => {
      const { diff, isExcluded } = this.planReplica(index);
      const desired = diff.desired.dataVolumes.find((volume) => volume.name === name);
      if (!desired || isExcluded || findDesiredDataVolume(diff.observed, desired)) return undefined;
      return this.create(index, `create data volume ${name}`, dataVolumeHandler.buildCreateRequest(desired));
    });
  }

  /** Creates a replica's first server or its replacement. */
  ensureServer(index: number): Promise<Creation> {
    return this.runOnce(`${index}/server`, async () => {
      await this.ensureSharedResources();
      const { diff, deferral } = this.planReplica(index);
      if (deferral || diff.targetServer || listBlockingServers(diff).length > 0) return undefined;
      await awaitAll(
        diff.desired.dataVolumes.map(async ({ name }) => (await this.ensureDataVolume(index, name))?.finished),
      );
      if (!diff.observed.server) await this.writer.observer.prober.expectFirstBoot(index);
      const create = (mayNestVolumes: boolean): Promise<Creation> =>
        this.create(
          index,
          diff.observed.server ? "create its new server" : "create its server",
          planServerCreate(this.writer.snapshot.config, this.planReplica(index).diff, mayNestVolumes),
        );
      // No IONOS client combines a new boot volume with volumes by id, so IONOS may refuse that.
      return create(true).catch((error) => {
        if (!hasStatus(error, 422) || diff.observed.server || diff.desired.dataVolumes.length === 0) throw error;
        return create(false);
      });
    });
  }

  /** Creates a boot volume for a replica that has a server. A new replica's usually comes with its server. */
  ensureBootVolume(index: number): Promise<Creation> {
    return this.runOnce(`${index}/boot`, async () => {
      const { diff, deferral } = this.planReplica(index);
      const write = defersBootVolume(deferral) ? undefined : planBootVolumeCreate(this.writer.snapshot.config, diff);
      return write && this.create(index, "create its new boot volume", write);
    });
  }

  /** For a server or boot volume whose need arises during the rollout. */
  async createReplacements(index: number): Promise<void> {
    for (const key of ["server", "boot"]) this.started.delete(`${index}/${key}`);
    await (await this.ensureServer(index))?.finished;
    await (await this.ensureBootVolume(index))?.finished;
  }

  /** Applies the changes that precede the rollout, to one resource or to all. Returns whether there were any. */
  async applyLiveChanges(index: number, resource?: ResourceKey): Promise<boolean> {
    await this.ensureSharedResources();
    const { diff, isExcluded } = this.planReplica(index);
    const serverId = diff.observed.server?.id;
    const changes = filterByPhase(diff.changes, "beforeRollout").filter(
      (change) => change.writes.length > 0 && (resource ?? change.resource) === change.resource,
    );
    if (isExcluded || !serverId || changes.length === 0 || listBlockingServers(diff).length > 0) return false;
    this.writer.log(index, formatChanges(changes).join(", "));
    await this.writer.perform(
      index,
      changes.map((change) => ({ kind: "applyChange", serverId, change })),
    );
    return true;
  }

  /** Waits for every create that has been accepted. Returns whether there was any. */
  async finish(): Promise<boolean> {
    const requests = this.unfinished.splice(0);
    await this.writer.waitUnlessCancelled(awaitAll(requests), "new resources");
    this.started.clear();
    if (requests.length > 0) await this.writer.observer.cache.reload({ keepsLabels: true });
    return requests.length > 0;
  }

  private runOnce<T>(key: string, work: () => Promise<T>): Promise<T> {
    return this.started.getOrInsertComputed(key, work) as Promise<T>;
  }

  private submit(
    index: number | undefined,
    description: string,
    write: Write,
    onAccepted?: (accepted: Accepted) => void,
  ): Promise<Accepted> {
    const { writer } = this;
    const desired = index === undefined ? undefined : this.planReplica(index).diff.desired;
    const mayChangeZone =
      desired !== undefined &&
      [desired.bootVolume, ...desired.dataVolumes].every(({ availabilityZone }) => !availabilityZone);
    const kind = CREATED_KINDS[write.kind as keyof typeof CREATED_KINDS];
    const name = String(
      ("body" in write ? write.body.properties : "properties" in write ? write.properties : undefined)?.name,
    );
    const { ownershipId } = writer.snapshot.config.persisted;
    return writer.guarded.submitCreate(write, `${writer.getName(index)}: ${description}`, mayChangeZone, (accepted) => {
      const tag = stripTag(name, ownershipId) ?? stripTag(name, formatDraftTag(ownershipId)) ?? extractTag(name);
      if (kind && accepted.id) writer.observer.cache.recordAccepted(kind, accepted.id, tag);
      onAccepted?.(accepted);
    });
  }

  private async create(index: number, description: string, write: Write): Promise<Creation> {
    const { cache } = this.writer.observer;
    this.writer.log(index, description);
    let id = "";
    const accepted = await this.submit(index, description, write, (request) => {
      id = String(request.id);
    });
    const nicCount = "body" in write ? (write.body.entities?.nics?.items.length ?? 0) : undefined;
    const request = accepted.finished.then(() => {
      cache.expect(`a resource of ${this.writer.getName(index)}`, ({ servers, volumes }) =>
        nicCount === undefined ? volumes.has(id) : (servers.get(id)?.nics.length ?? -1) >= nicCount,
      );
    });
    request.catch(() => {});
    this.unfinished.push(request);
    // Most creates are only awaited by `finish`, whose one reload saves a read for each.
    let visible: Promise<void> | undefined;
    const read = (): Promise<void> =>
      nicCount === undefined
        ? cache.addCreatedVolume(id)
        : cache.refreshServer(id, (server) => (server?.nics.length ?? -1) >= nicCount);
    return {
      ...accepted,
      hasBootVolume: "body" in write && write.body.entities?.volumes !== undefined,
      get finished(): Promise<void> {
        visible ??= request.then(read);
        return visible;
      },
    };
  }
}
