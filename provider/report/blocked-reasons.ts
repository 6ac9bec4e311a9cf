import { getReplicaName } from "../model/config";
import type { SetSnapshot } from "../model/snapshot";
import { UNKNOWN_ROLE_FIX } from "../planning/preflight";
import { QUORUM_FIX } from "../planning/preflight/quorum";
import { type BlockedReason, type Candidate, getMajority, listUnavailable } from "../planning/scheduling";
import { getDisruptionRole, getSchedulingPolicy } from "../planning/workload-policy";
import { formatList } from "./format";

export function describeBlockedReason(
  snapshot: SetSnapshot,
  reason: BlockedReason,
  candidates: readonly Candidate[],
): { problem: string; fix: string } {
  const getName = (index = 0): string => getReplicaName(snapshot.config.persisted, index);
  const unavailable = formatList(
    listUnavailable(candidates, getSchedulingPolicy(snapshot)).map(
      ({ index }) => `${getName(index)} (${snapshot.health.get(index)?.message ?? "off"})`,
    ),
  );
  const { quorum } = snapshot.role;
  const repair = "Repair them (a restart in replicaOverrides may do)";
  return {
    role: {
      problem: `it is unknown which replica is ACTIVE: ${getDisruptionRole(snapshot).message}`,
      fix: UNKNOWN_ROLE_FIX,
    },
    probes: {
      problem: `no running replica is ready: ${unavailable}`,
      fix: "If this machine cannot reach their LAN, run from one that can, or set guestProxy. If they are broken, set updatePolicy.ignoreFailingProbes.",
    },
    budget: {
      problem: `that would exceed maxUnavailable, as these are down: ${unavailable}`,
      fix: `${repair}, raise maxUnavailable, or set updatePolicy.ignoreFailingProbes.`,
    },
    quorum: {
      problem: `etcd needs ${quorum && getMajority(quorum)} of its ${quorum?.voterCount} voting members, and only these are healthy: ${formatList(quorum?.healthyIndexes.map(getName) ?? [])}`,
      fix: QUORUM_FIX,
    },
    remainingNotReady: {
      problem: `a scale-in needs the remaining replicas to be ready, and these are not: ${unavailable}`,
      fix: `${repair}.`,
    },
    terminatesActive: {
      problem: `the scale-in would drop ${getName(snapshot.role.activeIndex)}, which is ACTIVE now`,
      fix: "Move the role to a replica that stays first.",
    },
  }[reason];
}
