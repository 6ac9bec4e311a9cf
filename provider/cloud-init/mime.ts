import { isUtf8 } from "node:buffer";
import { MIMEType } from "node:util";
import { gzipSync } from "node:zlib";
import { getTypeByMarker, type Part, PLAIN, SCRIPT } from "./content-types";
import { checkSize, gunzip } from "./decode";
import { UserDataError } from "./errors";

const MAX_DEPTH = 10;
const GZIP_TYPE = /^application\/(x-)?(gzip|gunzip|compress)/;
const TYPES_BY_MARKER = [PLAIN, "text/x-not-multipart", SCRIPT];

/** A text part of a user's message, with the fields needed to serialize it again. */
export interface MimePart extends Part {
  readonly source: string;
  readonly head: string;
  readonly gzipped: boolean;
}

/** A message split into its text parts and the verbatim segments between them. */
export type MimeMessage = readonly (string | MimePart)[];

export function readMessage(source: string): MimeMessage {
  let unpackedBytes = 0;
  function readEntity(entity: string, depth: number): MimeMessage {
    if (depth > MAX_DEPTH) {
      throw new UserDataError(`The MIME parts of the user data nest more than ${MAX_DEPTH} deep. Flatten them.`);
    }
    const head = /^(?:(?:From |[!-9;-~]+:|[ \t]).*(?:\n|$))*/.exec(entity)?.[0] ?? "";
    const contentType = getContentType(head);
    if (contentType.type === "multipart") {
      const segments = splitAtBoundary(entity.slice(head.length), contentType.params.get("boundary"));
      return [head, ...segments.flatMap(({ text, isEntity }) => (isEntity ? readEntity(text, depth + 1) : text))];
    }
    const gzipped = GZIP_TYPE.test(contentType.essence);
    const body = decodeBody(entity.slice(head.length).replace(/^\n/, ""), head);
    const bytes = gzipped ? gunzip(body) : body;
    unpackedBytes += bytes.length;
    checkSize(unpackedBytes);
    if (!isUtf8(bytes)) return [entity];
    const text = bytes.toString();
    const declared = gzipped ? PLAIN : contentType.essence;
    const type = (TYPES_BY_MARKER.includes(declared) && getTypeByMarker(text)) || declared;
    return [{ type, text, source: entity, head, gzipped }];
  }
  return readEntity(source, 0);
}

/** Writes the message back with new texts, one for each part. Parts that did not change stay as they were. */
export function writeMessage(message: MimeMessage, texts: readonly string[]): string {
  const remaining = [...texts];
  return message
    .map((segment) => (typeof segment === "string" ? segment : rewritePart(segment, remaining.shift())))
    .join("");
}

/** Always base64: cloud-init corrupts non-ASCII text in a part that is not encoded. */
export function writePart({ type, text }: Part, extraHeaders = ""): string {
  return writeBase64Entity(`Content-Type: ${type}; charset="utf-8"\n${extraHeaders}`, Buffer.from(text));
}

export function writeMultipart(entities: readonly string[]): string {
  let serial = 0;
  while (entities.some((entity) => entity.includes(`=serverset-${serial}=`))) serial++;
  const boundary = `=serverset-${serial}=`;
  const body = entities.map((entity) => `--${boundary}\n${entity}\n`).join("");
  return `Content-Type: multipart/mixed; boundary="${boundary}"\nMIME-Version: 1.0\n\n${body}--${boundary}--\n`;
}

function rewritePart(part: MimePart, text: string = part.text): string {
  if (text === part.text) return part.source;
  const head = part.head.replace(buildHeaderPattern("content-transfer-encoding"), "");
  return writeBase64Entity(head, part.gzipped ? gzipSync(text) : Buffer.from(text));
}

function writeBase64Entity(head: string, body: Buffer): string {
  return `${head}Content-Transfer-Encoding: base64\n\n${body.toString("base64").replace(/.{76}(?=.)/g, "$&\n")}`;
}

function buildHeaderPattern(name: string): RegExp {
  return new RegExp(`^${name}:(.*(?:\\n[ \\t].*)*)\\n?`, "im");
}

function getHeader(head: string, name: string): string | undefined {
  return buildHeaderPattern(name).exec(head)?.[1]?.replaceAll("\n", "").trim();
}

function getContentType(head: string): MIMEType {
  try {
    return new MIMEType(getHeader(head, "content-type") ?? PLAIN);
  } catch {
    // The MIME standard and cloud-init treat an unparsable type as text/plain.
    return new MIMEType(PLAIN);
  }
}

function decodeBody(body: string, head: string): Buffer {
  const encoding = getHeader(head, "content-transfer-encoding")?.toLowerCase();
  if (encoding === "base64") return Buffer.from(body, "base64");
  if (encoding !== "quoted-printable") return Buffer.from(body);
  const octets = Buffer.from(body)
    .toString("latin1")
    .replace(/=(?:\n|([0-9a-f]{2}))/gi, (_, hex?: string) => Buffer.from(hex ?? "", "hex").toString("latin1"));
  return Buffer.from(octets, "latin1");
}

function splitAtBoundary(body: string, boundary: string | null): { text: string; isEntity: boolean }[] {
  const segments: { text: string; isEntity: boolean }[] = [];
  let position = 0;
  let isEntity = false;
  for (const { 0: line, index } of body.matchAll(/^--.*\n?/gm)) {
    const closes = line.trimEnd() === `--${boundary}--`;
    if (!closes && line.trimEnd() !== `--${boundary}`) continue;
    // The line break before a boundary belongs to the boundary.
    const end = Math.max(position, index - 1);
    segments.push({ text: body.slice(position, end), isEntity });
    position = index + line.length;
    segments.push({ text: body.slice(end, position), isEntity: false });
    isEntity = !closes;
    if (closes) break;
  }
  segments.push({ text: body.slice(position), isEntity });
  if (segments.some((segment) => segment.isEntity)) return segments;
  throw new UserDataError(
    "The user data is MIME multipart, but no line matches the boundary in its Content-Type header. " +
      'Start each part with a line of "--" and the boundary.',
  );
}
