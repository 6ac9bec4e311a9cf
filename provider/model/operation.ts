// The steps of a rollout, as data. Preview formats them and the executor runs them, so the two cannot disagree.
import type { Change } from "./change";
import type { Checkpoint } from "./replica";
import type { Properties, Write } from "./writes";

export type ReplicaPhase =
  "Absent" | "Provisioning" | "Ready" | "Unhealthy" | "Updating" | "RollingBack" | "Stopped" | "Terminating";

/** The operations that only write to IONOS. Sets and standalone resources share them. */
export type ServerOperation = { serverId: string } & (
  | { kind: "stopServer" | "startServer" | "rebootServer" }
  | { kind: "attachVolume" | "detachVolume"; volumeId: string }
  /** The server is stopped then, so the same request can rename and resize it without the risk of a reboot. */
  | { kind: "setBootVolume"; volumeId: string; name?: string; resizes: Change[] }
  /** One PATCH for all `changes`, so that they cost one reboot together. */
  | { kind: "resizeServer"; changes: Change[]; reboots: boolean }
  | { kind: "applyChange"; change: Change }
  /** Requests the addresses that a stop has released. Another NIC may hold them by now, which is not an error. */
  | { kind: "restoreAddresses"; nicId: string; ips: string[] }
);

export type Operation =
  | ServerOperation
  | ({ serverId: string } & (
      | { kind: "saveCheckpoint"; checkpoint: Checkpoint; expectsBoot?: boolean }
      | { kind: "clearCheckpoint" | "drainTargets" | "deregisterTargets" | "registerTargets" }
      /** Reads the role, and with `recheckBudget` the health of the other replicas if a drain took time. */
      | { kind: "verifyRole"; recheckBudget?: boolean }
      | { kind: "callHook"; event: "beforeStop" | "switchover"; mustSucceed: boolean }
      /** `isResumed`: an earlier run may have booted the guest. `isRecheck`: it was ready, so one pass is enough. */
      | { kind: "waitUntilReady"; isResumed?: boolean; isRecheck?: boolean }
      | { kind: "assignFloatingIps" | "releaseFloatingIps" | "resetFloatingIps" }
      | { kind: "releaseAddresses"; nicIds: string[] }
      | { kind: "createBootVolume" }
      /** `changedAtMs` is when the change was made that the metrics have to show. By default that is now. */
      | { kind: "analyzeMetrics"; changedAtMs?: number }
      | { kind: "createSnapshots"; volumeNames: string[] }
    ));

/** Operations that are planned from one snapshot. The executor plans again before each step. */
export interface Step {
  operations: Operation[];
  /** `rollBack` returns to the checkpoint. `resume` returns the replica to service, as nothing has disrupted it yet. */
  onFailure?: "rollBack" | "resume";
}

export function includeIf<T extends Operation>(condition: unknown, ...operations: T[]): T[] {
  return condition ? operations : [];
}

export function mergeServerPatches(changes: readonly Change[]): Properties {
  const writes = changes.flatMap((change) => change.writes.flat());
  return Object.assign({}, ...writes.map((write) => (write.kind === "patchServer" ? write.properties : {})));
}

export function getWriteBatches(operation: ServerOperation): Write[][] {
  const { serverId } = operation;
  switch (operation.kind) {
    case "stopServer":
      return [[{ kind: "stop", serverId }]];
    case "startServer":
      return [[{ kind: "start", serverId }]];
    case "rebootServer":
      return [[{ kind: "reboot", serverId }]];
    case "attachVolume":
      return [[{ kind: "attach", serverId, volumeId: operation.volumeId }]];
    case "detachVolume":
      return [[{ kind: "detach", serverId, volumeId: operation.volumeId }]];
    case "setBootVolume": {
      const { volumeId: id, name, resizes } = operation;
      const properties = { ...mergeServerPatches(resizes), bootVolume: { id }, ...(name && { name }) };
      return [[{ kind: "patchServer", serverId, properties }]];
    }
    case "resizeServer":
      return [[{ kind: "patchServer", serverId, properties: mergeServerPatches(operation.changes) }]];
    case "restoreAddresses":
      return [[{ kind: "patchNic", serverId, nicId: operation.nicId, properties: { ips: operation.ips } }]];
    case "applyChange":
      return operation.change.writes;
  }
}

export function cutsPower(operation: Operation): boolean {
  const { kind } = operation;
  return kind === "stopServer" || kind === "rebootServer" || (kind === "resizeServer" && operation.reboots);
}

export function bootsGuest(operation: Operation): boolean {
  return operation.kind === "startServer" || (cutsPower(operation) && operation.kind !== "stopServer");
}
