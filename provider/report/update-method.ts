import type { UpdateMethod } from "../../spec/reports";
import type { ReplicaDiff } from "../planning/replica-diff";
import type { Job } from "../planning/scheduling";

/** The plan and the history classify a change alike, so that an estimate compares like with like. */
export function getUpdateMethod({ observed, update, level }: ReplicaDiff, job: Job | undefined): UpdateMethod {
  if (!observed.server) return "create";
  if (job === "surge") return job;
  if (update === "stop") return update;
  return level === "none" || level === "refused" ? "live" : level;
}
