// A set's steps as a Markdown table.

import { formatCount, formatDuration } from "../../provider/report/format";
import { truncateList } from "../format";
import { escapeMarkdown } from "./escape";
import { formatLoss, formatLossCounts, listNamedLosses } from "./losses";
import type { SetReview } from "./sets";
import type { ReviewStep } from "./totals";

interface OrderedStep extends ReviewStep {
  /** Absent if the step is deferred. */
  order?: number;
}

type StepGroup = [OrderedStep, ...OrderedStep[]];

const HEADER: readonly string[] = ["Order", "Replica", "Role", "Changes", "Action", "Reboot", "Losses"];
const MAX_RANGES = 4;
const MAX_CHANGES = 8;
/** The step of a whole set can have an item for each replica. */
const MAX_CELL_ITEMS = 30;

/** 1, 2, 3, 5 becomes 1–3, 5. */
function formatRanges(numbers: readonly number[], prefix = "", dash = "–"): string {
  const runs: [number, number][] = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    const last = runs.at(-1);
    if (last && number <= last[1] + 1) last[1] = number;
    else runs.push([number, number]);
  }
  const texts = runs.map(([from, to]) => [...new Set([from, to])].map((end) => prefix + end).join(dash));
  return texts.slice(0, MAX_RANGES).join(", ") + (texts.length > MAX_RANGES ? ", …" : "");
}

function formatReplicasCell(set: string, group: readonly OrderedStep[]): string {
  const names = [...new Set(group.map(({ replica }) => replica))];
  if (names.length === 1) return escapeMarkdown(names.join());
  const indexes = names.map((name) => Number(name.slice(set.length + 1)));
  return `**${formatCount(names.length, "replica")}:** ${formatRanges(indexes, `${escapeMarkdown(set)}-`, " to ")}`;
}

/** A change that only some steps of `group` have is shown with its count. */
function formatChangesCell(group: readonly OrderedStep[]): string {
  const counts = new Map<string, number>();
  for (const text of group.flatMap(({ changes }) => changes)) counts.set(text, (counts.get(text) ?? 0) + 1);
  const texts = [...counts]
    .sort(([, a], [, b]) => b - a)
    .map(([text, count]) => escapeMarkdown(text) + (count < group.length ? ` (${count} of ${group.length})` : ""));
  return truncateList(texts, group.length > 1 ? MAX_CHANGES : MAX_CELL_ITEMS).join("<br>");
}

/** A row of several steps has counts. The full list of steps names each resource. */
function formatLossesCell(group: StepGroup): string {
  const [{ losesBootDisk, losses }] = group;
  const texts = group.length > 1 ? formatLossCounts(group) : listNamedLosses(losses).map(formatLoss);
  return (
    [
      ...(losesBootDisk ? [losesBootDisk === "may" ? "maybe boot volume" : "boot volume"] : []),
      ...truncateList(texts, MAX_CELL_ITEMS).map((text) => `**${escapeMarkdown(text)}**`),
    ].join("<br>") || "none"
  );
}

/** Steps with equal keys may share a row. */
function getGroupKey({ role, action, reboots, losesBootDisk, losses, held }: OrderedStep): string {
  return [role, action, reboots, losesBootDisk, Boolean(held), ...losses.map(({ kind }) => kind)].join();
}

/** A row of several steps has the longest downtime among them. */
function formatRebootCell(group: StepGroup, estimate: SetReview["estimate"]): string {
  const [{ reboots, held }] = group;
  const downtimes = held ? [] : group.flatMap(({ replica }) => estimate?.downtimeSeconds[replica] ?? []);
  return (
    (reboots === "may" ? "maybe" : reboots ? "yes" : "no") +
    (downtimes.length > 0 ? `<br>down about ${formatDuration(Math.max(...downtimes))}` : "")
  );
}

function formatRow({ set, estimate }: SetReview, group: StepGroup): string[] {
  const [{ role = "", action, held }] = group;
  return [
    held ? "deferred" : formatRanges(group.flatMap((step) => step.order ?? [])),
    formatReplicasCell(set, group),
    role === "ACTIVE" ? "**ACTIVE**" : escapeMarkdown(role),
    formatChangesCell(group),
    action,
    formatRebootCell(group, estimate),
    formatLossesCell(group),
  ];
}

/** With `merged`, steps of one kind share a row, so that the table does not grow with the set. */
export function formatStepTable(review: SetReview, merged: boolean): string {
  const { set, steps } = review;
  const orderedSteps: OrderedStep[] = [
    ...steps.filter(({ held }) => !held).map((step, i) => ({ ...step, order: i + 1 })),
    ...steps.filter(({ held }) => held),
  ];
  const groups = Map.groupBy(orderedSteps, (step) => (merged && step.replica !== set ? getGroupKey(step) : step));
  const rows = [...groups.values()].map((group) => formatRow(review, group as StepGroup));
  return [HEADER, HEADER.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
