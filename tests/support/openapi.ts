import { readFileSync } from "node:fs";
import Ajv from "ajv";
import { parse } from "yaml";
import type { Call } from "../../simulator";
import { getSharedPath } from "./shared";

type Direction = "request" | "reply";

/** Fields that IONOS's Go SDK has and the OpenAPI file lacks. */
const missingFields: Record<string, object> = {
  ServerProperties: { enabledFeatures: { type: "array" } },
  LocationProperties: { metroRegion: { type: "string" } },
};

const ajv = new Ajv({ allErrors: true, strict: false, validateFormats: false, inlineRefs: false });
let document: any;

/** Validates the paths, methods, query names and bodies of `calls` against the OpenAPI file. */
export function findRequestViolations(calls: Pick<Call, "method" | "path" | "query" | "body">[]): string[] {
  return calls.flatMap(({ method, path, query, body }) => {
    const operation = findOperation(method, path);
    if (!operation) return [`${method} ${path}: no such operation`];
    const knownNames = (operation.parameters ?? [])
      .filter((entry: any) => entry.in === "query")
      .map((entry: any) => entry.name);
    const filtersByProperty = method === "GET" && path !== "/requests";
    const violations = Object.keys(query)
      .filter((name) => !knownNames.includes(name) && !(filtersByProperty && name.startsWith("filter.")))
      .map((name) => `unknown query parameter ${name}`);
    const schema = Object.values<any>(operation.requestBody?.content ?? {})[0]?.schema;
    if (schema) violations.push(...validateBody(operation, buildRequestSchema(schema, method), body, "request"));
    else if (Object.keys(body ?? {}).length > 0) violations.push("takes no body");
    return violations.map((violation) => `${method} ${path}: ${violation}`);
  });
}

/** Validates the status and body of a reply. */
export function findReplyViolations(method: string, path: string, status: number, body: unknown): string[] {
  const operation = findOperation(method, path);
  const response = operation?.responses[status] ?? (status >= 400 ? operation?.responses.default : undefined);
  if (!response) return [`${method} ${path}: status ${status} is not documented`];
  const schema = response.content?.["application/json"]?.schema;
  if (!schema || body === undefined) return [];
  return validateBody(response, toJsonSchema(schema, "reply"), body, "reply").map(
    (violation) => `${method} ${path}: ${violation}`,
  );
}

function findOperation(method: string, path: string): any {
  document ??= loadDocument();
  const segments = path.split("/");
  const matchesPath = (template: string[]) =>
    template.length === segments.length &&
    template.every((part, index) => part.startsWith("{") || part === segments[index]);
  const template =
    path in document.paths ? path : Object.keys(document.paths).find((entry) => matchesPath(entry.split("/")));
  return template && document.paths[template][method.toLowerCase()];
}

function loadDocument(): any {
  document = parse(readFileSync(getSharedPath("ionos/cloudapi-v6.openapi.yaml"), "utf8"));
  const { schemas } = document.components;
  for (const [name, fields] of Object.entries(missingFields)) Object.assign(schemas[name].properties, fields);
  // Nested and attached volumes are either new, with an image alias allowed, or only an id.
  const volumeBody = { anyOf: [schemas.VolumePropertiesPost, { ...schemas.VolumeId, required: ["id"] }] };
  for (const direction of ["request", "reply"] as const) {
    for (const [name, schema] of Object.entries<any>(schemas)) {
      const isVolumeBody = direction === "request" && (name === "Volume" || name === "VolumeId");
      ajv.addSchema(toJsonSchema(isVolumeBody ? volumeBody : schema, direction), `${direction}-${name}`);
    }
  }
  return document;
}

/** PATCH reuses the schemas of create, whose required fields do not apply to it. */
function buildRequestSchema(schema: any, method: string): object {
  return toJsonSchema(method === "PATCH" ? { ...flattenSchema(schema), required: [] } : schema, "request");
}

function flattenSchema(schema: any): any {
  if (schema.$ref) return flattenSchema(document.components.schemas[schema.$ref.split("/").pop()]);
  const { allOf = [], ...own } = schema;
  const parts = [own, ...allOf.map(flattenSchema)];
  const fields = parts.map((part) => part.properties).filter(Boolean);
  return Object.assign({}, ...parts, fields.length > 0 && { properties: Object.assign({}, ...fields) });
}

/** Converts an OpenAPI schema to a closed JSON schema, in which requests have no read-only field. */
function toJsonSchema(source: any, direction: Direction): any {
  if (source.$ref) return { $ref: `${direction}-${source.$ref.split("/").pop()}` };
  const { nullable: _, properties, items, anyOf, ...schema } = flattenSchema(source);
  if (items) schema.items = toJsonSchema(items, direction);
  if (anyOf) schema.anyOf = anyOf.map((option: any) => toJsonSchema(option, direction));
  if (!properties) return schema;
  // A collection's `items` is marked read-only, yet it is how a create nests child resources.
  const allowed = Object.entries<any>(properties).filter(
    ([name, field]) => direction === "reply" || !field.readOnly || name === "items",
  );
  const fields = Object.fromEntries(allowed.map(([name, field]) => [name, toJsonSchema(field, direction)]));
  // Beyond the requested depth, a reply has references with no properties.
  const required = schema.required?.filter((name: string) => direction === "request" || name !== "properties");
  return { ...schema, properties: fields, required, additionalProperties: false };
}

const validators = new WeakMap<object, ReturnType<Ajv["compile"]>>();

function validateBody(owner: object, schema: object, body: unknown, direction: Direction): string[] {
  const validator = validators.get(owner) ?? ajv.compile(schema);
  validators.set(owner, validator);
  // The file declares few of the nulls that the API sends and takes.
  validator(JSON.parse(JSON.stringify(body ?? null), (_key, value) => value ?? undefined));
  return (validator.errors ?? []).map(
    ({ instancePath, message, params }) => `${direction}${instancePath} ${message} ${JSON.stringify(params)}`,
  );
}
