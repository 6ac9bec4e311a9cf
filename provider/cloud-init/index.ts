import { gzipSync } from "node:zlib";
import { type AnalyzedPart, analyzePart } from "./analyze";
import {
  BOOTHOOK,
  CLOUD_CONFIG,
  detectOtherAgent,
  findMisplacedMarkerLine,
  getTypeByMarker,
  isMime,
  type Part,
  PLAIN,
} from "./content-types";
import { checkSize, decode } from "./decode";
import { setInPlace } from "./edit";
import { UserDataError } from "./errors";
import { findFormatRisks } from "./format-risks";
import { buildIdentity, buildIdentityParts, type GuestContext, type Identity } from "./identity";
import { type MimeMessage, readMessage, writeMessage, writeMultipart, writePart } from "./mime";
import { buildMountBoothook, type GuestMount } from "./mounts";

export { type GuestContext, type GuestMount, UserDataError };

export interface UserData {
  /** The content without its encoding. Boot volumes are rebuilt when this changes, so its rules never may. */
  readonly canonical: Buffer;
  readonly parts: readonly Part[];
  /** Present if the user gave a MIME message, of which `parts` are the text parts. */
  readonly message?: MimeMessage;
  readonly gzipped: boolean;
}

/** Decodes user data. Its YAML is checked by `renderUserData`, as it need not be valid before substitution. */
export function parseUserData(input: string | undefined): UserData {
  const { text, gzipped } = decode(input ?? "");
  const canonical = Buffer.from(text.trimEnd());
  if (text === "") return { canonical, gzipped, parts: [{ type: CLOUD_CONFIG, text: "#cloud-config\n" }] };
  const line = findMisplacedMarkerLine(text);
  if (line) {
    throw new UserDataError(
      `The user data's marker is on line ${line}, but cloud-init reads only line 1. Remove the lines above it.`,
    );
  }
  if (!isMime(text)) return { canonical, gzipped, parts: [{ type: getTypeByMarker(text) ?? PLAIN, text }] };
  const message = readMessage(text);
  return { canonical, gzipped, message, parts: message.filter((segment) => typeof segment !== "string") };
}

/** Whether `text` occurs in a part to which substitutions apply. */
export function containsText(data: UserData, text: string): boolean {
  return data.canonical.length > 0 && data.parts.some((part) => part.text.includes(text));
}

/** One message for each entry that can reformat or repartition an existing data volume. None quotes the user data. */
export function findDataVolumeFormatRisks({ parts, message }: UserData): string[] {
  const risks = parts.flatMap((part, index) =>
    findFormatRisks(part).map((risk) => (message ? `MIME part ${index + 1}: ${risk}` : risk)),
  );
  return [...new Set(risks)];
}

/** Names the first-boot agent that the user data is for, unless that is cloud-init. */
export function findOtherAgent({ message, parts: [part] }: Pick<UserData, "message" | "parts">): string | undefined {
  return !message && part?.type === PLAIN ? detectOtherAgent(part.text) : undefined;
}

/** One replica's user data, as the IONOS API takes it. */
export function renderUserData(data: UserData, context: GuestContext): { base64: string; warnings: string[] } {
  const substitutions = data.canonical.length > 0 ? context.substitutions : {};
  let bytes = 0;
  const parts = data.parts.map((part, index) => {
    const name = data.message ? `Part ${index + 1} of the user data` : "The user data";
    const analyzed = analyzePart(part, substitutions, context.hostname, name);
    bytes += Buffer.byteLength(analyzed.text);
    checkSize(bytes);
    return analyzed;
  });
  const { mounts = [] } = context;
  const boothooks = mounts.length > 0 ? [writePart({ type: BOOTHOOK, text: buildMountBoothook(mounts) })] : [];
  const { text, warnings } = assembleUserData(data.message, parts, buildIdentity(parts, context), boothooks);
  return { base64: (data.gzipped ? gzipSync(text) : Buffer.from(text)).toString("base64"), warnings };
}

function assembleUserData(
  message: MimeMessage | undefined,
  parts: readonly AnalyzedPart[],
  identity: Identity,
  leadingEntities: readonly string[],
): { text: string; warnings: string[] } {
  const warnings = [...identity.warnings];
  const wrapInMultipart = (entity: string): string =>
    writeMultipart([...leadingEntities, entity, ...buildIdentityParts(identity)]);
  const [part] = parts;
  if (message || !part) {
    const texts = parts.map(({ text }) => text);
    return { text: wrapInMultipart(writeMessage(message ?? [], texts)), warnings };
  }
  if (part.type === PLAIN) {
    const agent = findOtherAgent({ parts });
    if (agent) {
      const warning = `The user data is for ${agent}, so the hostname cannot be added. Set it there, from a substitution.`;
      return { text: part.text, warnings: [warning] };
    }
    warnings.push(
      'cloud-init will not act on the user data: its first line is no marker like "#cloud-config" or "#!".',
    );
  }
  // cloud-init reads any text that mentions this header as a MIME message.
  const layout = /mime-version:/i.test(part.text) ? undefined : part.settings.layout;
  const edited = layout && setInPlace(part.text, layout, identity.topLevel, identity.environment);
  if (edited === undefined) return { text: wrapInMultipart(writePart(part)), warnings };
  if (leadingEntities.length === 0) return { text: edited, warnings };
  return { text: writeMultipart([...leadingEntities, writePart({ type: part.type, text: edited })]), warnings };
}
