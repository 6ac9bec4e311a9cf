// Whether the role source and the guests can be reached from this machine.

import { getReplicaName } from "../../provider/model/config";
import { isOff } from "../../provider/model/replica";
import { getReplica, listDesiredIndexes, type SetSnapshot } from "../../provider/model/snapshot";
import { QUORUM_FIX } from "../../provider/planning/preflight/quorum";
import { breaksQuorum } from "../../provider/planning/scheduling";
import { getRequiredQuorum, hasReadinessCheck } from "../../provider/planning/workload-policy";
import type { SetSpec } from "../../spec/resolved";
import { createFinding, createOkFinding, type Finding } from "./finding";

function getRoleAdvice({ workload, identityLease, guestProxy }: SetSpec): string {
  if (workload?.exec?.getRole)
    return "Check that workload.exec.getRole runs on this machine, and prints ACTIVE for one replica.";
  if (workload?.patroni ?? workload?.etcd)
    return `Check that this machine reaches the workload's port${guestProxy ? " through guestProxy" : ", or set guestProxy"}, and that the cluster has one leader.`;
  return `Check the kubeconfig, its context and the ${identityLease ? "Lease" : "ConfigMap"} with kubectl.`;
}

export function checkQuorum(snapshot: SetSnapshot): Finding[] {
  const quorum = getRequiredQuorum(snapshot);
  if (!quorum) return [];
  const message = `${quorum.healthyIndexes.length} of etcd's ${quorum.voterCount} voting members are healthy`;
  return breaksQuorum(quorum, quorum.healthyIndexes.slice(0, 1))
    ? [createFinding("health", "error", `${message}, so none of them can be updated.`, QUORUM_FIX)]
    : [createOkFinding("health", `${message}, so the quorum holds during an update.`)];
}

export function checkRole({ role, config }: SetSnapshot): Finding {
  if (role.foundInNamespace)
    return createFinding(
      "role",
      "error",
      `${role.message}.`,
      `Set identityConfigMap.namespace to "${role.foundInNamespace}".`,
    );
  if (role.activeIndex === undefined) {
    const fix = `${getRoleAdvice(config.spec)} If the cluster is permanently down, name the ACTIVE replica with activeReplica.`;
    return createFinding("role", "error", `No healthy replica can be disrupted, because ${role.message}.`, fix);
  }
  const message = `ACTIVE is ${getReplicaName(config.persisted, role.activeIndex)} (${role.message}).`;
  const fix =
    "Check that this is the intended cluster, and have the workload write its ACTIVE replica to that ConfigMap.";
  return role.source === "fallback" ? createFinding("role", "warning", message, fix) : createOkFinding("role", message);
}

function checkReplica(snapshot: SetSnapshot, index: number): Finding {
  const name = getReplicaName(snapshot.config.persisted, index);
  const replica = getReplica(snapshot, index);
  if (!replica.server || isOff(replica)) {
    const message = `${name} is not checked, because ${replica.server ? "its server is off" : "it has no server"}.`;
    return createFinding("health", "unverified", message, "Run this command again once the replica runs.");
  }
  const problem = snapshot.health.get(index)?.message;
  if (!problem) return createOkFinding("health", `${name} passes its check.`);
  const fix =
    "Run from a machine that can reach what the check reads, or set guestProxy, and allow that machine in the NIC's firewallRules. If it can, repair the guest.";
  return createFinding("health", "error", `${name} is not ready: ${problem}.`, fix);
}

export function checkHealth(snapshot: SetSnapshot): Finding[] {
  if (hasReadinessCheck(snapshot.config.spec))
    return listDesiredIndexes(snapshot).map((index) => checkReplica(snapshot, index));
  const message = "The set has no check, so a broken update would not be rolled back.";
  return [createFinding("health", "warning", message, "Add a healthCheck, a stateMap or a workload.")];
}
