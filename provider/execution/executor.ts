// Runs the operations that planning/operations.ts lists, whichever job they belong to.

import ipaddr from "ipaddr.js";
import { isDefinite } from "../clients/ionos/errors";
import { Failure, getErrorMessage } from "../errors";
import { planLabelWrites } from "../handlers/handler";
import { listWrites } from "../model/change";
import { bootsGuest, type Operation, type ServerOperation, type Step } from "../model/operation";
import type { Checkpoint, ManagedServer } from "../model/replica";
import type { SetSnapshot } from "../model/snapshot";
import type { LabelWrite, Write } from "../model/writes";
import { isPublicLan } from "../planning/desired";
import { findDisruptionRisk, getDisruptionRole } from "../planning/workload-policy";
import { serializeCheckpoint } from "../state/checkpoint";
import { LABELS } from "../state/tags";
import { runAnalysis } from "./analysis";
import { callHook, NotReady, trackBoot, waitUntilReady } from "./guests";
import type { Provisioner } from "./provisioner";
import type { SetWriter } from "./set-writer";
import type { TrafficManager } from "./traffic";
import { createVolumeSnapshots } from "./volume-snapshots";

/** The conditions under which a job may disrupt its replica. */
export interface JobGuard {
  /** Undefined for a replica that is down already. */
  allowsRole?(activeIndex: number | undefined): boolean;
  /** Probes the other replicas again. */
  isWithinBudget?(): Promise<boolean>;
  /** Ends the job's waits for readiness. */
  signal?: AbortSignal;
}

/** A guard did not hold, and the operation after it has not run. */
export class GuardFailed extends Failure {}

export class QuorumAtRisk extends GuardFailed {}

/** The error of a step, with what the step calls for. */
export class StepFailed extends Error {
  constructor(
    override readonly cause: unknown,
    readonly recovery: Step["onFailure"],
  ) {
    super(getErrorMessage(cause));
  }
}

interface JobState {
  index: number;
  guard: JobGuard;
  /** Time has passed since the scheduler checked the budget. */
  hasWaited: boolean;
  bootTimestamp?: number;
}

const SERVER_OPERATIONS: readonly string[] = [
  ...["stopServer", "startServer", "rebootServer", "resizeServer", "applyChange"],
  ...["attachVolume", "detachVolume", "setBootVolume", "restoreAddresses"],
];

function isServerOperation(operation: Operation): operation is ServerOperation {
  return SERVER_OPERATIONS.includes(operation.kind);
}

/** Returns whether an error leaves no request that may still succeed, so that a rollback is safe. */
export function allowsRollback(error: unknown): boolean {
  return error instanceof NotReady || isDefinite(error);
}

export class OperationExecutor {
  private readonly temporaryIps = new Set<string>();

  constructor(
    private readonly writer: SetWriter,
    private readonly traffic: TrafficManager,
    private readonly provisioner: Provisioner,
  ) {}

  /** Plans again before each step, because earlier steps yield ids, addresses and PCI slots. Throws StepFailed. */
  async runSteps(index: number, plan: (snapshot: SetSnapshot) => Step[], guard: JobGuard = {}): Promise<void> {
    const state: JobState = { index, guard, hasWaited: false };
    let steps = plan(this.writer.snapshot);
    for (let position = 0, hasRepeated = false; position < steps.length; ) {
      const { operations, onFailure } = steps[position] as Step;
      try {
        await this.runOperations(operations, state);
      } catch (error) {
        throw new StepFailed(error, onFailure);
      }
      if (operations.length > 0) steps = plan(this.writer.snapshot);
      // A new NIC gets its security groups from a second pass.
      const changes = operations.flatMap((operation) => (operation.kind === "applyChange" ? operation.change : []));
      hasRepeated = !hasRepeated && listWrites(changes).some(({ kind }) => kind === "createNic");
      if (!hasRepeated) position++;
    }
  }

  /** The first label is written last and deleted first, because without it there is no checkpoint. */
  async writeCheckpoint(server: ManagedServer, checkpoint: Checkpoint | undefined): Promise<void> {
    const labels = checkpoint ? serializeCheckpoint(checkpoint) : {};
    const writes = planLabelWrites("server", server, labels, (key) => key.startsWith(LABELS.checkpoint));
    const getOrder = ({ key, kind }: LabelWrite): number =>
      key === `${LABELS.checkpoint}0` ? 0 : kind === "deleteLabel" ? 1 : -1;
    await this.writer.write(server.index, "write the rollback checkpoint", [
      writes.sort((a, b) => getOrder(a) - getOrder(b)),
    ]);
  }

  private async runOperations(operations: readonly Operation[], state: JobState): Promise<void> {
    const { writer } = this;
    const queued: ServerOperation[] = [];
    const flush = (): Promise<void> => writer.perform(state.index, queued.splice(0));
    for (const operation of operations) {
      if (!isServerOperation(operation)) {
        await flush();
        await writer.recorder.trackOperation(state.index, operation, () => this.runOperation(operation, state));
      } else if (queued.push(operation) && bootsGuest(operation)) {
        state.bootTimestamp = await trackBoot(writer, writer.getServer(state.index, operation.serverId), flush);
      }
    }
    await flush();
  }

  private async runOperation(operation: Exclude<Operation, ServerOperation>, state: JobState): Promise<void> {
    const { writer, traffic } = this;
    const { index } = state;
    const server = writer.getServer(index, operation.serverId);
    switch (operation.kind) {
      case "saveCheckpoint": {
        const { checkpoint, expectsBoot } = operation;
        const bootTimestamp = expectsBoot ? await writer.observer.prober.getNextBootTimestamp(index) : 0;
        return this.writeCheckpoint(server, {
          ...checkpoint,
          minReportTimestamp: Math.max(bootTimestamp, checkpoint.minReportTimestamp),
        });
      }
      case "clearCheckpoint":
        return this.writeCheckpoint(server, undefined);
      case "drainTargets":
        state.hasWaited = (await traffic.drain(server)) || state.hasWaited;
        return;
      case "registerTargets":
        return traffic.setRegistration([server], "registered");
      case "deregisterTargets":
        return traffic.setRegistration([server], "deregistered");
      case "verifyRole":
        return this.verifyGuard(state, Boolean(operation.recheckBudget));
      case "callHook":
        state.hasWaited = true;
        return callHook(writer, operation.event, server, operation.mustSucceed);
      case "waitUntilReady": {
        const { prober } = writer.observer;
        const gracePeriodSeconds = operation.isResumed ? writer.snapshot.config.spec.timeouts.readySeconds : 0;
        const countsAnyReport = server.hasBeenReady && !operation.isResumed;
        const resumeTimestamp = operation.isResumed ? await prober.getNextBootTimestamp(index) : 0;
        const getMinTimestamp = (): number =>
          state.bootTimestamp ??
          (countsAnyReport ? 0 : prober.getMinReportTimestamp(server, gracePeriodSeconds, resumeTimestamp));
        state.hasWaited = true;
        return waitUntilReady(writer, server, getMinTimestamp, { ...operation, signal: state.guard.signal });
      }
      case "assignFloatingIps":
        return traffic.moveFloatingIps(index, server.id);
      case "releaseFloatingIps":
        return traffic.moveFloatingIps(index, null);
      case "resetFloatingIps":
        return traffic.moveFloatingIps(index, undefined);
      case "releaseAddresses":
        return this.releaseAddresses(server, operation.nicIds);
      case "analyzeMetrics":
        state.hasWaited = true;
        return runAnalysis(writer, { index, changedAtMs: operation.changedAtMs ?? Date.now() });
      case "createSnapshots":
        state.hasWaited = true;
        return createVolumeSnapshots(writer, index, operation.volumeNames);
      case "createBootVolume":
        return this.provisioner.createReplacements(index);
    }
  }

  /** The role changes faster than health, so it is read last. */
  private async verifyGuard({ guard, hasWaited, index }: JobState, recheckBudget: boolean): Promise<void> {
    const { writer } = this;
    if (!guard.allowsRole && !writer.snapshot.config.spec.workload) return;
    const isWithinBudget = !(recheckBudget && hasWaited && guard.isWithinBudget) || (await guard.isWithinBudget());
    await writer.observer.observeRole();
    const risk = findDisruptionRisk(writer.snapshot, index);
    const message = `${writer.getName(index)}: the ACTIVE replica or the health of another replica has changed`;
    if (risk === "quorum") throw new QuorumAtRisk(message);
    if (risk || !isWithinBudget || guard.allowsRole?.(getDisruptionRole(writer.snapshot).activeIndex) === false)
      throw new GuardFailed(message);
  }

  /** The NICs stay, because a rollback needs their MAC addresses and slots. They get temporary addresses. */
  private async releaseAddresses(server: ManagedServer, nicIds: readonly string[]): Promise<void> {
    const { writer } = this;
    const writes: Write[] = [];
    for (const { id: nicId, lan, ips } of server.nics.filter(({ id }) => nicIds.includes(id))) {
      const temporary = isPublicLan(writer.snapshot.network, lan)
        ? []
        : [await this.allocateTemporaryIp(lan, String(ips[0]))];
      writes.push({ kind: "patchNic", serverId: server.id, nicId, properties: { ips: temporary } });
    }
    await writer.write(server.index, "release its addresses", [writes]);
    await writer.observer.cache.refreshServer(server.id);
  }

  /** Asked for any private address, IONOS may return the one that is being released. */
  private async allocateTemporaryIp(lan: number, releasedIp: string): Promise<string> {
    const { snapshot, observer } = this.writer;
    const checkpointNics = [...snapshot.replicas.values()].flatMap(({ checkpoint }) =>
      Object.values(checkpoint?.nics ?? {}),
    );
    const holders = [...(await observer.datacenter.listLanNics(lan)), ...checkpointNics];
    const usedIps = new Set([
      ...holders.flatMap((nic) => nic?.ips ?? []),
      ...snapshot.network.assignedIps,
      ...this.temporaryIps,
    ]);
    const prefix = ipaddr.IPv4.parse(releasedIp).octets.slice(0, 3);
    const candidates = Array.from({ length: 253 }, (_, i) => new ipaddr.IPv4([...prefix, 254 - i]).toString());
    const ip = candidates.find((candidate) => !usedIps.has(candidate));
    if (!ip)
      throw new Failure(
        `LAN ${lan} has no free address in ${prefix.join(".")}.0/24, and a new server needs one temporarily. Release one.`,
      );
    this.temporaryIps.add(ip);
    return ip;
  }
}
