import { existsSync, readFileSync } from "node:fs";
import type { EngineEvent, OpMap, OpType } from "@pulumi/pulumi/automation";

export const STACK_TYPE = "pulumi:pulumi:Stack";

export interface Step {
  op: OpType;
  urn: string;
  type: string;
  name: string;
}

export interface EventSummary {
  /** How many resources had each operation, `same` included. */
  changes: OpMap;
  /** Every step that the engine began, in order, `same` included. */
  steps: Step[];
  /** The stack's outputs as the engine displays them, with secrets masked. */
  outputs: Record<string, unknown>;
}

export function getResourceName(urn: string): string {
  return urn.split("::").slice(3).join("::");
}

export function summarizeEvents(logFile: string): EventSummary {
  // What follows the last line break is empty, or an event that a kill truncated.
  const lines = existsSync(logFile) ? readFileSync(logFile, "utf8").split("\n").slice(0, -1) : [];
  const summary: EventSummary = { changes: {}, steps: [], outputs: {} };
  for (const line of lines) {
    const { preludeEvent, resourcePreEvent, resOutputsEvent, summaryEvent }: EngineEvent = JSON.parse(line);
    // A command that previews first logs both passes.
    if (preludeEvent) summary.steps = [];
    if (resourcePreEvent) {
      const { op, urn, type } = resourcePreEvent.metadata;
      summary.steps.push({ op, urn, type, name: getResourceName(urn) });
    }
    if (resOutputsEvent?.metadata.type === STACK_TYPE) summary.outputs = resOutputsEvent.metadata.new?.outputs ?? {};
    if (summaryEvent) summary.changes = summaryEvent.resourceChanges;
  }
  return summary;
}
