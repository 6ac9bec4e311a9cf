// Why a replica's update is deferred to a later run, and which replicas get one although nothing differs.
import { DISRUPTION_LEVELS } from "../../spec/schema";
import { ACTIONS } from "../../spec/set-rules";
import type { SetConfig } from "../model/config";
import { isOff, type ManagedServer } from "../model/replica";
import { listDesiredIndexes, type SetSnapshot } from "../model/snapshot";
import { LABELS } from "../state/tags";
import { getHealth } from "./phase";
import { diffReplica, type ForcedAction, type ReplicaDiff } from "./replica-diff";
import { formatNextOpening, isOpen } from "./windows";

/** What planning needs to know of the command, beyond the snapshot. */
export interface PlanningContext {
  readonly nowMs: number;
  /** When the command made its plan. */
  readonly plannedAtMs: number;
  readonly forcedActions: ReadonlyMap<number, ForcedAction>;
  /** The replicas that `--exclude` or `--target` leave out. */
  readonly skippedIndexes: ReadonlySet<number>;
  /** The replicas and LANs whose child resources the engine deletes after the rollout. */
  readonly removedIndexes: ReadonlySet<number>;
  readonly removedLanNames: readonly string[];
  readonly isAdopting: boolean;
}

export type Deferral =
  { kind: "observeOnly" | "excluded" | "adopting" | "opportunistic" } | { kind: "window"; nextOpening: string };

export type HealingRefusal =
  | { kind: "unreachable" | "unknownRole" | "restartNotAllowed" }
  | { kind: "majorityFails"; unhealthyCount: number; runningCount: number }
  | { kind: "initialDelay"; indexes: number[] };

export function isAdopting({ config, inventory }: SetSnapshot): boolean {
  return Object.entries(config.persisted.adopted).some(
    ([id, tag]) =>
      (inventory.servers.has(id) || inventory.volumes.has(id)) && inventory.labels.get(id)?.[LABELS.owner] !== tag,
  );
}

export function allowsAction({ spec }: SetConfig, action: (typeof ACTIONS)[number]): boolean {
  return ACTIONS.indexOf(spec.updatePolicy.mostDisruptiveAllowedAction) >= ACTIONS.indexOf(action);
}

/** A replica that has recovered needs no repair. */
export function getForcedAction(
  snapshot: SetSnapshot,
  index: number,
  context: PlanningContext,
): ForcedAction | undefined {
  const forced = context.forcedActions.get(index);
  return forced?.cause === "replace" || snapshot.health.get(index)?.health !== "ready" ? forced : undefined;
}

/** Returns why nothing at all is written for a replica. */
export function getExclusion({ spec }: SetConfig, index: number, context: PlanningContext): Deferral | undefined {
  if (spec.observeOnly) return { kind: "observeOnly" };
  return context.skippedIndexes.has(index) ? { kind: "excluded" } : undefined;
}

/** A window defers only the reboot, so its update gets the new boot volume ahead. */
export function defersBootVolume(deferral: Deferral | undefined): boolean {
  return deferral !== undefined && deferral.kind !== "window";
}

/** An unfinished replica that passes its check is committed first, and then waits for its update like any healthy one. */
export function canCommitFirst(snapshot: SetSnapshot, diff: ReplicaDiff): boolean {
  // Only the checkpoint shows that these need a reboot, and a commit would clear it.
  const needsCheckpoint =
    diff.pendingAction ||
    diff.changes.some(({ reason, requiresStop }) => reason.kind === "detachBootVolume" && requiresStop);
  return getHealth(snapshot, diff.observed.index) === "ready" && diff.desired.running && !needsCheckpoint;
}

/** Returns why a replica's update is deferred. Unless it is excluded, its live changes are still applied. */
export function getDeferral(snapshot: SetSnapshot, diff: ReplicaDiff, context: PlanningContext): Deferral | undefined {
  const { spec } = snapshot.config;
  const { observed } = diff;
  const exclusion = getExclusion(snapshot.config, observed.index, context);
  if (exclusion || !diff.update) return exclusion;
  if (context.isAdopting) return { kind: "adopting" };
  if (isOff(observed) || !(observed.server?.hasBeenReady || canCommitFirst(snapshot, diff))) return undefined;
  const isBroken = getHealth(snapshot, observed.index) === "broken";
  if (observed.checkpoint && isBroken) return undefined;
  if (spec.autoHealing?.outsideWindows && getForcedAction(snapshot, observed.index, context)?.cause === "healing")
    return undefined;
  const { type, maintenanceWindows: windows = [] } = spec.updatePolicy;
  // A window that opens during the run does not count, because the plan has shown the update as deferred.
  const closedAtMs = [context.plannedAtMs, context.nowMs].find((ms) => !isOpen(windows, ms));
  if (closedAtMs !== undefined) return { kind: "window", nextOpening: formatNextOpening(windows, closedAtMs) };
  // A NIC or a rule that this run restores may be all that a broken replica lacks.
  const needsRepair = isBroken && !hasLiveNicChange(diff);
  return type === "OPPORTUNISTIC" && !diff.isRequested && !needsRepair ? { kind: "opportunistic" } : undefined;
}

/** Returns whether an update is only the restart that auto-healing tries first, which leaves nothing to roll back. */
export function isHealingRestart({ level, restartCauses, changes }: ReplicaDiff): boolean {
  return level === "reboot" && restartCauses.includes("healing") && changes.every((change) => change.level === "live");
}

export function getLastChangeMs(server: ManagedServer | undefined): number {
  return Math.max(server?.createdAtMs ?? 0, server?.changedAtMs ?? 0);
}

export function hasLiveNicChange({ changes }: ReplicaDiff): boolean {
  return changes.some(({ resource, phase }) => phase === "beforeRollout" && resource.startsWith("nic/"));
}

/** More RAM, a larger volume or another LAN may repair a guest that never became ready, but only with a boot. */
export function mayNeedRebootToRecover({ observed, level, update, changes }: ReplicaDiff): boolean {
  const { server, checkpoint } = observed;
  const rebootsAnyway = DISRUPTION_LEVELS.indexOf(level) >= DISRUPTION_LEVELS.indexOf("reboot");
  if (isOff(observed) || rebootsAnyway || (server?.hasBeenReady && !checkpoint)) return false;
  return (
    update !== undefined || changes.some(({ phase }) => phase === "resize" || (phase === "afterRollout" && !checkpoint))
  );
}

/** Returns the replicas that auto-healing restarts, and why it leaves out any that are unhealthy. */
export function planHealing(snapshot: SetSnapshot, nowMs: number): { indexes: number[]; refusal?: HealingRefusal } {
  const { config, health, role } = snapshot;
  const { autoHealing } = config.spec;
  if (!autoHealing) return { indexes: [] };
  const running = listDesiredIndexes(snapshot)
    .map((index) => diffReplica(snapshot, index))
    .filter(({ desired, observed }) => desired.running && !isOff(observed));
  const unhealthy = running.filter(({ desired }) => getHealth(snapshot, desired.index) !== "ready");
  const refuse = (refusal?: HealingRefusal): { indexes: number[]; refusal?: HealingRefusal } => ({
    indexes: [],
    refusal,
  });
  if (unhealthy.length === 0) return refuse();
  if (unhealthy.length === running.length && !unhealthy.some(({ desired }) => health.get(desired.index)?.reportsError))
    return refuse({ kind: "unreachable" });
  if (unhealthy.length * 2 > running.length)
    return refuse({ kind: "majorityFails", unhealthyCount: unhealthy.length, runningCount: running.length });
  if (role.activeIndex === undefined) return refuse({ kind: "unknownRole" });
  if (!allowsAction(config, "RESTART")) return refuse({ kind: "restartNotAllowed" });
  // A NIC or a rule that this run restores may be all that a replica lacks.
  const candidates = unhealthy.filter((diff) => !hasLiveNicChange(diff)).map(({ observed }) => observed);
  const { due = [], recent = [] } = Object.groupBy(candidates, ({ server }) =>
    nowMs - getLastChangeMs(server) >= autoHealing.initialDelaySeconds * 1000 ? "due" : "recent",
  );
  const refusal: HealingRefusal | undefined =
    recent.length > 0 ? { kind: "initialDelay", indexes: recent.map(({ index }) => index) } : undefined;
  return { indexes: due.map(({ index }) => index), refusal };
}

/** Adds the repairs that the replicas' health calls for to the `--replace` requests of `context`. */
export function planForcedActions(snapshot: SetSnapshot, context: PlanningContext): Map<number, ForcedAction> {
  const actions = new Map([...context.forcedActions].filter(([, { cause }]) => cause === "replace"));
  const healedIndexes = planHealing(snapshot, context.nowMs).indexes;
  for (const index of listDesiredIndexes(snapshot).filter((index) => !actions.has(index))) {
    const diff = diffReplica(snapshot, index);
    if (
      getHealth(snapshot, index) === "broken" &&
      mayNeedRebootToRecover(diff) &&
      !getExclusion(snapshot.config, index, context)
    )
      actions.set(index, { cause: "notReady", restart: true });
    else if (
      healedIndexes.includes(index) &&
      (!diff.update || getDeferral(snapshot, diff, { ...context, forcedActions: actions }))
    )
      actions.set(index, { cause: "healing", restart: true });
  }
  return actions;
}
