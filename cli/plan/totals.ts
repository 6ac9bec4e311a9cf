import type { Loss, PlanStep } from "../../spec/reports";

export interface ReviewStep extends Omit<PlanStep, "losesBootDisk"> {
  losesBootDisk: boolean | "may";
  /** How many data volumes it deletes. */
  losesDataDisks: number;
}

/** The counts for this run. Deferred steps count only in `held`. */
export interface Totals {
  created: number;
  deleted: number;
  reboots: number;
  possibleReboots: number;
  lostBootDisks: number;
  possiblyLostBootDisks: number;
  lostDataDisks: number;
  /** These are retained, so `keptDataDisks` includes them. */
  detachedDataDisks: number;
  keptDataDisks: number;
  lostAddresses: number;
  held: number;
}

export function countLosses(steps: readonly Pick<PlanStep, "losses">[], kind: Loss["kind"]): number {
  return steps.flatMap(({ losses }) => losses).filter((loss) => loss.kind === kind).length;
}

/** `dataVolumeCount` is the set's count before the run. */
export function computeTotals(steps: readonly ReviewStep[], dataVolumeCount: number): Totals {
  const applied = steps.filter(({ held }) => !held);
  const countSteps = (matches: (step: ReviewStep) => boolean): number => applied.filter(matches).length;
  const lostDataDisks = countLosses(applied, "deletedDataVolume");
  return {
    created: countSteps(({ action }) => action === "CREATE"),
    deleted: countSteps(({ action }) => action === "DELETE"),
    reboots: countSteps(({ reboots }) => reboots === 1),
    possibleReboots: countSteps(({ reboots }) => reboots === "may"),
    lostBootDisks:
      countSteps(({ losesBootDisk }) => losesBootDisk === true) +
      applied.flatMap(({ losses }) => losses).filter(({ wasRetained }) => wasRetained).length,
    possiblyLostBootDisks: countSteps(({ losesBootDisk }) => losesBootDisk === "may"),
    lostDataDisks,
    detachedDataDisks: countLosses(applied, "detachedDataVolume"),
    keptDataDisks: Math.max(0, dataVolumeCount - lostDataDisks),
    lostAddresses: countLosses(applied, "address"),
    held: steps.length - applied.length,
  };
}

export function sumTotals(all: readonly Totals[]): Totals {
  const sum = computeTotals([], 0);
  for (const totals of all) for (const key of Object.keys(sum) as (keyof Totals)[]) sum[key] += totals[key];
  return sum;
}
