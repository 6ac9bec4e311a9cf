import { InvalidArgumentError } from "commander";
import type { Loss, PlanStep } from "../../spec/reports";

export type Severity = Exclude<PlanStep["action"], "CREATE">;

/** In ascending order. */
export const SEVERITIES: readonly Severity[] = ["NONE", "REFRESH", "RESTART", "REPLACE", "DELETE"];

/** The minimum severity of a step with this loss, whatever its action. */
export const LOSS_SEVERITIES: Readonly<Record<Loss["kind"], Severity>> = {
  bootVolume: "REPLACE",
  detachedDataVolume: "REPLACE",
  address: "REPLACE",
  snapshot: "REPLACE",
  deletedDataVolume: "DELETE",
};

export function parseSeverity(text: string): Severity {
  const severity = SEVERITIES.find((candidate) => candidate === text.toUpperCase());
  if (!severity) throw new InvalidArgumentError(`Give one of ${SEVERITIES.join(", ")}.`);
  return severity;
}

/** A new replica disrupts no guest, and so ranks with a live change. */
export function getSeverity({ action, losses }: Pick<PlanStep, "action" | "losses">): Severity {
  return getMaxSeverity([action === "CREATE" ? "REFRESH" : action, ...losses.map(({ kind }) => LOSS_SEVERITIES[kind])]);
}

export function isWorse(severity: Severity, limit: Severity): boolean {
  return SEVERITIES.indexOf(severity) > SEVERITIES.indexOf(limit);
}

export function getMaxSeverity(severities: readonly Severity[]): Severity {
  return SEVERITIES.findLast((severity) => severities.includes(severity)) ?? "NONE";
}
