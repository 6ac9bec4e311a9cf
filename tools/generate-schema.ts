// Writes spec/schema.json from the argument types: `npm run generate`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createGenerator } from "ts-json-schema-generator";
import type { SchemaNode } from "../spec/schema";

const root = join(__dirname, "..");

/** Each root with its references inlined, so that a field's own tags sit beside those of its type. */
export function generateSchemas(): Record<string, SchemaNode> {
  const { definitions = {} } = createGenerator({
    path: join(root, "spec/roots.ts"),
    tsconfig: join(root, "tsconfig.json"),
    skipTypeCheck: true,
    sortProps: false,
    encodeRefs: false,
    extraTags: ["cost", "costUp", "hint", "unit", "defaultText", "overrides"],
  }).createSchema("Roots");

  const inline = (node: unknown, partial = false): unknown => {
    if (Array.isArray(node)) return node.map((item) => inline(item, partial));
    if (typeof node !== "object" || node === null) return node;
    const { $ref, ...own } = node as Record<string, unknown>;
    const merged = {
      ...(typeof $ref === "string" ? (inline(definitions[$ref.replace("#/definitions/", "")], partial) as object) : {}),
    };
    // An override must not gain defaults: they would hide the set's own values.
    const overrides = partial || own.overrides === true;
    const entries = Object.entries(own).map(([key, value]) => [key, inline(value, overrides)]);
    const result = { ...merged, ...Object.fromEntries(entries) };
    if (overrides) delete result.default;
    return result;
  };
  return (inline(definitions.Roots) as Required<SchemaNode>).properties;
}

if (require.main === module) {
  writeFileSync(join(root, "spec/schema.json"), `${JSON.stringify(generateSchemas(), null, 1)}\n`);
}
