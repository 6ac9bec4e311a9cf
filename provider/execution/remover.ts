// Deletes the resources of a set, for its child resources and for the cleanup.
import type { Accepted } from "../clients/ionos/client";
import { isDefinite, RequestFailed } from "../clients/ionos/errors";
import { awaitAll, getErrorMessage } from "../errors";
import { planLabelWrites, type WithLabels } from "../handlers/handler";
import { lanHandler } from "../handlers/lan";
import { serverHandler } from "../handlers/server";
import { planVolumeDelete } from "../handlers/volume";
import { type CloudIpBlock, type CloudLan, type CloudVolume, isCube } from "../model/cloud";
import type { ManagedServer } from "../model/replica";
import type { Write } from "../model/writes";
import type { Cleanup } from "../planning/cleanup";
import { formatCount } from "../report/format";
import { formatVolume } from "../report/reasons";
import type { LABELS } from "../state/tags";
import { waitUntil } from "../wait";
import { ResourceInUse } from "./guarded-writer";
import { callHook } from "./guests";
import type { SetWriter } from "./set-writer";
import type { TrafficManager } from "./traffic";

const MAX_LAN_PROTECTION_SECONDS = 60;

export class ResourceRemover {
  /** By the id of the server or volume. */
  private readonly deletions = new Map<string, Promise<Accepted>>();

  constructor(
    private readonly writer: SetWriter,
    private readonly traffic: TrafficManager,
  ) {}

  async setLabel(
    index: number,
    resource: WithLabels<{ id: string }>,
    key: typeof LABELS.retain | typeof LABELS.delete,
  ): Promise<void> {
    await this.writer.write(index, `label ${key}`, [
      planLabelWrites("nics" in resource ? "server" : "volume", resource, { [key]: "1" }),
    ]);
  }

  /** Returns when IONOS has accepted the deletes. */
  async startServerDeletion(given: readonly ManagedServer[]): Promise<void> {
    const { writer, traffic } = this;
    const servers = given.filter(({ id }) => !this.deletions.has(id));
    if (servers.length === 0) return;
    await traffic.setRegistration(servers, "deregistered");
    await traffic.releaseFloatingIps(servers);
    await awaitAll(
      servers.map(async (server) => {
        await callHook(writer, "beforeStop", server, false);
        for (const { name, id } of server.unmanagedNics)
          writer.log(server.index, `the unmanaged NIC "${name}" (${id}) is deleted with its server`);
        writer.log(server.index, `delete the server ${server.name}`);
        // The delete takes a Cube's boot volume too, which no guest may be running from.
        if (isCube(server) && server.running)
          await writer.write(server.index, "suspend", [[{ kind: "stop", serverId: server.id }]]);
        await this.startDeletion(
          server.id,
          serverHandler.planDelete(server),
          `${writer.getName(server.index)}: delete the server`,
        );
      }),
    );
  }

  async startVolumeDeletion(volume: CloudVolume): Promise<void> {
    if ("nameHash" in volume && !this.deletions.has(volume.id))
      this.writer.log(undefined, `delete the data volume ${formatVolume(volume)}, as its deleteRule says`);
    await this.startDeletion(
      volume.id,
      planVolumeDelete(volume),
      `${this.writer.getName()}: delete the volume ${volume.name}`,
    );
  }

  /** By default it waits for all that have been started. */
  async waitForDeletions(resources?: readonly { id: string }[]): Promise<void> {
    const deletions = resources?.flatMap(({ id }) => this.deletions.get(id) ?? []) ?? [...this.deletions.values()];
    await awaitAll(deletions.map(async (accepted) => (await accepted).finished));
  }

  async deleteServers(servers: readonly ManagedServer[]): Promise<void> {
    await this.startServerDeletion(servers);
    await this.waitForDeletions(servers);
  }

  /** Returns whether it was deleted. */
  deleteLan(lan: CloudLan): Promise<boolean> {
    return this.deleteSharedResource(`LAN ${lan.id} (${lan.name})`, lanHandler.planDelete(lan));
  }

  deleteIpBlock({ id, ips }: CloudIpBlock): Promise<boolean> {
    return this.deleteSharedResource(`the address ${ips.join(" ")}`, { kind: "deleteIpBlock", ipBlockId: id });
  }

  async runCleanup({
    servers,
    bootVolumes,
    dataVolumes,
    ipBlocks,
    lans,
  }: Omit<Cleanup, "removals" | "retainedVolumes">): Promise<void> {
    await this.deleteServers(servers);
    if (bootVolumes.length > 0)
      this.writer.log(undefined, `delete ${formatCount(bootVolumes.length, "boot volume")} that no replica runs from`);
    await awaitAll<unknown>([
      ...[...bootVolumes, ...dataVolumes].map((volume) =>
        this.startVolumeDeletion(volume).then(() => this.waitForDeletions([volume])),
      ),
      ...ipBlocks.map((block) => this.deleteIpBlock(block)),
      ...lans.map((lan) => this.deleteLan(lan)),
    ]);
  }

  private async startDeletion(id: string, write: Write, step: string): Promise<void> {
    await this.deletions.getOrInsertComputed(id, () => this.writer.guarded.submit(write, step));
  }

  /** Others may have begun to use a LAN or an address. It then stays, and the log names it. */
  private async deleteSharedResource(description: string, write: Write): Promise<boolean> {
    const { writer } = this;
    let lastError: unknown;
    const tryDelete = async (): Promise<"deleted" | "left" | undefined> => {
      try {
        await writer.write(undefined, `delete ${description}`, [[write]]);
        return "deleted";
      } catch (error) {
        lastError = error;
        if (error instanceof ResourceInUse) return "left";
        if (!isDefinite(error)) throw error;
        // A managed service's protection of a LAN can outlast the service, and any request can fail transiently.
        return write.kind === "deleteLan" || error instanceof RequestFailed ? undefined : "left";
      }
    };
    const timeoutMs = Math.min(MAX_LAN_PROTECTION_SECONDS, writer.snapshot.config.spec.timeouts.apiSeconds) * 1000;
    const result = await waitUntil(tryDelete, { timeoutMs, intervalMs: 2000 });
    if (!result && lastError instanceof RequestFailed) throw lastError;
    writer.log(
      undefined,
      result === "deleted" ? `deleted ${description}` : `left ${description} in place: ${getErrorMessage(lastError)}`,
    );
    return result === "deleted";
  }
}
