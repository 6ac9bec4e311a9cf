import type { Cloud } from "./cloud";
import type { Snapshot, Volume } from "./model";

export function isSnapshotComplete({ pending, state }: Snapshot): boolean {
  return !pending && state === undefined;
}

/** Makes `snapshot` usable after `busySeconds`, unless it fails or is deleted before. */
export function completeSnapshot(cloud: Cloud, snapshot: Snapshot, busySeconds: number): void {
  snapshot.state = "BUSY";
  cloud.clock.runNowOrAfter(busySeconds, () => {
    if (snapshot.isDeleted || snapshot.state !== "BUSY") return;
    snapshot.state = undefined;
    recordSnapshotEvent(cloud, "snapshotCompleted", snapshot);
  });
}

export function recordSnapshotEvent(
  cloud: Cloud,
  type: "snapshotStarted" | "snapshotCompleted" | "snapshotDeleted",
  { id, properties, volumeId }: Snapshot,
): void {
  cloud.record.addEvent({ type, snapshotId: id, name: properties.name, volumeId });
}

export function recordVolumeSource(cloud: Cloud, { id, properties, source }: Volume): void {
  if (source?.type !== "snapshot") return;
  const { name = "" } = properties;
  cloud.record.addEvent({ type: "volumeCreatedFromSnapshot", volumeId: id, name, snapshotId: source.id });
}
