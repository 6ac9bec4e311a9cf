import type * as Yaml from "yaml";
import { UserDataError } from "./errors";
import { findPyYamlError, loadYaml, toStrictYaml } from "./pyyaml";

const OPTIONS = { schema: "failsafe", uniqueKeys: false, prettyErrors: false };
const DEFAULT_ADVICE = "Check the indentation, and quote values that hold a colon or start with a symbol.";
const ADVICE: Partial<Record<Yaml.ErrorCode, string>> = {
  TAB_AS_INDENT: "Indent with spaces, not tabs.",
  MULTIPLE_DOCS: 'cloud-init reads one YAML document: remove the "---", or indent it if it belongs to block text.',
  MISSING_CHAR: "Look for a missing quote, bracket, comma, colon or space.",
  BAD_DQ_ESCAPE: "Double the backslash, or use single quotes.",
};

/**
 * Parses only to check and to locate: the text is never written back from the tree, so every scalar stays as typed.
 * Rejects what cloud-init's PyYAML would, since the guest then boots with no configuration at all.
 */
export function readYaml(text: string, subject: string): Yaml.Document {
  const { isAlias, isCollection, isScalar, parseDocument, visit } = loadYaml();
  // The parser's own messages quote the source.
  function throwSyntaxError(offset: number | undefined, advice: string): never {
    const line = text.slice(0, offset ?? 0).split("\n").length;
    throw new UserDataError(`${subject} is not valid YAML at line ${line}. ${advice}`);
  }
  const joined = toStrictYaml(text);
  const document = parseDocument(joined, OPTIONS);
  // PyYAML needs no space before a comment.
  const error = document.errors.find(({ code, pos }) => code !== "MISSING_CHAR" || joined[pos[0]] !== "#");
  if (error) {
    // With an unclosed quote or bracket, the joined text fails far from the cause.
    const [cause = error] = findUnclosedErrors(text, joined, error);
    throwSyntaxError(cause.pos[0], ADVICE[cause.code] ?? DEFAULT_ADVICE);
  }
  const pyYamlError = findPyYamlError(joined);
  if (pyYamlError) throwSyntaxError(pyYamlError.offset, pyYamlError.advice);

  const anchors = new Set<string>();
  visit(document, {
    Node(role: unknown, node: Yaml.Node): void {
      const offset = node.range?.[0];
      if (isAlias(node) && !anchors.has(node.source)) {
        throwSyntaxError(offset, 'Quote a value that starts with "*", or define its anchor above.');
      }
      if (node.tag?.match(/^!./)) throwSyntaxError(offset, 'Quote a value that starts with "!".');
      if (role === "key" && isCollection(node)) {
        throwSyntaxError(offset, 'Quote a value that starts with "{{", or make "## template: jinja" the first line.');
      }
      if (role === "key" && isScalar(node) && node.type === "PLAIN" && node.source === "") {
        throwSyntaxError(offset, "Write a key before the colon.");
      }
      if (!node.anchor) return;
      if (anchors.has(node.anchor)) throwSyntaxError(offset, "Give each anchor a unique name.");
      anchors.add(node.anchor);
    },
  });
  return document;
}

/** The errors of the original text, if `error` lies on a line that was joined to an earlier one. */
function findUnclosedErrors(text: string, joined: string, error: Yaml.YAMLError): Yaml.YAMLError[] {
  const lineStart = joined.lastIndexOf("\n", error.pos[0] - 1);
  if (lineStart === text.lastIndexOf("\n", error.pos[0] - 1)) return [];
  return loadYaml()
    .parseDocument(text, OPTIONS)
    .errors.filter(({ pos }) => pos[0] > lineStart);
}

/** The mapping's own entry for a key. Of duplicates, PyYAML keeps the last. */
export function findOwnEntry(map: Yaml.YAMLMap, key: string): Yaml.Pair | undefined {
  return map.items.findLast((entry) => loadYaml().isScalar(entry.key) && entry.key.value === key);
}

/** The node that PyYAML would find under a key, through aliases and merge keys. */
export function resolveKey(document: Yaml.Document, node: unknown, key: string, seen = new Set<unknown>()): unknown {
  const { isAlias, isMap, isSeq } = loadYaml();
  const resolve = (value: unknown): unknown => (isAlias(value) ? value.resolve(document) : value);
  const map = resolve(node);
  if (!isMap(map) || seen.has(map)) return undefined;
  seen.add(map);
  const entry = findOwnEntry(map, key);
  if (entry) return resolve(entry.value);
  const merged = resolve(findOwnEntry(map, "<<")?.value);
  return (isSeq(merged) ? merged.items : [merged]).map((base) => resolveKey(document, base, key, seen)).find(Boolean);
}

export function getScalarText(node: unknown): string | undefined {
  return loadYaml().isScalar(node) ? String(node.value ?? "") : undefined;
}
