// Which replica's job is next, and whether it may start.
import type { Budget } from "../../spec/templates";
import type { Health } from "../model/replica";
import type { Quorum } from "../model/snapshot";

/**
 * A `surge` keeps the old server running until the new one is ready. To `complete` is only to wait for readiness and
 * commit. To `terminate` is to stop a replica that leaves the set.
 */
export type Job = "change" | "surge" | "stop" | "complete" | "terminate";

export interface Candidate {
  index: number;
  health: Health;
  job?: Job;
  /** Its job has started. */
  isBusy?: boolean;
  /** It stays in the set and is meant to run, so a scale-in needs it to be ready. */
  isRequired: boolean;
}

export interface SchedulingPolicy extends Budget {
  activeIndex: number | undefined;
  ignoreFailingProbes?: boolean;
  quorum?: Quorum;
  /** The whole set stops, and ACTIVE must not accept writes that no other replica receives. */
  stopsActiveFirst?: boolean;
}

/** A blocked job can start only after something outside the run has changed. */
export type BlockedReason = "role" | "probes" | "budget" | "quorum" | "remainingNotReady" | "terminatesActive";
export type Decision =
  { kind: "start" | "wait"; index: number } | { kind: "blocked"; index: number; reason: BlockedReason };

const ORDER = [
  "off",
  "offActive",
  "broken",
  "brokenActive",
  "stopActive",
  "failing",
  "terminate",
  "ready",
  "stop",
  "active",
  "terminateLast",
] as const;

function isAvailable({ health }: Candidate, policy: SchedulingPolicy): boolean {
  return health === "ready" || (health === "failing" && Boolean(policy.ignoreFailingProbes));
}

export function getMajority({ voterCount }: Quorum): number {
  return Math.floor(voterCount / 2) + 1;
}

/** A member that this machine cannot reach may still vote, so only those that were seen to count as remaining. */
export function breaksQuorum(quorum: Quorum | undefined, downIndexes: readonly number[]): boolean {
  if (!quorum) return false;
  return quorum.healthyIndexes.filter((index) => !downIndexes.includes(index)).length < getMajority(quorum);
}

export function listUnavailable<T extends Candidate>(candidates: readonly T[], policy: SchedulingPolicy): T[] {
  return candidates.filter((candidate) => {
    const { job, isBusy } = candidate;
    return job !== "terminate" && (!isAvailable(candidate, policy) || (isBusy && job !== "surge"));
  });
}

export function areRemainingReady(candidates: readonly Candidate[], policy: SchedulingPolicy): boolean {
  return !listUnavailable(candidates, policy).some(({ isRequired }) => isRequired);
}

/** Repairs first, then the scale-in, then PASSIVE, and ACTIVE last. */
export function sortCandidates<T extends Candidate>(candidates: readonly T[], policy: SchedulingPolicy): T[] {
  const canTerminate = areRemainingReady(candidates, policy);
  const getGroup = ({ index, health, job }: Candidate): (typeof ORDER)[number] => {
    const isActive = index === policy.activeIndex;
    if (health === "off") return isActive ? "offActive" : "off";
    if (job === "terminate") return canTerminate ? "terminate" : "terminateLast";
    if (health === "broken" && job !== "stop") return isActive ? "brokenActive" : "broken";
    if (isActive) return policy.stopsActiveFirst ? "stopActive" : "active";
    return job === "stop" ? "stop" : health;
  };
  const getRank = (candidate: Candidate): number => ORDER.indexOf(getGroup(candidate));
  return candidates.toSorted((a, b) => getRank(a) - getRank(b) || a.index - b.index);
}

/** Returns how many of the `sorted` remaining replicas precede a scale-in, given that each repair succeeds. */
export function countRepairs(sorted: readonly Candidate[], policy: SchedulingPolicy): number {
  const precedesScaleIn = (candidate: Candidate): boolean =>
    candidate.isRequired &&
    (candidate.index === policy.activeIndex ? !isAvailable(candidate, policy) : candidate.health !== "ready");
  return sorted.findLastIndex(precedesScaleIn) + 1;
}

/** Returns undefined when no job is waiting. */
export function decideNextJob(candidates: readonly Candidate[], policy: SchedulingPolicy): Decision | undefined {
  const decision = decideByBudget(candidates, policy);
  if (decision?.kind !== "start") return decision;
  const { index } = decision;
  const busyIndexes = candidates.flatMap((other) => (other.isBusy ? other.index : []));
  const isOff = candidates.some((other) => other.index === index && other.health === "off");
  if (isOff || !breaksQuorum(policy.quorum, [index, ...busyIndexes])) return decision;
  return busyIndexes.length > 0 ? { kind: "wait", index } : { kind: "blocked", index, reason: "quorum" };
}

function decideByBudget(candidates: readonly Candidate[], policy: SchedulingPolicy): Decision | undefined {
  const next = sortCandidates(candidates, policy).find(({ job, isBusy }) => job && !isBusy);
  if (!next) return undefined;
  const { index, health, job } = next;
  const { activeIndex, maxUnavailable, maxSurge } = policy;
  const busy = candidates.filter(({ isBusy }) => isBusy);
  const startIf = (isAllowed: boolean): Decision => ({ kind: isAllowed ? "start" : "wait", index });
  const block = (reason: BlockedReason): Decision =>
    busy.length > 0 ? { kind: "wait", index } : { kind: "blocked", index, reason };

  if (health === "off") return startIf(true);
  if (health === "broken" && job !== "stop") return startIf(busy.every((other) => other.job === "complete"));
  if (activeIndex === undefined) return block("role");
  if (job === "terminate") {
    if (candidates.some((other) => other.job === "terminate" && other.index === activeIndex))
      return block("terminatesActive");
    if (!areRemainingReady(candidates, policy)) return block("remainingNotReady");
    return startIf(busy.every((other) => other.job === "terminate") && busy.length < Math.max(maxUnavailable, 1));
  }
  if (index === activeIndex && busy.length > 0) return startIf(false);
  if (job === "stop")
    return startIf(
      busy.every((other) => other.job === "stop" && !(policy.stopsActiveFirst && other.index === activeIndex)),
    );
  // New and repaired replicas show whether the change works before a healthy one is disrupted.
  if (busy.some((other) => other.job === "complete" || other.job === "terminate" || other.health !== "ready"))
    return startIf(false);
  if (!candidates.some((other) => other.job !== "terminate" && isAvailable(other, policy))) return block("probes");
  if (health === "failing") return startIf(busy.length === 0);
  if (job === "surge") return startIf(busy.filter((other) => other.job === "surge").length < maxSurge);
  return listUnavailable(candidates, policy).length < maxUnavailable ? startIf(true) : block("budget");
}
