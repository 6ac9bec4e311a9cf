// A replica as IONOS holds it.
import type { StartupFlags } from "../../spec/machine";
import type { CloudNic, CloudServer, CloudVolume, LabelMap } from "./cloud";

/** Fingerprints of a boot volume's inputs, most of which IONOS never reads back. */
export interface Revision {
  image: string;
  userData: string;
  login: string;
  slots: string;
  rebuild: string;
}

export interface NicCheckpoint {
  lan: number;
  ips: string[];
  dhcp: boolean;
  dhcpv6?: boolean;
  vnet?: string;
  firewallActive: boolean;
  /** Only one that the program chose. */
  mac?: string;
}

/** A server before its update. Beyond its boot volume and size, it holds only what the update changes. */
export interface Checkpoint {
  /** A state map report counts only from this time on, in seconds. */
  minReportTimestamp: number;
  bootVolumeShortId?: string;
  cores: number;
  ram: number;
  cpuFamily?: string;
  nicMultiQueue?: boolean;
  /** By name. Null is a NIC that did not exist. */
  nics?: Record<string, NicCheckpoint | null>;
  /** By NIC name: the private addresses that a stop may release. */
  addresses?: Record<string, [lan: number, ...ips: string[]]>;
  /** The data volumes that the update detaches. */
  dataVolumeShortIds?: string[];
  /** By short id: the flags that the update changes on a volume. */
  volumeFlags?: Record<string, StartupFlags>;
  /** The minimal action that the update must take, even if no difference remains. */
  pendingAction?: "RESTART" | "REPLACE";
  /** The guest failed at the size that it booted with, so a live resize does not repair it. */
  needsReboot?: true;
}

export interface ManagedServer extends CloudServer {
  index: number;
  generation: number;
  labels: LabelMap;
  hasBeenReady: boolean;
  /** By the name in the program. */
  managedNics: ReadonlyMap<string, CloudNic>;
  /** Second copies of managed NICs, from a create whose reply was lost. */
  duplicateNics: CloudNic[];
  unmanagedNics: CloudNic[];
}

export interface ManagedBootVolume extends CloudVolume {
  version: number;
  revision: Revision;
  labels: LabelMap;
}

/** The origin of a data volume that `restoreFrom` has created. */
export interface Restore {
  /** Higher than that of every earlier volume of its name, and 0 if there is none. */
  version: number;
  /** Of the snapshot's id. */
  digest: string;
}

export interface ManagedDataVolume extends CloudVolume {
  nameHash: string;
  restore?: Restore;
  labels: LabelMap;
}

export interface ObservedReplica {
  readonly index: number;
  /** The current server. A replacement becomes current once it has been ready, or is found serving. */
  readonly server?: ManagedServer;
  /** All of its servers, the current one first. */
  readonly servers: readonly ManagedServer[];
  readonly bootVolumes: readonly ManagedBootVolume[];
  readonly dataVolumes: readonly ManagedDataVolume[];
  /** Present while an update has not ended. */
  readonly checkpoint?: Checkpoint;
}

/**
 * - `off`: not running, or without a boot volume;
 * - `broken`: it reports an error itself, has never been ready, or was left in mid-update;
 * - `failing`: it has been ready, and only the probe from this machine fails.
 */
export type Health = "ready" | "off" | "broken" | "failing";

export interface HealthResult {
  health: Health;
  /** Why it is not ready. */
  message?: string;
  /** The guest reported the error itself. */
  reportsError?: boolean;
}

/** A guest may keep serving from an attached boot volume after its boot device was unset out of band. */
export function isOff({ server, bootVolumes = [] }: Partial<ObservedReplica>): boolean {
  if (!server?.running) return true;
  return (
    server.bootVolumeId === undefined &&
    !(server.hasBeenReady && bootVolumes.some(({ serverId }) => serverId === server.id))
  );
}

export function getCurrentBootVolume({ server, bootVolumes }: ObservedReplica): ManagedBootVolume | undefined {
  return bootVolumes.find(({ id }) => id === server?.bootVolumeId);
}

export function isAttachedElsewhere({ servers }: ObservedReplica, volume: CloudVolume): boolean {
  return volume.serverId !== undefined && !servers.some(({ id }) => id === volume.serverId);
}
