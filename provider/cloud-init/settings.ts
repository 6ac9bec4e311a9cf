import type { Document } from "yaml";
import {
  ARCHIVE,
  CLOUD_CONFIG,
  getTypeByMarker,
  INCLUDE,
  INCLUDE_ONCE,
  JINJA,
  JSON_PATCH,
  type Part,
} from "./content-types";
import { getLayout, type Layout } from "./edit";
import { UserDataError } from "./errors";
import { loadYaml } from "./pyyaml";
import { getScalarText, readYaml, resolveKey } from "./yaml-document";

export const NAME_KEYS = ["hostname", "fqdn", "preserve_hostname"] as const;
export type NameKey = (typeof NAME_KEYS)[number];

/** One part's values for the keys that `Identity` also sets. */
export interface Settings {
  readonly names: Partial<Record<NameKey, string>>;
  /** The user's `environment`: its keys, if it is a mapping. */
  readonly environment?: readonly string[] | "empty" | "other";
  readonly includesUrls?: boolean;
  readonly layout?: Layout;
}

/** Also validates the part. `subject` names it in errors. */
export function readSettings({ type, text }: Part, subject: string): Settings {
  switch (type) {
    case CLOUD_CONFIG:
      return readCloudConfigSettings(text, subject);
    case ARCHIVE:
      return readArchiveSettings(text, subject);
    case JSON_PATCH:
      return readJsonPatchSettings(text, subject);
    case JINJA:
      return readTemplateSettings(text);
    default:
      return { names: {}, includesUrls: type === INCLUDE || type === INCLUDE_ONCE };
  }
}

/** Later parts win, as in cloud-init. */
export function mergeSettings(all: readonly Settings[]): Settings {
  return {
    names: Object.assign({}, ...all.map((settings) => settings.names)),
    environment: all.findLast((settings) => settings.environment !== undefined)?.environment,
    includesUrls: all.some((settings) => settings.includesUrls),
  };
}

function readNames(read: (key: NameKey) => string | undefined): Settings["names"] {
  return Object.fromEntries(NAME_KEYS.map((key) => [key, read(key)]).filter(([, value]) => value !== undefined));
}

function readCloudConfigSettings(text: string, subject: string): Settings {
  const document = readYaml(text, subject);
  const { contents } = document;
  if (contents && !loadYaml().isMap(contents) && getScalarText(contents) !== "") {
    throw new UserDataError(`${subject} is a cloud-config, but not a mapping. Write it as "key: value" lines.`);
  }
  return {
    names: readNames((key) => getScalarText(resolveKey(document, contents, key))),
    environment: getEnvironmentKeys(document),
    layout: getLayout(document, text),
  };
}

function getEnvironmentKeys(document: Document): Settings["environment"] {
  const environment = resolveKey(document, document.contents, "environment");
  if (!environment) return undefined;
  if (loadYaml().isMap(environment)) return environment.items.map(({ key }) => getScalarText(key) ?? "");
  return /^(|~|null)$/i.test(getScalarText(environment) ?? "-") ? "empty" : "other";
}

function readArchiveSettings(text: string, subject: string): Settings {
  const document = readYaml(text, subject);
  const { contents } = document;
  if (!contents) return { names: {} };
  if (!loadYaml().isSeq(contents)) {
    throw new UserDataError(`${subject} is a cloud-config-archive, but not a list. Start each entry with "- ".`);
  }
  const entries = contents.items.map((entry, index): Settings => {
    const node = resolveKey(document, entry, "content") ?? entry;
    const content = getScalarText(node) ?? "";
    const type = getScalarText(resolveKey(document, entry, "type")) || (getTypeByMarker(content) ?? CLOUD_CONFIG);
    const isBinary = loadYaml().isScalar(node) && node.tag?.endsWith(":binary");
    if (isBinary || type === ARCHIVE) return { names: {} };
    return readSettings({ type, text: content }, `${subject.replace(/,$/, "")}, in entry ${index + 1} of its archive,`);
  });
  return mergeSettings(entries);
}

function readJsonPatchSettings(text: string, subject: string): Settings {
  const operations = parseJson(text.replace(/^\s*#cloud-config-jsonp/, ""));
  if (!Array.isArray(operations)) {
    throw new UserDataError(`${subject} is not a JSON patch. Write a JSON list of operations below the first line.`);
  }
  return { names: readNames((key) => operations.findLast((step) => step?.path === `/${key}`)?.value?.toString()) };
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A template is not YAML until the guest has rendered it, so only its top-level lines are read. */
function readTemplateSettings(text: string): Settings {
  if (!/^[ \t]*#cloud-config\s*$/im.test(text)) return { names: {} };
  const masked = text.replace(/\{\{[^{}]*\}\}/g, "{}");
  return {
    names: readNames((key) => new RegExp(`^${key}:[ \\t]*["']?([^\\s"']*)`, "m").exec(masked)?.[1]),
    environment: /^environment:/m.test(masked) ? [] : undefined,
  };
}
