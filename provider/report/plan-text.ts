// A plan report as the log shows it.
import type { PlanReport, PlanStep, ReplicaRole } from "../../spec/reports";
import { formatPath, getDisruptionLevel, getMaxDisruptionLevel, type Path } from "../../spec/schema";
import { ACTIONS } from "../../spec/set-rules";
import { getAction } from "../planning/replica-diff";
import { formatList } from "./format";
import { buildStep, STOP } from "./plan";
import type { SecretMasker } from "./secrets";

/** Adds what values that are not known yet may cause. `roles` are those of the existing replicas, in order. */
export function addUnknowns(
  report: PlanReport,
  unknowns: readonly Path[],
  roles: ReadonlyMap<string, ReplicaRole>,
): PlanReport {
  const paths = unknowns.filter((path) => getDisruptionLevel(path) !== "none");
  if (paths.length === 0) return report;
  const level = getMaxDisruptionLevel(paths.map((path) => getDisruptionLevel(path)));
  const steps = [...report.steps];
  for (const [replica, role] of roles) {
    const position = steps.findIndex((step) => step.replica === replica && !step.held);
    const step = (position >= 0 && steps.splice(position, 1)[0]) || buildStep(replica, "NONE", [], role);
    steps.push({
      ...step,
      action: ACTIONS.findLast((action) => action === step.action || action === getAction(level)) ?? step.action,
      changes: [...step.changes, `${formatList(paths.map(formatPath), 3)} not known yet`],
      reboots: step.reboots === 0 && level !== "live" ? "may" : step.reboots,
    });
  }
  return { ...report, steps };
}

export function maskReport(report: PlanReport, masker: SecretMasker): PlanReport {
  const { set, active, steps, kept, warnings, exposures, userDataDiffs, parallelism } = report;
  const mask = (text: string): string => masker.maskText(text);
  const maskStep = (step: PlanStep): PlanStep => ({
    ...step,
    replica: mask(step.replica),
    changes: step.changes.map(mask),
    losses: step.losses.map((loss) => ({ ...loss, resource: mask(loss.resource) })),
    held: step.held && mask(step.held),
  });
  return {
    set: mask(set),
    active: mask(active),
    steps: steps.map(maskStep),
    kept: kept.map(mask),
    warnings: warnings.map(mask),
    exposures: exposures?.map(mask),
    userDataDiffs: userDataDiffs?.map(({ replicas, lines }) => ({ replicas: mask(replicas), lines: lines.map(mask) })),
    parallelism,
  };
}

function formatStep({ replica, role, action, changes, reboots, losesBootDisk, losses }: PlanStep): string {
  const isUpdate = action !== "CREATE" && action !== "DELETE" && role !== undefined;
  const effects =
    isUpdate && !changes.includes(STOP) ? [{ 0: "no reboot", 1: "one reboot", may: "may reboot" }[reboots]] : [];
  if (isUpdate && losesBootDisk) effects.push("the old boot volume's contents are lost");
  for (const { resource, wasRetained } of losses)
    if (wasRetained) effects.push(`the retained boot volume ${resource} is deleted`);
  return `${replica}${role ? ` (${role})` : ""}: ${[...changes, ...effects].join(", ")}`;
}

export function formatReport(report: PlanReport): string {
  const { set, active, steps, kept, warnings, exposures = [], userDataDiffs = [] } = report;
  const groups = Map.groupBy(steps, ({ held }) => held);
  const immediate = groups.get(undefined)?.map((step, i) => `  ${i + 1}. ${formatStep(step)}`) ?? ["  Nothing to do."];
  return [
    `Plan for ${set}. ACTIVE is ${active}.`,
    ...immediate,
    ...[...groups].flatMap(([reason, group]) =>
      reason ? [`  Deferred, as ${reason}:`, ...group.map((step) => `  - ${formatStep(step)}`)] : [],
    ),
    ...exposures.map((exposure) => `  Open to everyone: ${exposure}`),
    ...userDataDiffs.flatMap(({ replicas, lines }) => [
      `  User data of ${replicas}, since the last update:`,
      ...lines.map((line) => `    ${line}`),
    ]),
    ...kept.map((volume) => `  Retained: ${volume}`),
    ...warnings.map((warning) => `  Note: ${warning}`),
  ].join("\n");
}
