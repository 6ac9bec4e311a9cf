import { escapeForKey } from "../../spec/names";
import type { AnalyzedPart } from "./analyze";
import { CLOUD_CONFIG, JSON_PATCH } from "./content-types";
import { type Values, writeEntries, writeEnvironment } from "./edit";
import { writePart } from "./mime";
import type { GuestMount } from "./mounts";
import { mergeSettings, type NameKey } from "./settings";

const ENVIRONMENT_KEY = /nic_pcislot_|\benvironment\W{1,4}hostname\b/;
const ENVIRONMENT_WORD = /(?<!etc\/)\benvironment\b/;
/** A Jinja expression, a query, or a reference to the stored user data. */
const CONFIG_READER = /\{[{%]|cloud-init query|user-?data|cloud-config\.txt|\b[jy]q\s/;

function readsEnvironment({ text }: AnalyzedPart): boolean {
  return (
    ENVIRONMENT_KEY.test(text) ||
    text.split("\n").some((line) => ENVIRONMENT_WORD.test(line) && CONFIG_READER.test(line))
  );
}

export interface GuestContext {
  hostname: string;
  substitutions: Record<string, string>;
  /** By NIC name. */
  pciSlots?: Record<string, number>;
  /** Add the `environment` key even if there are no `pciSlots` and the user data does not use it. */
  addEnvironment?: boolean;
  mounts?: readonly GuestMount[];
}

/** The cloud-config keys that identify a replica. */
export interface Identity {
  readonly topLevel: Values;
  readonly environment: Values;
  /** How `environment` is merged with the user's: add keys, also override existing keys, replace it, or not at all. */
  readonly environmentAction: "add" | "override" | "replace" | "leave";
  readonly warnings: readonly string[];
}

// cloud-init's schema rejects `environment`, so it is added only on demand.
// Warnings name no replica, so that a set can print each once.
export function buildIdentity(
  parts: readonly AnalyzedPart[],
  { hostname, pciSlots = {}, addEnvironment }: GuestContext,
): Identity {
  const user = mergeSettings(parts.map((part) => part.settings));
  const { names } = user;
  const isUnique = (key: NameKey): boolean =>
    parts.findLast((part) => key in part.settings.names)?.uniqueNameKeys.includes(key) ?? false;
  const topLevel: Record<string, string | boolean> = {};
  const warnings: string[] = [];

  if (!isUnique("hostname")) {
    topLevel.hostname = hostname;
    if (names.hostname && names.hostname !== hostname) {
      warnings.push(
        "The user data's `hostname` is replaced by each replica's own. Remove it, or build it from a substitution.",
      );
    }
  }
  // Without an fqdn, cloud-init takes a hostname with dots as one.
  const dottedHostname = !isUnique("hostname") && names.hostname?.includes(".") ? names.hostname : undefined;
  const sharedFqdn = isUnique("fqdn") ? undefined : names.fqdn || dottedHostname;
  if (sharedFqdn) {
    topLevel.fqdn = hostname + (/^[^.]*(\.[\w.-]+)$/.exec(sharedFqdn)?.[1] ?? "");
    if (names.fqdn && names.fqdn !== topLevel.fqdn) {
      warnings.push(
        "The user data's `fqdn` gets each replica's hostname as its first label. Build it from a substitution to choose another.",
      );
    }
  }
  if (/^(true|yes|on|1)$/i.test(names.preserve_hostname ?? "")) {
    topLevel.preserve_hostname = false;
    warnings.push("The user data's `preserve_hostname` is turned off: every replica would keep the image's name.");
  }
  if (user.includesUrls) {
    warnings.push(
      "The user data includes URLs, which only the guest reads. An `fqdn` or `preserve_hostname` there can give every replica one name.",
    );
  }

  const needsEnvironment =
    addEnvironment ||
    Object.keys(pciSlots).length > 0 ||
    Array.isArray(user.environment) ||
    parts.some(readsEnvironment);
  if (!needsEnvironment) return { topLevel, environment: {}, environmentAction: "leave", warnings };

  const environment: Record<string, string> = { hostname };
  // As text, since guests that were written for Crossplane get it so.
  for (const [nic, slot] of Object.entries(pciSlots))
    environment[`nic_pcislot_${escapeForKey(nic).replaceAll("-", "_")}`] = `${slot}`;
  const overridden = Object.keys(environment).filter(
    (key) => Array.isArray(user.environment) && user.environment.includes(key),
  );
  for (const key of overridden) warnings.push(`The user data's \`environment.${key}\` is set to each replica's own.`);
  if (user.environment === "other") {
    warnings.push(
      "The user data's `environment` is not a mapping, so the hostname and PCI slots cannot be added to it.",
    );
  }
  let environmentAction: Identity["environmentAction"] = overridden.length > 0 ? "override" : "add";
  if (user.environment === "empty") environmentAction = "replace";
  if (user.environment === "other") environmentAction = "leave";
  return { topLevel, environment, environmentAction, warnings };
}

/**
 * MIME parts to follow the user's. A cloud-config part either replaces whole top-level keys or only adds missing ones, so
 * `environment` needs a part of its own, and a patch to override one of the user's keys.
 */
export function buildIdentityParts({ topLevel, environment, environmentAction }: Identity): string[] {
  const parts: string[] = [];
  if (Object.keys(topLevel).length > 0) {
    parts.push(writePart({ type: CLOUD_CONFIG, text: `#cloud-config\n${writeEntries(topLevel)}` }));
  }
  if (environmentAction === "leave") return parts;
  const mergeHeader = environmentAction === "replace" ? "" : "Merge-Type: dict(no_replace,recurse_dict)+list()+str()\n";
  parts.push(writePart({ type: CLOUD_CONFIG, text: `#cloud-config\n${writeEnvironment(environment)}` }, mergeHeader));
  if (environmentAction === "override") {
    const patch = Object.entries(environment).map(([key, value]) => ({
      op: "add",
      path: `/environment/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`,
      value,
    }));
    parts.push(writePart({ type: JSON_PATCH, text: `#cloud-config-jsonp\n${JSON.stringify(patch)}\n` }));
  }
  return parts;
}
