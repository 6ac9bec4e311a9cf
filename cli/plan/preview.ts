// Pulumi has two forms of a preview: the digest of `--json`, and the events of `--event-log` or of streamed `--json`.
import type { EngineEvent } from "@pulumi/pulumi/automation";
import { UsageError } from "../errors";
import { isObject } from "../resources";
import { extractJson } from "./json-values";

export interface ResourceState {
  parent?: string;
  inputs?: Record<string, unknown>;
  outputs?: Record<string, unknown>;
}

export interface EngineStep {
  op: string;
  urn: string;
  oldState?: ResourceState;
  newState?: ResourceState;
}

export interface EngineError {
  urn?: string;
  message: string;
}

export interface Preview {
  steps: EngineStep[];
  /** Empty only if the preview completed and succeeded. */
  errors: EngineError[];
}

interface Digest {
  steps?: EngineStep[];
  diagnostics?: (EngineError & { severity: string })[];
  changeSummary?: unknown;
}

type Event = EngineEvent & { summaryEvent?: { isPreview?: boolean; result?: string } };

const MAX_PRINTED_ERRORS = 1000;
const USAGE_HINT = "Give it the output of `pulumi preview --json`.";
const INCOMPLETE_PREVIEW: EngineError = { message: "The preview did not complete." };

function isEvent(value: unknown): value is Event {
  return isObject(value) && "sequence" in value && Object.keys(value).some((key) => key.endsWith("Event"));
}

function isDigest(value: unknown): value is Digest {
  return (
    isObject(value) && (Array.isArray(value.steps) || Array.isArray(value.diagnostics) || "changeSummary" in value)
  );
}

function parseDigest({ steps = [], diagnostics = [], changeSummary }: Digest, name: string): Preview {
  if (!Array.isArray(steps) || !Array.isArray(diagnostics))
    throw new UsageError(`${name} has "steps" or "diagnostics" that is not a list. ${USAGE_HINT}`);
  const errors = diagnostics.filter((diagnostic) => diagnostic?.severity === "error");
  return { steps, errors: errors.length > 0 || changeSummary ? errors : [INCOMPLETE_PREVIEW] };
}

function parseEvents(events: readonly Event[], name: string): Preview {
  const summary = events.find((event) => event.summaryEvent)?.summaryEvent;
  if (summary?.isPreview === false)
    throw new UsageError(`${name} is the log of an update, not of a preview. ${USAGE_HINT}`);
  const steps = events.flatMap(({ resourcePreEvent }): EngineStep[] => {
    const step = resourcePreEvent?.metadata;
    return step ? [{ op: step.op, urn: step.urn, oldState: step.old, newState: step.new }] : [];
  });
  const errors = events.flatMap(({ diagnosticEvent: event }) => (event?.severity === "error" ? [event] : []));
  const succeeded = summary && (summary.result ?? "succeeded") === "succeeded";
  const hasPrelude = events.some((event) => event.preludeEvent);
  return { steps, errors: errors.length > 0 || (succeeded && hasPrelude) ? errors : [INCOMPLETE_PREVIEW] };
}

function describeMissingPreview(text: string, otherText: string): string {
  if (text.trim() === "") return "is empty, as it is when Pulumi fails before the preview starts";
  return /^[ \t]*\{/m.test(otherText) ? "has JSON that is truncated or malformed" : "holds no preview";
}

export function parsePreview(text: string, name: string): Preview {
  const { values, otherText } = extractJson(text, name);
  const [digests, events] = [values.filter(isDigest), values.filter(isEvent)];
  const printedErrors = otherText
    .matchAll(/^error: .*/gm)
    .take(MAX_PRINTED_ERRORS)
    .map(([message]): EngineError => ({ message }))
    .toArray();
  if (digests.length + events.length === 0) {
    if (printedErrors.length > 0) return { steps: [], errors: printedErrors };
    throw new UsageError(`${name} ${describeMissingPreview(text, otherText)}. ${USAGE_HINT}`);
  }
  // Skipping malformed JSON could hide a change from the gate.
  if (/\{"sequence":|^[ \t]*"steps": \[/m.test(otherText))
    throw new UsageError(`${name} has JSON that is truncated or malformed. ${USAGE_HINT}`);
  const runs = digests.length + Math.max(events.filter((event) => event.summaryEvent).length, events[0] ? 1 : 0);
  if (runs > 1)
    throw new UsageError(`${name} holds ${runs} runs of Pulumi. Give it the output of one \`pulumi preview --json\`.`);

  const { steps, errors } = digests[0] ? parseDigest(digests[0], name) : parseEvents(events, name);
  if (!steps.every((step) => typeof step?.op === "string" && typeof step.urn === "string"))
    throw new UsageError(`${name} has a step without "op" or "urn", so it is not a preview. ${USAGE_HINT}`);
  return {
    // The steps of `--refresh` hold the inputs of the last update.
    steps: steps.filter(({ op }) => op !== "refresh"),
    errors: [...errors, ...printedErrors].map(({ urn, message }) => ({
      urn: urn && String(urn),
      message: String(message),
    })),
  };
}
