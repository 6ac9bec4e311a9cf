// The replica count of a run: the program's, or the one that autoscaling chooses.

import type { SetSpec } from "../../spec/resolved";
import { getReplicaName, type PersistedState } from "../model/config";
import { isOff } from "../model/replica";
import { getReplica, listDesiredIndexes } from "../model/snapshot";
import type { SetObserver } from "../observation/observer";
import { recommendReplicaCount } from "../planning/autoscaling";
import { getHealth } from "../planning/phase";
import { getLastChangeMs } from "../planning/policies";
import { diffReplica } from "../planning/replica-diff";
import { getDisruptionRole } from "../planning/workload-policy";
import type { Runtime } from "../runtime";

export interface Scaling {
  changes: Partial<PersistedState>;
  note?: string;
}

/** With autoscaling, each new value of `replicas` sets the count once. */
export function getInitialReplicaCount(
  { replicas, autoscaling }: SetSpec,
  previous: PersistedState | undefined,
): number {
  if (!autoscaling) return replicas ?? 1;
  return (replicas === previous?.givenReplicas ? undefined : replicas) ?? previous?.replicas ?? autoscaling.minReplicas;
}

/** Returns the lowest count that is safe now, if that is above `desiredCount`. */
async function getSafeMinimum(
  observer: SetObserver,
  desiredCount: number,
  isProtected: boolean,
): Promise<{ replicas: number; reason: string } | undefined> {
  const { persisted } = observer.snapshot.config;
  const { replicas } = persisted;
  const { activeIndex, message } = getDisruptionRole(observer.snapshot);
  if (desiredCount >= replicas) return undefined;
  if (isProtected) return { replicas, reason: "the set is protected" };
  if (activeIndex === undefined) return { replicas, reason: message };
  const indexes = listDesiredIndexes(observer.snapshot);
  const minCount = Math.max(desiredCount, indexes.filter((index) => index <= activeIndex).length);
  await observer.probeReplicas();
  const { snapshot } = observer;
  const notReady = indexes
    .slice(0, minCount)
    .find((index) => diffReplica(snapshot, index).desired.running && getHealth(snapshot, index) !== "ready");
  if (notReady !== undefined && minCount < replicas)
    return { replicas, reason: `${getReplicaName(persisted, notReady)}, which would stay, is not ready` };
  return minCount > desiredCount ? { replicas: minCount, reason: "fewer would drop ACTIVE" } : undefined;
}

/** Expects the role to have been read. */
export async function autoscale(
  runtime: Runtime,
  observer: SetObserver,
  previous: PersistedState | undefined,
  isProtected: boolean,
): Promise<Scaling> {
  const { snapshot } = observer;
  const { spec, persisted } = snapshot.config;
  const policy = spec.autoscaling;
  if (!policy || spec.observeOnly || !previous) return { changes: {} };
  const nowMs = Date.now();
  // The metrics describe the previous count.
  if (persisted.replicas !== previous.replicas)
    return {
      changes: { lastScaledAtMs: nowMs },
      note: `Autoscaling starts again from replicas: ${persisted.replicas}.`,
    };

  const observed = listDesiredIndexes(snapshot).map((index) => getReplica(snapshot, index));
  const scale = {
    replicas: persisted.replicas,
    running: observed.filter((replica) => !isOff(replica)).length,
    lastScaledAtMs: persisted.lastScaledAtMs,
    newestReplicaAtMs: Math.max(...observed.map(({ server }) => getLastChangeMs(server))),
  };
  const recommendation = recommendReplicaCount(policy, scale, await runtime.readMetrics(policy, nowMs), nowMs);
  const minimum = await getSafeMinimum(observer, recommendation.replicas, isProtected);
  const { replicas } = minimum ?? recommendation;
  const note = recommendation.reason + (minimum ? ` It keeps ${replicas}, as ${minimum.reason}.` : "");
  if (policy.mode === "TEST")
    return { changes: {}, note: `Autoscaling is in TEST mode, and only reports this. ${note}` };
  return { changes: replicas === persisted.replicas ? {} : { replicas, lastScaledAtMs: nowMs }, note };
}
