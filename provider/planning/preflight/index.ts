// The checks that refuse a plan before its first write.

import { listRoleSources } from "../../../spec/guest-rules";
import { errorIf } from "../../../spec/machine-rules";
import type { ValidationError } from "../../../spec/validate";
import { filterByPhase } from "../../model/change";
import { getReplicaName } from "../../model/config";
import type { ManagedServer } from "../../model/replica";
import { getReplica, listTerminatingReplicas, type SetSnapshot } from "../../model/snapshot";
import { formatList } from "../../report/format";
import { formatReasons } from "../../report/reasons";
import { allowsAction, hasLiveNicChange, type PlanningContext } from "../policies";
import { getAction } from "../replica-diff";
import { listUnavailable } from "../scheduling";
import { isDisruptive, type ReplicaPlan, type SetPlan } from "../set-plan";
import { getDisruptionRole, getSchedulingPolicy, hasReadinessCheck } from "../workload-policy";
import { validateMounts } from "./mounts";
import { validateNetwork } from "./network";
import { validateQuorum } from "./quorum";
import { validateVolumes } from "./volumes";

export interface Preflight {
  errors: ValidationError[];
  /** These refuse a preview too. Once a rollout has begun, the scheduler waits for their cause to end instead. */
  transientErrors: ValidationError[];
  warnings: string[];
}

export const UNKNOWN_ROLE_FIX =
  "Correct that, or if the cluster is permanently down, name the ACTIVE replica with activeReplica.";

/** Deleting a server deletes every NIC on it, and takes every volume from its guest. */
function validateServerDeletion(snapshot: SetSnapshot, server: ManagedServer, path: string): ValidationError[] {
  const { bootVolumes, dataVolumes } = getReplica(snapshot, server.index);
  const managedIds = [...bootVolumes, ...dataVolumes].map(({ id }) => id);
  const unmanaged = [
    ...server.unmanagedNics.map(({ name }) => `NIC "${name}"`),
    ...server.volumes.filter(({ id }) => !managedIds.includes(id)).map(({ name }) => `volume "${name}"`),
  ];
  return errorIf(
    unmanaged.length > 0,
    path,
    `the server ${server.name} would be deleted, but it has the unmanaged ${unmanaged.join(" and ")}. Remove that first.`,
  );
}

function validateMaxAction({ config }: SetSnapshot, plans: readonly ReplicaPlan[]): ValidationError[] {
  const needs = plans
    .filter(({ diff }) => diff.observed.server?.bootVolumeId && !allowsAction(config, getAction(diff.level)))
    .map(({ diff: { desired, level, newServerReasons, newBootReasons, restartCauses, changes } }) => {
      const worstChanges = changes.flatMap((change) => (change.level === level ? change.reason : []));
      const reasons = [
        ...newServerReasons,
        ...newBootReasons,
        ...restartCauses.map((kind) => ({ kind })),
        ...worstChanges,
      ];
      return `${desired.name} needs ${getAction(level)} (${formatReasons(reasons) || "stop"})`;
    });
  const reason = `is ${config.spec.updatePolicy.mostDisruptiveAllowedAction}, but ${formatList(needs, 3)}. Raise it, or revert that change.`;
  return errorIf(needs.length > 0, "updatePolicy.mostDisruptiveAllowedAction", reason);
}

function validateBudget(snapshot: SetSnapshot, { replicas }: SetPlan): ValidationError[] {
  const { spec, persisted } = snapshot.config;
  const { maxUnavailable } = getSchedulingPolicy(snapshot);
  const rolling = replicas.filter((plan) => isDisruptive(plan) && plan.diff.update === "change");
  const inPlaceName = rolling.find(({ job, health }) => job === "change" && health === "ready")?.diff.desired.name;
  const stoppedCount = replicas.filter(({ isRequired }) => !isRequired).length;
  const definesReadiness = hasReadinessCheck(spec) || spec.updatePolicy.minReadySeconds !== undefined;
  const reason =
    maxUnavailable === 0
      ? `is 0, but ${inPlaceName} has to go down for this change. Raise it, or set minimalAction to REPLACE so that a new server takes over.`
      : `is ${maxUnavailable}, and the ${stoppedCount} stopped replicas use it up, so ${inPlaceName} cannot be updated. Raise it, or make the change while they run.`;
  return [
    ...errorIf(
      rolling.length > 0 && persisted.replicas > 1 && !definesReadiness,
      "healthCheck",
      "this change disrupts running replicas, and nothing tells when one is ready again. Add a healthCheck, a stateMap, or updatePolicy.minReadySeconds (0 is allowed). A workload brings its own check.",
    ),
    ...errorIf(inPlaceName && stoppedCount >= maxUnavailable, "updatePolicy.maxUnavailable", reason),
  ];
}

function validateScaleIn(snapshot: SetSnapshot, { terminations, replicas }: SetPlan): ValidationError[] {
  const { persisted } = snapshot.config;
  const { activeIndex, message } = getDisruptionRole(snapshot);
  const serving = terminations.filter(({ health }) => health === "ready");
  if (serving.length === 0) return [];
  if (activeIndex === undefined)
    return [{ path: "replicas", reason: `a replica that leaves may be ACTIVE: ${message}. ${UNKNOWN_ROLE_FIX}` }];
  const isExcluded = persisted.excludedIndexes?.includes(activeIndex);
  if (serving.some(({ index }) => index === activeIndex))
    return [
      {
        path: isExcluded ? "excludedIndexes" : "replicas",
        reason: `${isExcluded ? "this" : persisted.replicas} would drop ${getReplicaName(persisted, activeIndex)}, which is ACTIVE. Move the role to a replica that stays first.`,
      },
    ];
  const isRepaired = ({ job, diff, isExcluded }: ReplicaPlan): boolean =>
    !isExcluded && Boolean(job || !diff.observed.server || hasLiveNicChange(diff));
  const notReady = listUnavailable(replicas, getSchedulingPolicy(snapshot))
    .filter((plan) => plan.isRequired && !isRepaired(plan))
    .map(({ index, diff }) => `${diff.desired.name} (${snapshot.health.get(index)?.message ?? "its server is off"})`);
  const reason = `a scale-in needs the remaining replicas to be ready, and these are not: ${formatList(notReady)}. Repair them first (a restart in replicaOverrides may do).`;
  return errorIf(notReady.length > 0, "replicas", reason);
}

export function runPreflight(snapshot: SetSnapshot, plan: SetPlan, context: PlanningContext): Preflight {
  const { config } = snapshot;
  const plans = plan.replicas.filter(({ isExcluded }) => !isExcluded);
  const diffs = plans.map(({ diff }) => diff);
  const deletedIds = new Set(plan.cleanup.removals.flatMap(({ servers }) => servers.map(({ id }) => id)));
  const deletedServers = config.spec.observeOnly
    ? []
    : listTerminatingReplicas(snapshot).flatMap(({ servers }) => servers.filter(({ id }) => deletedIds.has(id)));
  const warnings = new Set<string>();
  const errors = [
    ...validateNetwork(snapshot, diffs),
    ...diffs.flatMap((diff) => validateMounts(diff, warnings)),
    ...diffs.flatMap((diff) => validateVolumes(config, diff, warnings)),
    ...diffs.flatMap(({ observed: { server }, newServerReasons }) =>
      server && newServerReasons.length > 0 ? validateServerDeletion(snapshot, server, "server") : [],
    ),
    ...deletedServers.flatMap((server) => validateServerDeletion(snapshot, server, "replicas")),
    ...(context.isAdopting ? [] : validateMaxAction(snapshot, plans)),
    ...validateBudget(snapshot, plan),
  ];
  const transientErrors = [...validateScaleIn(snapshot, plan), ...validateQuorum(snapshot, plan)];

  const role = getDisruptionRole(snapshot);
  const needsRole = (replica: ReplicaPlan): boolean => isDisruptive(replica) && replica.health !== "broken";
  const proceedsWithoutRole = (replica: ReplicaPlan): boolean =>
    !replica.diff.observed.server ||
    (replica.job !== undefined && !needsRole(replica)) ||
    filterByPhase(replica.diff.changes, "beforeRollout").length > 0;
  if (role.foundInNamespace) {
    errors.push({
      path: "identityConfigMap.namespace",
      reason: `${role.message}. Set it to "${role.foundInNamespace}", or to "default" to use that namespace.`,
    });
  } else if (role.activeIndex === undefined && plan.replicas.some(needsRole)) {
    const reason = `no healthy replica is disrupted while it is unknown which is ACTIVE: ${role.message}. ${UNKNOWN_ROLE_FIX}`;
    if (plan.sharedChanges.length > 0 || plan.replicas.some(proceedsWithoutRole))
      warnings.add(`The rest is done, and then the run fails, because ${reason}`);
    else transientErrors.push({ path: listRoleSources(config.spec)[0] ?? "identityConfigMap", reason });
  }
  return { errors, transientErrors, warnings: [...warnings] };
}
