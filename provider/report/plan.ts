// Builds the report of a set's plan from its diffs and operations.

import type { Loss, PlanReport, PlanStep, ReplicaRole } from "../../spec/reports";
import { getBudget } from "../../spec/templates";
import { filterByPhase, listWrites } from "../model/change";
import { isCube, isDas } from "../model/cloud";
import { getReplicaName } from "../model/config";
import { cutsPower, type Operation } from "../model/operation";
import { getCurrentBootVolume, isOff, type ManagedBootVolume, type ManagedServer } from "../model/replica";
import { getReplica, type Role, type SetSnapshot } from "../model/snapshot";
import { isAnalyzed } from "../planning/analysis";
import { getDrainSeconds, listRegisteredBalancers } from "../planning/balancers";
import { planRetirements } from "../planning/cleanup";
import { planBootVolumeCreate } from "../planning/creates";
import { isPublicLan, listDesiredIpBlocks } from "../planning/desired";
import {
  allowsAction,
  type Deferral,
  defersBootVolume,
  isHealingRestart,
  type PlanningContext,
} from "../planning/policies";
import { getAction, needsNewBootVolume, type ReplicaDiff } from "../planning/replica-diff";
import { isRestorePending, needsRestoredVolume } from "../planning/restore";
import { findUnlabeledBootVolume, hasBeenReady, listRetainedBootVolumes } from "../planning/revision-history";
import { countRepairs } from "../planning/scheduling";
import { listUpdateOperations, type ReplicaPlan, type SetPlan } from "../planning/set-plan";
import { getSchedulingPolicy } from "../planning/workload-policy";
import { findDesiredDataVolume, isRetired } from "../state/tags";
import { listExposures } from "./exposures";
import { formatCount } from "./format";
import { formatChanges, formatLostIp, formatReason, formatReasons, formatVolume } from "./reasons";
import { getUpdateMethod } from "./update-method";
import { describeVolumeSnapshots } from "./volume-snapshots";
import { describeSwitchover } from "./workload";

/** The change of a step after which the replica stays off. */
export const STOP = "stop";

export function getReplicaRole({ activeIndex }: Role, index: number): ReplicaRole {
  if (activeIndex === undefined) return "UNKNOWN";
  return activeIndex === index ? "ACTIVE" : "PASSIVE";
}

export function formatRole({ config, role }: SetSnapshot): string {
  return `${role.activeIndex === undefined ? "unknown" : getReplicaName(config.persisted, role.activeIndex)} (${role.message})`;
}

export function formatDeferral(deferral: Deferral): string {
  if (deferral.kind === "window") return `the next maintenance window opens ${deferral.nextOpening}`;
  return {
    observeOnly: "observeOnly is set",
    excluded: "this run leaves out one of its resources",
    adopting: "the run that adopts disrupts nothing; the next one applies it",
    opportunistic: "the policy is OPPORTUNISTIC, so it waits for the replica's next restart",
  }[deferral.kind];
}

export function buildStep(
  replica: string,
  action: PlanStep["action"],
  changes: string[],
  role?: ReplicaRole,
  losses: Loss[] = [],
): PlanStep {
  return {
    replica,
    role,
    action,
    changes,
    reboots: 0,
    losesBootDisk: losses.some(({ kind, wasRetained }) => kind === "bootVolume" && !wasRetained),
    losses,
  };
}

/** Describes all that differs between a replica and its desired state. */
export function describeDiff(diff: ReplicaDiff): string[] {
  const { desired, observed, newServerReasons, newBootReasons, restartCauses } = diff;
  const { server } = observed;
  const dataVolumes = desired.dataVolumes.flatMap((volume) => {
    const { name, size, snapshot } = volume;
    if (server && isRestorePending(observed, volume)) return [];
    if (findDesiredDataVolume(observed, volume)) return server ? [] : `its retained data volume ${name}`;
    return snapshot ? `new data volume ${name} from ${snapshot}` : `new empty data volume ${name} (${size} GB)`;
  });
  if (!server) {
    const boot = diff.bootVolume ? "its old boot volume" : desired.bootVolume.image;
    const { cores, ram, templateUuid } = desired.server;
    return [
      `create in ${desired.zone} (${templateUuid ? `Cube ${templateUuid}` : `${cores} cores, ${ram} MB`}, ${boot})`,
      ...dataVolumes,
    ];
  }
  const descriptions = [
    observed.checkpoint && "finish the update that an earlier run began",
    newServerReasons.length > 0 && `new server (${formatReasons(newServerReasons)})`,
    needsNewBootVolume(diff) &&
      `${diff.bootVolume && isRetired(diff.bootVolume) ? "retained" : "new"} boot volume${newBootReasons.length > 0 ? ` (${formatReasons(newBootReasons)})` : ""}`,
    ...dataVolumes,
    ...formatChanges(diff.changes.filter(({ phase }) => phase !== "tagging")),
    ...restartCauses.map((kind) => (kind === "restart" ? kind : `restart (${formatReason({ kind })})`)),
    server.running !== desired.running && (desired.running ? "start" : STOP),
  ].filter((text) => typeof text === "string");
  if (descriptions.length > 0) return descriptions;
  return server.hasBeenReady ? formatChanges(diff.changes) : ["wait until it is ready for the first time"];
}

/** A stop releases public IPv4 addresses that are not reserved. A new server has new IPv6 addresses. */
function listReleasedAddresses(
  { network }: SetSnapshot,
  server: ManagedServer,
  isStopped: boolean,
  isReplaced: boolean,
): string[] {
  const isReserved = (ip: string): boolean =>
    network.assignedIps.has(ip) || network.ipBlocks.some(({ ips }) => ips.includes(ip));
  return [...server.managedNics.values(), ...server.unmanagedNics].flatMap(({ lan, ips, ipv6Ips }) => [
    ...(isStopped && isPublicLan(network, lan) ? ips.filter((ip) => !isReserved(ip)) : []),
    ...(isReplaced ? ipv6Ips : []),
  ]);
}

function toBootVolumeLoss(volume: ManagedBootVolume): Loss {
  return { kind: "bootVolume", resource: formatVolume(volume), ...(isRetired(volume) && { wasRetained: true }) };
}

/** Returns the boot volumes that are deleted after an update: the current one, or the oldest that was retained. */
function listLostBootVolumes({ config }: SetSnapshot, diff: ReplicaDiff): ManagedBootVolume[] {
  const { revisionHistoryLimit } = config.spec.updatePolicy;
  const current = getCurrentBootVolume(diff.observed);
  if (!current || !needsNewBootVolume(diff)) return [];
  if (!(hasBeenReady(current) || findUnlabeledBootVolume(diff.observed)) || isDas(current)) return [current];
  const retained = listRetainedBootVolumes(diff.observed, revisionHistoryLimit).filter(
    (volume) => volume !== diff.bootVolume,
  );
  return [current, ...retained].slice(revisionHistoryLimit);
}

function listLosses(snapshot: SetSnapshot, diff: ReplicaDiff, operations: readonly Operation[]): Loss[] {
  const { server, dataVolumes } = diff.observed;
  if (!server) return [];
  const detachedIds = listWrites(diff.changes).flatMap((write) => (write.kind === "detach" ? write.volumeId : []));
  // A suspended Cube keeps its addresses.
  const isStopped =
    (!isCube(server) || diff.newServerReasons.length > 0) &&
    operations.some(({ kind, serverId }) => kind === "stopServer" && serverId === server.id);
  return [
    ...listLostBootVolumes(snapshot, diff).map(toBootVolumeLoss),
    ...dataVolumes.flatMap((volume): Loss[] =>
      detachedIds.includes(volume.id) ? [{ kind: "detachedDataVolume", resource: formatVolume(volume) }] : [],
    ),
    ...listReleasedAddresses(snapshot, server, isStopped, diff.newServerReasons.length > 0).map(
      (resource): Loss => ({ kind: "address", resource }),
    ),
  ];
}

/** A restored NIC may get its old slot back, and a guest that was not ready may become ready before its restart. */
function mayAvoidReboot({ diff, job }: ReplicaPlan): boolean {
  const { newServerReasons, newBootReasons, restartCauses, changes } = diff;
  if (changes.some(({ level }) => level === "reboot")) return false;
  const causes = [...newServerReasons, ...newBootReasons]
    .map(({ kind }) => kind)
    .concat(restartCauses)
    .filter((kind) => kind !== "createAllBeforeDestroy" && kind !== "maxSurge");
  const restoresNic = changes.some(({ reason }) => reason.kind === "restoreNic");
  if (causes.length !== 1) return false;
  if (causes[0] === "notReady") return restoresNic || job === "complete";
  return causes[0] === "pciSlots" && restoresNic && changes.every(({ level }) => level === "live");
}

/** Adds what happens before and after a replica's changes. */
function describeUpdate(snapshot: SetSnapshot, plan: ReplicaPlan, losses: readonly Loss[]): string[] {
  const { diff, job, index } = plan;
  const { spec, persisted } = snapshot.config;
  const { server } = diff.observed;
  const changes = describeDiff(diff);
  if (changes.length === 0) return [];
  const drain =
    diff.update &&
    server &&
    !isOff(diff.observed) &&
    listRegisteredBalancers(snapshot, server).length > 0 &&
    `drain for ${getDrainSeconds(spec)} s`;
  const register =
    spec.loadBalancers.length > 0 &&
    diff.desired.running &&
    Boolean(diff.update || !server) &&
    "join the load balancers when ready";
  const rebuild =
    isHealingRestart(diff) &&
    allowsAction(snapshot.config, "REPLACE") &&
    "a new boot volume and a second reboot if that does not help";
  const steps =
    job === "surge"
      ? [...changes, register, "ready before the old server leaves", drain]
      : [drain, ...changes, rebuild, register];
  const current = needsNewBootVolume(diff) && getCurrentBootVolume(diff.observed);
  const retain = current && !listLostBootVolumes(snapshot, diff).includes(current) && "retain the old boot volume";
  const analysis = diff.update && isAnalyzed(snapshot, diff, plan.health === "ready") && "then analyze the metrics";
  const addresses = losses.flatMap(({ kind, resource }) => (kind === "address" ? formatLostIp(resource) : []));
  return [
    persisted.canary.includes(index) && "canary",
    ...describeSwitchover(snapshot, plan),
    ...describeVolumeSnapshots(plan),
    ...steps,
    retain,
    analysis,
    ...addresses,
  ].filter((text) => typeof text === "string");
}

/** Describes the volumes that are created now, so that a deferred update holds only its reboot. */
function describeEarlyCreates({ config }: SetSnapshot, { diff, deferral, isExcluded }: ReplicaPlan): string[] {
  if (!deferral || isExcluded) return [];
  const { desired, observed } = diff;
  return [
    ...(!defersBootVolume(deferral) && planBootVolumeCreate(config, diff)
      ? ["create its next boot volume ahead of the window"]
      : []),
    ...desired.dataVolumes.flatMap((volume) =>
      needsRestoredVolume(observed, volume) ? `create data volume ${volume.name} from ${volume.snapshot}` : [],
    ),
  ];
}

function buildReplicaSteps(snapshot: SetSnapshot, plan: ReplicaPlan, context: PlanningContext): PlanStep[] {
  const { diff, deferral, isExcluded, index } = plan;
  const { server } = diff.observed;
  const { adopted } = snapshot.config.persisted;
  const role = getReplicaRole(snapshot.role, index);
  const held = deferral && formatDeferral(deferral);
  const operations = listUpdateOperations(snapshot, plan);
  const reboots =
    !isOff(diff.observed) && operations.some((operation) => operation.serverId === server?.id && cutsPower(operation));
  const losses = listLosses(snapshot, diff, operations);
  const liveChanges =
    deferral && !isExcluded
      ? [...formatChanges(filterByPhase(diff.changes, "beforeRollout")), ...describeEarlyCreates(snapshot, plan)]
      : [];
  const isAdopted = context.isAdopting && server && (server.id in adopted || String(server.bootVolumeId) in adopted);
  const immediate = [...(isAdopted ? [`adopt server ${server.name} (${server.id})`] : []), ...liveChanges];
  const changes = describeUpdate(snapshot, plan, losses).filter((text) => !liveChanges.includes(text));
  const rebootCount = mayAvoidReboot(plan) ? "may" : 1;
  const steps: PlanStep[] = [
    {
      ...buildStep(diff.desired.name, liveChanges.length > 0 ? "REFRESH" : "NONE", immediate, role),
      held: isExcluded ? held : undefined,
    },
    {
      ...buildStep(diff.desired.name, server ? getAction(diff.level) : "CREATE", changes, role, losses),
      reboots: reboots ? rebootCount : 0,
      method: server && getUpdateMethod(diff, plan.job),
      held,
    },
  ];
  return steps.filter((step) => step.changes.length > 0);
}

function buildRemovalSteps(snapshot: SetSnapshot, { cleanup }: SetPlan): PlanStep[] {
  return cleanup.removals.flatMap(({ index, servers, bootVolumes, dataVolumes }) => {
    const running = getReplica(snapshot, index).servers.filter((server) => server.running);
    const blockNames =
      servers.length > 0
        ? listDesiredIpBlocks(snapshot, [index]).filter((name) => !listDesiredIpBlocks(snapshot, [0]).includes(name))
        : [];
    const addresses = [
      ...running.flatMap((server) => listReleasedAddresses(snapshot, server, true, false)),
      ...blockNames.flatMap((name) => snapshot.network.managedIpBlocks.get(name)?.ips ?? []),
    ];
    const changes = [
      running.length > 0 && "stop first",
      servers.length > 0 && "delete the server",
      bootVolumes.length > 0 && "delete its boot volume",
      ...dataVolumes.map((volume) => `delete the data volume ${formatVolume(volume)}`),
      ...addresses.map((ip) => `release ${ip}`),
    ].filter((text) => typeof text === "string");
    const losses: Loss[] = [
      ...bootVolumes.map(toBootVolumeLoss),
      ...dataVolumes.map((volume): Loss => ({ kind: "deletedDataVolume", resource: formatVolume(volume) })),
      ...addresses.map((resource): Loss => ({ kind: "address", resource })),
    ];
    return changes.length > 0
      ? buildStep(
          getReplicaName(snapshot.config.persisted, index),
          "DELETE",
          changes,
          getReplicaRole(snapshot.role, index),
          losses,
        )
      : [];
  });
}

function buildCleanupStep(snapshot: SetSnapshot, { cleanup, replicas }: SetPlan, context: PlanningContext): PlanStep {
  const removed = new Set<unknown>(
    cleanup.removals.flatMap(({ servers, bootVolumes }) => [...servers, ...bootVolumes]),
  );
  const volumeCount = cleanup.bootVolumes.filter((volume) => !removed.has(volume)).length;
  // A block that is still assigned is released once the updates have removed it from its NIC.
  const desiredBlocks = new Set(listDesiredIpBlocks(snapshot, [...snapshot.replicas.keys()]));
  const updatedNics = replicas.flatMap(
    ({ diff, deferral }) => (diff.update && !deferral && diff.observed.server?.nics) || [],
  );
  const isUnassignedByUpdate = (ip: string): boolean => updatedNics.some(({ ips }) => ips.includes(ip));
  const blocks = [...snapshot.network.managedIpBlocks].flatMap(([name, block]) =>
    cleanup.ipBlocks.includes(block) || (!desiredBlocks.has(name) && block.ips.some(isUnassignedByUpdate)) ? block : [],
  );
  const retiredCount = replicas.flatMap(({ diff, isExcluded }) =>
    isExcluded ? [] : planRetirements(snapshot, diff),
  ).length;
  const changes = [
    ...(retiredCount > 0 ? [`retain ${formatCount(retiredCount, "previous boot volume")}`] : []),
    ...cleanup.servers.flatMap((server) => (removed.has(server) ? [] : `delete the unused ${server.name}`)),
    ...(volumeCount > 0 ? [`delete ${formatCount(volumeCount, "unused boot volume")}`] : []),
    ...blocks.map(({ ips }) => `release ${ips.join(" ")}`),
    ...[...cleanup.lans.map(({ name }) => name), ...context.removedLanNames].map((name) => `delete LAN ${name}`),
  ];
  const losses = [
    ...cleanup.bootVolumes.filter((volume) => !removed.has(volume) && isRetired(volume)).map(toBootVolumeLoss),
    ...blocks.flatMap(({ ips }) => ips.map((resource): Loss => ({ kind: "address", resource }))),
  ];
  return buildStep(snapshot.config.persisted.name, "REFRESH", changes, undefined, losses);
}

export function buildReport(
  snapshot: SetSnapshot,
  plan: SetPlan,
  context: PlanningContext,
  warnings: string[],
): PlanReport {
  const { spec, persisted } = snapshot.config;
  const replicaSteps = plan.replicas.map((replica) => buildReplicaSteps(snapshot, replica, context));
  const repairCount = countRepairs(plan.replicas, getSchedulingPolicy(snapshot));
  const steps = [
    buildStep(persisted.name, "REFRESH", formatChanges(plan.sharedChanges)),
    ...replicaSteps.toSpliced(repairCount, 0, buildRemovalSteps(snapshot, plan)).flat(),
    buildCleanupStep(snapshot, plan, context),
  ].filter(({ changes }) => changes.length > 0);
  return {
    set: persisted.name,
    active: formatRole(snapshot),
    steps: spec.observeOnly ? steps.map((step) => ({ ...step, held: formatDeferral({ kind: "observeOnly" }) })) : steps,
    exposures: listExposures(snapshot, plan),
    parallelism: Math.max(...Object.values(getBudget(spec, persisted.replicas))),
    kept: plan.cleanup.retainedVolumes.map(formatVolume),
    warnings,
  };
}
