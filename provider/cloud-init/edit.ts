import type { Document, YAMLMap } from "yaml";
import { loadYaml } from "./pyyaml";
import { findOwnEntry, getScalarText } from "./yaml-document";

/** Where the keys of one mapping can be set in the text. */
interface MapLayout {
  readonly insertAt: number;
  readonly indent: string;
  /** The range of each key's value, or null where it cannot be replaced without side effects. */
  readonly values: ReadonlyMap<string, readonly [number, number] | null>;
}

export interface Layout {
  readonly root: MapLayout;
  readonly environment?: MapLayout;
}

export type Values = Readonly<Record<string, string | boolean>>;

interface Edit {
  readonly range: readonly [number, number];
  readonly text: string;
}

/** Undefined for a cloud-config that cannot safely be edited line by line. */
export function getLayout(document: Document, text: string): Layout | undefined {
  const { contents } = document;
  if (!contents && text.endsWith("\n")) return { root: { insertAt: text.length, indent: "", values: new Map() } };
  if (!isEditable(contents)) return undefined;
  const root = getMapLayout(contents, text);
  const environment = findOwnEntry(contents, "environment");
  if (!environment) return { root };
  return isEditable(environment.value) ? { root, environment: getMapLayout(environment.value, text) } : undefined;
}

/** Sets keys without changing any other byte. Undefined if one of them cannot be set that way. */
export function setInPlace(text: string, layout: Layout, topLevel: Values, environment: Values): string | undefined {
  const { root } = layout;
  const edits = [
    ...buildEdits(root, topLevel),
    ...(layout.environment
      ? buildEdits(layout.environment, environment)
      : [buildInsertion(root, writeEnvironment(environment, root.indent))]),
  ];
  if (!edits.every((edit) => edit !== undefined)) return undefined;
  let result = "";
  let position = 0;
  for (const edit of edits.sort((a, b) => a.range[0] - b.range[0])) {
    result += text.slice(position, edit.range[0]) + edit.text;
    position = edit.range[1];
  }
  return result + text.slice(position);
}

export function writeEntries(values: Values, indent = ""): string {
  return Object.entries(values)
    .map(([key, value]) => `${indent}${writeScalar(key)}: ${writeScalar(value)}\n`)
    .join("");
}

export function writeEnvironment(values: Values, indent = ""): string {
  if (Object.keys(values).length === 0) return "";
  return `${indent}environment:\n${writeEntries(values, `${indent}  `)}`;
}

function writeScalar(value: Values[string]): string {
  const isPlainString =
    typeof value === "string" && /^(?!(y|n|yes|no|on|off|true|false|null)$)[a-z][\w.-]*$/i.test(value);
  return isPlainString ? value : JSON.stringify(value);
}

function isEditable(node: unknown): node is YAMLMap {
  return loadYaml().isMap(node) && !node.flow && !node.anchor && !findOwnEntry(node, "<<");
}

// New keys go before the first one: at the end they could become part of block text, or add a line break to it.
function getMapLayout(map: YAMLMap, text: string): MapLayout {
  const insertAt = text.lastIndexOf("\n", map.range?.[0]) + 1;
  const values = new Map(map.items.map(({ key, value }) => [getScalarText(key) ?? "", getReplaceableRange(value)]));
  return { insertAt, indent: /^ */.exec(text.slice(insertAt))?.[0] ?? "", values };
}

function getReplaceableRange(node: unknown): [number, number] | null {
  if (!loadYaml().isScalar(node) || !node.range || node.anchor || node.tag || node.type?.startsWith("BLOCK"))
    return null;
  const [start, end] = node.range;
  return start < end ? [start, end] : null;
}

function buildEdits(map: MapLayout, values: Values): (Edit | undefined)[] {
  return Object.entries(values).map(([key, value]) => {
    const range = map.values.get(key);
    if (range === null) return undefined;
    return range
      ? { range, text: writeScalar(value) }
      : buildInsertion(map, writeEntries({ [key]: value }, map.indent));
  });
}

function buildInsertion({ insertAt }: MapLayout, text: string): Edit {
  return { range: [insertAt, insertAt], text };
}
