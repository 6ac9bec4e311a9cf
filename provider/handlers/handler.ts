// What the handlers have in common. A handler is pure: it describes writes, and execution/ sends them.
import { getDisruptionLevel, type Path } from "../../spec/schema";
import type { ApplyPhase, Change, Reason, ResourceKey } from "../model/change";
import type { LabelMap } from "../model/cloud";
import type { ManagedEntries } from "../model/config";
import type { LabelTarget, LabelWrite, Write } from "../model/writes";

/** One kind of IONOS resource. A child of a set and a standalone resource use the same handler. */
export interface Handler<Desired, Observed> {
  /** Returns the properties that Pulumi shows as outputs. */
  observe(observed: Observed): Record<string, unknown>;
  diff(desired: Desired, observed: Observed): Change[];
  buildCreateRequest(desired: Desired): Write;
  planDelete(observed: Observed): Write;
}

export type WithLabels<T> = T & { labels: LabelMap };

const DEFAULT_PHASES: Partial<Record<Change["level"], ApplyPhase>> = { none: "tagging", live: "beforeRollout" };

/** Builds a change whose disruption level is that of the argument at `path` in the change table of spec/. */
export function buildChange(
  resource: ResourceKey,
  path: Path,
  reason: Reason,
  writes: Write[][],
  direction: "up" | "any" = "any",
): Change {
  const level = getDisruptionLevel(path, direction);
  return { resource, reason, level, phase: DEFAULT_PHASES[level] ?? "duringUpdate", writes };
}

/** Builds a change that no argument describes and that disrupts no guest. Returns none if there is no write. */
export function buildLiveChanges(
  resource: ResourceKey,
  reason: Reason,
  writes: Write[][],
  phase: ApplyPhase,
): Change[] {
  return writes.flat().length > 0 ? [{ resource, reason, level: "live", phase, writes }] : [];
}

/** Without the hot-plug flag that it needs, a change is applied while the server is stopped. */
export function requireHotPlug(change: Change, hasFlag: boolean | undefined): Change {
  return hasFlag ? change : { ...change, level: "reboot", phase: "duringUpdate", requiresStop: true };
}

export function describeProperty(property: string, from: unknown, to: unknown): Reason {
  return { kind: "property", property, from, to };
}

export function haveSameItems(a: readonly string[], b: readonly string[]): boolean {
  return a.length === b.length && a.every((item) => b.includes(item));
}

/** Returns the writes that give a resource the `desired` labels. It deletes only keys for which `isManaged` holds. */
export function planLabelWrites(
  on: LabelTarget,
  { id, labels }: WithLabels<{ id: string }>,
  desired: LabelMap,
  isManaged: (key: string) => boolean = () => false,
): LabelWrite[] {
  const deletedKeys = Object.keys(labels).filter((key) => isManaged(key) && !Object.hasOwn(desired, key));
  return [
    ...deletedKeys.sort().map((key): LabelWrite => ({ kind: "deleteLabel", on, id, key })),
    ...Object.entries(desired)
      .filter(([key, value]) => labels[key] !== value)
      .map(([key, value]): LabelWrite => {
        return { kind: Object.hasOwn(labels, key) ? "changeLabel" : "addLabel", on, id, key, value };
      }),
  ];
}

export function diffLabels(
  resource: ResourceKey,
  path: Path,
  observed: WithLabels<{ id: string }>,
  desired: LabelMap | undefined,
  { labelKeys }: ManagedEntries,
): Change[] {
  const on = resource === "server" ? "server" : "volume";
  const writes = planLabelWrites(on, observed, desired ?? {}, (key) => labelKeys.includes(key));
  return writes.length > 0 ? [buildChange(resource, [...path, "labels"], { kind: "labels", writes }, [writes])] : [];
}

/** IONOS replaces the whole list, so the write includes the groups that others assigned. */
export function diffSecurityGroups(
  target: { serverId: string; nicId?: string; nicName?: string },
  observedIds: readonly string[],
  desiredIds: readonly string[] | undefined,
  managed: ManagedEntries,
): Change[] {
  const { nicName, ...address } = target;
  const unmanagedIds = observedIds.filter((id) => !managed.securityGroupIds.includes(id));
  const ids = [...new Set([...unmanagedIds, ...(desiredIds ?? [])])];
  if (haveSameItems(ids, observedIds)) return [];
  const [resource, ...path] =
    nicName === undefined ? (["server", "server"] as const) : ([`nic/${nicName}`, "nics", 0] as const);
  const writes: Write[][] = [[{ kind: "setSecurityGroups", ...address, ids }]];
  return [buildChange(resource, [...path, "securityGroupIds"], { kind: "securityGroups", nicName }, writes)];
}
