import { includesIndex } from "../../spec/indexes";
import type { ReplicaPhase } from "../model/operation";
import { getCurrentBootVolume, type Health, isOff } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { LABELS } from "../state/tags";

export function getHealth(snapshot: SetSnapshot, index: number): Health {
  const observed = getReplica(snapshot, index);
  if (isOff(observed)) return "off";
  // Without a boot device the guest may be running or not, and only a probe can tell.
  if (!observed.server?.bootVolumeId && !snapshot.config.spec.healthCheck) return "failing";
  const health = snapshot.health.get(index)?.health ?? "ready";
  // It was off at its last probe, and has started since.
  return health === "off" ? "failing" : health;
}

/** A replica's phase is never stored: it follows from the snapshot. */
export function getReplicaPhase(snapshot: SetSnapshot, index: number): ReplicaPhase {
  const observed = getReplica(snapshot, index);
  const { server, checkpoint } = observed;
  if (!includesIndex(snapshot.config.persisted, index)) return "Terminating";
  if (!server) return "Absent";
  if (isOff(observed)) return "Stopped";
  if (!server.hasBeenReady) return "Provisioning";
  if (checkpoint)
    return checkpoint.needsReboot || getCurrentBootVolume(observed)?.labels[LABELS.failed] ? "RollingBack" : "Updating";
  return getHealth(snapshot, index) === "ready" ? "Ready" : "Unhealthy";
}
