// What a set's source of role and readiness means for scheduling.
import { hasWorkloadCheck } from "../../spec/guest-rules";
import type { HealthCheckSpec, SetSpec } from "../../spec/resolved";
import { getBudget } from "../../spec/templates";
import { isOff } from "../model/replica";
import { getReplica, listDesiredIndexes, type Quorum, type Role, type SetSnapshot } from "../model/snapshot";
import { breaksQuorum, type SchedulingPolicy } from "./scheduling";

type ProbeTiming = Pick<HealthCheckSpec, "intervalSeconds" | "healthyThreshold" | "unhealthyThreshold">;

/** The `activeIndex` of a set that is known to have no ACTIVE replica. */
const NO_REPLICA = -1;

export function hasReadinessCheck(spec: SetSpec): boolean {
  return Boolean(spec.healthCheck ?? spec.stateMap) || hasWorkloadCheck(spec);
}

export function getProbeTiming(spec: SetSpec): ProbeTiming {
  const threshold = hasWorkloadCheck(spec) ? 2 : 1;
  return spec.healthCheck ?? { intervalSeconds: 1, healthyThreshold: threshold, unhealthyThreshold: threshold };
}

/** `activeReplica` never moves, so with it no switchover could end. */
export function getSwitchoverType(spec: SetSpec): NonNullable<SetSpec["switchover"]["type"]> | "workload" {
  const { patroni, etcd, exec } = spec.workload ?? {};
  const canSwitchOver = (patroni ?? etcd ?? exec?.switchOver) && spec.activeReplica === undefined;
  return spec.switchover.type ?? (canSwitchOver ? "workload" : "restart");
}

/** Returns whether the role has to move away from ACTIVE before it is disrupted. */
export function requiresSwitchover(spec: SetSpec): boolean {
  return getSwitchoverType(spec) !== "restart";
}

/** Returns the replicas that stay in the set and are meant to run. */
export function listRequiredIndexes(snapshot: SetSnapshot): number[] {
  const { replicaOverrides, state } = snapshot.config.spec;
  return listDesiredIndexes(snapshot).filter((index) => (replicaOverrides[index]?.state ?? state) === "running");
}

export function getDisruptionRole(snapshot: SetSnapshot): Role {
  const { config, role } = snapshot;
  // A cluster that is being stopped loses its leader together with its majority.
  if (role.isLeaderless && listRequiredIndexes(snapshot).length === 0) return { ...role, activeIndex: NO_REPLICA };
  // A switchover waits for the ConfigMap to name another replica, so it cannot rest on the fallback for a missing one.
  if (role.source !== "fallback" || !requiresSwitchover(config.spec)) return role;
  const { type } = config.spec.switchover;
  const argument = type ? `switchover.type "${type}"` : "workload.exec.switchOver";
  return { source: "unknown", message: `${role.message}, and ${argument} needs it` };
}

/** Returns the quorum that must hold. A single member and a set that is being stopped cannot keep one. */
export function getRequiredQuorum(snapshot: SetSnapshot): Quorum | undefined {
  const { quorum } = snapshot.role;
  return quorum && quorum.voterCount > 1 && listRequiredIndexes(snapshot).length > 0 ? quorum : undefined;
}

/** Returns whether the workload itself reports the replica as its leader, and the role could move to another. */
export function isProtectedLeader(snapshot: SetSnapshot, index: number): boolean {
  const { config, role } = snapshot;
  return (
    role.source === "workload" &&
    role.activeIndex === index &&
    requiresSwitchover(config.spec) &&
    Boolean(getReplica(snapshot, index).server?.hasBeenReady) &&
    listRequiredIndexes(snapshot).some((other) => other !== index)
  );
}

/** Returns what forbids any disruption of the replica, a repair or a rollback included. */
export function findDisruptionRisk(snapshot: SetSnapshot, index: number): "leader" | "quorum" | undefined {
  if (isProtectedLeader(snapshot, index)) return "leader";
  const isRunning = getReplica(snapshot, index).servers.some((server) => !isOff({ server }));
  return isRunning && breaksQuorum(getRequiredQuorum(snapshot), [index]) ? "quorum" : undefined;
}

export function getSchedulingPolicy(snapshot: SetSnapshot): SchedulingPolicy {
  const { spec, persisted } = snapshot.config;
  const { ignoreFailingProbes } = spec.updatePolicy;
  return {
    ...getBudget(spec, persisted.replicas),
    activeIndex: getDisruptionRole(snapshot).activeIndex,
    ignoreFailingProbes,
    quorum: getRequiredQuorum(snapshot),
    // Any member may lead after the next start, so each has to have the last write.
    stopsActiveFirst: Boolean(spec.workload?.patroni) && listRequiredIndexes(snapshot).length === 0,
  };
}
