// Refuses a plan that would break etcd's quorum even if every remaining replica were healthy.
import { errorIf } from "../../../spec/machine-rules";
import type { ValidationError } from "../../../spec/validate";
import type { SetSnapshot } from "../../model/snapshot";
import { getMajority } from "../scheduling";
import { isDisruptive, type SetPlan } from "../set-plan";
import { getRequiredQuorum } from "../workload-policy";

export const QUORUM_FIX =
  "Run at least three members, repair those that are down, and remove those that have left with `etcdctl member remove`.";

export function validateQuorum(snapshot: SetSnapshot, { replicas, terminations }: SetPlan): ValidationError[] {
  const quorum = getRequiredQuorum(snapshot);
  if (!quorum) return [];
  const majority = getMajority(quorum);
  const disrupted = replicas.filter((plan) => isDisruptive(plan) && !plan.isExcluded);
  const remainingCount = replicas.filter(({ isRequired }) => isRequired).length;
  const minRunningCount = remainingCount - Number(disrupted.some(({ isRequired }) => isRequired));
  const fix =
    terminations.length > 0
      ? "Remove the members that leave with `etcdctl member remove` first."
      : "Run more replicas, or remove the members that have left with `etcdctl member remove`.";
  return errorIf(
    disrupted.length + terminations.length > 0 && minRunningCount < majority,
    terminations.length > 0 ? "replicas" : "workload.etcd",
    `etcd needs ${majority} of its ${quorum.voterCount} voting members, and this change would leave ${minRunningCount} running. ${fix}`,
  );
}
