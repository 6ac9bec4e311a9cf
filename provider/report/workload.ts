// What a plan says of the switchover, and of the guests' state before the run.
import { getReplicaName } from "../model/config";
import type { SetSnapshot } from "../model/snapshot";
import { isDisruptive, type ReplicaPlan, type SetPlan } from "../planning/set-plan";
import { getSwitchoverType, listRequiredIndexes } from "../planning/workload-policy";
import { formatList } from "./format";

/** Returns what precedes a replica's other changes in its step. */
export function describeSwitchover(snapshot: SetSnapshot, { index, diff, health }: ReplicaPlan): string[] {
  const isServing = snapshot.role.activeIndex === index && health !== "off" && health !== "broken";
  if (!isServing || !diff.update || !listRequiredIndexes(snapshot).some((other) => other !== index)) return [];
  return {
    restart: [],
    wait: ["wait for the role to move"],
    hook: ["switch over by its hook"],
    workload: ["switch over to a ready replica"],
  }[getSwitchoverType(snapshot.config.spec)];
}

function listFailingNotes({ config, health }: SetSnapshot, { replicas }: SetPlan): string[] {
  const failing = replicas
    .filter((plan) => plan.diff.observed.server?.hasBeenReady && ["failing", "broken"].includes(plan.health))
    .map(
      ({ index }) => `${getReplicaName(config.persisted, index)} fails its check now: ${health.get(index)?.message}`,
    );
  return failing.length > 0 ? [`${formatList(failing, 3)}.`] : [];
}

function listDatabaseNotes(snapshot: SetSnapshot, { replicas, terminations }: SetPlan): string[] {
  const { config, role } = snapshot;
  const { patroni, etcd } = config.spec.workload ?? {};
  if (!patroni && !etcd) return [];
  const disruptsActive = replicas.some((plan) => plan.index === role.activeIndex && isDisruptive(plan));
  const requiredCount = listRequiredIndexes(snapshot).length;
  const hasStandby = config.persisted.replicas > 1;
  return [
    disruptsActive &&
      requiredCount > 0 &&
      (!hasStandby || getSwitchoverType(config.spec) === "restart") &&
      `ACTIVE is disrupted without a switchover, so writes fail${patroni && hasStandby ? ", and a failover may lose the latest ones" : " until it is back"}.`,
    etcd &&
      terminations.length > 0 &&
      "A replica that leaves counts towards etcd's quorum until you remove it with `etcdctl member remove`.",
  ].filter((note) => typeof note === "string");
}

export function listWorkloadNotes(snapshot: SetSnapshot, plan: SetPlan): string[] {
  return [...listFailingNotes(snapshot, plan), ...listDatabaseNotes(snapshot, plan)];
}
