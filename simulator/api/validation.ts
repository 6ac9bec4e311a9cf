import { isDeepStrictEqual } from "node:util";
import Ajv, { type ErrorObject } from "ajv";
import type { Context } from "./context";
import { ApiError, type ErrorMessage } from "./errors";
import { type Input, type InputWith, type SchemaName, schemas } from "./schemas";

const ajv = new Ajv({ allErrors: true, verbose: true, meta: false, validateSchema: false });

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function getField(value: unknown, key: string): unknown {
  return isObject(value) ? value[key] : undefined;
}

/** The items of one collection under a body's `entities`. */
export function getNestedItems(body: unknown, collection: string): unknown[] {
  const items = getField(getField(getField(body, "entities"), collection), "items");
  return Array.isArray(items) ? items : [];
}

/** Validates the `properties` of a POST or PUT body, or of an item nested in one. Null counts as absent. */
export function parseProperties<Name extends SchemaName, Key extends keyof Input<Name> & string = never>(
  name: Name,
  body: unknown,
  required: Key[] = [],
): InputWith<Name, Key> {
  const input = getField(body, "properties");
  if (!isObject(input)) throw ApiError.fromStatus(422, "100", "[(root).properties] Attribute is required");
  const properties = omitNulls(input);
  const messages = required
    .filter((key) => getField(properties, key) === undefined)
    .flatMap((key) => ApiError.createInvalidProperty(key, "Attribute is required").messages);
  if (!ajv.validate(schemas[name], properties)) messages.push(...(ajv.errors ?? []).flatMap(toErrorMessages));
  if (messages.length > 0) throw new ApiError(422, messages);
  return properties as InputWith<Name, Key>;
}

/** Validates a PATCH, whose body is the properties, or a PUT. `nulls` names the fields sent as null. */
export function parseUpdate<Name extends SchemaName>(
  name: Name,
  { method, body }: Context,
): { changes: Input<Name>; nulls: string[] } {
  const properties = method === "PATCH" ? body : getField(body, "properties");
  const changes = parseProperties(name, { properties });
  return { changes, nulls: Object.keys(properties as object).filter((key) => getField(properties, key) === null) };
}

export function assertUnchanged<Properties extends object>(
  current: Properties,
  changes: Partial<Properties>,
  immutable: (keyof Properties & string)[],
): void {
  for (const key of immutable) {
    if (changes[key] !== undefined && !isDeepStrictEqual(changes[key], current[key])) {
      throw ApiError.createInvalidProperty(key, "Attribute is immutable");
    }
  }
}

export function assertAbsent<Properties extends object>(
  changes: Properties,
  forbiddenKeys: (keyof Properties & string)[],
): void {
  const key = forbiddenKeys.find((name) => changes[name] !== undefined);
  if (key) throw ApiError.createInvalidProperty(key, "Attribute is not allowed in update requests");
}

function omitNulls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(omitNulls);
  if (!isObject(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== null);
  return Object.fromEntries(entries.map(([key, item]) => [key, omitNulls(item)]));
}

function toErrorMessages({ keyword, instancePath, params, data, message }: ErrorObject): ErrorMessage[] {
  const property = instancePath.slice(1).replaceAll("/", ".");
  switch (keyword) {
    case "not":
      return ApiError.createInvalidProperty(property, "Attribute is read-only", "105").messages;
    case "additionalProperties":
      return ApiError.createInvalidProperty(params.additionalProperty, "Attribute is unknown").messages;
    case "enum": {
      const allowed = params.allowedValues.join(", ");
      return ApiError.createInvalidProperty(
        property,
        `Attribute value '${data}' not allowed. Expected one of [${allowed}]`,
        "109",
      ).messages;
    }
    default:
      return ApiError.createInvalidProperty(property, `Attribute ${message}`).messages;
  }
}

/** Checks every `name` in a request body, including those of nested resources. */
export function checkNameLengths(body: unknown, limit: number): void {
  if (typeof body !== "object" || body === null) return;
  const name = getField(body, "name");
  if (typeof name === "string" && name.length > limit) {
    throw ApiError.createInvalidProperty("name", `Attribute may have at most ${limit} characters`);
  }
  for (const value of Object.values(body)) checkNameLengths(value, limit);
}
