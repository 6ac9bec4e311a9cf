import type { Roots } from "./roots";
import generated from "./schema.json";

/** The disruption that changing a field causes, in ascending order. */
export const DISRUPTION_LEVELS = ["none", "live", "disruptive", "reboot", "bootVolume", "server", "refused"] as const;
export type DisruptionLevel = (typeof DISRUPTION_LEVELS)[number];

export interface SchemaNode {
  type?: string | string[];
  description?: string;
  properties?: Record<string, SchemaNode>;
  additionalProperties?: SchemaNode | boolean;
  items?: SchemaNode;
  anyOf?: SchemaNode[];
  enum?: unknown[];
  required?: string[];
  default?: unknown;
  defaultText?: string | boolean;
  hint?: string;
  unit?: string;
  cost?: DisruptionLevel;
  /** The disruption level of increasing the value, where that is lower than `cost`. */
  costUp?: DisruptionLevel;
}

export const schemas = generated as unknown as Record<keyof Roots, SchemaNode>;

export type Path = readonly (string | number)[];

export function formatPath(path: Path): string {
  return path
    .map((key) => (/^\d+$/.test(String(key)) ? `[${key}]` : `.${key}`))
    .join("")
    .replace(/^\./, "");
}

export function getMaxDisruptionLevel(levels: readonly DisruptionLevel[]): DisruptionLevel {
  return DISRUPTION_LEVELS.findLast((cost) => levels.includes(cost)) ?? "none";
}

function getChildNodes(node: SchemaNode): SchemaNode[] {
  return [...Object.values(node.properties ?? {}), ...(node.items ? [node.items] : [])];
}

function getNestedLevels(node: SchemaNode): DisruptionLevel[] {
  return getChildNodes(node).flatMap((child) => [child.cost ?? "none", ...getNestedLevels(child)]);
}

/** The maximum disruption level of a change at `path` of a set. A field without a tag inherits its parent's. */
export function getDisruptionLevel(path: Path, direction: "up" | "any" = "any"): DisruptionLevel {
  let node = schemas.ServerSet;
  let cost: DisruptionLevel = "none";
  for (const key of path) {
    const next = node.properties?.[key] ?? node.items ?? node.additionalProperties;
    if (typeof next !== "object") break;
    node = next;
    cost = (direction === "up" ? node.costUp : undefined) ?? node.cost ?? cost;
  }
  return getMaxDisruptionLevel([cost, ...getNestedLevels(node)]);
}
