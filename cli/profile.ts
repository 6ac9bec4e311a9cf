// The part of a conformance report that configures the simulator.
import { Ajv, type ErrorObject, type SchemaObject } from "ajv";
import { getErrorMessage } from "../provider/errors";
import type { SimulatorOptions } from "../simulator/options";
import { type Durations, defaultDurations, type QueueMode, queueModes, type RateBucket } from "../simulator/options";
import { type Unknowns, unknownValues } from "../simulator/unknowns";
import { UsageError } from "./errors";
import { toSingleLine } from "./format";
import { getInputName, readInput } from "./input";
import { isObject } from "./resources";

export interface Profile {
  queue?: QueueMode;
  rateLimit?: { read?: RateBucket; write?: RateBucket };
  durations: Partial<Durations>;
  unknowns: Partial<Unknowns>;
}

const MAX_MEGABYTES = 1;
const SECONDS = { type: "number", minimum: 0, maximum: 86_400 };
const POSITIVE_INTEGER = { type: "integer", minimum: 1 };

function defineObject(properties: Record<string, SchemaObject>, required: string[] = []): SchemaObject {
  return { type: "object", properties, required, additionalProperties: false };
}

function defineUnknown(name: string, values: readonly unknown[]): SchemaObject {
  if (name === "ssdZones") return { type: "array", items: { enum: values[0] } };
  if (name === "requestFilterUtcOffsetHours") return { type: "number", minimum: -12, maximum: 14 };
  if (name.endsWith("Seconds")) return SECONDS;
  if (!name.endsWith("Limit")) return { enum: values };
  return { type: "integer", minimum: name === "pageLimit" ? 1 : 0, nullable: values.includes(null) };
}

function buildSchema(): SchemaObject {
  const bucket = defineObject({ perMinute: POSITIVE_INTEGER, burst: POSITIVE_INTEGER }, ["perMinute", "burst"]);
  const unknowns = Object.entries(unknownValues).map(([name, values]) => [name, defineUnknown(name, values)]);
  return defineObject(
    {
      queue: { enum: queueModes },
      rateLimit: defineObject({ read: bucket, write: bucket }),
      durations: defineObject(Object.fromEntries(Object.keys(defaultDurations).map((name) => [name, SECONDS]))),
      unknowns: defineObject(Object.fromEntries(unknowns)),
      ...{ location: {}, time: {}, questions: {}, lifecycle: {} },
    },
    ["durations", "unknowns"],
  );
}

function formatSchemaError({ instancePath, keyword, params, message, data }: ErrorObject): string {
  const path = instancePath.split("/").slice(1);
  if (keyword === "additionalProperties")
    return `${[...path, params.additionalProperty].join(".")} is not a known field`;
  if (keyword === "required") return `${[...path, params.missingProperty].join(".")} is missing`;
  const constraint = keyword === "enum" ? `must be one of ${JSON.stringify(params.allowedValues)}` : message;
  const actual = isObject(data) ? "" : `, not ${JSON.stringify(data).slice(0, 40)}`;
  return `${path.join(".") || "the content"} ${constraint}${actual}`;
}

export async function readProfile(file: string): Promise<Profile> {
  const createError = (problem: string): UsageError =>
    new UsageError(
      `--profile ${getInputName(file)}: ${toSingleLine(problem)}. Give the output of \`serverset conformance --json\`.`,
    );
  const text = await readInput(file, MAX_MEGABYTES);
  let content: unknown;
  try {
    content = JSON.parse(text);
  } catch (error) {
    throw createError(`it is not JSON (${getErrorMessage(error)})`);
  }
  const validate = new Ajv({ verbose: true }).compile<Profile>(buildSchema());
  if (!validate(content)) throw createError(formatSchemaError(validate.errors?.[0] as ErrorObject));
  const { queue, rateLimit, durations, unknowns } = content;
  return { queue, rateLimit, durations, unknowns };
}

/** Explicit `options` take precedence. The profile sets the rate limits, and `options` whether they are enforced. */
export function applyProfile(profile: Profile | undefined, options: SimulatorOptions = {}): SimulatorOptions {
  const { rateLimit = false } = options;
  return {
    ...options,
    queue: options.queue ?? profile?.queue,
    durations: { ...profile?.durations, ...options.durations },
    unknowns: { ...profile?.unknowns, ...options.unknowns },
    rateLimit: { ...profile?.rateLimit, ...(typeof rateLimit === "boolean" ? { enforce: rateLimit } : rateLimit) },
  };
}
