// The plan of a whole set: each replica's job, in order. Plan reports it, and Rollout derives it again as it proceeds.

import { includesIndex } from "../../spec/indexes";
import { getBudget } from "../../spec/templates";
import type { Change } from "../model/change";
import type { Operation, Step } from "../model/operation";
import { isOff, type ManagedServer } from "../model/replica";
import { getReplica, listDesiredIndexes, listTerminatingReplicas, type SetSnapshot } from "../model/snapshot";
import { diffBalancers, type Registration } from "./balancers";
import { type Cleanup, planCleanup } from "./cleanup";
import { diffSharedResources } from "./creates";
import { diffFloatingIps, listDesiredFloatingNics } from "./floating-ips";
import { planReplicaCompletion, planReplicaUpdate, type ReplicaUpdate } from "./operations";
import { getHealth, getReplicaPhase } from "./phase";
import {
  canCommitFirst,
  type Deferral,
  getDeferral,
  getExclusion,
  getForcedAction,
  type PlanningContext,
} from "./policies";
import { diffReplica, type ForcedAction, type ReplicaDiff } from "./replica-diff";
import { type Candidate, type Job, sortCandidates } from "./scheduling";
import { getSchedulingPolicy } from "./workload-policy";

export interface ReplicaPlan extends Candidate {
  diff: ReplicaDiff;
  forced?: ForcedAction;
  /** Why its update, or with `isExcluded` all of its changes, wait for a later run. */
  deferral?: Deferral;
  isExcluded: boolean;
}

export interface Termination extends Candidate {
  servers: ManagedServer[];
}

export interface SetPlan {
  /** In the order of their updates. */
  replicas: ReplicaPlan[];
  terminations: Termination[];
  /** The changes that belong to no single replica. */
  sharedChanges: Change[];
  cleanup: Cleanup;
}

function chooseJob(snapshot: SetSnapshot, diff: ReplicaDiff, isDeferred: boolean): Job | undefined {
  const { spec, persisted } = snapshot.config;
  const { index, server, checkpoint } = diff.observed;
  if (!server) return undefined;
  const isReady = getHealth(snapshot, index) === "ready";
  const isUnfinished = ["Provisioning", "Updating", "RollingBack"].includes(getReplicaPhase(snapshot, index));
  if (!diff.update)
    return isUnfinished || (!server.running && (checkpoint || !server.hasBeenReady)) ? "complete" : undefined;
  if (isUnfinished && canCommitFirst(snapshot, diff)) return "complete";
  if (isDeferred) return undefined;
  const surges = diff.newServerReasons.length > 0 && isReady && getBudget(spec, persisted.replicas).maxSurge > 0;
  return diff.update === "change" && surges ? "surge" : diff.update;
}

export function planReplica(snapshot: SetSnapshot, index: number, context: PlanningContext): ReplicaPlan {
  const forced = getForcedAction(snapshot, index, context);
  const diff = diffReplica(snapshot, index, forced);
  const deferral = getDeferral(snapshot, diff, context);
  const isExcluded = getExclusion(snapshot.config, index, context) !== undefined;
  const job = isExcluded ? undefined : chooseJob(snapshot, diff, deferral !== undefined);
  return {
    index,
    diff,
    forced,
    deferral,
    isExcluded,
    job,
    health: getHealth(snapshot, index),
    isRequired: diff.desired.running,
  };
}

export function planReplicas(snapshot: SetSnapshot, context: PlanningContext): ReplicaPlan[] {
  return listDesiredIndexes(snapshot).map((index) => planReplica(snapshot, index, context));
}

/** A replica that has never served is stopped without regard to the others. */
export function planTerminations(snapshot: SetSnapshot): Termination[] {
  if (snapshot.config.spec.observeOnly) return [];
  return listTerminatingReplicas(snapshot).flatMap((observed) => {
    const { index, server } = observed;
    const servers = observed.servers.filter(({ running }) => running);
    const mayServe = !isOff(observed) && (server?.hasBeenReady || getHealth(snapshot, index) === "ready");
    return servers.length > 0
      ? { index, servers, job: "terminate", health: mayServe ? "ready" : "off", isRequired: false }
      : [];
  });
}

export function isDisruptive({ diff, deferral }: ReplicaPlan): boolean {
  return diff.update !== undefined && !deferral && !isOff(diff.observed);
}

export function buildReplicaUpdate({ diff, forced, health, job }: ReplicaPlan, waitsForGuest = true): ReplicaUpdate {
  return {
    diff,
    forced,
    health,
    source: diff.observed.server as ManagedServer,
    surges: job === "surge",
    waitsForGuest,
  };
}

export function planJobSteps(snapshot: SetSnapshot, job: Job | undefined, update: ReplicaUpdate): Step[] {
  return job === "complete" ? planReplicaCompletion(snapshot, update) : planReplicaUpdate(snapshot, update);
}

/** Returns the operations of a replica's update as preview shows them, whether or not it is deferred. */
export function listUpdateOperations(snapshot: SetSnapshot, plan: ReplicaPlan): Operation[] {
  return plan.diff.update
    ? planReplicaUpdate(snapshot, buildReplicaUpdate(plan)).flatMap(({ operations }) => operations)
    : [];
}

/** Returns which servers belong in the load balancers while no update is in progress. */
export function getSteadyRegistration(snapshot: SetSnapshot, context: PlanningContext): Registration {
  return ({ id, index, running }) => {
    if (getExclusion(snapshot.config, index, context)) return undefined;
    const isCurrent = includesIndex(snapshot.config.persisted, index) && id === getReplica(snapshot, index).server?.id;
    if (!isCurrent || !running) return "deregistered";
    return (snapshot.health.get(index)?.health ?? "ready") === "ready" ? "registered" : undefined;
  };
}

export function planSet(snapshot: SetSnapshot, context: PlanningContext): SetPlan {
  const replicas = sortCandidates(planReplicas(snapshot, context), getSchedulingPolicy(snapshot));
  return {
    replicas,
    terminations: planTerminations(snapshot),
    sharedChanges: [
      ...diffSharedResources(snapshot),
      ...diffFloatingIps(snapshot, (ip) => listDesiredFloatingNics(snapshot, ip)),
      ...diffBalancers(snapshot, getSteadyRegistration(snapshot, context)),
    ],
    cleanup: planCleanup(
      snapshot,
      replicas.flatMap(({ diff, isExcluded }) => (isExcluded ? [] : diff)),
      context.removedIndexes,
    ),
  };
}
