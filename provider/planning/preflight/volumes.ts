// Whether a replica's boot volume and data volumes can become what the program specifies, without a loss of data.

import { errorIf } from "../../../spec/machine-rules";
import { getTemplatePath } from "../../../spec/templates";
import type { ValidationError } from "../../../spec/validate";
import { findDataVolumeFormatRisks, type UserData, UserDataError } from "../../cloud-init";
import { type CloudVolume, isDas, normalizeStorageType } from "../../model/cloud";
import type { SetConfig } from "../../model/config";
import { isAttachedElsewhere } from "../../model/replica";
import { findDataVolume, findDesiredDataVolume, getRecordedId, getShortId } from "../../state/tags";
import { listImageWarnings, validateImageSettings } from "../images";
import { needsNewBootVolume, type ReplicaDiff } from "../replica-diff";
import type { RestorableDataVolume } from "../restore";
import { acceptsUserData, renderReplicaUserData } from "../user-data";

const riskCache = new WeakMap<UserData, string[]>();

export function validateVolumeSize(
  size: number | undefined,
  volume: CloudVolume | undefined,
  prefix: string,
): ValidationError[] {
  return errorIf(
    volume && size && size < volume.size,
    `${prefix}size`,
    `IONOS cannot shrink a volume, and this one has ${volume?.size} GB. Set at least that.`,
  );
}

/** Returns why a data volume that no longer exists must not be created again, unless the program allows it. */
export function describeLostVolume(
  { spec }: SetConfig,
  replicaName: string,
  name: string,
  id: string,
): string | undefined {
  if (spec.replaceLostVolumes.some((allowed) => getShortId(allowed) === getShortId(id))) return undefined;
  return (
    `the data volume ${name} of ${replicaName} (${getShortId(id)}…) no longer exists, and the guest would take an empty one for it. ` +
    `To recreate it, blank or from its snapshot argument, add replaceLostVolumes: ["${getShortId(id)}"].`
  );
}

/** cloud-init runs every module again on a new boot volume. */
export function validateDataVolumeFormat(userData: UserData, volumeNames: string): ValidationError[] {
  return riskCache.getOrInsertComputed(userData, findDataVolumeFormatRisks).map((risk) => ({
    path: "userData",
    reason: `${risk} A new boot volume would run it on the existing data volumes (${volumeNames}). To format them on purpose, set allowDataVolumeFormat: true.`,
  }));
}

function validateLostDataVolume(
  config: SetConfig,
  { observed, desired }: ReplicaDiff,
  spec: RestorableDataVolume,
  path: string,
): ValidationError[] {
  const lostId = observed.servers.map(({ labels }) => getRecordedId(labels, `disk/${spec.name}`)).find(Boolean);
  const lostReason = lostId && describeLostVolume(config, desired.name, spec.name, lostId);
  return errorIf(lostReason, path, String(lostReason));
}

function validateDataVolumeSource(
  config: SetConfig,
  { observed }: ReplicaDiff,
  spec: RestorableDataVolume,
  path: string,
): ValidationError[] {
  const snapshot = findDesiredDataVolume(observed, spec) ? undefined : config.persisted.images[spec.snapshot ?? ""];
  return [
    ...errorIf(
      snapshot?.kind === "public",
      spec.restoreDigest
        ? `replicaOverrides[${observed.index}].dataVolumes.${spec.name}.restoreFrom`
        : `${path}.snapshot`,
      `${spec.snapshot} is a public image, which only a boot volume can be created from. Give a snapshot.`,
    ),
    ...errorIf(
      snapshot && spec.size < snapshot.size,
      `${path}.size`,
      `must be at least ${snapshot?.size} GB, the size of the snapshot.`,
    ),
  ];
}

function validateDataVolume(
  config: SetConfig,
  diff: ReplicaDiff,
  spec: RestorableDataVolume,
  path: string,
): ValidationError[] {
  const volume = findDataVolume(diff.observed, spec.name);
  if (!volume) return validateLostDataVolume(config, diff, spec, path);
  const fix = "Restore the argument, or add a data volume with another name and copy the data.";
  const { availabilityZone = "AUTO", snapshotId } = spec;
  return [
    ...validateVolumeSize(spec.size, volume, `${path}.`),
    ...errorIf(
      normalizeStorageType(volume.type) !== normalizeStorageType(spec.type),
      `${path}.type`,
      `the volume is ${volume.type}, and IONOS cannot change that. ${fix}`,
    ),
    ...errorIf(
      availabilityZone !== "AUTO" && availabilityZone !== volume.availabilityZone,
      `${path}.availabilityZone`,
      `the volume is in ${volume.availabilityZone}, and IONOS cannot move it. ${fix}`,
    ),
    ...errorIf(
      snapshotId &&
        snapshotId !== volume.image &&
        !spec.restoreDigest &&
        !volume.restore &&
        config.spec.replaceLostVolumes.length === 0,
      `${path}.snapshot`,
      "the volume exists and was not created from this snapshot. Remove the argument. To restore a replica, use restoreFrom in replicaOverrides.",
    ),
    ...errorIf(
      isAttachedElsewhere(diff.observed, volume),
      path,
      `the volume of ${diff.desired.name} is attached to the unmanaged server ${volume.serverId}. Detach it there first.`,
    ),
  ];
}

function validateBootVolume(config: SetConfig, diff: ReplicaDiff, warnings: Set<string>): ValidationError[] {
  const { desired, observed } = diff;
  const { bootVolume, image, template, dataVolumes } = desired;
  if (observed.server && !needsNewBootVolume(diff)) return validateVolumeSize(bootVolume.size, diff.bootVolume, "");
  const hasUserData = template.userData.canonical.length > 0;
  const errors = validateImageSettings(bootVolume, image, hasUserData, "");
  if (isDas(bootVolume) && template.needsPciSlots)
    errors.push({
      path: "userData",
      reason:
        "a Cube's boot volume is created before its NICs have PCI slots. Set pciSlots to false, and find the NICs by their addresses.",
    });
  for (const warning of listImageWarnings(bootVolume.image, image, hasUserData)) warnings.add(warning);
  if (!acceptsUserData(image, template)) {
    warnings.add(
      `The hostname is not set in the guest: ${bootVolume.image} ${image.kind === "snapshot" ? "is a snapshot, and there is no userData" : "has no cloud-init"}.`,
    );
    return errors;
  }
  // A replica that has never run from a boot volume has written nothing to a blank data volume.
  const isFirstBoot =
    observed.servers.length > 0 &&
    observed.servers.every(({ hasBeenReady, bootVolumeId }) => !hasBeenReady && !bootVolumeId);
  const mayHoldData = dataVolumes.some(({ name, snapshot }) => {
    const volume = findDataVolume(observed, name);
    return snapshot || (volume && (Object.keys(volume.labels).length > 0 || !isFirstBoot));
  });
  if (dataVolumes.length > 0 && !config.spec.allowDataVolumeFormat) {
    const formatErrors = validateDataVolumeFormat(template.userData, dataVolumes.map(({ name }) => name).join(", "));
    if (mayHoldData) errors.push(...formatErrors);
    else if (formatErrors.length > 0)
      warnings.add(`The next new boot volume will be refused: ${riskCache.get(template.userData)?.join(" ")}`);
  }
  try {
    const pciSlots = Object.fromEntries(desired.nics.map(({ name }) => [name, 0]));
    for (const warning of renderReplicaUserData(config, desired, 0, { pciSlots }).warnings) warnings.add(warning);
    return errors;
  } catch (error) {
    if (!(error instanceof UserDataError)) throw error;
    return [...errors, { path: "userData", reason: error.message }];
  }
}

export function validateVolumes(config: SetConfig, diff: ReplicaDiff, warnings: Set<string>): ValidationError[] {
  const { index, dataVolumes } = diff.desired;
  return [
    ...validateBootVolume(config, diff, warnings).map(({ path, reason }) => ({
      path: getTemplatePath(config.spec, index, config.persisted.canary, "bootVolume", path),
      reason,
    })),
    ...dataVolumes.flatMap((spec, i) =>
      [validateDataVolume, validateDataVolumeSource].flatMap((check) => check(config, diff, spec, `dataVolumes[${i}]`)),
    ),
  ];
}
