// The review of a preview, which `serverset plan --json` prints.

import { truncateList } from "../format";
import { CHILD_TYPE, parseUrn, SET_TYPE } from "../resources";
import { formatLoss, listNamedLosses } from "./losses";
import type { EngineError, EngineStep, Preview } from "./preview";
import { reviewSet, type SetReview } from "./sets";
import { getMaxSeverity, getSeverity, isWorse, LOSS_SEVERITIES, type Severity } from "./severity";
import { sumTotals, type Totals } from "./totals";

export interface OtherChange {
  op: string;
  type: string;
  name: string;
}

export interface Gate {
  maxAction: Severity;
  passed: boolean;
  reasons: string[];
}

export interface Review {
  previewFailed: boolean;
  /** Only the errors of sets: others may contain secrets. */
  errors: { resource: string; message: string }[];
  /** Null if it cannot be determined. */
  worstAction: Severity | null;
  gate: Gate | null;
  totals: Totals;
  sets: SetReview[];
  /** Resources outside any set. The gate does not check them. */
  otherChanges: OtherChange[];
}

const CHANGING_OPS: readonly string[] = ["create", "update", "replace", "delete", "import"];

function isInSet(urn: string): boolean {
  const { type, parentType } = parseUrn(urn);
  return parentType === SET_TYPE && type.startsWith(CHILD_TYPE);
}

function reviewSets(steps: readonly EngineStep[]): SetReview[] {
  const setSteps = steps.filter(({ urn }) => isInSet(urn));
  const bySet = Map.groupBy(setSteps, (step) => String((step.newState ?? step.oldState)?.parent));
  const sets = [...bySet].map(([urn, group]) => reviewSet(urn, group));
  return sets.sort((a, b) => a.urn.localeCompare(b.urn, "en", { numeric: true }));
}

function listOtherChanges(steps: readonly EngineStep[]): OtherChange[] {
  return steps
    .filter(({ op, urn }) => CHANGING_OPS.includes(op) && !isInSet(urn))
    .map(({ op, urn }) => ({ op, type: parseUrn(urn).type, name: parseUrn(urn).name }))
    .filter(({ type }) => type !== SET_TYPE && type !== "pulumi:pulumi:Stack")
    .sort((a, b) => `${a.type} ${a.name}`.localeCompare(`${b.type} ${b.name}`, "en", { numeric: true }));
}

/** Without the engine's colour tags and preamble. */
export function getErrorText({ message }: EngineError): string {
  return message
    .replace(/<\{%.*?%\}>/g, "")
    .replace(/^error: (\S+ resource '.*?' has a problem: )?|^\S+ resource '.*?' has a problem: /, "")
    .trim();
}

function listGateFailures({ set, deleted, unknown, worstAction, steps }: SetReview, maxAction: Severity): string[] {
  if (deleted) return [`The set ${set} is deleted.`];
  if (unknown) return [`The plan of ${set} is unknown: ${unknown}.`];
  if (!isWorse(worstAction, maxAction)) return [];
  const worst = steps.filter((step) => getSeverity(step) === worstAction);
  const formatNames = (names: string[]): string => truncateList([...new Set(names)], 3).join(", ");
  const actions = [...new Set(worst.map(({ action }) => action))].join(" and ");
  const losses = listNamedLosses(worst.flatMap((step) => step.losses))
    .filter(({ kind }) => isWorse(LOSS_SEVERITIES[kind], maxAction))
    .map(formatLoss);
  const lossText = losses.length > 0 ? `. These losses need --max-action ${worstAction}: ${formatNames(losses)}` : "";
  return [`${actions} for ${formatNames(worst.map(({ replica }) => replica))}${lossText}.`];
}

export function reviewPreview({ steps, errors }: Preview, maxAction?: Severity): Review {
  const previewFailed = errors.length > 0;
  // A failed preview stops at its error, and its partial plan must not be shown as complete.
  const trusted = previewFailed ? [] : steps;
  const sets = reviewSets(trusted);
  const isKnown = !previewFailed && sets.every(({ unknown }) => !unknown);
  const evaluateGate = (limit: Severity): Gate => {
    const reasons = previewFailed ? ["The preview failed."] : sets.flatMap((set) => listGateFailures(set, limit));
    return { maxAction: limit, passed: reasons.length === 0, reasons };
  };
  return {
    previewFailed,
    errors: errors.flatMap((error) =>
      error.urn && isInSet(error.urn) ? [{ resource: parseUrn(error.urn).name, message: getErrorText(error) }] : [],
    ),
    worstAction: isKnown ? getMaxSeverity(sets.map(({ worstAction }) => worstAction)) : null,
    gate: maxAction ? evaluateGate(maxAction) : null,
    totals: sumTotals(sets.map(({ totals }) => totals)),
    sets,
    otherChanges: listOtherChanges(trusted),
  };
}
