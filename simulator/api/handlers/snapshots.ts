import type { Job } from "../../runtime/job";
import { type HotPlug, hotPlugFlags, type Snapshot } from "../../state/model";
import { checkLimit, getUsage } from "../../state/quota";
import { completeSnapshot, recordSnapshotEvent } from "../../state/snapshots";
import { buildCreateJob, buildDeleteJob, type Context, getResource, getUnknowns, getVolume } from "../context";
import { ApiError } from "../errors";
import { parseProperties } from "../validation";

export function getSnapshot(context: Context): Snapshot {
  return getResource(context, context.cloud.snapshots, "snapshot");
}

export function createSnapshot(context: Context): Job {
  const { cloud } = context;
  const volume = getVolume(context);
  const input = parseProperties("snapshot", context.body);
  const { name = "", size, licenceType = "UNKNOWN", exposeSerial, requireLegacyBios } = volume.properties;
  const flags = Object.fromEntries(hotPlugFlags.map((flag) => [flag, volume.properties[flag]])) as HotPlug;
  const { location } = volume.datacenter.properties;
  const snapshot = cloud.addResource(cloud.snapshots, "/snapshots", {
    type: "snapshot",
    properties: { name, location, size, licenceType, exposeSerial, requireLegacyBios, ...flags, ...input },
    isBootable: volume.source?.isBootable === true,
    volumeId: volume.id,
  });
  return buildCreateJob(context, snapshot, {
    locks: cloud.settings.unknowns.snapshotLocksVolume ? [volume] : [],
    seconds: cloud.settings.durations.createSnapshot,
    check: () => {
      if (volume.isDeleted) throw ApiError.createNotFound();
    },
    checkCapacity: () => checkLimit(cloud, "hddLimitPerContract", getUsage(cloud).hdd + size * 1024),
    onStart: () => recordSnapshotEvent(cloud, "snapshotStarted", snapshot),
    apply: () => completeSnapshot(cloud, snapshot, getUnknowns(context).snapshotBusySeconds),
  });
}

export function deleteSnapshot(context: Context): Job {
  return buildDeleteJob(context, getSnapshot(context));
}
