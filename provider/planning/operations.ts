// The operations of each job on a replica: an update, the end of an interrupted one, and a termination.
// A job has the same steps in every snapshot, and each step is correct in any snapshot up to the moment that it runs.

import { buildLiveChanges, planLabelWrites } from "../handlers/handler";
import { type ApplyPhase, type Change, filterByPhase, listWrites } from "../model/change";
import { isDas, mayBeRunning } from "../model/cloud";
import { getServerName } from "../model/config";
import { cutsPower, includeIf, type Operation, type Step } from "../model/operation";
import type { Health, ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import type { Write } from "../model/writes";
import { isAnalyzed, planPrecedingAnalysis } from "./analysis";
import { getDesiredReplica } from "./desired";
import { diffServerInPlace } from "./in-place-changes";
import { getCheckpointAddresses, planReconfiguration, type ServerTarget } from "./reconfiguration";
import { diffReplica, type ForcedAction, type ReplicaDiff } from "./replica-diff";
import { findUnlabeledBootVolume } from "./revision-history";
import { buildCheckpoint } from "./rollback";
import { planOwnerLabel } from "./tagging";
import { planVolumeSnapshots } from "./volume-snapshots";
import { requiresSwitchover } from "./workload-policy";

/** What was decided when a replica's job began. */
export interface ReplicaUpdate {
  diff: ReplicaDiff;
  forced?: ForcedAction;
  health: Health;
  /** The server that the replica had then. */
  source: ManagedServer;
  /** The old server serves until the new one is ready. */
  surges: boolean;
  waitsForGuest: boolean;
}

const UPDATE_PHASES: ApplyPhase[] = ["beforeRollout", "resize", "duringUpdate"];

export function toSteps(batches: Operation[][], onFailure?: Step["onFailure"]): Step[] {
  return batches.map((operations) => ({ operations, onFailure }));
}

function toOperations(serverId: string, changes: readonly Change[]): Operation[] {
  return changes.map((change) => ({ kind: "applyChange", serverId, change }));
}

export function planTagWrites(serverId: string, ...batches: Write[][]): Operation[] {
  return toOperations(serverId, buildLiveChanges("server", { kind: "tags" }, batches, "tagging"));
}

export function findServer(snapshot: SetSnapshot, server: ManagedServer): ManagedServer {
  return getReplica(snapshot, server.index).servers.find(({ id }) => id === server.id) ?? server;
}

/** In preview a replacement server does not exist yet, and the source stands in for it, stopped. */
export function getTarget(snapshot: SetSnapshot, { diff, source }: ReplicaUpdate): ManagedServer {
  return diff.targetServer
    ? findServer(snapshot, diff.targetServer)
    : { ...source, id: "", running: false, vmState: "SHUTOFF" };
}

function getBootVolumeId(snapshot: SetSnapshot, { diff, forced, source }: ReplicaUpdate): string {
  return (diff.bootVolume ?? diffReplica(snapshot, source.index, forced).bootVolume)?.id ?? "a new boot volume";
}

function diffTarget(snapshot: SetSnapshot, update: ReplicaUpdate): Change[] {
  const observed = getReplica(snapshot, update.source.index);
  const bootVolumeId = getBootVolumeId(snapshot, update);
  const bootVolume = observed.bootVolumes.find(({ id }) => id === bootVolumeId);
  return diffServerInPlace({
    snapshot,
    desired: getDesiredReplica(snapshot, observed),
    observed,
    server: getTarget(snapshot, update),
    bootVolume,
  });
}

export function reconfigure(
  snapshot: SetSnapshot,
  server: ManagedServer,
  target: Omit<ServerTarget, "otherBootVolumeIds">,
): Operation[][] {
  const { bootVolumes, checkpoint = {}, server: current } = getReplica(snapshot, server.index);
  // The name of a replica's only server shows that it has been ready.
  const name =
    server.hasBeenReady || current?.id !== server.id ? getServerName(snapshot.config.persisted, server) : undefined;
  const addresses = current?.id === server.id ? getCheckpointAddresses(checkpoint, server.managedNics) : undefined;
  return planReconfiguration(server, {
    ...target,
    name,
    addresses,
    otherBootVolumeIds: bootVolumes.map(({ id }) => id),
  });
}

/** Stops a server, and takes from it all that only one server of the replica can hold. */
export function planRelease(snapshot: SetSnapshot, server: ManagedServer): Operation[][] {
  const { id: serverId } = server;
  const observed = getReplica(snapshot, server.index);
  const neededNics = [...Object.values(observed.checkpoint?.nics ?? {}), ...getDesiredReplica(snapshot, observed).nics];
  const neededIps = neededNics.flatMap((nic) => nic?.ips ?? []);
  const nicIds = [...server.managedNics.values()]
    .filter(({ ips }) => ips.some((ip) => neededIps.includes(ip)))
    .map(({ id }) => id);
  const volumes = [...observed.dataVolumes, ...observed.bootVolumes].filter(
    (volume) => volume.serverId === serverId && volume.id !== server.bootVolumeId && !isDas(volume),
  );
  return [
    [...includeIf(mayBeRunning(server), { kind: "stopServer", serverId }), { kind: "releaseFloatingIps", serverId }],
    volumes.map(({ id }) => ({ kind: "detachVolume", serverId, volumeId: id })),
    includeIf(nicIds.length > 0, { kind: "releaseAddresses", serverId, nicIds }),
  ];
}

/** Brings the target server to its desired state, and waits until it is ready. */
function planBringUp(snapshot: SetSnapshot, update: ReplicaUpdate): Operation[][] {
  const { diff, source, health, surges } = update;
  const { running } = diff.desired;
  const target = getTarget(snapshot, update);
  const { id: serverId } = target;
  const allChanges = diffTarget(snapshot, update);
  // A replica that is down goes first whatever its role, so it must not be disrupted again once it serves.
  const removesAfterReady = running && (health === "ready" || health === "failing");
  const phases = [...UPDATE_PHASES];
  if (diff.pendingAction || !source.hasBeenReady) phases.push("afterRollout");
  if (!removesAfterReady) phases.push("afterReady");
  // A replacement server that failed its readiness check may have had too little RAM, and needs a boot to use more.
  const changes = filterByPhase(allChanges, ...phases).map((change) =>
    change.phase === "resize" && serverId !== source.id && !surges ? { ...change, requiresStop: true } : change,
  );
  const removals = removesAfterReady ? toOperations(serverId, filterByPhase(allChanges, "afterReady")) : [];
  const wait = includeIf(running && update.waitsForGuest, { kind: "waitUntilReady", serverId });
  const bootVolumeId = getBootVolumeId(snapshot, update);
  return [
    // The guest needs the slot of a NIC that only this update can add, so its boot volume could not be created before.
    ...(diff.bootVolume
      ? []
      : [
          ...reconfigure(snapshot, target, { running: false, changes }),
          [{ kind: "createBootVolume" as const, serverId }],
        ]),
    ...reconfigure(snapshot, target, { bootVolumeId, running, restart: diff.restartCauses.length > 0, changes }),
    [{ kind: "assignFloatingIps", serverId }, ...wait],
    includeIf(removals.length > 0, ...removals, ...wait),
  ];
}

/** IONOS does not say whether a rename reboots, so a new server loses its tagged name before it gets traffic. */
function planCommit(snapshot: SetSnapshot, update: ReplicaUpdate, hasRestarted: boolean): Operation[][] {
  const { running, restartLabels } = update.diff.desired;
  const target = getTarget(snapshot, update);
  const { id: serverId } = target;
  const serves = running && update.waitsForGuest;
  const name = getServerName(snapshot.config.persisted, target);
  return [
    planTagWrites(serverId, hasRestarted ? planLabelWrites("server", target, restartLabels) : []),
    includeIf(
      !target.hasBeenReady && target.name !== name,
      ...planTagWrites(serverId, [{ kind: "patchServer", serverId, properties: { name } }]),
      ...includeIf(serves, { kind: "waitUntilReady", serverId, isRecheck: true }),
    ),
    includeIf(serves, { kind: "registerTargets", serverId }),

    toOperations(serverId, filterByPhase(diffTarget(snapshot, update), "tagging")),
    [
      ...includeIf(serverId === update.source.id, { kind: "clearCheckpoint", serverId }),
      { kind: "resetFloatingIps", serverId },
    ],
  ];
}

export function planGuards(
  snapshot: SetSnapshot,
  serverId: string,
  losesPower: boolean,
  mustSucceed: boolean,
): Operation[] {
  const { beforeStop } = snapshot.config.spec;
  return [
    { kind: "verifyRole", serverId, recheckBudget: true },
    ...includeIf(beforeStop && losesPower, {
      kind: "callHook",
      serverId,
      event: "beforeStop",
      mustSucceed,
    }),
    // A guest may have stopped serving after beforeStop, so only the guarantee of a switchover is worth leaving it so.
    ...includeIf(beforeStop && losesPower && requiresSwitchover(snapshot.config.spec), {
      kind: "verifyRole",
      serverId,
    }),
  ];
}

/** It follows the commit, because the replica has to get traffic. */
function planAnalysis(snapshot: SetSnapshot, update: ReplicaUpdate): Step {
  const operations = includeIf(isAnalyzed(snapshot, update.diff, update.health === "ready"), {
    kind: "analyzeMetrics",
    serverId: getTarget(snapshot, update).id,
  });
  return { operations, onFailure: "rollBack" };
}

export function planReplicaUpdate(snapshot: SetSnapshot, update: ReplicaUpdate): Step[] {
  const { diff, health, surges } = update;

  const source = findServer(snapshot, update.source);
  const { id: serverId } = source;
  const targetId = getTarget(snapshot, update).id;
  const bringUp = planBringUp(snapshot, update);
  const release = targetId === serverId || surges ? [] : planRelease(snapshot, source);
  const stop = includeIf(surges && mayBeRunning(source), { kind: "stopServer", serverId });
  const losesPower = [...release, ...bringUp, stop]
    .flat()
    .some((operation) => operation.serverId === serverId && cutsPower(operation));
  const checkpoint = buildCheckpoint(snapshot, diff, update.source, surges);
  const save: Operation = { kind: "saveCheckpoint", serverId, checkpoint, expectsBoot: losesPower || health === "off" };
  const guards = planGuards(snapshot, serverId, losesPower, health === "ready");
  // Once the volume is detached, only this label shows that it belongs in the revision history.
  const unlabeled = findUnlabeledBootVolume(diff.observed);
  const ownerLabelWrites = unlabeled ? planOwnerLabel(snapshot.config.persisted, source.index, unlabeled) : [];
  const drain: Operation = { kind: "drainTargets", serverId };
  const steps = surges
    ? [
        ...toSteps([[save]]),
        ...toSteps(bringUp, "rollBack"),
        ...toSteps([[{ kind: "registerTargets", serverId: targetId }]]),
        ...toSteps([[drain, ...guards]], "resume"),
        ...toSteps([stop]),
      ]
    : [...toSteps([[drain], [save, ...guards]], "resume"), ...toSteps([...release, ...bringUp], "rollBack")];
  const analysis = planAnalysis(snapshot, update);
  return [
    ...toSteps([
      analysis.operations.length > 0 ? planPrecedingAnalysis(snapshot, serverId) : [],
      planTagWrites(serverId, ownerLabelWrites),
      planVolumeSnapshots(diff),
    ]),
    ...steps,
    ...toSteps(planCommit(snapshot, update, true)),
    analysis,
  ];
}

/** Configures a replacement server while the old one still serves, so that the update itself is short. */
export function planReplacementPreparation(snapshot: SetSnapshot, update: ReplicaUpdate): Step[] {
  const setsAddresses = (write: Write): boolean =>
    write.kind === "createNic"
      ? write.body.properties?.ips !== undefined
      : write.kind === "patchNic" && "ips" in write.properties;
  // The old server still holds the data volumes and the addresses.
  const changes = filterByPhase(diffTarget(snapshot, update), ...UPDATE_PHASES).filter(
    (change) => !change.resource.startsWith("disk/") && !listWrites([change]).some(setsAddresses),
  );
  const { bootVolume } = update.diff;
  const bootVolumeId = bootVolume?.serverId === update.source.id ? undefined : bootVolume?.id;
  return toSteps(reconfigure(snapshot, getTarget(snapshot, update), { bootVolumeId, running: false, changes }));
}

/** For a replica that needs no change first: it is new, or an earlier run left it in mid-update. */
export function planReplicaCompletion(snapshot: SetSnapshot, given: ReplicaUpdate): Step[] {
  const { source, diff } = given;
  const { id: serverId } = source;
  const update = {
    ...given,
    diff: {
      ...diff,
      targetServer: source,
      bootVolume: diff.observed.bootVolumes.find(({ id }) => id === source.bootVolumeId),
    },
  };
  const { minimalAction } = snapshot.config.spec.updatePolicy;
  // Once it has been ready, growing would cost it the minimal action.
  const growsNow = !source.hasBeenReady && !diff.update && (minimalAction === "RESTART" || minimalAction === "REPLACE");
  return [
    ...toSteps([[{ kind: "resetFloatingIps", serverId }]]),
    ...toSteps(
      [includeIf(diff.desired.running && update.waitsForGuest, { kind: "waitUntilReady", serverId, isResumed: true })],
      "rollBack",
    ),
    ...toSteps([
      growsNow ? toOperations(serverId, filterByPhase(diffTarget(snapshot, update), "resize", "afterRollout")) : [],
    ]),
    ...toSteps(planCommit(snapshot, update, !source.hasBeenReady)),
    ...(diff.update ? [] : [planAnalysis(snapshot, update)]),
  ];
}

/** Takes a replica that leaves the set out of service. The delete of its child resources follows the rollout. */
export function planReplicaTermination(snapshot: SetSnapshot, servers: readonly ManagedServer[]): Step[] {
  return servers.flatMap((server) => {
    const { id: serverId } = server;
    const verify: Operation = { kind: "verifyRole", serverId, recheckBudget: true };
    const hook = includeIf<Operation>(
      snapshot.config.spec.beforeStop,
      { kind: "callHook", serverId, event: "beforeStop", mustSucceed: false },
      verify,
    );
    return [
      ...toSteps([[{ kind: "drainTargets", serverId }, verify, ...hook]], "resume"),
      ...toSteps([[{ kind: "stopServer", serverId }]]),
    ];
  });
}
