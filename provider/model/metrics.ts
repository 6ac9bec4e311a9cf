// The metric values on which autoscaling decides.

export interface Rule {
  readonly name: string;
  readonly target: number;
  readonly type: "UTILIZATION" | "WORKLOAD";
}

export interface Sample {
  readonly value: number;
  /** How many replicas the value covers, where that is known. */
  readonly reporting?: number;
}

/** One rule's recent values, or why there are none. */
export interface Reading {
  readonly rule: Rule;
  /** Evenly spaced over the stabilization period, oldest first. Null where there was no usable value. */
  readonly samples: readonly (Sample | null)[];
  /** The time of the last sample. */
  readonly atMs: number;
  readonly problem?: string;
}

/** A value older than this no longer describes the set. */
export const STALE_AFTER_SECONDS = 120;
