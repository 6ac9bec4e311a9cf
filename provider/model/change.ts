import type { DisruptionLevel } from "../../spec/schema";
import type { Balancer } from "./cloud";
import type { FirewallChange } from "./firewall";
import type { LabelWrite, Write } from "./writes";

/** A resource of a replica, or of the set. These strings are hashed into labels, so they cannot change. */
export type ResourceKey =
  "server" | "boot" | `nic/${string}` | `disk/${string}` | `lan/${string}` | `ip/${string}` | "set";

/** Why a replica needs a restart, a new boot volume or a new server, other than a property that IONOS reads back. */
export type Cause =
  | "userData"
  | "login"
  | "pciSlots"
  | "devices"
  | "missingBootVolume"
  | "unmanagedBootVolume"
  | "rebuild"
  | "restart"
  | "replace"
  | "healing"
  | "notReady"
  | "minimalRestart"
  | "minimalReplace"
  | "cube"
  | "maxSurge"
  | "createAllBeforeDestroy";

/** Why a change is made. Only report/reasons.ts turns it into text. */
export type Reason =
  | { kind: Cause | "tags" | "orphans" | "detachBootVolume" }
  | { kind: "property"; property: string; from: unknown; to: unknown }
  | { kind: "growVolume"; name?: string; from: number; to: number }
  | { kind: "addNic" | "removeNic" | "attachDataVolume" | "detachDataVolume" | "rename"; name: string }
  | { kind: "createLan" | "enableIpv6" | "tagLan"; name: string }
  | { kind: "restoreDataVolume"; name: string; snapshot: string }
  | { kind: "restoreNic"; name: string; hasNewAddress?: boolean }
  | { kind: "nicLink"; name: string; edits: Reason[] }
  | ({ kind: "firewall"; edits: Reason[] } & FirewallChange)
  | { kind: "labels"; writes: LabelWrite[] }
  | { kind: "securityGroups"; nicName?: string }
  | { kind: "reserveAddresses"; count: number }
  | { kind: "addFloatingIp" | "removeFloatingIp"; ip: string }
  | { kind: "addTargets" | "weighTargets" | "removeTargets"; targets: string[]; balancer: Balancer };

/**
 * When a run applies a change:
 * - `beforeRollout`: on all replicas at once, before any replica update;
 * - `resize`: in the replica's update if it has one, else after the rollout, because only a reboot can revert it;
 * - `duringUpdate`: while the replica is drained;
 * - `afterReady`: in the update, once the replica is ready;
 * - `afterRollout`: after every update has succeeded, because it cannot be reverted;
 * - `tagging`: the package's own names and labels, once the replica is ready.
 */
export type ApplyPhase = "beforeRollout" | "resize" | "duringUpdate" | "afterReady" | "afterRollout" | "tagging";

export interface Change {
  resource: ResourceKey;
  reason: Reason;
  level: DisruptionLevel;
  phase: ApplyPhase;
  /** The batches run in order, and the writes of one batch concurrently. Empty if only a replacement applies it. */
  writes: Write[][];
  requiresStop?: boolean;
}

export function getResourceName(key: ResourceKey): string {
  return key.slice(key.indexOf("/") + 1);
}

export function filterByPhase(changes: readonly Change[], ...phases: ApplyPhase[]): Change[] {
  return changes.filter(({ phase }) => phases.includes(phase));
}

export function listWrites(changes: readonly Change[]): Write[] {
  return changes.flatMap(({ writes }) => writes.flat());
}
