// The inputs of a standalone boot volume that IONOS does not read back.
import { scryptSync } from "node:crypto";
import { gzipSync } from "node:zlib";
import type { StandaloneBootVolumeSpec } from "../../../spec/standalone";
import type { ValidationError } from "../../../spec/validate";
import { parseUserData, renderUserData, UserDataError } from "../../cloud-init";
import { decode } from "../../cloud-init/decode";
import { computeLoginDigest, diffBootVolumeStorage } from "../../handlers/boot-volume";
import { describeProperty } from "../../handlers/handler";
import type { Reason } from "../../model/change";
import type { CloudVolume } from "../../model/cloud";
import { computeDigest, formatDraftTag, getShortId, OWNERSHIP_ID_LENGTH } from "../../state/tags";
import type { ResourceConfig } from "./adapter";

export type VolumeConfig = ResourceConfig<StandaloneBootVolumeSpec>;

const REVISION_BYTES = 3;

/** Unlike a replica's user data, it gets no hostname. */
export function encodeUserData(userData: string | undefined): string | undefined {
  const { text, gzipped } = decode(userData ?? "");
  return text === "" ? undefined : (gzipped ? gzipSync(text) : Buffer.from(text)).toString("base64");
}

/** Rendering is what validates the YAML. Its warnings about hostnames do not apply here. */
export function inspectUserData(userData: string | undefined): { errors: ValidationError[]; warnings: string[] } {
  try {
    const { warnings } = renderUserData(parseUserData(userData), { hostname: "guest", substitutions: {} });
    return { errors: [], warnings: warnings.filter((warning) => warning.startsWith("cloud-init will not act")) };
  } catch (error) {
    if (!(error instanceof UserDataError)) throw error;
    return { errors: [{ path: "userData", reason: error.message }], warnings: [] };
  }
}

function computeUserDataDigest({ spec }: VolumeConfig): string {
  return computeDigest(64, parseUserData(spec.userData).canonical.toString("base64"));
}

/**
 * Identifies the inputs and the server of an uncommitted volume. The tag is visible in IONOS, and no secret salt
 * survives a kill, so the hash is a slow one.
 */
export function computeDraftTag(config: VolumeConfig): string {
  const { spec, tag, pinnedImage } = config;
  const { size, type, availabilityZone, serverId = "" } = spec;
  const digests = [computeUserDataDigest(config), computeLoginDigest(tag, spec)];
  const source = computeDigest(64, pinnedImage?.id, ...digests, size, type, availabilityZone);
  return formatDraftTag(tag, scryptSync(source, tag, REVISION_BYTES).toString("hex") + getShortId(serverId));
}

export function isDraftForServer(tag: string, serverId: string): boolean {
  return new RegExp(`^[\\da-f]{${OWNERSHIP_ID_LENGTH}}n[\\da-f]{${2 * REVISION_BYTES}}${getShortId(serverId)}$`).test(
    tag,
  );
}

/** Returns the differences that only a new volume can apply. */
export function listReplacementReasons(config: VolumeConfig, previous: VolumeConfig, volume: CloudVolume): Reason[] {
  const [from, to] = [previous.spec, config.spec];
  const reasons: (Reason | false)[] = [
    from.datacenterId !== to.datacenterId && describeProperty("datacenterId", from.datacenterId, to.datacenterId),
    config.pinnedImage?.id !== previous.pinnedImage?.id && describeProperty("image", from.image, to.image),
    computeUserDataDigest(config) !== computeUserDataDigest(previous) && { kind: "userData" },
    computeLoginDigest("", from) !== computeLoginDigest("", to) && { kind: "login" },
    ...diffBootVolumeStorage(to, volume).map(({ reason }) => reason),
  ];
  return reasons.filter((reason) => reason !== false);
}
