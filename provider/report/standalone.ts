// The plans of standalone resources, as the clauses of one line.
import type { DisruptionLevel } from "../../spec/schema";
import type { ClusterChange } from "../handlers/kubernetes-cluster/diff";
import type { Reason } from "../model/change";
import { type CloudServer, getBootVolume } from "../model/cloud";
import { bootsGuest, cutsPower, type ServerOperation } from "../model/operation";
import { formatCount } from "./format";
import { formatLostIp, formatOperation, formatReason, formatReasons } from "./reasons";

export const RECREATE_MISSING = "it no longer exists in IONOS, and is recreated";
export const UPDATE_ADDRESS_OUTPUTS = ["update the addresses in the outputs", "no reboot"];

const UNKNOWN_RISKS: Record<DisruptionLevel, string> = {
  none: "may change",
  live: "may change",
  disruptive: "may interrupt its connections",
  reboot: "may reboot",
  bootVolume: "may be replaced, and may reboot",
  server: "may be recreated, and may reboot",
  refused: "may reboot, or be refused",
};

interface Impact {
  /** The operations apply to a running guest without stopping it. */
  isRunning?: boolean;
  releasedIps?: readonly string[];
}

/** Omits the writes of the package's own labels. */
export function formatOperations(operations: readonly ServerOperation[]): string[] {
  const visible = operations.filter((operation) => !("change" in operation && operation.change.reason.kind === "tags"));
  return [...new Set(visible.map(formatOperation))];
}

export function formatEffects(
  operations: readonly ServerOperation[],
  { isRunning, releasedIps = [] }: Impact,
): string[] {
  const levels = operations.flatMap((operation) => (isRunning && "change" in operation ? operation.change.level : []));
  const reboots = levels.includes("reboot") || (operations.some(cutsPower) && operations.some(bootsGuest));
  const hasStop = operations.some(({ kind }) => kind === "stopServer");
  return [
    ...(levels.includes("disruptive") ? ["interrupts its connections"] : []),
    ...(reboots ? [hasStop ? "one reboot (a stop and a start)" : "one reboot"] : hasStop ? [] : ["no reboot"]),
    ...releasedIps.map((ip) => `the server ${formatLostIp(ip)}`),
  ];
}

export function formatPlan(operations: readonly ServerOperation[], impact: Impact = {}): string[] {
  if (operations.length === 0) return [];
  const actions = formatOperations(operations);
  return [...(actions.length > 0 ? actions : [formatReason({ kind: "tags" })]), ...formatEffects(operations, impact)];
}

export function formatServerReplacement(
  reasons: readonly Reason[],
  lostIps: readonly string[],
  hasDas: boolean,
): string[] {
  const volumes = hasDas ? "its DAS volume is deleted with its data, its other volumes" : "its volumes";
  const effects = `its NICs are recreated, ${volumes} are retained, one reboot`;
  return [`delete and recreate it (${formatReasons(reasons)})`, effects, ...lostIps.map(formatLostIp)];
}

export function formatNicAddition(server: CloudServer): string {
  return `add it to the running ${server.name}, ${getBootVolume(server)?.nicHotPlug ? "no reboot" : "one reboot (no nicHotPlug)"}`;
}

export function formatUnknownRisk(level: DisruptionLevel, keys: readonly string[]): string {
  return `${UNKNOWN_RISKS[level]}, as ${keys.join(", ")} will only be known during \`up\``;
}

export function formatClusterChange({ write, pool, edits }: ClusterChange): string {
  if (!pool) return write.kind === "deleteCluster" ? "delete" : `control plane (${formatReasons(edits)})`;
  if (write.kind !== "putPool")
    return `${write.kind === "createPool" ? "create" : "delete"} node pool ${pool.name} (${formatCount(pool.nodeCount, "node")})`;
  const upgrades = edits.some((edit) => edit.kind === "property" && edit.property === "k8sVersion");
  return `node pool ${pool.name} (${formatReasons(edits)})${upgrades ? ", which rebuilds its nodes" : ""}`;
}
