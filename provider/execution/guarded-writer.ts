// Every write of a set or a standalone resource passes through here, so no code path can omit a guard.
import type { Accepted } from "../clients/ionos/client";
import type { DatacenterClient } from "../clients/ionos/datacenter";
import { isDefinite, RequestFailed } from "../clients/ionos/errors";
import { awaitAll, Failure, getErrorMessage } from "../errors";
import { withVolumesInAnyZone } from "../handlers/volume";
import { type CloudServer, type CloudVolume, isPoweredOff } from "../model/cloud";
import { getWriteBatches, type ServerOperation } from "../model/operation";
import { isLabelWrite, type Write } from "../model/writes";
import { readServer } from "../observation/servers";
import { formatOperation } from "../report/reasons";
import type { WriterLock } from "./writer-lock";

/** A fresh read by id contradicts the snapshot from which a write was planned. */
export class ResourceInUse extends Failure {}

export interface WriterPolicy {
  isBootVolume(volume: CloudVolume): boolean;
  isCube(serverId: string): boolean | Promise<boolean>;
  /** Called after each write that has ended. */
  onWritten?(write: Write, accepted: Accepted): void;
  log(line: string): void;
}

export class GuardedWriter {
  constructor(
    private readonly datacenter: DatacenterClient,
    readonly lock: WriterLock,
    private readonly policy: WriterPolicy,
  ) {}

  /** Returns when IONOS has accepted the write. `step` starts each error message, as in "db-1: stop". */
  async submit(write: Write, step: string): Promise<Accepted> {
    await this.lock.acquire();
    const isNeeded = await this.checkWrite(write, step);
    const accepted = isNeeded
      ? await this.datacenter.submit(await this.adaptToCube(write), step, () => this.lock.verify())
      : { finished: Promise.resolve() };
    const finished = accepted.finished.then(() => this.policy.onWritten?.(write, accepted));
    finished.catch(() => {});
    return { ...accepted, finished };
  }

  /**
   * Submits a create. IONOS does not publish which zones have SSDs, so with `mayChangeZone` a create that it rejects for
   * its zone is repeated with the zone AUTO. `onAccepted` receives each request.
   */
  async submitCreate(
    write: Write,
    step: string,
    mayChangeZone: boolean,
    onAccepted?: (accepted: Accepted) => void,
  ): Promise<Accepted> {
    const retryInAnyZone = (error: unknown): Promise<Accepted> => {
      if (!mayChangeZone || !isDefinite(error) || !/zone/i.test(getErrorMessage(error))) throw error;
      this.policy.log(`${step}: the zone lacks this storage type, so IONOS chooses the zone of the volume`);
      return this.submitCreate(withVolumesInAnyZone(write), step, false, onAccepted);
    };
    let accepted: Accepted;
    try {
      accepted = await this.submit(write, step);
    } catch (error) {
      return retryInAnyZone(error);
    }
    onAccepted?.(accepted);
    const finished = accepted.finished.catch(async (error) => {
      // A failed server create can leave a server behind, and a second create would duplicate it.
      const hasRemains =
        !(error instanceof RequestFailed) ||
        (write.kind === "createServer" && (await this.datacenter.getServer(String(accepted.id))));
      if (hasRemains) throw error;
      await (await retryInAnyZone(error)).finished;
    });
    finished.catch(() => {});
    return { ...accepted, finished };
  }

  /** The batches run in order. Labels are written one by one, because their order carries meaning. */
  async performBatches(batches: readonly (readonly Write[])[], step: string): Promise<void> {
    const perform = async (write: Write): Promise<void> => (await this.submit(write, step)).finished;
    for (const batch of batches) {
      for (const write of batch.filter(isLabelWrite)) await perform(write);
      await awaitAll(batch.filter((write) => !isLabelWrite(write)).map(perform));
    }
  }

  async performOperation(operation: ServerOperation, subject: string): Promise<void> {
    try {
      await this.performBatches(getWriteBatches(operation), `${subject}: ${formatOperation(operation)}`);
    } catch (error) {
      if (operation.kind !== "restoreAddresses" || !isDefinite(error)) throw error;
      this.policy.log(`${getErrorMessage(error)} The NIC gets a new address.`);
    }
  }

  private async adaptToCube(write: Write): Promise<Write> {
    if ((write.kind !== "start" && write.kind !== "stop") || !(await this.policy.isCube(write.serverId))) return write;
    return { ...write, kind: write.kind === "start" ? "resume" : "suspend" };
  }

  /** Reads the target of a destructive write by id. Returns false if the write has nothing left to do. */
  private async checkWrite(write: Write, step: string): Promise<boolean> {
    const refuse = (reason: string): never => {
      throw new ResourceInUse(`${step}: refused, because ${reason}. Check who changed it, and run the command again.`);
    };
    const readTarget = (serverId: string): Promise<CloudServer | undefined> => readServer(this.datacenter, serverId);
    switch (write.kind) {
      case "start": {
        const server = await readTarget(write.serverId);
        const names =
          server?.volumes.filter((volume) => this.policy.isBootVolume(volume)).map(({ name }) => name) ?? [];
        if (names.length > 1) refuse(`the server has the boot volumes ${names.join(" and ")} attached`);
        return !server?.running;
      }
      case "detach": {
        const server = await readTarget(write.serverId);
        if (server?.bootVolumeId === write.volumeId && !isPoweredOff(server))
          refuse(`the server ${server.name} runs from the volume`);
        return Boolean(server?.volumes.some(({ id }) => id === write.volumeId));
      }
      case "deleteServer": {
        const server = await readTarget(write.serverId);
        if (server?.running && !write.wasRunning) refuse(`the server ${server.name} has been started`);
        return server !== undefined;
      }
      case "deleteVolume": {
        const volume = await this.datacenter.getVolume(write.volumeId);
        // Only the slot shows an attachment to a server that does not boot from the volume.
        if (volume?.serverId || volume?.pciSlot !== undefined)
          refuse(`the volume is attached to server ${volume.serverId ?? "unknown"}`);
        return volume !== undefined;
      }
      case "deleteSnapshot": {
        const snapshot = await this.datacenter.getSnapshot(write.snapshotId);
        if (snapshot && snapshot.name !== write.name) refuse(`the snapshot has been renamed to "${snapshot.name}"`);
        return snapshot !== undefined;
      }
      case "deleteNic":
      case "deleteRule": {
        const nic = (await readTarget(write.serverId))?.nics.find(({ id }) => id === write.nicId);
        return nic !== undefined && (write.kind === "deleteNic" || nic.rules.some(({ id }) => id === write.ruleId));
      }
      case "deleteLan": {
        if (!(await this.datacenter.getLan(write.lanId))) return false;
        const nics = await this.datacenter.listLanNics(write.lanId);
        return (
          nics.length === 0 ||
          refuse(`it is still used by ${nics.map(({ id, name }) => `NIC "${name}" (${id})`).join(", ")}`)
        );
      }
      case "deleteIpBlock": {
        const block = await this.datacenter.getIpBlock(write.ipBlockId);
        const [consumer] = block?.consumers ?? [];
        return consumer
          ? refuse(`it is still used by ${consumer.serverName ?? "another service"}`)
          : block !== undefined;
      }
      default:
        return true;
    }
  }
}
