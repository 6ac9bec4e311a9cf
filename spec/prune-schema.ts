import type { SchemaNode } from "./schema";

/**
 * The schema without the rules for fields that none of `values` has, so each validates as before. Most programs
 * use few arguments, and compiling the rules for all of them would take a sixth of a small preview.
 */
export function pruneSchema(node: SchemaNode, values: readonly unknown[]): SchemaNode {
  if (values.length === 0) return {};
  const { properties, items, additionalProperties: others } = node;
  const objects = values.filter(
    (value): value is Record<string, unknown> => typeof value === "object" && value !== null,
  );
  const entries = objects.flatMap((object) => Object.values(object));
  const pruneProperty = ([key, child]: [string, SchemaNode]): [string, SchemaNode] => {
    const given = objects.map((object) => object[key] ?? child.default).filter((value) => value !== undefined);
    return [key, pruneSchema(child, given)];
  };
  return {
    ...node,
    properties: properties && Object.fromEntries(Object.entries(properties).map(pruneProperty)),
    items: items && pruneSchema(items, entries),
    additionalProperties: typeof others === "object" ? pruneSchema(others, entries) : others,
  };
}
