import { type Job, PEERS, type Step, type Tool } from "../job";
import { featureJobs } from "../jobs/features";
import { overheadSetJobs } from "../jobs/overhead";
import { recoveryJobs } from "../jobs/recovery";
import { type RolloutJob, rolloutJobs } from "../jobs/rollouts";
import { standaloneJobs } from "../jobs/standalone";
import type { Metrics } from "../metrics";
import type { Results } from "../results";
import { type Cell, formatNumber, type Table } from "./markdown";

export const TOOLS: readonly Tool[] = ["ServerSet", ...PEERS];
const ROLLOUT_TITLES = ["create", "new image", "new image, less RAM", "destroy"];

type Measured<J> = { job: J; step: Step; title: string };

function listPublishedSteps<J extends Job>(jobs: readonly J[]): Measured<J>[] {
  return jobs.flatMap((job) =>
    job.steps.flatMap((step) => (job.isPublished && step.title ? [{ job, step, title: step.title }] : [])),
  );
}

/** One row for each step of the rollout jobs that `isIncluded` selects, with one column for each tool. */
function buildComparisonTable(
  results: Results,
  isIncluded: (measured: Measured<RolloutJob>) => boolean,
  formatCell: (figures: Metrics) => Cell,
  showsLimit = false,
): Table {
  const getRank = ({ title }: Measured<RolloutJob>): number => ROLLOUT_TITLES.indexOf(title);
  const isVariant = ({ job }: Measured<RolloutJob>): boolean => job.cloud !== "parallel";
  const steps = listPublishedSteps(rolloutJobs)
    .filter(isIncluded)
    .sort((a, b) => getRank(a) - getRank(b) || a.job.replicas - b.job.replicas || +isVariant(a) - +isVariant(b));
  const sources = steps.map(({ job, title }) => TOOLS.map((tool) => results.get(job.name, title, tool)));
  return {
    labels: 1,
    head: ["Job, replicas", ...TOOLS, ...(showsLimit ? ["Limit"] : [])],
    rows: steps.map((measured, i) => [
      `${measured.title}, ${measured.job.replicas}${isVariant(measured) ? ` (${measured.job.cloud})` : ""}`,
      ...(sources[i] ?? []).map((result) => result && formatCell(result.figures)),
      ...(showsLimit ? [measured.step.limit] : []),
    ]),
    sources: sources.flat(),
  };
}

function formatCalls({ reads, writes, throttled }: Metrics): string {
  return `${formatNumber(reads)} + ${formatNumber(writes)}${throttled > 0 ? ` (${formatNumber(throttled)} refused)` : ""}`;
}

function formatOutages({ downSeconds, outages, mostDown }: Metrics): string {
  return `${formatNumber(downSeconds)} s in ${outages}, ${mostDown} at once`;
}

function buildOverheadTable(results: Results): Table {
  const lines = listPublishedSteps(overheadSetJobs).map(({ job, title }) => ({
    labels: [title === "create" ? job.label : "", title],
    set: results.get(job.name, title),
    empty: results.get(job.baseline, title),
    tofu: results.get(job.name, title, "OpenTofu"),
  }));
  return {
    labels: 2,
    head: ["Stack", "Command", "Seconds", "Empty resources", "Ratio", "OpenTofu", "Reads"],
    rows: lines.map(({ labels, set, empty, tofu }) => [
      ...labels,
      formatNumber(set?.figures.seconds, 1),
      formatNumber(empty?.figures.seconds, 1),
      set && empty && formatNumber(set.figures.seconds / empty.figures.seconds, 2),
      formatNumber(tofu?.figures.seconds, 1),
      set?.figures.reads,
    ]),
    sources: lines.flatMap(({ set, empty }) => [set, empty]),
  };
}

/** One row for each step of these jobs, which only ServerSet supports. */
function buildFeatureTable(results: Results, jobs: readonly Job[]): Table {
  const steps = listPublishedSteps(jobs);
  const sources = steps.map(({ job, title }) => results.get(job.name, title));
  return {
    labels: 1,
    head: ["Job", "Seconds", "Cloud at work", "Seconds down"],
    rows: steps.map(({ title }, i) => {
      const figures = sources[i]?.figures;
      return [title, figures?.seconds, figures?.busySeconds, figures?.downSeconds];
    }),
    sources,
  };
}

/** By the names of their markers in docs/benchmarks.md. */
export function buildTables(results: Results): Record<string, Table> {
  const isUpdate = ({ job, title }: Measured<RolloutJob>): boolean =>
    job.cloud === "parallel" && title.startsWith("new image");
  const getSeconds = ({ seconds }: Metrics): number => seconds;
  return {
    time: buildComparisonTable(results, () => true, getSeconds, true),
    down: buildComparisonTable(results, isUpdate, formatOutages),
    calls: buildComparisonTable(results, ({ job }) => job.replicas === 10, formatCalls),
    recovery: buildFeatureTable(results, recoveryJobs),
    features: buildFeatureTable(results, featureJobs),
    standalone: buildFeatureTable(results, standaloneJobs),
    overhead: buildOverheadTable(results),
  };
}
