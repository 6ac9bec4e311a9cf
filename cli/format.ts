import { stripVTControlCharacters } from "node:util";

/** The first `max` items, followed by the count of the rest. */
export function truncateList(items: readonly string[], max: number): string[] {
  return items.length > max ? [...items.slice(0, max), `and ${items.length - max} more`] : [...items];
}

/** Untrusted text without line breaks, terminal escape sequences and bidirectional control characters. */
export function toSingleLine(text: string): string {
  return stripVTControlCharacters(text)
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ")
    .trim();
}

export function printJson(value: unknown): void {
  console.log(JSON.stringify(value, undefined, 2));
}
