import { isUtf8 } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { getTypeByMarker, isMime } from "./content-types";
import { UserDataError } from "./errors";

const MAX_BYTES = 1024 * 1024;
const MAX_LAYERS = 4;
// biome-ignore lint/suspicious/noControlCharactersInRegex: control characters distinguish binary data from text
const CONTROL_CHARACTER = /[\x00-\x08\x0e-\x1a\x1c-\x1f]/;

export interface Decoded {
  readonly text: string;
  readonly gzipped: boolean;
}

/** Decodes base64 and gzip, and normalizes the byte order mark, line ends and shared indentation. */
export function decode(input: string): Decoded {
  // Allows for the overhead of base64 and its line breaks.
  if (input.length > 2 * MAX_BYTES) throw createSizeError();
  let text = input;
  let gzipped = false;
  for (let layer = 0; layer < MAX_LAYERS; layer++) {
    const bytes = decodeBase64(text);
    if (!bytes) break;
    gzipped ||= isGzip(bytes);
    const content = isGzip(bytes) ? gunzip(bytes) : bytes;
    if (!isUtf8(content)) throw createEncodingError();
    text = content.toString();
  }
  if (text.includes("\0") || text.startsWith("\x1f")) throw createEncodingError();
  checkSize(Buffer.byteLength(text));
  return { text: normalizeText(text), gzipped };
}

export function checkSize(bytes: number): void {
  if (bytes > MAX_BYTES) throw createSizeError();
}

export function gunzip(bytes: Buffer): Buffer {
  try {
    return gunzipSync(bytes, { maxOutputLength: MAX_BYTES });
  } catch (error) {
    if (error instanceof RangeError) throw createSizeError();
    throw new UserDataError("The gzip stream in the user data is corrupt or truncated. Compress and encode it again.");
  }
}

function isGzip(bytes: Buffer): boolean {
  return bytes[0] === 0x1f && bytes[1] === 0x8b;
}

/** Ordinary words are valid base64 too, so the decoded bytes must also look like user data. */
function decodeBase64(text: string): Buffer | undefined {
  const compact = text.replace(/\s/g, "");
  if (!/^[\w+/-]+={0,2}$/.test(compact)) return undefined;
  const bytes = Buffer.from(compact, "base64");
  const content = bytes.toString();
  const isPadded = compact.length % 4 === 0;
  const isUtf16 = /^(fffe|feff)/.test(bytes.toString("hex", 0, 2));
  if (isGzip(bytes) || isUtf16 || getTypeByMarker(content) || isMime(content)) {
    if (isPadded) return bytes;
    throw new UserDataError(
      'The base64 of the user data is truncated or lacks its "=" padding. Encode it again, or pass the plain text.',
    );
  }
  return isPadded && isUtf8(bytes) && !CONTROL_CHARACTER.test(content) ? bytes : undefined;
}

// The result is fingerprinted: any change to it rebuilds the boot volumes of existing sets.
function normalizeText(text: string): string {
  const lines = text.replace(/^\uFEFF/, "").split(text.includes("\n") ? /\r?\n/ : "\r");
  const start = lines.findIndex((line) => !isBlank(line));
  if (start < 0) return "";
  const [first = "", ...rest] = lines.slice(start);
  if (isBlank(rest.at(-1) ?? "-")) rest[rest.length - 1] = "";
  // A marker or header may follow the opening backtick directly, and so says nothing about the indentation.
  const opensWithMarker = /^\s*(#|content-type:|mime-version:|From )/i.test(first);
  return (opensWithMarker ? [first.trimStart(), ...dedent(rest)] : dedent([first, ...rest])).join("\n");
}

function dedent(lines: readonly string[]): string[] {
  const width = lines.reduce(
    (minWidth, line) => (isBlank(line) ? minWidth : Math.min(minWidth, getIndentWidth(line))),
    Infinity,
  );
  return lines.map((line) => line.slice(width));
}

function getIndentWidth(line: string): number {
  return line.search(/[^ \t]/);
}

function isBlank(line: string): boolean {
  return getIndentWidth(line) < 0;
}

function createSizeError(): UserDataError {
  return new UserDataError(
    "The user data is over the limit of 1 MiB, decompressed and with its substitutions. " +
      "Let the guest download large files, or put them in the image.",
  );
}

function createEncodingError(): UserDataError {
  return new UserDataError(
    'The user data is not UTF-8 text. Save it as UTF-8; read a gzip file with readFileSync(path, "base64").',
  );
}
