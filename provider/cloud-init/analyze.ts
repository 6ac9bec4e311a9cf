import { createHash } from "node:crypto";
import { isIP } from "node:net";
import { LRUCache } from "lru-cache";
import { getTypeByMarker, type Part } from "./content-types";
import { UserDataError } from "./errors";
import { NAME_KEYS, type NameKey, readSettings, type Settings } from "./settings";
import { type Substitutions, substitute } from "./substitute";

/** One part after a replica's substitutions. */
export interface AnalyzedPart extends Part {
  readonly settings: Settings;
  /** The keys whose values contain a replica-specific substitution. `settings` may hold another replica's values. */
  readonly uniqueNameKeys: readonly NameKey[];
}

const cache = new LRUCache<string, Omit<AnalyzedPart, keyof Part>>({ max: 256 });

/** Substitutes and validates a part. Replicas whose values differ only in digits share one parse. */
export function analyzePart(part: Part, substitutions: Substitutions, hostname: string, name: string): AnalyzedPart {
  const used = Object.entries(substitutions).filter(([key]) => part.text.includes(key));
  const text = substitute(part.text, Object.fromEntries(used));
  const marker = getTypeByMarker(part.text);
  if (marker && marker !== getTypeByMarker(text)) {
    throw new UserDataError(`${name} has a substitution key inside its first-line marker. Choose another key.`);
  }
  const isReplicaSpecific = (value: string): boolean => value === hostname || /^\d+$/.test(value) || isIP(value) !== 0;
  // Other digits at the same positions change neither the YAML's structure nor any offset in it.
  const shapes = used.map(([key, value]) => {
    const varies = isReplicaSpecific(value) || /[\s,]/.test(value);
    return [key, isReplicaSpecific(value), varies ? value.replace(/[\da-f]/g, "0") : value];
  });
  const cacheKey = createHash("sha256")
    .update(JSON.stringify([part.type, shapes]))
    .update(part.text)
    .digest("hex");

  let analysis = cache.get(cacheKey);
  if (!analysis) {
    const subject = text === part.text ? name : `${name}, with its substitutions,`;
    const settings = readSettings({ type: part.type, text }, subject);
    const sibling = Object.fromEntries(
      used.map(([key, value]) => [key, isReplicaSpecific(value) ? changeLastDigit(value) : value]),
    );
    const siblingText = Object.keys(settings.names).length > 0 ? substitute(part.text, sibling) : text;
    const { names } = siblingText === text ? settings : readSettings({ type: part.type, text: siblingText }, subject);
    analysis = { settings, uniqueNameKeys: NAME_KEYS.filter((key) => names[key] !== settings.names[key]) };
    cache.set(cacheKey, analysis);
  }
  return { type: part.type, text, ...analysis };
}

/** A value of the same shape that another replica might have. */
function changeLastDigit(value: string): string {
  return value.replace(/[\da-f](?=[^\da-f]*$)/, (digit) => (digit === "0" ? "1" : "0"));
}
