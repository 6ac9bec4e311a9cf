import { isDeepStrictEqual } from "node:util";
import type { dynamic } from "@pulumi/pulumi";
import { hasUnknown } from "../../spec/unknown";
import { formatValidationErrors, type ValidationError } from "../../spec/validate";
import { Failure } from "../errors";
import { toWireFormat } from "../state/pulumi-state";

/**
 * For inputs that differ. Without `changes` the engine diffs them itself, and shows only the changed ones. That also
 * shows the keys inside a secret, so a set with secret arguments does without it.
 */
export function reportChangedInputs(...states: ({ secretPaths?: string[][] } | undefined)[]): dynamic.DiffResult {
  return states.some((state) => state?.secretPaths?.length) ? { changes: true } : {};
}

export function toCheckFailure(errors: readonly ValidationError[]): dynamic.CheckResult {
  // With a property, the engine would print that property's whole value before the reason.
  return { failures: [{ property: "", reason: formatValidationErrors(errors) }] };
}

/** Pulumi prints an error that `check` throws twice, and a check failure once. */
export function convertFailure(error: unknown): dynamic.CheckResult {
  if (!(error instanceof Failure)) throw error;
  return toCheckFailure([{ path: "", reason: error.message }]);
}

/** A policy's remediation changes inputs after `check` has planned from them, so the change would not be applied. */
export function assertNotRemediated(checked: unknown, given: unknown): void {
  if (checked === undefined || hasUnknown(given) || isDeepStrictEqual(toWireFormat(checked), given)) return;
  throw new Failure(
    "A policy's remediation has changed the inputs of this resource after they were planned, and a ServerSet cannot apply that. " +
      "Set the values in the program, or transform the `spec` of its Plan.",
  );
}
