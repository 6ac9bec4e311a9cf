import type * as Yaml from "yaml";

// cloud-init reads with PyYAML, which differs from the YAML 1.2 of our parser in both directions.

export function loadYaml(): typeof Yaml {
  return require("yaml");
}

export interface PyYamlError {
  readonly offset: number;
  readonly advice: string;
}

interface Token {
  readonly type: Yaml.CST.TokenType | "block-text" | null;
  readonly source: string;
  readonly offset: number;
  readonly inBrackets: boolean;
}

/** Each repair lexes the text again, so their number is bounded by this many characters in all. */
const MAX_LEXED = 16 * 1024 * 1024;
const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^']|'')*'/sy;
const UNPRINTABLE = /[^\t\n\r\x20-\x7e\x85\xa0-\ufffd\u{10000}-\u{10ffff}]/u;

/**
 * PyYAML lets quotes and brackets continue on lines of any indentation, and takes a lone dash in brackets as text.
 * This joins such lines and masks such dashes, keeping every offset, so that the text can be checked. The guest still
 * gets the original.
 */
export function toStrictYaml(text: string): string {
  let joined = text;
  for (let lexed = 0; lexed < MAX_LEXED; lexed += text.length) {
    const next = repairFirstToken(joined);
    if (next === joined) break;
    joined = next;
  }
  return joined;
}

/** The first construct that YAML 1.2 allows and PyYAML does not. */
export function findPyYamlError(text: string): PyYamlError | undefined {
  const unprintable = text.search(UNPRINTABLE);
  if (unprintable >= 0) {
    return { offset: unprintable, advice: "Remove the control character, or write it as an escape in double quotes." };
  }
  for (const { type, source, offset, inBrackets } of tokenize(text)) {
    if ((type === "space" || type === "scalar") && source.includes("\t")) {
      return {
        offset: offset + source.indexOf("\t"),
        advice: "Use spaces: a tab is allowed only in quotes or block text.",
      };
    }
    if (type !== "scalar") continue;
    if (source === "=") return { offset, advice: 'Quote a lone "=".' };
    if (inBrackets && /^:|\?/.test(source)) {
      return { offset, advice: 'Inside brackets, quote a value that holds "?" or starts with ":".' };
    }
  }
  return undefined;
}

function repairFirstToken(text: string): string {
  const splice = (offset: number, replacement: string): string =>
    text.slice(0, offset) + replacement + text.slice(offset + replacement.length);
  let gapStart = 0;
  for (const { type, source, offset, inBrackets } of tokenize(text)) {
    if (inBrackets && source === "-" && /[,\]}]/.test(text.charAt(offset + 1))) return splice(offset, "_");
    if (type === "flow-error-end") return splice(gapStart, " ".repeat(offset - gapStart));
    if (type === "single-quoted-scalar" || type === "double-quoted-scalar") {
      QUOTED.lastIndex = offset;
      const whole = QUOTED.exec(text)?.[0] ?? "";
      if (whole.length > source.length) return splice(offset, whole.replaceAll("\n", " "));
    }
    if (type !== "space" && type !== "newline" && type !== "comment") gapStart = offset + source.length;
  }
  return text;
}

function* tokenize(text: string): Generator<Token> {
  const { CST, Lexer } = loadYaml();
  let offset = 0;
  let depth = 0;
  let scalarFollows = false;
  let isBlockText = false;
  for (const lexeme of new Lexer().lex(text)) {
    if (lexeme === CST.DOCUMENT) continue;
    if (lexeme === CST.SCALAR) {
      scalarFollows = true;
      continue;
    }
    const type = scalarFollows ? (isBlockText ? "block-text" : "scalar") : CST.tokenType(lexeme);
    const source = type === "flow-error-end" ? "" : lexeme;
    if (type === "flow-map-start" || type === "flow-seq-start") depth++;
    if (type === "flow-map-end" || type === "flow-seq-end") depth--;
    yield { type, source, offset, inBrackets: depth > 0 };
    offset += source.length;
    if (type === "block-scalar-header") isBlockText = true;
    if (scalarFollows) isBlockText = false;
    scalarFollows = false;
  }
}
