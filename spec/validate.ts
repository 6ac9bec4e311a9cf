import { isIP, isIPv4 } from "node:net";
import Ajv, { type ErrorObject, type ValidateFunction } from "ajv";
import { distance } from "fastest-levenshtein";
import ipaddr from "ipaddr.js";
import { formatConstraint } from "./constraint-text";
import { pruneSchema } from "./prune-schema";
import type { Roots } from "./roots";
import { formatPath, type SchemaNode, schemas } from "./schema";
import { UNKNOWN } from "./unknown";

/** One invalid argument. `reason` says how to fix it and never quotes a secret. */
export interface ValidationError {
  path: string;
  reason: string;
}

function isTimeZone(timeZone: string): boolean {
  try {
    // Only the constructor requires a time zone name. Temporal's methods also take one from a timestamp.
    return Boolean(new Temporal.ZonedDateTime(0n, timeZone));
  } catch {
    return false;
  }
}

const ajv = new Ajv({
  allErrors: true,
  useDefaults: true,
  verbose: true,
  strict: false,
  strictNumbers: true,
  // Compiling is on the path of every preview, and the schemas are generated from spec/.
  meta: false,
  validateSchema: false,
  code: { optimize: false },
  formats: {
    ipv4: isIPv4,
    "address-or-cidr": (text: string): boolean =>
      isIP(text.split("/")[0] ?? "") !== 0 && (!text.includes("/") || ipaddr.isValidCIDR(text)),
    "time-zone": isTimeZone,
  },
});

/** The names that related tools use for these arguments. */
const SYNONYMS: Record<string, string> = {
  diskType: "type",
  imageName: "image",
  imageAlias: "image",
  snapshot: "image",
  password: "imagePassword",
  memory: "ram",
  cpus: "cores",
  zone: "availabilityZone",
  lanId: "lan",
  lanReference: "lan",
  volumes: "dataVolumes",
};

export function findClosestMatch(word: string, choices: readonly string[]): string | undefined {
  const ranked = choices
    .map((choice) => ({ choice, edits: distance(word.toLowerCase(), choice.toLowerCase()) }))
    .sort((a, b) => a.edits - b.edits)[0];
  return ranked && ranked.edits <= Math.max(2, word.length / 3) ? ranked.choice : undefined;
}

function suggestKey(key: string, node: SchemaNode): string | undefined {
  const keys = Object.keys(node.properties ?? {});
  return keys.find((known) => known === SYNONYMS[key]) ?? findClosestMatch(key, keys);
}

function toValidationError(error: ErrorObject): ValidationError {
  const path = error.instancePath
    .split("/")
    .slice(1)
    .map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
  const node = error.parentSchema as SchemaNode;
  const createError = (reason: string, ...subpath: string[]): ValidationError => ({
    path: formatPath([...path, ...subpath]),
    reason,
  });
  if (error.propertyName !== undefined)
    return createError(`the key must be ${formatConstraint(node)}`, error.propertyName);
  switch (error.keyword) {
    case "additionalProperties": {
      const key = error.params.additionalProperty;
      const suggestion = suggestKey(key, node);
      const fix = suggestion
        ? `Did you mean "${suggestion}"?`
        : `Use ${Object.keys(node.properties ?? {}).join(", ")}.`;
      return createError(`is not an argument. ${fix}`, key);
    }
    case "required":
      return createError("is required", error.params.missingProperty);
    case "minLength":
      return createError("must not be empty");
    default:
      return createError(`must be ${formatConstraint(node)}`);
  }
}

/** A misspelt key would otherwise be reported twice: once as unknown, and once as missing. */
function isMisspelledKey(error: ErrorObject): boolean {
  const node = error.parentSchema as SchemaNode;
  const unknownKeys = Object.keys(error.data as object).filter((key) => !node.properties?.[key]);
  return unknownKeys.some((key) => suggestKey(key, node) === error.params.missingProperty);
}

function shouldReportError(error: ErrorObject): boolean {
  if (error.data === UNKNOWN || error.keyword === "propertyNames" || error.schemaPath.includes("/anyOf/")) return false;
  if (error.keyword === "anyOf" && JSON.stringify(error.data).includes(UNKNOWN)) return false;
  return error.keyword !== "required" || !isMisspelledKey(error);
}

/**
 * JavaScript programs and generated ones write null for "not set". A copy through JSON would make NaN "not set" too,
 * and a rule whose ports are not set opens them all.
 */
function removeNulls(value: unknown): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(removeNulls);
  const set = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(set.map(([key, field]) => [key, removeNulls(field)]));
}

const validators = new Map<string, ValidateFunction>();

function compileSchema(schema: SchemaNode): ValidateFunction {
  const key = JSON.stringify(schema);
  const check = validators.get(key) ?? ajv.compile(schema);
  validators.set(key, check);
  return check;
}

/** Checks arguments against their schema, skipping unknowns. The copy that it returns has its defaults. */
export function validate<T>(root: keyof Roots, args: unknown): { value: T; errors: ValidationError[] } {
  const value = removeNulls(args) as T;
  const check = compileSchema(pruneSchema(schemas[root], [value]));
  check(value);
  const errors = (check.errors ?? []).filter(shouldReportError).map(toValidationError);
  return { value, errors: [...new Map(errors.map((error) => [error.path, error])).values()] };
}

export function formatValidationErrors(errors: readonly ValidationError[]): string {
  const lines = [...new Set(errors.map(({ path, reason }) => (path ? `${path}: ${reason}` : reason)))];
  const shown = lines.length > 50 ? [...lines.slice(0, 50), `and ${lines.length - 50} more`] : lines;
  return lines.length === 1
    ? shown.join("")
    : `${lines.length} errors:\n${shown.map((line) => `  - ${line}`).join("\n")}`;
}
