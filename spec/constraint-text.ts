// A field's constraints as text that follows "must be", for validation errors and the reference.
import type { SchemaNode } from "./schema";

type Limit = "minimum" | "exclusiveMinimum" | "maximum" | "multipleOf" | "minItems" | "maxItems" | "maxProperties";
type Constrained = SchemaNode & Partial<Record<Limit, number>> & { const?: unknown };

function formatRange(min: number | undefined, max: number | undefined): string | undefined {
  if (min === undefined) return max === undefined ? undefined : `at most ${max}`;
  return max === undefined ? `at least ${min}` : `${min} to ${max}`;
}

function formatNumberConstraint({ type, minimum, exclusiveMinimum, maximum, multipleOf }: Constrained): string {
  const noun = multipleOf ? `a multiple of ${multipleOf}` : type === "integer" ? "a whole number" : "a number";
  if (exclusiveMinimum !== undefined) return `${noun} above ${exclusiveMinimum}${maximum ? `, up to ${maximum}` : ""}`;
  if (minimum === undefined) return maximum === undefined ? noun : `${noun} up to ${maximum}`;
  return `${noun} from ${minimum}${maximum === undefined ? " up" : ` to ${maximum}`}`;
}

function getChoices(node: Constrained): unknown[] | undefined {
  if (!node.anyOf) return "const" in node ? [node.const] : node.enum;
  const choices = node.anyOf.map(getChoices);
  return choices.includes(undefined) ? undefined : choices.flat();
}

export function formatConstraint(node: Constrained): string {
  if (node.hint) return node.hint;
  const choices = getChoices(node);
  if (choices) return choices.length === 1 ? String(choices[0]) : `one of ${choices.join(", ")}`;
  if (node.anyOf) return node.anyOf.map(formatConstraint).join(", or ");
  const entries = formatRange(node.minItems, node.maxItems ?? node.maxProperties);
  const size = entries ? ` of ${entries} ${/ 1$/.test(entries) ? "entry" : "entries"}` : "";
  switch (node.type) {
    case "integer":
    case "number":
      return formatNumberConstraint(node) + (node.unit ? `, in ${node.unit}` : "");
    case "boolean":
      return "true or false";
    case "array":
      return `a list${size}`;
    case "object":
      return `an object${size}`;
    default:
      return "text";
  }
}
