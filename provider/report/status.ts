// A set's outputs.

import { isAddressSubstitution } from "../../spec/addresses";
import type { NicStatus, ReplicaStatus, SetStatus } from "../../spec/reports";
import { getBalancerId } from "../model/cloud";
import { getServerName } from "../model/config";
import { getCurrentBootVolume } from "../model/replica";
import { listDesiredIndexes, type SetSnapshot } from "../model/snapshot";
import { listMissingBalancers, listRegisteredBalancers } from "../planning/balancers";
import { listRemovedIndexes, planCleanup } from "../planning/cleanup";
import { resolveFloatingIps } from "../planning/desired";
import { getReplicaPhase } from "../planning/phase";
import { diffReplica, getImageReference, type ReplicaDiff } from "../planning/replica-diff";
import { getHostname, resolveSubstitutions } from "../planning/user-data";
import { hasReadinessCheck } from "../planning/workload-policy";
import { findDataVolume } from "../state/tags";
import { describeDiff, getReplicaRole } from "./plan";
import { formatBalancer } from "./reasons";

function getCondition(
  snapshot: SetSnapshot,
  { desired, observed }: ReplicaDiff,
  isChecked: boolean,
): Pick<ReplicaStatus, "status" | "message"> {
  const { message, reportsError } = snapshot.health.get(desired.index) ?? {};
  const phase = getReplicaPhase(snapshot, desired.index);
  if (phase === "Absent") return { status: "ERROR", message: "it has no server" };
  if (phase === "Stopped") {
    if (observed.server?.running) return { status: "ERROR", message: "it has no boot volume" };
    return desired.running ? { status: "ERROR", message: "its server is off" } : { status: "STOPPED" };
  }
  if (reportsError) return { status: "ERROR", message };
  if (phase === "Ready") return { status: "READY", message: isChecked ? undefined : "running, not checked" };
  if (phase === "Unhealthy") return { status: "UNKNOWN", message };
  return {
    status: "BUSY",
    message: phase === "Provisioning" ? (message ?? "it has not been ready yet") : "its update has not ended",
  };
}

function listNicStatuses(snapshot: SetSnapshot, { desired, observed }: ReplicaDiff): NicStatus[] {
  const { network, config } = snapshot;
  const inOrder = new Set([
    ...config.spec.nics.flatMap((nic) => resolveFloatingIps(snapshot, nic)),
    ...network.floatingIps,
  ]);
  return desired.nics.flatMap(({ name, ips: fixedIps = [] }) => {
    const nic = observed.server?.managedNics.get(name);
    if (!nic) return [];
    const { id, lan, ipv6Ips, mac, pciSlot } = nic;
    const ips = [...new Set([...fixedIps.filter((ip) => nic.ips.includes(ip)), ...nic.ips])].filter(
      (ip) => !inOrder.has(ip),
    );
    const floatingIps = [...inOrder].filter((ip) => nic.ips.includes(ip));
    const floating = floatingIps.length > 0 ? { floatingIp: floatingIps[0], floatingIps } : {};
    return [{ name, id, lan, ips, ipv6Ips, ...floating, mac, pciSlot }];
  });
}

function buildReplicaStatus(snapshot: SetSnapshot, diff: ReplicaDiff): ReplicaStatus {
  const { config } = snapshot;
  const { desired, observed } = diff;
  const { server, index } = observed;
  const boot = getCurrentBootVolume(observed);
  const differs =
    !server || diff.level !== "none" || desired.dataVolumes.some(({ name }) => !findDataVolume(observed, name));
  const registrations = server?.running
    ? listMissingBalancers(snapshot, server).map((balancer) => `join ${formatBalancer(balancer)}`)
    : [];
  const isChecked = hasReadinessCheck(config.spec) && snapshot.health.has(index);
  return {
    index,
    name: getServerName(config.persisted, server ?? { index, generation: 0 }),
    hostname: getHostname(config, index, boot?.version ?? 0),
    role: getReplicaRole(snapshot.role, index),
    ...getCondition(snapshot, diff, isChecked),
    isChecked,
    isUpdated: !differs && registrations.length === 0,
    pendingChanges: [...(differs ? describeDiff(diff) : []), ...registrations],
    canary: config.persisted.canary.includes(index),
    serverId: server?.id,
    bootVolumeId: server?.bootVolumeId,
    image:
      boot?.revision.image === desired.revision.image
        ? desired.bootVolume.image
        : boot && getImageReference(config, boot.image),
    zone: server?.availabilityZone,
    cores: server?.cores,
    ram: server?.ram,
    nics: listNicStatuses(snapshot, diff),
    loadBalancers: server ? listRegisteredBalancers(snapshot, server).map(getBalancerId) : [],
    dataVolumes: desired.dataVolumes.flatMap(({ name }) => {
      const volume = findDataVolume(observed, name);
      return volume ? [{ name, id: volume.id, size: volume.size, pciSlot: volume.pciSlot }] : [];
    }),
    substitutions: resolveSubstitutions(config, config.spec.substitutions.filter(isAddressSubstitution), desired),
  };
}

/** `removedIndexes` are the terminating replicas that are about to be deleted. */
export function buildSetStatus(
  snapshot: SetSnapshot,
  removedIndexes: ReadonlySet<number> = listRemovedIndexes(snapshot),
): SetStatus {
  const diffs = listDesiredIndexes(snapshot).map((index) => diffReplica(snapshot, index));
  const replicas = diffs.map((diff) => buildReplicaStatus(snapshot, diff));
  const lanIds = snapshot.config.spec.lans.map(({ name }) => [name, snapshot.network.managedLans.get(name)?.id]);
  return {
    replicas,
    active: replicas.find(({ role }) => role === "ACTIVE") ?? null,
    isStable: replicas.every(({ status }) => status === "READY" || status === "STOPPED"),
    isUpdated: replicas.every(({ isUpdated }) => isUpdated),
    keptVolumes: planCleanup(snapshot, diffs, removedIndexes).retainedVolumes.map(({ id, name, size }) => ({
      id,
      name,
      size,
    })),
    lanIds: Object.fromEntries(lanIds.filter(([, id]) => id !== undefined)),
    floatingIps: Object.fromEntries(
      replicas.flatMap(({ nics }) => nics).flatMap(({ name, floatingIp }) => (floatingIp ? [[name, floatingIp]] : [])),
    ),
  };
}
