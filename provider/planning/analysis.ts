// When a rollout evaluates the queries of `updatePolicy.analysis`, and what their values mean.
import type { AnalysisMetric } from "../../spec/analysis";
import { includeIf, type Operation } from "../model/operation";
import { listDesiredIndexes, type SetSnapshot } from "../model/snapshot";
import { getLastChangeMs } from "./policies";
import { diffReplica, type ReplicaDiff } from "./replica-diff";
import { hasUnverifiedUpdate, isRevert } from "./revision-history";

export type MetricResult = { metric: AnalysisMetric } & (
  | { kind: "pass" }
  | { kind: "noData"; reason: string }
  | { kind: "breach"; value: number }
);

/** `values` has one entry for each series, or says why there is none. */
export function evaluateMetric(metric: AnalysisMetric, values: number[] | string): MetricResult {
  if (typeof values === "string") return { metric, kind: "noData", reason: values };
  const { min = -Infinity, max = Infinity } = metric;
  const value = values.find((candidate) => candidate < min || candidate > max);
  if (value !== undefined) return { metric, kind: "breach", value };
  return values.some(Number.isNaN)
    ? { metric, kind: "noData", reason: "its query returns NaN" }
    : { metric, kind: "pass" };
}

/** Metrics that are out of bounds must not prevent the repair of a replica, or the revert that ends the breach. */
export function isAnalyzed(
  { config }: SetSnapshot,
  { desired, observed, bootVolume }: ReplicaDiff,
  isReady: boolean,
): boolean {
  const servesBeforeAndAfter = isReady && desired.running && Boolean(observed.server?.hasBeenReady);
  return config.spec.updatePolicy.analysis !== undefined && servesBeforeAndAfter && !isRevert(observed, bootVolume);
}

/** Returns the replicas whose update the program still asks for, and that no final analysis has covered. */
export function listUnverifiedReplicas(snapshot: SetSnapshot): ReplicaDiff[] {
  return listDesiredIndexes(snapshot)
    .map((index) => diffReplica(snapshot, index))
    .filter(({ desired, observed, update }) => desired.running && !update && hasUnverifiedUpdate(observed));
}

/** An earlier run may have been killed during the analysis of a replica, which then has to hold before the next update. */
export function planPrecedingAnalysis(snapshot: SetSnapshot, serverId: string): Operation[] {
  const changeTimesMs = listUnverifiedReplicas(snapshot).map(({ observed }) => getLastChangeMs(observed.server));
  return includeIf(changeTimesMs.length > 0, {
    kind: "analyzeMetrics",
    serverId,
    changedAtMs: Math.max(...changeTimesMs),
  });
}
