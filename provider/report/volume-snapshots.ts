import type { ReplicaPlan } from "../planning/set-plan";
import { listVolumesToSnapshot } from "../planning/volume-snapshots";

/** Returns the snapshots of a replica's update, as changes of its step. */
export function describeVolumeSnapshots({ diff }: ReplicaPlan): string[] {
  return listVolumesToSnapshot(diff).map((name) => `snapshot of data volume ${name}`);
}
