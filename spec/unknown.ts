import type { Path } from "./schema";

/** What the engine sends during preview for a value that does not exist yet, at any depth. */
export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

export function findUnknownPaths(value: unknown, path: Path = []): Path[] {
  if (value === UNKNOWN) return [path];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, child]) => findUnknownPaths(child, [...path, key]));
}

export function hasUnknown(value: unknown): boolean {
  return findUnknownPaths(value).length > 0;
}

/** Replaces each unknown in `value` with its value in `old`, if any. Named list entries are matched by name. */
export function assumeUnchanged(value: unknown, old: unknown): unknown {
  if (value === UNKNOWN) return old ?? UNKNOWN;
  if (typeof value !== "object" || value === null || typeof old !== "object" || old === null) return value;
  if (Array.isArray(value)) {
    const olds = Array.isArray(old) ? old : [];
    return value.map((item, i) =>
      assumeUnchanged(item, item?.name ? olds.find((o) => o?.name === item.name) : olds[i]),
    );
  }
  const olds = old as Record<string, unknown>;
  return Object.fromEntries(Object.entries(value).map(([key, child]) => [key, assumeUnchanged(child, olds[key])]));
}
