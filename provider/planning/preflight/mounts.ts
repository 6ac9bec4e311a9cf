// Whether a replica's guest can mount its data volumes. Without its boothook it would write to the root disk.

import type { ValidationError } from "../../../spec/validate";
import { findOtherAgent } from "../../cloud-init";
import type { DesiredDataVolume } from "../../handlers/data-volume";
import { isCube, isWindows } from "../../model/cloud";
import { findDesiredDataVolume } from "../../state/tags";
import type { DesiredReplica } from "../desired";
import type { ReplicaDiff } from "../replica-diff";
import { acceptsUserData } from "../user-data";

function describeMountError({ bootVolume, image, template, server, dataVolumes }: DesiredReplica): string | undefined {
  const fix = "Remove mount, and mount the volume in the guest";
  const agent = findOtherAgent(template.userData);
  if (isWindows(image)) return `needs Linux, and ${bootVolume.image} is Windows. ${fix}.`;
  if (agent) return `needs cloud-init, and the user data is for ${agent}. ${fix}.`;
  if (image.cloudInit === false)
    return `needs cloud-init, which the image ${bootVolume.image} lacks. ${fix}, or use an image that has it.`;
  if (!acceptsUserData(image, template))
    return `needs cloud-init, and IONOS does not say whether the snapshot ${bootVolume.image} has it. If it does, set bootVolume.userData, at least to "#cloud-config".`;
  if (isCube(server) && dataVolumes.length > 1)
    return `the guest tells data volumes apart by their PCI slots, and a Cube's boot volume is created before they have any. ${fix}, or use one data volume.`;
  return undefined;
}

export function validateMounts({ desired, observed }: ReplicaDiff, warnings: Set<string>): ValidationError[] {
  const index = desired.dataVolumes.findIndex(({ mount }) => mount);
  if (index < 0) return [];
  const isNew = (volume: DesiredDataVolume): boolean => !findDesiredDataVolume(observed, volume);
  const existing = desired.dataVolumes.filter((volume) => !isNew(volume));
  for (const { name, snapshot, mount } of desired.dataVolumes.filter(isNew)) {
    if (snapshot && existing.some((other) => other.mount ?? mount))
      warnings.add(
        `The data volume ${name} gets the filesystem UUID of ${snapshot}. If another data volume has that UUID, the next boot mounts neither.`,
      );
  }
  const reason = describeMountError(desired);
  return reason ? [{ path: `dataVolumes[${index}].mount`, reason }] : [];
}
