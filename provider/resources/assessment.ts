// Observes what a plan depends on, and plans. It writes nothing.

import type { PlanReport } from "../../spec/reports";
import type { ValidationError } from "../../spec/validate";
import type { DatacenterClient } from "../clients/ionos/datacenter";
import { isCube } from "../model/cloud";
import { withPersisted } from "../model/config";
import { isOff } from "../model/replica";
import { listDesiredIndexes, type SetSnapshot } from "../model/snapshot";
import { type CapacitySource, readCapacity } from "../observation/capacity";
import type { SetObserver } from "../observation/observer";
import { diffBalancers } from "../planning/balancers";
import { listRemovedIndexes } from "../planning/cleanup";
import { findSuccessorImage } from "../planning/images";
import { listImageReferences } from "../planning/persisted-state";
import {
  defersBootVolume,
  isAdopting,
  mayNeedRebootToRecover,
  type PlanningContext,
  planForcedActions,
} from "../planning/policies";
import { runPreflight } from "../planning/preflight";
import { needsCapacity, validateReplicaCapacity } from "../planning/preflight/capacity";
import { computeGrowth, listQuotaWarnings } from "../planning/preflight/quota";
import { getSteadyRegistration, planReplicas, planSet, planTerminations, type SetPlan } from "../planning/set-plan";
import { listNotes } from "../report/notes";
import { buildReport } from "../report/plan";
import { findDesiredDataVolume } from "../state/tags";
import { getOwnerId } from "../state/writer-token";
import { addSnapshotPruning } from "./snapshot-pruning";

export interface Assessment {
  context: PlanningContext;
  plan: SetPlan;
  report: PlanReport;
  errors: ValidationError[];
  /** Those of `errors` whose cause may end by itself. */
  transientErrors: ValidationError[];
  hasWrites: boolean;
  /** `up` would write, or wait. */
  hasWork: boolean;
}

/** The reads that one `check` needs at most once. */
export type Catalog = Pick<DatacenterClient, "listImages"> & CapacitySource;

export function createPlanningContext(
  snapshot: SetSnapshot,
  previousIndexes: readonly number[] = [],
  removedLanNames: string[] = [],
): PlanningContext {
  return {
    nowMs: Date.now(),
    plannedAtMs: Date.now(),
    forcedActions: new Map(),
    skippedIndexes: new Set(),
    removedIndexes: listRemovedIndexes(snapshot, previousIndexes),
    removedLanNames,
    isAdopting: isAdopting(snapshot),
  };
}

/** IONOS deletes public images, which must show before any replica is disrupted. An alias is then pinned again. */
async function checkImages(
  observer: SetObserver,
  context: PlanningContext,
  catalog: Catalog,
): Promise<{ errors: ValidationError[]; warnings: string[] }> {
  const { config } = observer.snapshot;
  const plans = planReplicas(observer.snapshot, context).filter(({ isExcluded }) => !isExcluded);
  const required = plans.flatMap(({ deferral, diff: { desired, observed, bootVolume } }) => [
    ...(defersBootVolume(deferral) || bootVolume ? [] : [desired.bootVolume.image]),
    ...desired.dataVolumes.flatMap((volume) =>
      volume.snapshot && !findDesiredDataVolume(observed, volume) ? volume.snapshot : [],
    ),
  ]);
  // Auto-healing creates a boot volume only if its restart does not help.
  const needed = new Set([
    ...required,
    ...plans.flatMap(({ forced, diff }) => (forced ? diff.desired.bootVolume.image : [])),
  ]);
  const images = { ...config.persisted.images };
  const existing = needed.size > 0 ? await catalog.listImages(Object.values(images).map(({ id }) => id)) : [];
  const errors: ValidationError[] = [];
  const warnings: string[] = [];
  for (const [reference, path] of listImageReferences(config.spec)) {
    const pinned = images[reference];
    if (!pinned || !needed.has(reference) || existing.some(({ id }) => id === pinned.id)) continue;
    const successor = findSuccessorImage(reference, pinned, config.persisted.location, existing);
    const text = `"${reference}" was resolved to ${pinned.name} (${pinned.id}), which IONOS no longer has`;
    if (successor) {
      images[reference] = successor;
      warnings.push(`${text}. New volumes get its current image, ${successor.name}; no replica is updated for that.`);
    } else if (required.includes(reference))
      errors.push({ path, reason: `${text}, and a volume has to be created from it. Give one that exists.` });
  }
  for (const [reference, path] of listImageReferences(config.spec)) {
    const { kind, id = "" } = images[reference] ?? {};
    const state =
      kind === "snapshot" && required.includes(reference) && (await observer.datacenter.getSnapshot(id))?.state;
    if (state && state !== "complete")
      errors.push({ path, reason: `the snapshot "${reference}" is ${state}. Give one that is complete.` });
  }
  if (warnings.length > 0) observer.cache.setConfig(withPersisted(config, { images }));
  return { errors, warnings };
}

/** Guests are probed only where their health decides something. */
function listIndexesToProbe(snapshot: SetSnapshot, context: PlanningContext): number[] {
  const { autoHealing, waitFor } = snapshot.config.spec;
  const plans = planReplicas(snapshot, context);
  const terminations = planTerminations(snapshot);
  const needsAll =
    autoHealing ||
    waitFor === "STABLE" ||
    waitFor === "UPDATED" ||
    terminations.length > 0 ||
    plans.some(({ diff }) => diff.update && !isOff(diff.observed)) ||
    diffBalancers(snapshot, getSteadyRegistration(snapshot, context)).length > 0;
  if (!needsAll) return plans.flatMap(({ index, diff }) => (mayNeedRebootToRecover(diff) ? index : []));
  return [
    ...listDesiredIndexes(snapshot),
    ...terminations.flatMap(({ index, servers }) => (servers[0]?.hasBeenReady ? [] : index)),
  ];
}

/** Expects the role to have been read. */
export async function assessSet(
  observer: SetObserver,
  given: PlanningContext,
  catalog: Catalog = observer.datacenter,
): Promise<Assessment> {
  await observer.probeReplicas(listIndexesToProbe(observer.snapshot, given));
  const context = { ...given, forcedActions: planForcedActions(observer.snapshot, given) };
  const images = await checkImages(observer, context, catalog);
  const { snapshot } = observer;
  const { spec, salt } = snapshot.config;
  const plan = planSet(snapshot, context);
  const { errors, transientErrors, warnings } = runPreflight(snapshot, plan, context);
  const growth = computeGrowth(snapshot, plan);
  const limited = plan.replicas.flatMap(({ diff, isExcluded }) => (!isExcluded && needsCapacity(diff) ? diff : []));
  const hasNewCube = limited.some(({ desired, targetServer }) => isCube(desired.server) && !targetServer);
  const capacity = growth || limited.length > 0 ? await readCapacity(catalog, hasNewCube) : {};
  const quotaWarnings = growth && capacity.limits ? listQuotaWarnings(growth, capacity.limits) : [];
  errors.push(...limited.flatMap((diff) => validateReplicaCapacity(snapshot.config, diff, capacity)));
  const replicaReport = buildReport(snapshot, plan, context, [
    ...images.warnings,
    ...warnings,
    ...listNotes(snapshot, plan, context),
    ...quotaWarnings,
  ]);
  const report = await addSnapshotPruning(replicaReport, observer, plan);

  const changesOwner =
    (observer.cache.writerToken?.ownerId ?? getOwnerId(salt)) !== getOwnerId(salt) || context.isAdopting;
  const hasWrites =
    !spec.observeOnly && (snapshot.pendingRequestCount > 0 || changesOwner || report.steps.some(({ held }) => !held));
  const isUnstable = plan.replicas.some(({ isRequired, health }) => isRequired && health !== "ready");
  const waits =
    spec.waitFor === "UPDATED" ? isUnstable || report.steps.length > 0 : spec.waitFor === "STABLE" && isUnstable;
  return {
    context,
    plan,
    report,
    errors: [...errors, ...transientErrors, ...images.errors],
    transientErrors,
    hasWrites,
    hasWork: hasWrites || (waits && !spec.observeOnly),
  };
}
