import { formatTotalEstimate } from "../../provider/report/estimate";
import { formatCount } from "../../provider/report/format";
import type { UserDataDiff } from "../../spec/reports";
import { truncateList } from "../format";
import { escapeMarkdown, toCodeBlock } from "./escape";
import type { Review } from "./review";
import type { SetReview } from "./sets";
import { SEVERITIES } from "./severity";
import { formatStepTable } from "./step-table";
import type { Totals } from "./totals";

/** GitHub accepts 65,536 characters in a comment. The rest is left for what a workflow adds. */
const MAX_BYTES = 64_000;
const MAX_ROWS = 12;
const MAX_ITEMS = 10;

function formatBullets(items: readonly string[]): string {
  return truncateList(items, MAX_ITEMS)
    .map((item) => `- ${escapeMarkdown(item)}`)
    .join("\n");
}

function formatTitledList(title: string, items: readonly string[]): string[] {
  return items.length > 0 ? [title, formatBullets(items)] : [];
}

function formatTotals(totals: Totals): string {
  const formatPossible = (count: number): string => (count > 0 ? ` (maybe ${count} more)` : "");
  const includeIfPositive = (count: number, text: string): string[] => (count > 0 ? [text] : []);
  return [
    ...includeIfPositive(totals.created, `${formatCount(totals.created, "replica")} created`),
    ...includeIfPositive(totals.deleted, `${formatCount(totals.deleted, "replica")} deleted`),
    formatCount(totals.reboots, "reboot") + formatPossible(totals.possibleReboots),
    `${formatCount(totals.lostBootDisks, "boot volume")} lost${formatPossible(totals.possiblyLostBootDisks)}`,
    ...includeIfPositive(totals.lostDataDisks, `**${formatCount(totals.lostDataDisks, "data volume")} deleted**`),
    ...includeIfPositive(
      totals.detachedDataDisks,
      `**${formatCount(totals.detachedDataDisks, "data volume")} detached**`,
    ),
    `${formatCount(totals.keptDataDisks, "data volume")} retained`,
    ...includeIfPositive(totals.lostAddresses, `**${formatCount(totals.lostAddresses, "IP")} released**`),
    ...includeIfPositive(totals.held, `${formatCount(totals.held, "step")} deferred`),
  ].join(", ");
}

function formatGateResult({ gate, previewFailed, errors, worstAction }: Review): string[] {
  if (previewFailed) {
    const lines = errors.flatMap(({ resource, message }) => `${resource}: ${message}`.split(/\n\s*(?:- )?/));
    return ["❌ **The preview failed, so there is no plan.** The job's log has every error.", formatBullets(lines)];
  }
  const worst = `The worst action in a set is **${worstAction ?? "unknown"}**`;
  if (!gate) return [`${worst}.`];
  if (gate.passed) return [`✅ ${worst}, and up to ${gate.maxAction} is allowed.`];
  return [`❌ **The gate failed.** It allows up to ${gate.maxAction}.`, formatBullets(gate.reasons)];
}

/** It precedes the sets, so that it is never dropped or collapsed. */
function formatExposures({ sets }: Review): string {
  const blocks = formatTitledList(
    "**Open to everyone**, from any source address:",
    sets.flatMap(({ exposures }) => exposures),
  );
  return blocks.length > 0 ? ["[!WARNING]", ...blocks].join("\n").replace(/^/gm, "> ") : "";
}

function formatUserDataDiff({ replicas, lines }: UserDataDiff, showsLines: boolean): string[] {
  const title = `User data of ${escapeMarkdown(replicas)}, since the last update:`;
  return showsLines
    ? [title, toCodeBlock("diff", lines)]
    : [`${title} there is no room for its diff. \`--json\` has it.`];
}

function isUnchanged({ steps, deleted, unknown }: SetReview): boolean {
  return steps.length === 0 && !deleted && !unknown;
}

function formatSetSection(review: SetReview, listsAll: boolean): string[] {
  const { set, active, steps, deleted, unknown, kept, warnings, totals, estimate, userDataDiffs } = review;
  const isLong = steps.length > MAX_ROWS;
  const deferralReasons = new Set(steps.flatMap(({ held }) => held ?? []));
  return [
    `### ${escapeMarkdown(set)}`,
    ...(deleted ? ["⚠️ **The whole set is deleted.**"] : []),
    ...(unknown ? [`⚠️ **The plan is unknown:** ${unknown}.`] : []),
    ...(steps.length > 0
      ? [
          `ACTIVE is ${escapeMarkdown(active)}.`,
          formatStepTable(review, isLong),
          `**Totals:** ${formatTotals(totals)}.`,
        ]
      : []),
    ...(estimate ? [`**Estimate:** ${formatTotalEstimate(estimate)}.`] : []),
    ...userDataDiffs.flatMap((diff) => formatUserDataDiff(diff, listsAll)),
    ...(isLong && listsAll
      ? [`<details><summary>All ${steps.length} steps</summary>`, formatStepTable(review, false), "</details>"]
      : []),
    ...formatTitledList("Deferred because:", [...deferralReasons]),
    ...formatTitledList("Retained data volumes without a replica:", kept),
    ...formatTitledList("Notes:", warnings),
  ];
}

function formatFooter({ sets, totals, otherChanges, previewFailed }: Review): string[] {
  if (previewFailed) return [];
  const unchanged = sets.filter(isUnchanged);
  const changing = sets.length - unchanged.length;
  const names = truncateList(
    unchanged.map(({ set }) => escapeMarkdown(set)),
    MAX_ITEMS,
  );
  return [
    ...(changing > 1 ? ["### All sets", `**Totals:** ${formatTotals(totals)}.`] : []),
    ...(changing === 0 ? ["No ServerSet changes."] : unchanged.length > 0 ? [`Unchanged: ${names.join(", ")}.`] : []),
    ...formatTitledList(
      "Notes on unchanged sets:",
      unchanged.flatMap(({ set, warnings }) => warnings.map((warning) => `${set}: ${warning}`)),
    ),
    ...formatTitledList(
      `Outside any set, and not checked by the gate, Pulumi changes ${formatCount(otherChanges.length, "resource")}:`,
      otherChanges.map(({ op, name, type }) => `${op} ${name} (${type})`),
    ),
  ];
}

function getSeverityRank({ deleted, unknown, worstAction }: SetReview): number {
  return deleted || unknown ? SEVERITIES.length : SEVERITIES.indexOf(worstAction);
}

/** Always fits a comment. The full step lists and the diffs are dropped first, and then the sets with the lowest severity. */
export function toMarkdown(review: Review, title: string): string {
  const sets = review.sets.filter((set) => !isUnchanged(set)).sort((a, b) => getSeverityRank(b) - getSeverityRank(a));
  const formatPage = (sections: readonly string[][]): string => {
    const omitted = sets.length - sections.length;
    return [
      `## ${escapeMarkdown(title)}`,
      ...formatGateResult(review),
      formatExposures(review),
      ...sections.flat(),
      ...(omitted > 0 ? [`There is no room for ${formatCount(omitted, "more set")}. \`--json\` has them all.`] : []),
      ...formatFooter(review),
    ]
      .filter((block) => block !== "")
      .join("\n\n");
  };
  const fits = (text: string): boolean => Buffer.byteLength(text) <= MAX_BYTES;

  const full = formatPage(sets.map((set) => formatSetSection(set, true)));
  if (fits(full)) return full;
  const sections: string[][] = [];
  for (const set of sets) {
    const next = formatSetSection(set, false);
    if (!fits(formatPage([...sections, next]))) break;
    sections.push(next);
  }
  return formatPage(sections);
}
