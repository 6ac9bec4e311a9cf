import type { Autoscaling } from "../../spec/resolved";
import { type Reading, type Rule, type Sample, STALE_AFTER_SECONDS } from "../model/metrics";

export interface Scale {
  replicas: number;
  /** How many of them carry load, if not all: some may be stopped, or an earlier run may have failed to create them. */
  running?: number;
  newestReplicaAtMs?: number;
  lastScaledAtMs?: number;
}

export interface Recommendation {
  replicas: number;
  reason: string;
}

/** How far from its target a value may be before it asks for a change. */
const TOLERANCE = 0.1;

/** The highest need of any rule wins, so one rule can scale out but it takes all of them to scale in. */
export function recommendReplicaCount(
  policy: Autoscaling,
  current: Scale,
  readings: readonly Reading[],
  nowMs: number,
): Recommendation {
  const needs = readings.map((reading) => evaluateRule(reading, policy, current, nowMs));
  if (readings.length === 0 || readings.length < (policy.rules?.length ?? 0) + (policy.cpu ? 1 : 0)) {
    needs.push({ replicas: current.replicas, reason: "not every metric was read" });
  }
  const need = needs.reduce((highest, next) => (next.replicas > highest.replicas ? next : highest));
  const isStabilizing = isWithin(policy.stabilizationSeconds, current.lastScaledAtMs, nowMs);
  const { replicas: desired, reason } =
    need.replicas < current.replicas && isStabilizing
      ? { replicas: current.replicas, reason: "the last change is still within the stabilization period" }
      : need;

  const replicas = Math.min(Math.max(desired, policy.minReplicas), policy.maxReplicas);
  const limit = replicas === desired ? "" : replicas > desired ? ", the minimum" : ", the maximum";
  const count = `${replicas} ${replicas === 1 ? "replica" : "replicas"}`;
  const action =
    replicas === current.replicas
      ? `Staying at ${count}`
      : `Scaling ${replicas > current.replicas ? "out" : "in"} from ${current.replicas} to ${count}`;
  return { replicas, reason: `${action}${limit}: ${reason}.` };
}

function evaluateRule(reading: Reading, policy: Autoscaling, current: Scale, nowMs: number): Recommendation {
  const { rule, samples } = reading;
  const keepCount = (reason: string): Recommendation => ({ replicas: current.replicas, reason });
  const latest = samples.at(-1);
  if (reading.problem) return keepCount(`${rule.name} is unknown, as ${reading.problem}`);
  if (!isUsable(latest) || nowMs - reading.atMs > STALE_AFTER_SECONDS * 1000) {
    return keepCount(`${rule.name} has no current value`);
  }
  if (rule.type === "UTILIZATION" && isWithin(policy.warmupSeconds, current.newestReplicaAtMs, nowMs)) {
    return keepCount(`${rule.name} does not count while the newest replica warms up`);
  }

  const describe = (verb: string, { value }: Sample): string =>
    `${rule.name} ${verb} ${Number(value.toPrecision(4))}${rule.type === "WORKLOAD" ? " in total" : ""}, ` +
    `with a target of ${rule.target} per replica`;
  const getNeededCount = (sample: Sample): number => computeReplicaCount(sample, rule, current);
  const isPartial = ({ reporting = current.replicas }: Sample): boolean => reporting < current.replicas;
  if (getNeededCount(latest) > current.replicas)
    return { replicas: getNeededCount(latest), reason: describe("is", latest) };
  if (isPartial(latest)) return keepCount(`${rule.name} is known for only ${latest.reporting} of the replicas`);
  if (getNeededCount(latest) === current.replicas) return keepCount(describe("is", latest));

  if (!samples.every(isUsable) || samples.some(isPartial)) {
    return keepCount(`${rule.name} is not known for the whole stabilization period`);
  }
  const peak = samples.reduce((highest, next) => (next.value > highest.value ? next : highest));
  return {
    replicas: Math.min(getNeededCount(peak), current.replicas),
    reason: `in the stabilization period ${describe("peaked at", peak)}`,
  };
}

function computeReplicaCount({ value, reporting = Infinity }: Sample, rule: Rule, current: Scale): number {
  const { replicas, running = replicas } = current;
  const load = rule.type === "WORKLOAD" ? value : value * Math.min(reporting, running, replicas);
  // Rounding keeps floating-point error from costing a replica.
  const exact = Number((load / rule.target).toFixed(6));
  return Number(Math.abs(exact - replicas).toFixed(6)) <= replicas * TOLERANCE ? replicas : Math.ceil(exact);
}

function isUsable(sample: Sample | null | undefined): sample is Sample {
  return !!sample && Number.isFinite(sample.value) && sample.value >= 0;
}

function isWithin(seconds: number, sinceMs: number | undefined, nowMs: number): boolean {
  return seconds > 0 && sinceMs !== undefined && nowMs - sinceMs < seconds * 1000;
}
