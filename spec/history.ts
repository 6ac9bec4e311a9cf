// The record of a set's runs, which `serverset history` prints and the plan's estimates are based on.
import type { UpdateMethod } from "./reports";

export interface ReplicaRecord {
  /** The replica's name, or the set's name for what belongs to no replica. */
  replica: string;
  method: UpdateMethod;
  changes: string[];
  result: "succeeded" | "failed" | "rolledBack" | "postponed" | "interrupted";
  /** When its update began, in ISO 8601. Absent, like `seconds`, for a live change and in an interrupted run. */
  startedAt?: string;
  seconds?: number;
  /** From each disruption until it was ready again. Absent if that is unknown, or if the run left it down. */
  downtimeSeconds?: number;
}

export interface RunRecord {
  /** In ISO 8601. */
  startedAt: string;
  /** An `interrupted` run ended without saving its record, so a later command has reconstructed it. */
  result: "succeeded" | "failed" | "cancelled" | "interrupted";
  error?: string;
  seconds?: number;
  /** The part of `seconds` before the first replica update and after the last. */
  overheadSeconds?: number;
  replicas: ReplicaRecord[];
  /** How many entries of `replicas` were dropped to bound the record. */
  omittedCount?: number;
}
