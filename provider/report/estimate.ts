// Estimates a plan's duration and downtime from the set's earlier runs.
import type { ReplicaRecord, RunRecord } from "../../spec/history";
import { type PlanReport, type PlanStep, UPDATE_METHODS, type UpdateMethod } from "../../spec/reports";
import { formatCount, formatDuration, formatList } from "./format";

export interface Estimate {
  seconds: number;
  /** By name, for the replicas that the plan disrupts. */
  downtimeSeconds: Record<string, number>;
  /** How many earlier runs it is based on. */
  runCount: number;
}

const MAX_RUNS = 5;
const DISRUPTIVE_METHODS: readonly UpdateMethod[] = ["disruptive", "reboot", "bootVolume", "server", "surge"];

function getMedian(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (Number(sorted[(sorted.length - 1) >> 1]) + Number(sorted[sorted.length >> 1])) / 2;
}

function getMethod({ action, method }: PlanStep): UpdateMethod {
  return action === "CREATE" ? "create" : action === "DELETE" ? "delete" : (method ?? "live");
}

function getDominantMethod(methods: readonly UpdateMethod[]): UpdateMethod | undefined {
  return UPDATE_METHODS.findLast((method) => methods.includes(method));
}

/** New replicas are awaited together, and ACTIVE has a batch of its own. */
function countBatches(method: UpdateMethod, steps: readonly PlanStep[], parallelism: number): number {
  if (method === "create") return 1;
  const activeCount = steps.filter(({ role }) => role === "ACTIVE").length;
  return activeCount + Math.ceil((steps.length - activeCount) / parallelism);
}

/** Returns undefined unless successful runs have used each method that the plan uses. */
export function estimatePlan(
  { steps, parallelism }: PlanReport,
  history: readonly RunRecord[] = [],
): Estimate | undefined {
  const stepsByMethod = Map.groupBy(
    steps.filter(({ held }) => !held),
    getMethod,
  );
  const dominantMethod = getDominantMethod([...stepsByMethod.keys()]);
  const succeeded = history.filter(({ result }) => result === "succeeded");
  const similar = succeeded
    .filter(({ replicas }) => getDominantMethod(replicas.map(({ method }) => method)) === dominantMethod)
    .slice(-MAX_RUNS);
  if (similar.length === 0) return undefined;

  let seconds = getMedian(similar.map(({ overheadSeconds = 0 }) => overheadSeconds));
  const downtimeSeconds: Estimate["downtimeSeconds"] = {};
  stepsByMethod.delete("live");
  for (const [method, group] of stepsByMethod) {
    const samples = (method === dominantMethod ? similar : succeeded)
      .flatMap(({ replicas }) => replicas)
      .filter((entry) => entry.method === method);
    if (samples.length === 0) return undefined;
    seconds += countBatches(method, group, parallelism || 1) * getMedian(samples.map((entry) => entry.seconds ?? 0));
    const measured = samples.filter((entry) => entry.downtimeSeconds !== undefined);
    for (const { replica } of DISRUPTIVE_METHODS.includes(method) && measured.length > 0 ? group : []) {
      const own: ReplicaRecord[] = measured.filter((entry) => entry.replica === replica);
      downtimeSeconds[replica] = Math.round(
        getMedian((own.length > 0 ? own : measured).map((entry) => Number(entry.downtimeSeconds))),
      );
    }
  }
  return { seconds: Math.round(seconds), downtimeSeconds, runCount: similar.length };
}

export function formatTotalEstimate({ seconds, runCount }: Estimate): string {
  return `about ${formatDuration(seconds)}, from ${formatCount(runCount, "similar earlier run")} of this set`;
}

export function formatEstimate(set: string, estimate: Estimate): string {
  const downtimes = Object.entries(estimate.downtimeSeconds).map(
    ([name, seconds]) => `${name} ${formatDuration(seconds)}`,
  );
  const downtimeText = downtimes.length > 0 ? ` Downtime: ${formatList(downtimes)}.` : "";
  return `Estimate for ${set}: ${formatTotalEstimate(estimate)}.${downtimeText}`;
}
