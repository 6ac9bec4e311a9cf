// What boot volumes and data volumes have in common.
import type { HotPlugFlags, StartupFlags } from "../../spec/machine";
import type { Path } from "../../spec/schema";
import { type Change, getResourceName, type ResourceKey } from "../model/change";
import { type CloudVolume, HOT_PLUG_FLAGS, STARTUP_FLAGS } from "../model/cloud";
import type { Write } from "../model/writes";
import { buildChange, describeProperty, requireHotPlug } from "./handler";

export function observeVolume({
  name,
  size,
  type,
  availabilityZone,
  image,
  serverId,
}: CloudVolume): Record<string, unknown> {
  return { name, size, type, availabilityZone, imageId: image, serverId };
}

export function planVolumeDelete({ id }: CloudVolume): Write {
  return { kind: "deleteVolume", volumeId: id };
}

/** A guest reads these flags only when it starts. One PATCH sets all that are given and differ. */
export function diffVolumeFlags(
  resource: ResourceKey,
  path: Path,
  flags: HotPlugFlags & StartupFlags,
  volume: CloudVolume,
): Change[] {
  const changed = [...HOT_PLUG_FLAGS, ...STARTUP_FLAGS].filter(
    (flag) => (flags[flag] ?? volume[flag]) !== volume[flag],
  );
  const properties = Object.fromEntries(changed.map((flag) => [flag, flags[flag]]));
  return changed.map((flag, i) => {
    const writes: Write[][] = i === 0 ? [[{ kind: "patchVolume", volumeId: volume.id, properties }]] : [];
    const reason = describeProperty(flag, volume[flag], flags[flag]);
    return { ...buildChange(resource, [...path, flag], reason, writes), requiresStop: true };
  });
}

/** Growth cannot be reverted, so it waits for the end of the rollout unless it needs a stop. */
export function diffVolumeSize(
  resource: ResourceKey,
  path: Path,
  size: number,
  volume: CloudVolume,
  canGrowLive: boolean,
): Change[] {
  if (size <= volume.size) return [];
  const name = resource === "boot" ? undefined : getResourceName(resource);
  const writes: Write[][] = [[{ kind: "patchVolume", volumeId: volume.id, properties: { size } }]];
  const change = buildChange(
    resource,
    [...path, "size"],
    { kind: "growVolume", name, from: volume.size, to: size },
    writes,
    "up",
  );
  return [requireHotPlug({ ...change, phase: "afterRollout" }, canGrowLive)];
}

/** Returns a create whose volumes IONOS may place in any zone. */
export function withVolumesInAnyZone(create: Write): Write {
  const copy = structuredClone(create);
  const nested = "body" in copy ? (copy.body.entities?.volumes?.items ?? []) : [];
  for (const volume of copy.kind === "createVolume" ? [copy] : nested)
    if (volume.properties) volume.properties.availabilityZone = "AUTO";
  return copy;
}
