// The invariants of `snapshotPolicy` and `restoreFrom`.
import type { CloudEvent, ServerView } from "../../simulator";
import { getReplicaIndex, getShortName, OWNERSHIP_LABEL, type TestEnvironment } from "./environment";
import { getDataVolumeNames } from "./parameters";
import type { Run } from "./run";

const getVolumeKey = (volume: { name: string }) => `${getReplicaIndex(volume)}/${getShortName(volume)}`;

export class SnapshotChecker {
  /** By volume id: the snapshots that were started since a guest last booted with it. */
  private readonly currentSnapshotIds = new Map<string, string[]>();
  /** The volumes that a ready guest has had. */
  private readonly usedVolumeIds = new Set<string>();
  /** By replica index and volume name: the last volume that was attached and had the ownership label. */
  private readonly committedVolumeIds = new Map<string, string>();
  private readonly bootedVolumeIds = new Set<string>();

  constructor(
    private readonly environment: TestEnvironment,
    private readonly assertInvariant: (holds: unknown, violation: string) => void,
  ) {}

  /** Whether a restore has replaced this volume, which has held data. */
  isReplaced(volume: { volumeId: string; name: string }): boolean {
    const currentId = this.committedVolumeIds.get(getVolumeKey(volume)) ?? volume.volumeId;
    return currentId !== volume.volumeId && this.usedVolumeIds.has(volume.volumeId);
  }

  /** `run` has sent the request that caused `event`. `server` is the event's, after it. */
  checkEvent(event: CloudEvent, server: ServerView | undefined, run: Run | undefined): void {
    for (const volume of server?.volumes ?? [])
      if (OWNERSHIP_LABEL in volume.labels) this.committedVolumeIds.set(getVolumeKey(volume), volume.id);
    if (event.type === "snapshotStarted")
      this.currentSnapshotIds.getOrInsert(String(event.volumeId), []).push(event.snapshotId);
    if (event.type === "snapshotDeleted") {
      this.assertInvariant(event.volumeId, `Snapshot: the unmanaged ${event.name} was deleted`);
      this.assertInvariant(run?.command !== "destroy", `Snapshot: destroy deleted ${event.name}`);
    }
    if (event.type === "guestReady") for (const { id } of server?.volumes ?? []) this.usedVolumeIds.add(id);
    if (event.type !== "serverBooted" || !server) return;
    if (run && !this.bootedVolumeIds.has(event.volumeId)) this.checkFirstBoot(server, run);
    this.bootedVolumeIds.add(event.volumeId);
    if (run) for (const { id } of server.volumes) this.currentSnapshotIds.delete(id);
  }

  private checkFirstBoot(server: ServerView, { parameters }: Run): void {
    if (!parameters.snapshotCount) return;
    const completeIds = this.environment.simulator.snapshots().flatMap(({ id, complete }) => (complete ? id : []));
    for (const volume of server.volumes) {
      const hasData = this.usedVolumeIds.has(volume.id) && OWNERSHIP_LABEL in volume.labels;
      if (!hasData || !getDataVolumeNames(parameters).includes(getShortName(volume))) continue;
      this.assertInvariant(
        this.currentSnapshotIds.get(volume.id)?.some((id) => completeIds.includes(id)),
        `Snapshot: db-${getReplicaIndex(server)} booted a new boot volume with no snapshot of ${getShortName(volume)}`,
      );
    }
  }
}
