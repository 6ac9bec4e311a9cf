import { errorIf } from "../../spec/machine-rules";
import type { BootVolumeSpec } from "../../spec/resolved";
import { findClosestMatch, type ValidationError } from "../../spec/validate";
import { type CloudImage, getMetroRegion } from "../model/cloud";
import type { PinnedImage } from "../model/config";

/** Exact matches only, within the datacenter's location. A location such as de/fra/2 uses the images of de/fra. */
export function resolveImage(reference: string, location: string, images: readonly CloudImage[]): PinnedImage | string {
  const matchesReference = (image: CloudImage): boolean =>
    image.id === reference || image.name === reference || image.aliases.includes(reference);
  const local = images.filter((image) => [location, getMetroRegion(location)].includes(image.location));
  const referenced = local.filter(matchesReference);
  const matches = referenced.filter((image) => image.kind !== "cdrom");
  const [match] = matches;
  if (match && matches.length === 1) {
    const { aliases, location: _, ...pinned } = match;
    return pinned;
  }
  if (match)
    return `"${reference}" names ${matches.length} images in ${location}. Give the id of one: ${matches
      .map(({ id }) => id)
      .sort()
      .join(", ")}.`;
  if (referenced.length > 0)
    return `"${reference}" is a CD-ROM image, which no volume can be created from. Give a disk image.`;
  const elsewhere = images.find(matchesReference);
  if (elsewhere)
    return `"${reference}" is in ${elsewhere.location}, and the datacenter is in ${location}. Give an image of that location.`;
  const names = local
    .filter(({ kind }) => kind !== "cdrom")
    .flatMap((image) => [...image.aliases, image.name])
    .sort();
  const suggestion =
    findClosestMatch(reference, names) ?? names.find((name) => name.toLowerCase().includes(reference.toLowerCase()));
  return `no image or snapshot in ${location} has the id, alias or exact name "${reference}".${suggestion ? ` Did you mean "${suggestion}"?` : ""}`;
}

/** Returns the current image of an alias. It keeps the hot-plug flags, whose change would reboot every replica. */
export function findSuccessorImage(
  alias: string,
  { id, firstId = id, flags }: PinnedImage,
  location: string,
  images: readonly CloudImage[],
): PinnedImage | undefined {
  const image = resolveImage(
    alias,
    location,
    images.filter(({ aliases }) => aliases.includes(alias)),
  );
  return typeof image === "string" ? undefined : { ...image, firstId, flags };
}

export function listImageWarnings(reference: string, { kind }: PinnedImage, hasUserData: boolean): string[] {
  return kind === "snapshot" && hasUserData
    ? [`IONOS documents userData for images only, and ${reference} is a snapshot, so it may refuse or ignore it.`]
    : [];
}

/** Returns what IONOS would refuse when the volume is created. */
export function validateImageSettings(
  volume: BootVolumeSpec,
  image: PinnedImage,
  hasUserData: boolean,
  at: string,
): ValidationError[] {
  const hasLogin = Boolean(volume.imagePassword || volume.sshKeys?.length);
  const field = volume.imagePassword ? "imagePassword" : "sshKeys";
  return [
    ...errorIf(
      image.kind === "public" && !hasLogin,
      `${at}sshKeys`,
      `the public image ${volume.image} needs sshKeys or an imagePassword.`,
    ),
    ...errorIf(
      image.kind !== "public" && hasLogin,
      `${at}${field}`,
      `IONOS sets this on public images only, and ${volume.image} is not one. Remove it, and ${image.kind === "snapshot" ? "use the logins that the snapshot contains" : "set up logins in userData"}.`,
    ),
    ...errorIf(
      image.kind !== "public" && volume.backupunitId,
      `${at}backupunitId`,
      `IONOS sets this on public images only, and ${volume.image} is not one. Remove it.`,
    ),
    ...errorIf(
      hasUserData && image.cloudInit === false,
      `${at}userData`,
      `the image ${volume.image} has no cloud-init. Remove userData, or use an image that has.`,
    ),
    ...errorIf(
      (volume.size ?? Infinity) < image.size,
      `${at}size`,
      `must be at least ${Math.ceil(image.size)} GB, the size of ${volume.image}.`,
    ),
  ];
}
