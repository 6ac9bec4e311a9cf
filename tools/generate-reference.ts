// Writes docs/reference.md from the doc comments that spec/schema.json holds: `npm run generate`.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { formatConstraint } from "../spec/constraint-text";
import { type DisruptionLevel, type SchemaNode, schemas } from "../spec/schema";

export const referenceFile: string = join(__dirname, "../docs/reference.md");

export interface Argument {
  name: string;
  path: string;
  node: SchemaNode;
  required: boolean;
  /** Its own disruption level, else that of the nearest enclosing object. */
  cost?: DisruptionLevel;
  fields: Argument[];
}

const DISRUPTION_LEVEL_TEXTS: Record<DisruptionLevel, [name: string, meaning: string]> = {
  none: ["none", "Affects only later runs. Nothing changes in IONOS."],
  live: ["live", "Applied to the running guest."],
  disruptive: ["disruptive", "No reboot, but connections break, so it is applied during the replica's update."],
  reboot: ["reboot", "One reboot, during the replica's update."],
  bootVolume: [
    "new boot volume",
    "The server stops, and starts from a new boot volume. The old volume's contents and unreserved public addresses are lost.",
  ],
  server: ["new server", "A new server, NICs and boot volume. Data volumes are moved to it."],
  refused: ["refused", "Preview fails and says what to do instead."],
};

/** The type of a list's entries or of a map's values. */
function getEntrySchema({ items, additionalProperties }: SchemaNode): SchemaNode | undefined {
  return items ?? (typeof additionalProperties === "object" ? additionalProperties : undefined);
}

export function listArguments(
  parent: SchemaNode,
  prefix = "",
  inherited: DisruptionLevel | undefined = parent.cost,
): Argument[] {
  return Object.entries(parent.properties ?? {}).map(([name, node]) => {
    const entry = getEntrySchema(node);
    const path =
      prefix +
      name +
      (entry?.properties ? (node.items ? "[]" : name === "replicaOverrides" ? "[index]" : "[name]") : "");
    const cost = node.cost ?? inherited;
    // Overrides repeat the fields of the set.
    const fields = "overrides" in node ? [] : listArguments(entry ?? node, `${path}.`, entry?.cost ?? cost);
    return { name, path, node, required: parent.required?.includes(name) ?? false, cost, fields };
  });
}

export function formatDefault({ node, required }: Argument): string | undefined {
  if (required) return "**required**";
  if (node.default !== undefined) return `\`${JSON.stringify(node.default)}\``;
  return node.defaultText === undefined ? undefined : String(node.defaultText);
}

function formatDisruptionLevel({ node, cost = "none", fields }: Argument): string {
  if ("overrides" in node) return "by field";
  const [name] = DISRUPTION_LEVEL_TEXTS[cost];
  if (node.costUp) return `increase: ${DISRUPTION_LEVEL_TEXTS[node.costUp][0]}; else ${name}`;
  const differs = (field: Argument): boolean => (field.cost ?? "none") !== cost || field.fields.some(differs);
  return fields.some(differs) ? "by field" : name;
}

function formatType({ node, fields }: Argument): string {
  const entry = fields.length > 0 ? undefined : getEntrySchema(node);
  return formatConstraint(node) + (entry ? `, each ${formatConstraint(entry)}` : "");
}

function formatRow(cells: readonly string[]): string {
  return `| ${cells.map((cell) => cell.replaceAll("|", "\\|").replaceAll("\n", " ")).join(" | ")} |`;
}

function formatTable(header: readonly string[], rows: readonly string[][]): string {
  return [formatRow(header), `${"|---".repeat(header.length)}|`, ...rows.map(formatRow)].join("\n");
}

function formatHeading(root: string, { path }: Argument): string {
  return `${root}: ${path}`;
}

function formatAnchor(title: string): string {
  return `#${title
    .toLowerCase()
    .replaceAll(" ", "-")
    .replace(/[^\w-]/g, "")}`;
}

function formatSections(root: string, fields: readonly Argument[]): string[] {
  const rows = fields.map((field) => [
    field.fields.length > 0 ? `[\`${field.name}\`](${formatAnchor(formatHeading(root, field))})` : `\`${field.name}\``,
    field.node.description ?? "",
    formatType(field),
    formatDefault(field) ?? "",
    formatDisruptionLevel(field),
  ]);
  const nested = fields.filter((field) => field.fields.length > 0);
  return [
    formatTable(["Argument", "Meaning", "Type", "Default", "Disruption"], rows),
    ...nested.flatMap((field) => [`### ${formatHeading(root, field)}`, ...formatSections(root, field.fields)]),
  ];
}

export function generateReference(): string {
  const roots = Object.entries<SchemaNode>(schemas);
  const blocks = [
    "# Reference",
    "<!-- Generated from the doc comments in spec/ by `npm run generate`. -->",
    `The arguments of ${roots.map(([root]) => `[\`${root}\`](${formatAnchor(root)})`).join(", ")}.`,
    "Any value may be an Output, except those that decide which resources exist: `replicas`, the lists `nics`, " +
      "`dataVolumes` and `lans`, and the `name` of their entries. A set's outputs are in [Rollouts](rollouts.md#outputs).",
    formatTable(["Disruption", "Meaning"], Object.values(DISRUPTION_LEVEL_TEXTS)),
    ...roots.flatMap(([root, schema]) => [`## ${root}`, ...formatSections(root, listArguments(schema))]),
  ];
  return `${blocks.join("\n\n")}\n`;
}

if (require.main === module) writeFileSync(referenceFile, generateReference());
