// Parses YAML or JSON files into Kubernetes objects.
import { isDeepStrictEqual } from "node:util";
import { type Document, isScalar, LineCounter, parseAllDocuments, type Tags, visit, YAMLParseError } from "yaml";
import { UsageError } from "../errors";
import { getValueAt, isMapping, type Mapping } from "./fields";
import { escapeUnprintable } from "./source-code";

export const GROUP = "compute.ionoscloud.crossplane.io";
const KINDS = ["ServerSet", "StatefulServerSet", "Datacenter", "Lan", "IPBlock"];
const MAX_ALIASES = 10_000;

export interface Source {
  name: string;
  text: string;
}

export interface Manifest {
  /** Empty for the core group. */
  group: string;
  kind: string;
  name: string;
  /** The file and the line, for messages. */
  location: string;
  body: Mapping;
}

export function formatManifestTitle({ kind, name }: Manifest): string {
  return `${kind}/${name}`;
}

/** Kubernetes reads YAML 1.1, where `yes` is true, but has no dates and no base 60. A MAC address can look like both. */
function filterKubernetesTags(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || !(tag.tag.endsWith(":timestamp") || tag.format === "TIME"));
}

/** The parser's own messages can quote the text, which may be a password. */
function describeSyntaxError(code: string): string {
  const problems: Record<string, string> = {
    DUPLICATE_KEY: 'a key occurs twice. Remove one, or put "---" between two objects',
    TAB_AS_INDENT: "a tab is used for indentation. Use spaces",
  };
  return problems[code] ?? `this is not valid YAML or JSON (${code.toLowerCase().replaceAll("_", " ")})`;
}

function findDuplicateKey(document: Document): YAMLParseError | undefined {
  let error: YAMLParseError | undefined;
  visit(document, {
    Map(_, { items }): symbol | undefined {
      const keys = new Set<unknown>();
      for (const { key } of items) {
        if (!isScalar(key)) continue;
        if (keys.has(key.value)) {
          const [start = 0, end = 0] = key.range ?? [];
          error = new YAMLParseError([start, end], "DUPLICATE_KEY", "duplicate key");
          return visit.BREAK;
        }
        keys.add(key.value);
      }
      return undefined;
    },
  });
  return error;
}

function getDocumentContent(document: Document, location: string): unknown {
  // The parser scans the anchors once for each alias.
  let aliasCount = 0;
  visit(document, { Alias: (): void => void aliasCount++ });
  if (aliasCount > MAX_ALIASES)
    throw new UsageError(
      `${location}: the document has over ${MAX_ALIASES} aliases (*name). Split it, or expand them.`,
    );
  try {
    return document.toJS({ maxAliasCount: MAX_ALIASES });
  } catch {
    throw new UsageError(
      `${location}: an alias (*name) or a merge (<<) has no matching anchor above it in this document, or aliases expand over ${MAX_ALIASES} times.`,
    );
  }
}

function getListItems(content: unknown): unknown[] {
  if (Array.isArray(content)) return content;
  return isMapping(content) && String(content.kind).endsWith("List") ? [content.items ?? []].flat() : [content];
}

function toManifest(body: unknown, location: string): Manifest {
  if (!isMapping(body) || typeof body.kind !== "string" || typeof body.apiVersion !== "string")
    throw new UsageError(`${location}: this is not a Kubernetes object, as it lacks apiVersion or kind.`);
  const name = getValueAt(body, "metadata", "name");
  const group = body.apiVersion.includes("/") ? String(body.apiVersion.split("/")[0]) : "";
  if (group === GROUP && (typeof name !== "string" || !/^[a-z0-9][a-z0-9.-]{0,252}$/.test(name))) {
    throw new UsageError(
      `${location}: metadata.name must be a Kubernetes name: lower-case letters, digits, dashes and dots. If this is a template, render it first.`,
    );
  }
  const kind = KINDS.find((known) => known.toLowerCase() === String(body.kind).toLowerCase()) ?? body.kind;
  if (group === GROUP && kind !== body.kind) throw new UsageError(`${location}: the kind is spelt ${kind}.`);
  return { group, kind: escapeUnprintable(body.kind), name: typeof name === "string" ? name : "", location, body };
}

/** Artifacts that appear when YAML is copied from a page or a chat. */
const PASTE_ARTIFACTS: readonly { text: string; description: string }[] = [
  { text: "\u00a0", description: "a no-break space" },
  { text: "```", description: "a Markdown code fence" },
];

function parseManifests({ name, text: raw }: Source): Manifest[] {
  // A lone CR ends a line in YAML, but not for this parser.
  const text = raw.replace(/\r\n?/g, "\n");
  const lineCounter = new LineCounter();
  const formatLocation = (offset: number): string => `${name}, line ${lineCounter.linePos(offset).line}`;
  const documents = parseAllDocuments(text, {
    lineCounter,
    version: "1.1",
    customTags: filterKubernetesTags,
    prettyErrors: false,
    logLevel: "silent",
    // The parser's own check is quadratic in a mapping's key count.
    uniqueKeys: false,
  });
  return documents.flatMap((document) => {
    // An unknown tag, such as one that marks an encrypted value, is only a warning to the parser.
    const problem =
      document.errors[0] ??
      findDuplicateKey(document) ??
      document.warnings.find(({ code }) => code === "TAG_RESOLVE_FAILED");
    if (problem) {
      const pasted = PASTE_ARTIFACTS.find(({ text: artifact }) => text.includes(artifact));
      const hint = pasted
        ? ` Line ${lineCounter.linePos(text.indexOf(pasted.text)).line} has ${pasted.description}.`
        : "";
      throw new UsageError(`${formatLocation(problem.pos[0])}: ${describeSyntaxError(problem.code)}.${hint}`);
    }
    const location = formatLocation(document.contents?.range[0] ?? 0);
    const content = getDocumentContent(document, location);
    const items = content === null ? [] : getListItems(content);
    return items.map((item, i) => toManifest(item, item === content ? location : `${location}, item ${i + 1}`));
  });
}

export function readManifests(sources: readonly Source[]): Manifest[] {
  const seen = new Map<string, Manifest>();
  return sources.flatMap(parseManifests).filter((manifest) => {
    if (manifest.group !== GROUP) return true;
    const first = seen.get(formatManifestTitle(manifest));
    if (first && !isDeepStrictEqual(first.body, manifest.body)) {
      throw new UsageError(
        `${formatManifestTitle(manifest)} is given twice, and the two differ: ${first.location} and ${manifest.location}. Leave one out.`,
      );
    }
    seen.set(formatManifestTitle(manifest), manifest);
    return !first;
  });
}
