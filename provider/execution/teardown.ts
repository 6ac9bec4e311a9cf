// What the `delete` of a child resource and of Plan does. It needs neither the role nor a healthy replica, so a destroy
// always completes.

import { includesIndex } from "../../spec/indexes";
import { awaitAll, Failure } from "../errors";
import { planLanRename } from "../handlers/lan";
import { getResourceName, type ResourceKey } from "../model/change";
import { type KnownIds, type SetConfig, withPersisted } from "../model/config";
import type { ManagedBootVolume, ManagedDataVolume } from "../model/replica";
import { getReplica, listServers } from "../model/snapshot";
import { observeServerSet } from "../observation/observer";
import { isOrphan, planCleanup } from "../planning/cleanup";
import { listDesiredIpBlocks } from "../planning/desired";
import { formatVolume } from "../report/reasons";
import type { Runtime } from "../runtime";
import { appendTag, findDataVolume, formatDraftTag, isRetired, LABELS, listDataVolumes } from "../state/tags";
import { getOwnerId } from "../state/writer-token";
import { ResourceRemover } from "./remover";
import { SetWriter } from "./set-writer";
import { TrafficManager } from "./traffic";
import { logRetainedSnapshots } from "./volume-snapshots";

export interface ChildKey {
  /** Undefined for a LAN. */
  index?: number;
  resource: ResourceKey;
}

/** Servers that were to be adopted and never were are still unmanaged, even if their NICs are tagged already. */
function toTeardownConfig(config: SetConfig): SetConfig {
  const labelRequiredIds = Object.keys(config.persisted.adopted);
  return { ...withPersisted(config, { replicas: 0, adopted: {} }), labelRequiredIds };
}

function unionWith<T>(present: readonly T[], added: readonly T[]): T[] {
  return [...new Map([...present, ...added].map((item) => [JSON.stringify(item), item])).values()];
}

export class Teardown {
  constructor(
    readonly writer: SetWriter,
    readonly traffic = new TrafficManager(writer),
    readonly remover = new ResourceRemover(writer, traffic),
  ) {}

  /** Returns undefined if there is nothing to delete: the datacenter was deleted, or another Plan has adopted the set. */
  static async open(runtime: Runtime, config: SetConfig, knownIds?: KnownIds): Promise<Teardown | undefined> {
    const { name, datacenterId } = config.persisted;
    const observer = await observeServerSet(runtime, toTeardownConfig(config), { knownIds });
    const ownerId = observer?.cache.writerToken?.ownerId ?? getOwnerId(config.salt);
    if (observer && ownerId === getOwnerId(config.salt)) return new Teardown(new SetWriter(runtime, observer));
    runtime.log(
      `${name}: nothing is deleted, because ${observer ? "another ServerSet has adopted it" : `the datacenter ${datacenterId} was deleted`}.`,
    );
    return undefined;
  }

  /**
   * Returns when IONOS has accepted the deletes. The label that precedes them lets any later command finish them, also
   * after the child has left Pulumi's state. With `labelsOnly` that is all it does.
   */
  async deleteChild({ index, resource }: ChildKey, labelsOnly = false): Promise<{ id: string }[]> {
    const { writer, remover } = this;
    await writer.begin();
    if (index === undefined) return labelsOnly ? [] : this.deleteLan(getResourceName(resource));
    const { servers } = getReplica(writer.snapshot, index);
    if (resource === "server") {
      await awaitAll(servers.map((server) => remover.setLabel(index, server, LABELS.delete)));
      if (!labelsOnly) await remover.startServerDeletion(servers);
      return [...servers];
    }
    // The engine deletes a Server before its other children, so one without the label has been retained.
    if (!labelsOnly) await remover.deleteServers(servers.filter(({ labels }) => LABELS.delete in labels));
    const observed = getReplica(writer.snapshot, index);
    const { server, bootVolumes } = observed;
    if (resource.startsWith("nic/") && server && !labelsOnly)
      writer.log(index, `NIC ${getResourceName(resource)} stays, because its server is retained`);
    const dataVolumes = resource.startsWith("disk/") ? listDataVolumes(observed, getResourceName(resource)) : [];
    const volumes = resource === "boot" ? bootVolumes : dataVolumes.filter((volume) => !isRetired(volume));
    await awaitAll(volumes.map((volume) => this.deleteVolume(index, volume, labelsOnly)));
    return [...volumes];
  }

  /** After a kill, a child's context is newer than the state of the Rollout that has opened the teardown. */
  async addContext(config: SetConfig, knownIds: KnownIds): Promise<void> {
    const { cache, snapshot } = this.writer.observer;
    const [present, added] = [snapshot.config.persisted.managed, config.persisted.managed];
    const memberships = unionWith(present.memberships, added.memberships);
    const floatingIps = unionWith(present.floatingIps, added.floatingIps);
    if (memberships.length + floatingIps.length > present.memberships.length + present.floatingIps.length)
      cache.setConfig(withPersisted(snapshot.config, { managed: { ...present, memberships, floatingIps } }));
    await cache.addKnownIds(knownIds);
  }

  /** Releases the addresses of a replica that has left a set which stays. */
  async releaseIpBlocks(index: number): Promise<void> {
    const { snapshot } = this.writer;
    const names = listDesiredIpBlocks(snapshot, [index]).filter(
      (name) => !listDesiredIpBlocks(snapshot).includes(name),
    );
    await awaitAll(
      names
        .flatMap((name) => snapshot.network.managedIpBlocks.get(name) ?? [])
        .map((block) => this.remover.deleteIpBlock(block)),
    );
  }

  /**
   * Deletes what no child resource stands for, such as the resources of a killed command. The children of format 1
   * delete nothing themselves: for them, `retainedChildren` lists what stays, and all else is deleted here.
   */
  async collectRemainder(config: SetConfig, retainedChildren?: readonly ChildKey[]): Promise<void> {
    const { writer, remover } = this;
    const { cache } = writer.observer;
    cache.setConfig(toTeardownConfig(config));
    await cache.addKnownIds(config.persisted.knownIds);
    const hasResources =
      writer.snapshot.replicas.size +
        writer.snapshot.network.managedLans.size +
        writer.snapshot.network.managedIpBlocks.size >
      0;
    if (hasResources || cache.pendingRequests.length > 0 || cache.writerToken?.isReleased === false)
      await writer.begin();
    for (const child of retainedChildren ?? []) await this.labelRetained(child);
    const cleanup = planCleanup(
      writer.snapshot,
      [],
      new Set(),
      retainedChildren ? ({ labels }) => !(LABELS.retain in labels) : isOrphan,
    );
    const isRetainedLan = (name: string): boolean =>
      retainedChildren?.some(({ resource }) => resource === `lan/${name}`) ?? true;
    const lans = [...writer.snapshot.network.managedLans].flatMap(([name, lan]) =>
      cleanup.lans.includes(lan) || !isRetainedLan(name) ? lan : [],
    );
    await awaitAll([remover.runCleanup({ ...cleanup, lans }), remover.waitForDeletions()]);
    for (const { index, name, id } of listServers(writer.snapshot))
      writer.log(index, `retained the server ${name} (${id})`);
    for (const volume of cleanup.retainedVolumes)
      writer.log(undefined, `retained the data volume ${formatVolume(volume)}`);
    await logRetainedSnapshots(writer);
    await writer.guarded.lock.deleteToken();
  }

  private async deleteVolume(
    index: number,
    volume: ManagedBootVolume | ManagedDataVolume,
    labelsOnly: boolean,
  ): Promise<void> {
    if (volume.serverId && !labelsOnly)
      return this.writer.log(
        index,
        `the volume ${formatVolume(volume)} stays, because it is attached to the server ${volume.serverId}`,
      );
    await this.remover.setLabel(index, volume, LABELS.delete);
    if (!labelsOnly) await this.remover.startVolumeDeletion(volume);
  }

  /** A LAN that is still in use becomes a draft again, which a later cleanup deletes once it is empty. */
  private async deleteLan(name: string): Promise<[]> {
    const { writer, remover } = this;
    const lan = writer.snapshot.network.managedLans.get(name);
    await remover.deleteServers(
      listServers(writer.snapshot).filter(
        (server) => isOrphan(server) && !includesIndex(writer.snapshot.config.persisted, server.index),
      ),
    );
    if (!lan || (await remover.deleteLan(lan))) return [];
    const draftName = appendTag(name, formatDraftTag(writer.snapshot.config.persisted.ownershipId));
    const isUsedBySet = listServers(writer.snapshot).some(({ nics }) => nics.some((nic) => nic.lan === lan.id));
    if (isUsedBySet) await writer.write(undefined, `rename LAN ${name}`, [[planLanRename(lan, draftName)]]);
    return [];
  }

  /** The label keeps the decision if this command is interrupted. A NIC exists only as long as its server. */
  private async labelRetained({ index, resource }: ChildKey): Promise<void> {
    if (index === undefined) return;
    const observed = getReplica(this.writer.snapshot, index);
    const boot = observed.bootVolumes.find(({ id }) => id === observed.server?.bootVolumeId);
    const retained =
      resource === "boot"
        ? boot
        : resource.startsWith("disk/")
          ? findDataVolume(observed, getResourceName(resource))
          : observed.server;
    if (retained) await this.remover.setLabel(index, retained, LABELS.retain);
  }
}

export function assertStopped(writer: SetWriter, index: number): void {
  const running = getReplica(writer.snapshot, index).servers.find((server) => server.running);
  if (running)
    throw new Failure(
      `${running.name} is still running, and only the set's Rollout may stop it. Run \`pulumi up\` without --target or --exclude.`,
    );
}
