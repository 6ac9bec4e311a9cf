import type { Job } from "../../runtime/job";
import { getImagesIn } from "../../state/catalog";
import type { Cloud } from "../../state/cloud";
import { isAvailableIn } from "../../state/locations";
import { type Datacenter, hotPlugFlags, type Source, type Template, type Volume } from "../../state/model";
import { checkNewVolumes, recordSsdOperations } from "../../state/quota";
import { isSnapshotComplete } from "../../state/snapshots";
import { buildCreateJob, type Context, getDatacenter } from "../context";
import { ApiError, type ErrorMessage } from "../errors";
import { parseProperties } from "../validation";

export interface VolumeInput {
  properties: Volume["properties"];
  source?: Source;
}

export function createVolume(context: Context): Job {
  const { cloud } = context;
  const datacenter = getDatacenter(context);
  const volume = addVolume(cloud, datacenter, parseVolume(cloud, datacenter, context.body));
  return buildCreateJob(context, volume, {
    seconds: getCreateSeconds(cloud, volume),
    checkCapacity: () => checkProvisioning(cloud, [volume]),
    apply: () => recordSsdOperations(cloud, [volume]),
  });
}

export function getCreateSeconds({ settings }: Cloud, volume: Volume): number {
  return volume.source ? settings.durations.createImageVolume : settings.durations.createBlankVolume;
}

/** The checks of new volumes that fail the request instead of the call. */
export function checkProvisioning(cloud: Cloud, volumes: Volume[]): void {
  for (const { source, datacenter, properties } of volumes) {
    const zoneError = getSsdZoneError(cloud, properties);
    if (zoneError) throw ApiError.createVdcError(zoneError);
    const { location } = datacenter.properties;
    if (!source || isAvailableIn(location, source.properties.location)) continue;
    throw ApiError.createVdcError(
      `Image ${source.id} is from location ${source.properties.location} but Virtual Data Center is from another location ${location}`,
      "5-622",
    );
  }
  checkNewVolumes(cloud, volumes);
}

export function addVolume(cloud: Cloud, datacenter: Datacenter, input: VolumeInput): Volume {
  return cloud.addResource(datacenter.volumes, `${datacenter.path}/volumes`, { type: "volume", datacenter, ...input });
}

function getSsdZoneError(cloud: Cloud, { type, availabilityZone = "AUTO" }: Volume["properties"]): string | undefined {
  const isAvailable = ["AUTO", ...cloud.settings.unknowns.ssdZones].includes(availabilityZone);
  return type.startsWith("SSD") && !isAvailable ? `SSD storage is not available in ${availabilityZone}` : undefined;
}

function parseVolumeProperties(body: unknown, template: Template | undefined): Volume["properties"] {
  const input = parseProperties("volume", body);
  if (input.type !== "DAS") return { type: "HDD", ...parseProperties("volume", body, ["size"]) };
  if (!template) throw ApiError.createInvalidProperty("type", "DAS is available only in the create request of a Cube");
  if (input.size !== undefined) throw ApiError.createInvalidProperty("size", "Attribute must not be set for DAS");
  if ((input.availabilityZone ?? "AUTO") !== "AUTO") {
    throw ApiError.createInvalidProperty("availabilityZone", "Attribute must be AUTO for DAS");
  }
  return { ...input, type: "DAS", size: template.properties.storageSize };
}

/** `template` is set if the volume is nested in the create request of a Cube. */
export function parseVolume(cloud: Cloud, datacenter: Datacenter, body: unknown, template?: Template): VolumeInput {
  const input = parseVolumeProperties(body, template);
  const source = findSource(cloud, datacenter, input);
  const messages = getValidationErrors(cloud, input, source);
  if (messages.length > 0) throw new ApiError(422, messages);
  const properties: Volume["properties"] = {
    bus: "VIRTIO",
    bootOrder: "AUTO",
    exposeSerial: source?.properties.exposeSerial ?? false,
    requireLegacyBios: source?.properties.requireLegacyBios ?? true,
    ...input,
  };
  if (source?.type === "snapshot" && cloud.settings.unknowns.snapshotUserData === "ignored") delete properties.userData;
  properties.image = source?.id;
  properties.licenceType = source?.properties.licenceType ?? input.licenceType;
  for (const flag of hotPlugFlags) properties[flag] ??= source?.properties[flag] ?? false;
  return { properties, source };
}

function findSource(
  cloud: Cloud,
  datacenter: Datacenter,
  { image, imageAlias }: Volume["properties"],
): Source | undefined {
  if (image && imageAlias)
    throw ApiError.createInvalidProperty("imageAlias", "Only one of 'image' and 'imageAlias' may be set");
  if (image) {
    const source = cloud.images.get(image) ?? cloud.snapshots.get(image);
    if (!source) throw ApiError.createInvalidProperty("image", `Image or snapshot '${image}' does not exist`);
    if (source.type === "snapshot" && !isSnapshotComplete(source))
      throw ApiError.createInvalidProperty("image", `Snapshot '${image}' is not AVAILABLE yet`);
    return source;
  }
  if (!imageAlias) return undefined;
  const { location } = datacenter.properties;
  const source = getImagesIn(cloud, location).find(({ properties }) => properties.imageAliases.includes(imageAlias));
  if (!source)
    throw ApiError.createInvalidProperty("imageAlias", `Image alias '${imageAlias}' does not exist in ${location}`);
  return source;
}

function getValidationErrors(cloud: Cloud, input: Volume["properties"], source: Source | undefined): ErrorMessage[] {
  const { imagePassword, userData, size } = input;
  const { userDataLimit, ssdZoneRefusal, snapshotUserData } = cloud.settings.unknowns;
  const zoneError = getSsdZoneError(cloud, input);
  const image = source?.type === "image" ? source.properties : undefined;
  const hasKeys = (input.sshKeys ?? []).length > 0;
  const rules: [isViolated: unknown, property: string, message: string][] = [
    [!source && !input.licenceType, "licenceType", "Attribute is required without 'image' or 'imageAlias'"],
    [image?.imageType === "CDROM", "image", "A volume cannot be created from a CD-ROM image"],
    [
      source && size < source.properties.size,
      "size",
      `Size must be at least the image's ${source?.properties.size} GB`,
    ],
    [imagePassword && !source, "imagePassword", "Attribute 'image' or 'imageAlias' must be set for password"],
    [imagePassword && source && !image?.public, "imagePassword", "A password can be set only with a public image"],
    [
      imagePassword !== undefined && !/^[a-zA-Z0-9]{8,50}$/.test(imagePassword),
      "imagePassword",
      "Password syntax error. Password invalid, valid characters are: a-zA-Z0-9. Length between 8 and 50.",
    ],
    [hasKeys && !image?.public, "sshKeys", "SSH keys can be set only with a public image"],
    [image?.public && !imagePassword && !hasKeys, "imagePassword", "A public image needs 'imagePassword' or 'sshKeys'"],
    [userData && (!source || image?.cloudInit === "NONE"), "userData", "User data needs an image with cloud-init"],
    [
      userData && (userData.length % 4 !== 0 || !/^[A-Za-z0-9+/]*={0,2}$/.test(userData)),
      "userData",
      "User data must be base64",
    ],
    [
      userData && userData.length > (userDataLimit ?? Infinity),
      "userData",
      `User data may have at most ${userDataLimit} characters`,
    ],
    [
      userData && source?.type === "snapshot" && snapshotUserData === "refused",
      "userData",
      "User data cannot be set with a snapshot",
    ],
    [input.backupunitId && !image?.public, "backupunitId", "A backup unit can be set only with a public image"],
    [zoneError && ssdZoneRefusal === "422", "availabilityZone", `${zoneError}`],
  ];
  return rules
    .filter(([isViolated]) => isViolated)
    .flatMap(([, property, message]) => ApiError.createInvalidProperty(property, message).messages);
}
