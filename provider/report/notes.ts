// The notes that follow the steps of a plan.

import { includesIndex } from "../../spec/indexes";
import { getReplicaName } from "../model/config";
import { isOff } from "../model/replica";
import { listTerminatingReplicas, type SetSnapshot } from "../model/snapshot";
import { type PlanningContext, planHealing } from "../planning/policies";
import { diffReplica } from "../planning/replica-diff";
import type { ReplicaPlan, SetPlan } from "../planning/set-plan";
import { getSchedulingPolicy } from "../planning/workload-policy";
import { formatCount, formatList } from "./format";
import { listWorkloadNotes } from "./workload";

function formatReplicas({ config }: SetSnapshot, indexes: readonly number[]): string {
  return formatList(indexes.toSorted((a, b) => a - b).map((index) => getReplicaName(config.persisted, index)));
}

function listUnmanagedRuleNotes({ replicas }: SetSnapshot): string[] {
  return [...replicas.values()].flatMap(({ server }) =>
    [...(server?.managedNics ?? [])].flatMap(([nicName, { rules }]) => {
      const names = rules.flatMap(({ programName, name }) => (programName === undefined ? `"${name}"` : []));
      return names.length > 0
        ? `NIC ${nicName} of ${server?.name} has unmanaged rules, which stay: ${names.join(", ")}.`
        : [];
    }),
  );
}

function listUnusedKeyNotes({ config: { spec } }: SetSnapshot, { replicas }: SetPlan): string[] {
  const used = new Set(replicas.flatMap(({ diff }) => diff.desired.template.usedSubstitutions));
  return spec.substitutions
    .filter((entry) => !used.has(entry) && !spec.substitutions.some(({ of }) => of === entry.key))
    .map(({ key }) => `The user data does not contain the substitution key "${key}".`);
}

function listBudgetNotes(snapshot: SetSnapshot, { replicas }: SetPlan): string[] {
  const { maxUnavailable, maxSurge } = getSchedulingPolicy(snapshot);
  const countJobs = (kind: ReplicaPlan["job"]): number =>
    replicas.filter(({ job, health }) => job === kind && health !== "off").length;
  return [
    ...(maxUnavailable > 1 && countJobs("change") > 1 ? [`Up to ${maxUnavailable} replicas are down at a time.`] : []),
    ...(countJobs("surge") > 0 ? [`New servers boot beside the old ones, up to ${maxSurge} at a time.`] : []),
  ];
}

function listWaitNotes(snapshot: SetSnapshot, { replicas }: SetPlan): string[] {
  const { waitFor } = snapshot.config.spec;
  const running = replicas.filter(({ isExcluded, isRequired }) => !isExcluded && isRequired);
  const describe = (text: string, matches: (plan: ReplicaPlan) => unknown): string[] => {
    const indexes = running.filter(matches).map(({ index }) => index);
    return indexes.length > 0 ? [`waitFor is ${waitFor}, so ${text} ${formatReplicas(snapshot, indexes)}.`] : [];
  };
  if (waitFor === "CHANGED") return [];
  if (waitFor === "NONE") {
    const hasRollout = running.some(({ diff }) => diff.update && diff.observed.server?.hasBeenReady);
    return hasRollout ? [] : describe("`up` does not wait for", ({ diff }) => !diff.observed.server);
  }
  return [
    ...describe("`up` also waits for", ({ diff, job, health }) => diff.observed.server && !job && health !== "ready"),
    ...(waitFor === "UPDATED" ? describe("`up` fails on the deferred changes of", ({ deferral }) => deferral) : []),
  ];
}

/** It is only a note, because an unmanaged rule may open the port. Without it the run would wait for its whole timeout. */
function listClosedPortNotes({ config: { spec } }: SetSnapshot, { replicas }: SetPlan): string[] {
  const { healthCheck, workload } = spec;
  const desired = replicas.find(({ diff }) => diff.desired.running && (diff.update || !diff.observed.server))?.diff
    .desired;
  const endpoints = {
    healthCheck: healthCheck && { ...healthCheck, port: (healthCheck.http ?? healthCheck.tcp)?.port },
    "workload.patroni": workload?.patroni,
    "workload.etcd": workload?.etcd,
  };
  return Object.entries(endpoints).flatMap(([path, endpoint]) => {
    const port = endpoint?.port;
    const nic = desired?.nics.find(({ name }) => name === (endpoint?.nic ?? spec.nics[0]?.name));
    if (!port || endpoint.substitution || !nic?.firewallActive || nic.firewallType === "EGRESS") return [];
    if (nic.securityGroupIds?.length || desired?.server.securityGroupIds?.length) return [];
    const isOpen = nic.firewallRules?.some(
      ({ protocol, type, portRangeStart = 1, portRangeEnd = port }) =>
        (protocol === "TCP" || protocol === "ANY") &&
        type !== "EGRESS" &&
        portRangeStart <= port &&
        port <= portRangeEnd,
    );
    return isOpen ? [] : `${path} probes port ${port}, which none of the firewallRules of NIC ${nic.name} opens.`;
  });
}

function listHealingNotes(snapshot: SetSnapshot, nowMs: number): string[] {
  const { refusal } = planHealing(snapshot, nowMs);
  if (!refusal) return [];
  if (refusal.kind === "initialDelay")
    return [`Not healed yet, within autoHealing.initialDelaySeconds: ${formatReplicas(snapshot, refusal.indexes)}.`];
  if (refusal.kind === "majorityFails")
    return [
      `Nothing is healed: ${refusal.unhealthyCount} of ${refusal.runningCount} replicas fail at once, which indicates a shared cause.`,
    ];
  const reason = {
    unreachable: "no replica passes its check, so this machine may be unable to reach them",
    unknownRole: snapshot.role.message,
    restartNotAllowed: "updatePolicy.mostDisruptiveAllowedAction allows no restart",
  }[refusal.kind];
  return [`Nothing is healed: ${reason}.`];
}

function listRemainderNotes(
  snapshot: SetSnapshot,
  { replicas }: SetPlan,
  { removedIndexes }: PlanningContext,
): string[] {
  const retained = listTerminatingReplicas(snapshot).filter(
    ({ index, server }) => server && !removedIndexes.has(index),
  );
  const withTwoRoots = replicas.filter(({ diff: { observed, update, changes } }) => {
    const attachedCount = observed.bootVolumes.filter(({ serverId }) => serverId === observed.server?.id).length;
    return (
      attachedCount > 1 &&
      !isOff(observed) &&
      !update &&
      !changes.some(({ reason }) => reason.kind === "detachBootVolume")
    );
  });
  const describe = (items: readonly { index: number }[], text: string): string[] =>
    items.length > 0
      ? [
          `${formatReplicas(
            snapshot,
            items.map(({ index }) => index),
          )}: ${text}`,
        ]
      : [];
  return [
    ...describe(
      snapshot.config.spec.keepOnDelete ? [] : retained,
      "no longer in the set. Its server and volumes stay unless Pulumi deletes their resources.",
    ),
    ...describe(
      withTwoRoots,
      "a second boot volume is attached, which the guest may have mounted as its root. A restart in replicaOverrides removes it.",
    ),
  ];
}

export function listNotes(snapshot: SetSnapshot, plan: SetPlan, context: PlanningContext): string[] {
  const { pendingRequestCount } = snapshot;
  return [
    ...listUnmanagedRuleNotes(snapshot),
    ...listUnusedKeyNotes(snapshot, plan),
    ...listWorkloadNotes(snapshot, plan),
    ...listBudgetNotes(snapshot, plan),
    ...listWaitNotes(snapshot, plan),
    ...listClosedPortNotes(snapshot, plan),
    ...listHealingNotes(snapshot, context.nowMs),
    ...listRemainderNotes(snapshot, plan, context),
    ...(pendingRequestCount > 0
      ? [
          `An earlier run left ${formatCount(pendingRequestCount, "unfinished IONOS request")}. \`up\` waits for that, and may then have less to do.`,
        ]
      : []),
  ];
}

/** Describes which replicas are canaries, and what happens to the `previous` ones. */
export function listCanaryNotes(snapshot: SetSnapshot, previous: readonly number[]): string[] {
  const { canary } = snapshot.config.persisted;
  const former = previous.filter((index) => includesIndex(snapshot.config.persisted, index) && !canary.includes(index));
  const isUpdated = (index: number): boolean => diffReplica(snapshot, index).level === "none";
  const groups: [string, number[]][] = [
    ["Canary", canary],
    ["No longer a canary, and already on the set's settings", former.filter(isUpdated)],
    ["No longer a canary, and returning to the set's settings", former.filter((index) => !isUpdated(index))],
  ];
  return groups.flatMap(([title, indexes]) =>
    indexes.length > 0 ? [`${title}: ${formatReplicas(snapshot, indexes)}.`] : [],
  );
}
