// The invariants that apply when an `up` takes a serving replica out of service: first, and to roll it back.
import type { ServerView } from "../../simulator";
import { getReplicaIndex, getShortName, type TestEnvironment } from "./environment";
import { DRAIN_SECONDS, getMaxSurge, shouldRun } from "./parameters";
import type { RequestOrigin } from "./run-record";

interface Disruption {
  environment: TestEnvironment;
  origin: RequestOrigin;
  /** As it was before the disruption. */
  server: ServerView;
  /** All servers, after the disruption. */
  servers: ServerView[];
  /** False if the server loses a NIC and keeps running. */
  cutsPower: boolean;
  assertInvariant: (holds: unknown, violation: string) => void;
}

const formatNames = (indexes: number[]) => indexes.map((index) => `db-${index}`).join(", ");

export function checkDisruption(disruption: Disruption): void {
  const { environment, origin, server, cutsPower, assertInvariant } = disruption;
  const { record } = origin;
  const { parameters, disruptedOutOfBand } = record.run;
  const index = getReplicaIndex(server);
  const name = `db-${index}`;
  const isRollback = (parameters.autoRollback || parameters.analysis) && record.committedIndexes.delete(index);
  const isFirst = !record.disruptedIndexes.has(index) && record.downCounts.get(index) === (cutsPower ? 1 : undefined);
  if (!isFirst && !isRollback) return;
  // The rollbacks have an order of their own.
  if (isRollback && !record.isRollingBack) record.disruptedActiveIndex = undefined;
  record.isRollingBack ||= isRollback;
  // The provider may have seen it down, and be repairing it.
  if (disruptedOutOfBand.has(index)) return;
  // An unreachable replica may serve briefly during its update, between the NIC's repair and the forced restart.
  if (record.initiallyUnreachableIds.has(server.id) && parameters.minimalAction !== "NONE") return;
  record.disruptedIndexes.add(index);

  assertInvariant(!environment.isTarget(server), `Traffic: ${name} was disrupted while in the load balancer`);
  const isKnownReachable = record.initiallyServingIds.has(server.id) && environment.context.readiness === "healthCheck";
  if (parameters.beforeStop && cutsPower && isKnownReachable) {
    const isFlushed = environment.flushedBoots.has(`${server.id}/${server.boots}`);
    assertInvariant(isFlushed, `Data: ${name} lost power without beforeStop`);
  }
  // A workload that is being stopped may have no leader, which is a known role.
  const isStopping =
    environment.context.hasWorkload && !record.run.indexes.some((other) => shouldRun(parameters, other));
  const role = origin.roleRead?.role;
  assertInvariant(
    typeof role === "number" || (isStopping && role !== "unreadable"),
    `Order: ${name} was disrupted while the role was unknown`,
  );
  if (record.isTerminating(index)) checkScaleIn(disruption);
  else checkUpdate(disruption);
}

/** The desired replicas that are not serving. A run cannot be blamed for those that were disrupted out of band. */
function getUnavailableIndexes({ environment, origin, server, servers }: Disruption): number[] {
  const { indexes, disruptedOutOfBand } = origin.record.run;
  const serving = servers.filter((other) => other.id !== server.id && environment.isServing(other));
  return indexes.filter(
    (index) =>
      !serving.map(getReplicaIndex).includes(index) &&
      !disruptedOutOfBand.has(index) &&
      !(Number(environment.disruptionTimes.get(index)) >= origin.time),
  );
}

function checkScaleIn(disruption: Disruption): void {
  const { origin, server, assertInvariant } = disruption;
  const { record, roleRead } = origin;
  const { parameters } = record.run;
  const index = getReplicaIndex(server);
  const name = `db-${index}`;
  assertInvariant(roleRead?.role !== index, `Order: scale-in stopped ${name} while it was ACTIVE`);
  const drainTimes = server.nics.flatMap(({ ips }) => ips.flatMap((ip) => record.drainTimes.get(ip) ?? []));
  // The targets of a load balancer that has left the program are deregistered without a drain.
  const isRoleFresh = drainTimes.every((time) => Math.round(Number(roleRead?.time) - time) >= DRAIN_SECONDS);
  assertInvariant(
    isRoleFresh || !parameters.loadBalanced,
    `Order: scale-in stopped ${name} by a role that was read before its drain ended`,
  );
  const stopCount = record.pendingScaleInStops.add(origin).size;
  assertInvariant(stopCount <= parameters.maxUnavailable, `Budget: scale-in stopped ${stopCount} replicas at once`);
  const unavailable = getUnavailableIndexes(disruption).filter((other) => shouldRun(parameters, other));
  assertInvariant(unavailable.length === 0, `Budget: scale-in stopped ${name} with ${formatNames(unavailable)} down`);
}

function checkUpdate(disruption: Disruption): void {
  const { environment, origin, server, assertInvariant } = disruption;
  const { record, roleRead } = origin;
  const { parameters, indexes } = record.run;
  const index = getReplicaIndex(server);
  const name = `db-${index}`;
  const isActive = roleRead?.role === index;
  const { disruptedActiveIndex, failedIndex = index } = record;
  assertInvariant(
    disruptedActiveIndex === undefined,
    `Order: ${name} was disrupted after the ACTIVE db-${disruptedActiveIndex}`,
  );
  if (isActive) record.disruptedActiveIndex = index;
  const hasCandidate = indexes.some((other) => other !== index && shouldRun(parameters, other));
  // No client reaches a guest without its NIC, and neither does the hook.
  const isUnreachable = parameters.switchover === "hook" && !server.nics.some((nic) => getShortName(nic) === "data");
  assertInvariant(
    !isActive || parameters.switchover === "restart" || !hasCandidate || isUnreachable,
    `Switchover: ${name} was disrupted while ACTIVE`,
  );
  assertInvariant(
    parameters.timing !== "closedWindow" || !environment.hasBeenReady(server),
    `Timing: ${name} was disrupted outside its maintenance window`,
  );
  assertInvariant(parameters.maxAction !== "REFRESH", `Maximum action: ${name} was disrupted under REFRESH`);
  if (!shouldRun(parameters, index)) return;

  const unavailable = getUnavailableIndexes(disruption);
  // A repair takes no budget, even if the guest finishes its first boot between the checkpoint and the reboot.
  if (unavailable.includes(index) && !record.repairedServerIds.has(server.id))
    assertInvariant(unavailable.length <= parameters.maxUnavailable, `Budget: ${formatNames(unavailable)} were down`);
  if (parameters.maxUnavailable > 1 || getMaxSurge(parameters, environment.context.readiness) > 1) return;
  assertInvariant(
    Number(roleRead?.time) >= record.lastBootTime,
    `Order: ${name} was disrupted by a role that was read before the last boot`,
  );
  if (!parameters.autoHealing && !record.isRollingBack)
    assertInvariant(failedIndex === index, `Failure: ${name} was disrupted after db-${failedIndex} had failed`);
}
