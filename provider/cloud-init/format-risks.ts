// cloud-init records what it has run on the boot volume, so every module runs again on each new boot volume.
import { ARCHIVE, CLOUD_CONFIG, getTypeByMarker, JINJA, JSON_PATCH, type Part } from "./content-types";
import { loadYaml, toStrictYaml } from "./pyyaml";
import { findUnguardedFormatLines } from "./shell-formats";

const USE_AUTO = "Use `partition: auto`, which keeps an existing filesystem.";
const ADD_GUARD = "Guard it, as in `blkid DEVICE || mkfs.ext4 DEVICE`, or in a set use `dataVolumes[].mount`.";
const PARSE_OPTIONS = { version: "1.1", uniqueKeys: false, prettyErrors: false, logLevel: "silent" } as const;

/** One message for each entry of `part` that can destroy the contents of an existing data volume. */
export function findFormatRisks({ type, text }: Part): string[] {
  switch (type) {
    case CLOUD_CONFIG:
      return findConfigRisks(parseLeniently(text));
    case ARCHIVE:
      return toList(parseLeniently(text)).flatMap(findArchiveEntryRisks);
    case JSON_PATCH:
      return toList(parseLeniently(text)).flatMap(findPatchRisks);
    case JINJA:
      return findTemplateRisks(text);
    default:
      if (!/^text\/(x-shellscript|cloud-boothook)/.test(type)) return [];
      return findUnguardedFormatLines(text.split("\n")).map((index) => formatCommandRisk(`line ${index + 1}`));
  }
}

function findConfigRisks(config: unknown): string[] {
  const { fs_setup, disk_setup, bootcmd, runcmd } = toRecord(config);
  const describeEntries = (key: string, reasons: (string | undefined)[]): string[] =>
    reasons.flatMap((reason, index) => (reason ? `\`${key}[${index}]\` ${reason}` : []));
  return [
    ...describeEntries("disk_setup", Object.values(toRecord(disk_setup)).map(getDiskSetupRisk)),
    ...describeEntries("fs_setup", toList(fs_setup).map(getFsSetupRisk)),
    ...findCommandRisks("bootcmd", bootcmd),
    ...findCommandRisks("runcmd", runcmd),
  ];
}

function getDiskSetupRisk(entry: unknown): string | undefined {
  const { layout, overwrite } = toRecord(entry);
  if (toText(layout).toLowerCase() === "remove") return "erases the partition table. Remove the entry.";
  return layout && overwrite ? "can repartition a data volume that is in use. Set `overwrite: false`." : undefined;
}

function getFsSetupRisk(entry: unknown): string | undefined {
  const { device, filesystem, partition = "any", overwrite, cmd, replace_fs } = toRecord(entry);
  if (cmd) return "has a `cmd`, which can reformat a data volume. Use `filesystem` with `partition: auto`.";
  if (filesystem === "swap") return undefined;
  // A device alias such as "data.1" overrides `partition`. Python reads null as "None".
  const mode = /^[^/]+\.(\d+)$/.exec(toText(device))?.[1] ?? toText(partition ?? "none").toLowerCase();
  if (mode === "none") return `reformats the whole device, even with \`overwrite: false\`. ${USE_AUTO}`;
  if (mode === "any" && replace_fs) return `reformats a filesystem of the type in \`replace_fs\`. ${USE_AUTO}`;
  if (!/^\d*$/.test(mode)) return undefined;
  // The label on the volume is not known here, so a numbered partition is a risk without `overwrite` too.
  return `reformats its numbered partition${overwrite ? "" : " if the label or filesystem there differs"}. ${USE_AUTO}`;
}

/** cloud-init joins the entries into one script, so an earlier entry can guard a later one. */
function findCommandRisks(key: string, commands: unknown): string[] {
  const lines = toList(commands).flatMap((command, entryIndex) => {
    const source = Array.isArray(command) ? command.map(toText).join(" ") : toText(command);
    return source.split("\n").map((text) => ({ text, entryIndex }));
  });
  const lineIndexes = findUnguardedFormatLines(lines.map(({ text }) => text));
  return lineIndexes.map((index) => formatCommandRisk(`\`${key}[${lines[index]?.entryIndex}]\``));
}

function formatCommandRisk(location: string): string {
  return `${location} formats or wipes a block device without checking for a filesystem. ${ADD_GUARD}`;
}

function findArchiveEntryRisks(entry: unknown, index: number): string[] {
  const { content = entry, type: declaredType } = toRecord(entry);
  const text = Buffer.isBuffer(content) ? content.toString() : toText(content);
  const type = toText(declaredType) || (getTypeByMarker(text) ?? CLOUD_CONFIG);
  return type === ARCHIVE ? [] : findFormatRisks({ type, text }).map((risk) => `archive entry ${index + 1}: ${risk}`);
}

function findPatchRisks(operation: unknown, index: number): string[] {
  const { path, value } = toRecord(operation);
  const [, key = "", ...subpath] = toText(path).split("/");
  const [, field] = subpath;
  const entries = subpath.length === 0 ? value : [field ? { [field]: value } : value];
  return findConfigRisks({ [key]: entries }).map((risk) => `patch operation ${index + 1}: ${risk}`);
}

/** Only the guest can render a template. Of duplicate keys the last wins, so it is read with and without `else`. */
function findTemplateRisks(template: string): string[] {
  const body = template.replace(/^\s*##.*/, "").replace(/\{\{[^{}]*\}\}/g, "expression");
  const type = getTypeByMarker(body);
  if (!type || type === JINJA) return [];
  const withoutElse = body.replace(/\{%-?\s*el(?:se|if)\b(?:(?!\{%).)*(?:\{%(?!-?\s*el)[^{}]*%\})?/gs, (branch) =>
    branch.replace(/.+/g, ""),
  );
  return [body, withoutElse].flatMap((text) =>
    findFormatRisks({ type, text: text.replace(/\{%[^{}]*%\}|\{#[^{}]*#\}/g, "") }),
  );
}

/** Ignores syntax errors: the text need not be valid before substitution, and `renderUserData` reports them. */
function parseLeniently(text: string): unknown {
  try {
    const { parseDocument, visit } = loadYaml();
    const document = parseDocument(toStrictYaml(text), PARSE_OPTIONS);
    const anchors = new Set<string | undefined>();
    visit(document, {
      Value: (_, node) => void anchors.add(node.anchor),
      Alias: (_, alias) => (anchors.has(alias.source) ? undefined : document.createNode("")),
    });
    return document.toJS({ maxAliasCount: 10_000 });
  } catch {
    return undefined;
  }
}

function toRecord(value: unknown): Record<string, unknown> {
  return typeof value === "object" && value !== null ? { ...value } : {};
}

function toList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function toText(value: unknown): string {
  return typeof value === "object" || value === undefined ? "" : String(value);
}
