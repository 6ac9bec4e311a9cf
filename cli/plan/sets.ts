// The review of one set, from the engine's steps for its resources.
import { type Estimate, estimatePlan } from "../../provider/report/estimate";
import type { Loss, PlanReport, PlanStep, UserDataDiff } from "../../spec/reports";
import { getDisruptionLevel } from "../../spec/schema";
import { assumeUnchanged, findUnknownPaths, hasUnknown } from "../../spec/unknown";
import { isObject, PLAN_TYPE, parseUrn, ROLLOUT_TYPE } from "../resources";
import { buildDeletionReport } from "./deletion";
import type { EngineStep } from "./preview";
import { getPreviousState } from "./previous-state";
import { getMaxSeverity, getSeverity, LOSS_SEVERITIES, SEVERITIES, type Severity } from "./severity";
import { computeTotals, countLosses, type ReviewStep, type Totals } from "./totals";

export interface SetReview extends Required<Omit<PlanReport, "steps" | "parallelism">> {
  urn: string;
  steps: ReviewStep[];
  /** The whole set is deleted. */
  deleted: boolean;
  /** Why the steps cannot be relied on. */
  unknown?: string;
  /** The maximum severity of the steps that this change causes, deferred ones included. */
  worstAction: Severity;
  totals: Totals;
  /** Null without similar earlier runs. */
  estimate: Estimate | null;
}

interface ReportResult {
  report: PlanReport;
  unknown?: string;
}

function isStringList(value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

function isLoss(loss: Partial<Loss> | null): boolean {
  return Object.hasOwn(LOSS_SEVERITIES, String(loss?.kind)) && typeof loss?.resource === "string";
}

function isStep(step: Partial<PlanStep> | null): boolean {
  const { replica, role = "", held = "", action, changes, reboots, losesBootDisk, losses } = step ?? {};
  return (
    isStringList([replica, role, held]) &&
    [...SEVERITIES, "CREATE"].includes(String(action)) &&
    isStringList(changes) &&
    (reboots === 0 || reboots === 1 || reboots === "may") &&
    typeof losesBootDisk === "boolean" &&
    Array.isArray(losses) &&
    losses.every(isLoss)
  );
}

function isReport(value: unknown): value is PlanReport {
  if (!isObject(value) || !Array.isArray(value.steps)) return false;
  const { set, active, kept, warnings, exposures = [], userDataDiffs = [] } = value;
  const isDiff = (diff: Partial<UserDataDiff> | null): boolean => [[diff?.replicas], diff?.lines].every(isStringList);
  return (
    [[set, active], kept, warnings, exposures].every(isStringList) &&
    value.steps.every(isStep) &&
    Array.isArray(userDataDiffs) &&
    userDataDiffs.every(isDiff)
  );
}

function isChanged(step: EngineStep | undefined): boolean {
  return step?.newState !== undefined && step.op !== "same";
}

/** A replaced resource also has a step that deletes its old copy. */
function findStep(steps: readonly EngineStep[], type: string): EngineStep | undefined {
  const matches = steps.filter(({ urn }) => parseUrn(urn).type === type);
  return matches.findLast(({ newState }) => newState) ?? matches.at(-1);
}

function hasDisruptiveUnknowns(spec: unknown): boolean {
  return findUnknownPaths(spec).some((path) => getDisruptionLevel(path) !== "none");
}

function readReport(name: string, steps: readonly EngineStep[], plan?: EngineStep, rollout?: EngineStep): ReportResult {
  const empty: PlanReport = { set: name, active: "not known", steps: [], kept: [], warnings: [] };
  const { report: planned, spec } = plan?.newState?.inputs ?? {};
  // Rollout has its own report when `--replace`, `--target` or `--exclude` changes the plan.
  const amended = isChanged(rollout) ? rollout?.newState?.inputs?.report : undefined;

  if (!isChanged(plan) && amended === undefined) {
    if (steps.some((step) => step.op !== "same" && step !== rollout && step !== plan))
      return { report: empty, unknown: "its child resources change, but this preview excludes its Plan" };
    // A Plan that a flag excluded still has the report of the last update, whose steps have been applied.
    const isCurrent = isReport(planned) && planned.steps.every(({ held }) => held);
    return { report: isCurrent ? { ...planned, exposures: [], userDataDiffs: [] } : empty };
  }
  // Only Plan has the previous user data.
  const userDataDiffs = isChanged(plan) && isObject(planned) ? planned.userDataDiffs : undefined;
  const report = isObject(amended) ? { ...amended, userDataDiffs } : (amended ?? planned);
  if (!isReport(report))
    return { report: empty, unknown: "its plan cannot be read; use the release of serverset that the program uses" };
  const isNew = plan?.op === "create" && isObject(spec) && !spec.adopt;
  // The provider reads IONOS only if each unknown has a previous value.
  if (!isNew && hasUnknown(assumeUnchanged(spec, plan?.oldState?.inputs?.spec)))
    return { report, unknown: "it depends on values that are not known yet" };
  if (report !== planned && isChanged(plan) && !isNew && hasDisruptiveUnknowns(spec))
    return { report, unknown: "this run's flags change it, and it depends on values that are not known yet" };
  return { report };
}

function toReviewStep(step: PlanStep, hasUnknowns: boolean): ReviewStep {
  const mayLoseBootVolume = step.action === "REPLACE" && (hasUnknowns || step.reboots === "may");
  return {
    ...step,
    losesBootDisk: step.losesBootDisk || (mayLoseBootVolume && "may"),
    losesDataDisks: countLosses([step], "deletedDataVolume"),
  };
}

/** `steps` are those of the set's Plan, child resources and Rollout. */
export function reviewSet(urn: string, steps: readonly EngineStep[]): SetReview {
  const [plan, rollout] = [findStep(steps, PLAN_TYPE), findStep(steps, ROLLOUT_TYPE)];
  const spec = plan?.newState?.inputs?.spec;
  const previous = getPreviousState(urn, steps);
  const deleted = plan?.op === "delete";
  const { report, unknown }: ReportResult = deleted
    ? { report: buildDeletionReport(previous) }
    : readReport(previous.name, steps, plan, rollout);

  const hasUnknowns = hasDisruptiveUnknowns(spec);
  const reviewSteps = report.steps.map((step) => toReviewStep(step, hasUnknowns));
  const dataVolumeCount = previous.dataVolumes.length + previous.retainedVolumes.length;
  // A deferred step is applied later with no further review, so it counts against the run that changes the set.
  const countsDeferred = isChanged(plan) && !(isObject(spec) && spec.observeOnly === true);
  return {
    set: report.set,
    urn,
    active: report.active,
    deleted,
    unknown,
    worstAction: getMaxSeverity(report.steps.filter(({ held }) => countsDeferred || !held).map(getSeverity)),
    steps: reviewSteps,
    kept: report.kept,
    warnings: report.warnings,
    exposures: report.exposures ?? [],
    userDataDiffs: report.userDataDiffs ?? [],
    totals: computeTotals(reviewSteps, Math.max(dataVolumeCount, report.kept.length)),
    estimate: (!deleted && !unknown && !hasUnknowns && estimatePlan(report, previous.history)) || null,
  };
}
