// Which indexes a set's replicas have: the lowest `replicas` ones that are not excluded.
import type { SetSpec } from "./resolved";

export interface IndexRange {
  replicas: number;
  excludedIndexes?: readonly number[];
}

export function listIndexes({ replicas, excludedIndexes = [] }: IndexRange): number[] {
  const excluded = new Set(excludedIndexes);
  return Array.from({ length: replicas + excluded.size }, (_, index) => index)
    .filter((index) => !excluded.has(index))
    .slice(0, replicas);
}

export function includesIndex({ replicas, excludedIndexes = [] }: IndexRange, index: number): boolean {
  const position = index - new Set(excludedIndexes.filter((excluded) => excluded < index)).size;
  return position < replicas && !excludedIndexes.includes(index);
}

/** Returns the highest index plus one, which is how many entries a list by index needs. */
export function getIndexLimit(range: IndexRange): number {
  return (listIndexes(range).at(-1) ?? -1) + 1;
}

export function getMaxReplicas(spec: SetSpec): number {
  return Math.max(spec.autoscaling?.maxReplicas ?? 0, spec.replicas ?? 1);
}

export function getMinReplicas(spec: SetSpec): number {
  return spec.autoscaling?.minReplicas ?? spec.replicas ?? 1;
}

/** Returns the indexes that the set can have, up to the count that autoscaling may reach. */
export function getMaxRange(spec: SetSpec): IndexRange {
  return { replicas: getMaxReplicas(spec), excludedIndexes: spec.excludedIndexes };
}
