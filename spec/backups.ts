import type { Positive, Text } from "./scalars";

export interface SnapshotPolicy {
  /** Take a snapshot of the volume before its replica boots a new boot volume. A failed snapshot stops the update. */
  beforeUpdate: boolean;
  /**
   * How many of the set's own snapshots of each volume are retained.
   * @maximum 100
   */
  retainCount: Positive;
}

export interface DataVolumeOverride {
  /**
   * The id or exact name of a snapshot. Each new one gives the replica a new volume from it, and the old volume is
   * retained. With `mount` the replica also gets a new boot volume. Removing it does nothing.
   * @defaultText none
   * @cost reboot
   */
  restoreFrom?: Text;
}
