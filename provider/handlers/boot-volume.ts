import type { HotPlugFlags } from "../../spec/machine";
import { HOT_PLUG_RAM } from "../../spec/machine-rules";
import type { BootVolumeSpec } from "../../spec/resolved";
import type { Change } from "../model/change";
import { type CloudVolume, HOT_PLUG_FLAGS, isWindows, normalizeStorageType } from "../model/cloud";
import type { ManagedEntries, PinnedImage } from "../model/config";
import type { Properties } from "../model/writes";
import { computeDigest, REVISION_LENGTHS } from "../state/tags";
import { buildChange, describeProperty, diffLabels, type Handler, type WithLabels } from "./handler";
import { diffVolumeFlags, diffVolumeSize, observeVolume, planVolumeDelete } from "./volume";

export interface DesiredBootVolume {
  settings: BootVolumeSpec;
  image: PinnedImage;
  flags: HotPlugFlags;
  managed: ManagedEntries;
  /** The rest applies to a new volume only. */
  cloudName?: string;
  serverZone?: string;
  userDataBase64?: string;
}

/** `isInUse`: it is the boot device of a server that runs, or is meant to. */
export type ObservedBootVolume = WithLabels<CloudVolume> & { isInUse?: boolean };

export function resolveHotPlugFlags(settings: BootVolumeSpec, image: PinnedImage, ram?: number): HotPlugFlags {
  const unsupported: HotPlugFlags = {
    ...(ram !== undefined && (ram < HOT_PLUG_RAM.min || ram > HOT_PLUG_RAM.max) ? { ramHotPlug: false } : {}),
    ...(isWindows(image) ? { discVirtioHotUnplug: false } : {}),
  };
  const getDefault = (flag: keyof HotPlugFlags): boolean =>
    !settings.setHotPlugsFromImage || Boolean(image.flags[flag]);
  return Object.fromEntries(
    HOT_PLUG_FLAGS.map((flag) => [flag, settings[flag] ?? unsupported[flag] ?? getDefault(flag)]),
  );
}

function normalizeSshKeys({ sshKeys }: Pick<BootVolumeSpec, "sshKeys">): string[] {
  return [...new Set(sshKeys?.map((key) => key.trim()))].sort();
}

/** It includes the backup unit, which IONOS also installs from a public image and may not read back. */
export function computeLoginDigest(salt: string, settings: BootVolumeSpec): string {
  const { imagePassword, backupunitId } = settings;
  const backupUnits = backupunitId ? [backupunitId] : [];
  return computeDigest(REVISION_LENGTHS.login, salt, normalizeSshKeys(settings), imagePassword, ...backupUnits);
}

/** Returns the changes to type and zone, which only a new volume can apply. */
export function diffBootVolumeStorage(
  { type, availabilityZone = "AUTO" }: BootVolumeSpec,
  volume: CloudVolume,
): Change[] {
  const buildReplacement = (property: "type" | "availabilityZone", to: string): Change =>
    buildChange("boot", ["bootVolume", property], describeProperty(property, volume[property], to), []);
  return [
    ...(normalizeStorageType(type) === normalizeStorageType(volume.type) ? [] : [buildReplacement("type", type)]),
    ...(["AUTO", volume.availabilityZone].includes(availabilityZone)
      ? []
      : [buildReplacement("availabilityZone", availabilityZone)]),
  ];
}

export function buildBootVolumeProperties(desired: DesiredBootVolume): Properties {
  const { settings, image, flags, cloudName: name, userDataBase64: userData } = desired;
  const {
    size,
    type,
    imagePassword,
    backupunitId,
    exposeSerial,
    requireLegacyBios,
    availabilityZone = desired.serverZone,
  } = settings;
  const keys = normalizeSshKeys(settings);
  const sshKeys = keys.length > 0 ? keys : undefined;
  return {
    name,
    size,
    type,
    availabilityZone,
    image: image.id,
    imagePassword,
    sshKeys,
    userData,
    backupunitId,
    exposeSerial,
    requireLegacyBios,
    ...flags,
    bootOrder: "NONE",
  };
}

export const bootVolumeHandler: Handler<DesiredBootVolume, ObservedBootVolume> = {
  observe: observeVolume,
  planDelete: planVolumeDelete,

  diff({ settings, flags, managed }, volume) {
    const canGrowLive = Boolean(flags.discVirtioHotPlug && (volume.discVirtioHotPlug || !volume.isInUse));
    return [
      ...diffVolumeFlags("boot", ["bootVolume"], { ...settings, ...flags }, volume),
      ...diffVolumeSize("boot", ["bootVolume"], settings.size ?? 0, volume, canGrowLive),
      ...diffLabels("boot", ["bootVolume"], volume, settings.labels, managed),
    ];
  },

  buildCreateRequest(desired) {
    return { kind: "createVolume", properties: buildBootVolumeProperties(desired) };
  },
};
