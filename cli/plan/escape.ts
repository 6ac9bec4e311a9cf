import { toSingleLine } from "../format";

const MAX_LENGTH = 400;
const WORD = /^([("']*)(.*?)([)"',.;:]*)$/;
const PLAIN = /^(?!www\.|gh-\d)[\p{L}\p{N}]+(?:[-_./'][\p{L}\p{N}]+)*$|^[→%]?$/iu;

/** A code span cannot hold these three in a table, so they stand between spans. */
function toCodeSpans(text: string): string {
  return text.replace(/[^`|\\]+|./g, (part) => (/[`|\\]/.test(part) ? `&#${part.charCodeAt(0)};` : `\`${part}\``));
}

function escapeWord(word: string): string {
  const [, before, core = "", after] = word.match(WORD) ?? [];
  return `${before}${PLAIN.test(core) ? core : toCodeSpans(core.replace(/^`([^`]+)`$/, "$1"))}${after}`;
}

/**
 * Untrusted text as one line of inert Markdown. Backslashes would not stop GitHub's mentions, issue links and emoji,
 * so each word that is not plain goes into a code span.
 */
export function escapeMarkdown(text: string): string {
  const line = toSingleLine(text);
  const words = line.slice(0, MAX_LENGTH).split(" ").map(escapeWord).join(" ");
  // A number at the start could begin a list.
  return words.replace(/^(\d+)([.)])(?= |$)/, "$1\\$2") + (line.length > MAX_LENGTH ? " …" : "");
}

/** The fence is longer than any run of backticks in `lines`, so that none of them can close it. */
export function toCodeBlock(language: string, lines: readonly string[]): string {
  const text = lines.join("\n");
  const longestRun = text.matchAll(/`+/g).reduce((length, [run]) => Math.max(length, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}
