// The names of a set's snapshots, such as db-1-pgdata-20270107-031605-5f0c9a1e042. They are a stored format.
// The name alone shows ownership, so a snapshot has it from its create on, and a rename removes it from the set.
import type { PersistedState } from "../model/config";
import { computeDigest } from "./tags";

type Owner = Pick<PersistedState, "ownershipId" | "datacenterId">;

/** Snapshots belong to the contract, in which two datacenters may use one `ownershipId`. */
function getSnapshotTag({ ownershipId, datacenterId }: Owner): string {
  return computeDigest(8, "snapshot", ownershipId, datacenterId);
}

/** The time is in UTC. Its milliseconds follow the tag. */
export function formatSnapshotName(owner: Owner, prefix: string, timeMs: number): string {
  const [date, time, milliseconds] = new Date(timeMs).toISOString().replace(/[-:]/g, "").split(/[T.Z]/);
  return `${prefix}-${date}-${time}-${getSnapshotTag(owner)}${milliseconds}`;
}

/** Returns undefined for a snapshot that is not the set's. */
export function parseSnapshotPrefix(owner: Owner, name: string): string | undefined {
  return name.match(new RegExp(`^(.+)-\\d{8}-\\d{6}-${getSnapshotTag(owner)}\\d{3}$`))?.[1];
}
