// Finds the JSON in a command's output. Package managers, wrappers and `2>&1` put other lines around it.
import { stripVTControlCharacters } from "node:util";
import { UsageError } from "../errors";
import { isObject } from "../resources";

// Far above any real preview, and low enough for the default heap and stack sizes.
const MAX_ELEMENT_COUNT = 20_000_000;
const MAX_BRACE_LINE_COUNT = 200_000;
const MAX_DEPTH = 200;

/** A line that starts with "{" or "}". */
const BRACE_LINE = /[{}](?<=(?:^|[\r\n]).)[^\r\n]*/g;

export interface ExtractedJson {
  values: unknown[];
  /** The text outside `values`. */
  otherText: string;
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** An upper bound, as it counts the separators in strings too. */
function countElements(text: string): number {
  let count = 0;
  for (const separator of ",[{")
    for (let index = text.indexOf(separator); index >= 0; index = text.indexOf(separator, index + 1))
      if (++count > MAX_ELEMENT_COUNT) return count;
  return count;
}

function exceedsDepth(value: unknown, maxDepth: number): boolean {
  return isObject(value) && (maxDepth === 0 || Object.values(value).some((child) => exceedsDepth(child, maxDepth - 1)));
}

/** A value takes one line, or runs from a `{` in the first column to the next `}` there, as Pulumi prints it. */
function extractFromLines(text: string, inputName: string): ExtractedJson {
  const values: unknown[] = [];
  const gaps: string[] = [];
  let gapStart = 0;
  let valueStart: number | undefined;
  let lineCount = 0;
  for (const { 0: line, index } of text.matchAll(BRACE_LINE)) {
    if (++lineCount > MAX_BRACE_LINE_COUNT)
      throw new UsageError(`${inputName} has over ${MAX_BRACE_LINE_COUNT} lines of JSON objects. Give it one preview.`);
    if (line.startsWith("{")) valueStart = index;
    if (valueStart === undefined || !line.trimEnd().endsWith("}")) continue;
    const value = parseJson(text.slice(valueStart, index + line.length));
    if (value !== undefined) {
      values.push(value);
      gaps.push(text.slice(gapStart, valueStart));
      gapStart = index + line.length;
    }
    valueStart = undefined;
  }
  return { values, otherText: gaps.join("") + text.slice(gapStart) };
}

export function extractJson(output: string, inputName: string): ExtractedJson {
  if (countElements(output) > MAX_ELEMENT_COUNT)
    throw new UsageError(`${inputName} has over ${MAX_ELEMENT_COUNT} JSON elements. Give it one preview.`);
  const text = stripVTControlCharacters(output);
  const document = parseJson(text);
  const extracted =
    document === undefined ? extractFromLines(text, inputName) : { values: [document].flat(), otherText: "" };
  if (exceedsDepth(extracted.values, MAX_DEPTH))
    throw new UsageError(`${inputName} has JSON that nests over ${MAX_DEPTH} levels deep. Give it one preview.`);
  return extracted;
}
