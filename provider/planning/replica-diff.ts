// Compares a desired replica with the observed one, and decides which server and boot volume it ends on.

import type { Action } from "../../spec/scalars";
import { type DisruptionLevel, getMaxDisruptionLevel, type Path } from "../../spec/schema";
import { getBudget } from "../../spec/templates";
import { diffBootVolumeStorage } from "../handlers/boot-volume";
import { buildChange, describeProperty } from "../handlers/handler";
import { diffServerPlacement } from "../handlers/server";
import type { Cause, Change, Reason } from "../model/change";
import { isCube, isDas } from "../model/cloud";
import { isPinnedImage, type SetConfig } from "../model/config";
import {
  getCurrentBootVolume,
  isAttachedElsewhere,
  type ManagedBootVolume,
  type ManagedServer,
  type ObservedReplica,
} from "../model/replica";
import { getReplica, type NetworkContext, type SetSnapshot } from "../model/snapshot";
import { getShortId, isRetired, LABELS } from "../state/tags";
import { type DesiredReplica, getDesiredReplica } from "./desired";
import { diffServerInPlace } from "./in-place-changes";
import { matchesDevices } from "./revision";
import { getRecency } from "./revision-history";

/** Work that is required although nothing differs. */
export interface ForcedAction {
  cause: "replace" | "healing" | "notReady";
  restart?: boolean;
  /** The boot volume and the server to replace. The action is complete once the replica has left them. */
  bootVolumeId?: string;
  serverId?: string;
}

export interface ReplicaDiff {
  desired: DesiredReplica;
  observed: ObservedReplica;
  /** Why the replica needs a new server, a new boot volume, or a reboot that nothing else causes. */
  newServerReasons: Reason[];
  newBootReasons: Reason[];
  restartCauses: Cause[];
  /** The server that it ends on and the volume that it runs from, where they exist already. */
  targetServer?: ManagedServer;
  bootVolume?: ManagedBootVolume;
  /** Its other servers that have no use. */
  staleServers: ManagedServer[];
  /** The changes to its current server. */
  changes: Change[];
  update?: "change" | "stop";
  /** The update was requested for this replica, and does not only follow from the template. */
  isRequested: boolean;
  /** The minimal action that the update must take, even if it is interrupted after the last difference is gone. */
  pendingAction?: "RESTART" | "REPLACE";
  level: DisruptionLevel;
}

const diffCache = new WeakMap<ObservedReplica, { network: NetworkContext; forced?: ForcedAction; diff: ReplicaDiff }>();

export function getAction(level: DisruptionLevel): Action {
  if (level === "none" || level === "live") return level === "none" ? "NONE" : "REFRESH";
  return level === "disruptive" || level === "reboot" ? "RESTART" : "REPLACE";
}

export function getImageReference({ persisted }: SetConfig, imageId: string | undefined): string | undefined {
  return Object.entries(persisted.images).find(([, image]) => isPinnedImage(image, imageId))?.[0] ?? imageId;
}

export function needsNewBootVolume({ newServerReasons, newBootReasons }: ReplicaDiff): boolean {
  return newServerReasons.length + newBootReasons.length > 0;
}

/** These are deleted before the rollout. A replaced Cube holds a previous boot volume, so it waits for the cleanup. */
export function listBlockingServers({ staleServers, observed }: ReplicaDiff): ManagedServer[] {
  return staleServers.filter(
    (server) => !isCube(server) || server.running || server.generation > Number(observed.server?.generation),
  );
}

/** Returns why the replica cannot run from `volume` on `server`. */
function diffBootSource(
  config: SetConfig,
  desired: DesiredReplica,
  observed: ObservedReplica,
  volume: ManagedBootVolume,
  server: ManagedServer | undefined,
): Change[] {
  const [from, to] = [volume.revision, desired.revision];
  const differences: [differs: boolean, path: Path, reason: Reason][] = [
    [
      from.image !== to.image && !isPinnedImage(desired.image, volume.image),
      ["bootVolume", "image"],
      describeProperty("image", getImageReference(config, volume.image), desired.bootVolume.image),
    ],
    [from.userData !== to.userData, ["bootVolume", "userData"], { kind: "userData" }],
    [from.login !== to.login, ["bootVolume", "sshKeys"], { kind: "login" }],
    [
      !matchesDevices(volume, desired, observed, server),
      ["pciSlots"],
      { kind: desired.dataVolumes.some(({ mount }) => mount) ? "devices" : "pciSlots" },
    ],
    [desired.hasRebuildValue && from.rebuild !== to.rebuild, ["replicaOverrides", 0, "rebuild"], { kind: "rebuild" }],
  ];
  return [
    ...differences.flatMap(([differs, path, reason]) => (differs ? buildChange("boot", path, reason, []) : [])),
    ...diffBootVolumeStorage(desired.bootVolume, volume),
  ];
}

/** Finds a volume that an earlier run has created, or that a revert can return to. */
function findReusableBootVolume(
  config: SetConfig,
  desired: DesiredReplica,
  observed: ObservedReplica,
  target: ManagedServer | undefined,
  minVersion: number,
): ManagedBootVolume | undefined {
  const zone = desired.bootVolume.availabilityZone ?? desired.zone;
  const acceptsAnyZone = zone === "AUTO" || (target !== undefined && target === observed.server);
  const usable = observed.bootVolumes.filter(
    (volume) =>
      volume.id !== observed.server?.bootVolumeId &&
      volume.version >= minVersion &&
      !(minVersion > 0 && isRetired(volume)) &&
      volume.size <= (desired.bootVolume.size ?? Infinity) &&
      (!isDas(volume) || (target !== undefined && volume.serverId === target.id)) &&
      !(LABELS.failed in volume.labels) &&
      !isAttachedElsewhere(observed, volume) &&
      (acceptsAnyZone || volume.availabilityZone === zone || volume.availabilityZone === "AUTO") &&
      diffBootSource(config, desired, observed, volume, target).length === 0,
  );
  const getRank = ({ id, labels }: ManagedBootVolume): number =>
    Number(id === target?.bootVolumeId) * 2 + Number(LABELS.owner in labels);
  return usable.sort((a, b) => getRank(b) - getRank(a) || getRecency(b) - getRecency(a) || b.version - a.version)[0];
}

/** Returns `minimalAction` if it applies, or what an interrupted update still has to do for it. */
function getPendingAction(
  { spec }: SetConfig,
  { checkpoint }: ObservedReplica,
  server: ManagedServer,
  changes: readonly Change[],
): ReplicaDiff["pendingAction"] {
  const { minimalAction } = spec.updatePolicy;
  if (minimalAction !== "RESTART" && minimalAction !== "REPLACE") return undefined;
  const hasSwapped =
    server.bootVolumeId !== undefined && getShortId(server.bootVolumeId) !== checkpoint?.bootVolumeShortId;
  if (checkpoint) return hasSwapped ? undefined : checkpoint.pendingAction;
  return server.hasBeenReady && changes.some(({ phase }) => phase !== "tagging") ? minimalAction : undefined;
}

function diffExistingReplica(
  snapshot: SetSnapshot,
  desired: DesiredReplica,
  observed: ObservedReplica,
  server: ManagedServer,
  forced?: ForcedAction,
): ReplicaDiff {
  const { config } = snapshot;
  const { spec, persisted } = config;
  const current = getCurrentBootVolume(observed);
  // An interrupted swap may have detached it already.
  const previous = server.bootVolumeId
    ? current
    : observed.bootVolumes.find(({ id }) => getShortId(id) === observed.checkpoint?.bootVolumeShortId);
  const inPlaceChanges = diffServerInPlace({ snapshot, desired, observed, server, bootVolume: current });
  const pendingAction = getPendingAction(config, observed, server, inPlaceChanges);
  const forcedBootReasons: Reason[] = [
    ...(forced && previous && forced.bootVolumeId === previous.id ? [{ kind: forced.cause }] : []),
    ...(pendingAction === "REPLACE" ? [{ kind: "minimalReplace" as const }] : []),
  ];
  const mismatches: Reason[] = current
    ? diffBootSource(config, desired, observed, current, server).map(({ reason }) => reason)
    : [{ kind: server.bootVolumeId ? "unmanagedBootVolume" : "missingBootVolume" }];
  const newBootReasons = mismatches.length > 0 ? mismatches : forcedBootReasons;

  const isServerForced = forced?.serverId === server.id;
  const newServerReasons = [
    ...diffServerPlacement(desired.server, server).map(({ reason }) => reason),
    ...(isServerForced ? [{ kind: forced.cause }] : []),
  ];
  const minVersion = forcedBootReasons.length > 0 || isServerForced ? (previous?.version ?? -1) + 1 : 0;
  const findBootVolume = (target: ManagedServer | undefined): ManagedBootVolume | undefined =>
    findReusableBootVolume(config, desired, observed, target, minVersion);
  const canGetBootVolume = (target: ManagedServer): boolean => !isCube(target) || findBootVolume(target) !== undefined;
  if (newServerReasons.length === 0 && newBootReasons.length > 0 && !canGetBootVolume(server))
    newServerReasons.push({ kind: "cube" });
  const strategy = getBudget(spec, persisted.replicas).maxSurge > 0 ? "maxSurge" : spec.updateStrategy;
  if (
    newServerReasons.length === 0 &&
    current &&
    newBootReasons.length > 0 &&
    strategy !== "createBeforeDestroyBootVolume"
  )
    newServerReasons.push({ kind: strategy });

  const isUsable = (other: ManagedServer): boolean =>
    other.generation > server.generation &&
    diffServerPlacement(desired.server, other).length === 0 &&
    canGetBootVolume(other);
  const targetServer = newServerReasons.length > 0 ? observed.servers.find(isUsable) : server;
  const keepsBootVolume = newServerReasons.length + newBootReasons.length === 0;
  const bootVolume = keepsBootVolume ? current : findBootVolume(targetServer);

  const isRestartRequested =
    server.hasBeenReady && Object.entries(desired.restartLabels).some(([key, digest]) => server.labels[key] !== digest);
  const restartCauses: Cause[] = [];
  if (isRestartRequested) restartCauses.push("restart");
  if (forced?.restart) restartCauses.push(forced.cause);
  else if (observed.checkpoint?.needsReboot && desired.running) restartCauses.push("notReady");
  if (pendingAction === "RESTART" && keepsBootVolume) restartCauses.push("minimalRestart");

  const moveIntoUpdate = (change: Change): Change =>
    pendingAction && change.phase !== "tagging" && change.phase !== "afterReady"
      ? { ...change, phase: "duringUpdate" }
      : change;
  const changes = (keepsBootVolume ? inPlaceChanges : diffServerInPlace({ snapshot, desired, observed, server })).map(
    moveIntoUpdate,
  );
  const level = getMaxDisruptionLevel([
    ...changes.map((change) => (change.phase === "tagging" ? "none" : change.level)),
    restartCauses.length > 0 ? "reboot" : "none",
    newBootReasons.length > 0 ? "bootVolume" : "none",
    newServerReasons.length > 0 ? "server" : "none",
  ]);
  const stops = server.running && !desired.running;
  const needsUpdate = (level !== "none" && level !== "live") || server.running !== desired.running;
  return {
    desired,
    observed,
    newServerReasons,
    newBootReasons,
    restartCauses,
    targetServer,
    bootVolume,
    // The server before a serving replacement stays until that one is committed, unless its boot volume may be needed.
    staleServers: observed.servers.filter(
      (other) =>
        other !== server && other !== targetServer && (server.hasBeenReady || !other.hasBeenReady || !keepsBootVolume),
    ),
    changes,
    update: needsUpdate ? (stops ? "stop" : "change") : undefined,
    isRequested:
      stops ||
      isRestartRequested ||
      forced !== undefined ||
      [...newBootReasons, ...changes.map(({ reason }) => reason)].some(
        ({ kind }) => kind === "rebuild" || kind === "restoreDataVolume",
      ),
    pendingAction,
    level: getMaxDisruptionLevel([level, stops ? "reboot" : "none", needsUpdate ? "live" : "none"]),
  };
}

export function diffReplica(snapshot: SetSnapshot, index: number, forced?: ForcedAction): ReplicaDiff {
  const observed = getReplica(snapshot, index);
  const cached = diffCache.get(observed);
  if (cached?.network === snapshot.network && cached.forced === forced) return cached.diff;
  const desired = getDesiredReplica(snapshot, observed);
  const diff: ReplicaDiff = observed.server
    ? diffExistingReplica(snapshot, desired, observed, observed.server, forced)
    : {
        ...{
          desired,
          observed,
          newServerReasons: [],
          newBootReasons: [],
          restartCauses: [],
          staleServers: [],
          changes: [],
        },
        bootVolume: findReusableBootVolume(snapshot.config, desired, observed, undefined, 0),
        isRequested: false,
        level: "live",
      };
  diffCache.set(observed, { network: snapshot.network, forced, diff });
  return diff;
}
