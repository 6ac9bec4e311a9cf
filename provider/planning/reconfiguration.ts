// The one sequence that brings a server to another configuration, with at most one boot. Sets and standalone resources
// both use it. A boot volume is swapped only while the server is stopped: with two copies of its root file system
// attached, Linux mounts either.
import { type Change, listWrites } from "../model/change";
import { type CloudServer, mayBeRunning } from "../model/cloud";
import { includeIf, type ServerOperation } from "../model/operation";
import type { Checkpoint } from "../model/replica";

export interface ServerTarget {
  /** Undefined leaves the boot device as it is. */
  bootVolumeId?: string;
  /** The volumes that must not be attached beside the boot volume. */
  otherBootVolumeIds: readonly string[];
  running: boolean;
  /** Applied only if the server is stopped anyway. */
  name?: string;
  /** Reboot even if no change needs it. */
  restart?: boolean;
  changes: readonly Change[];
  /** By NIC id: the addresses to request again if a stop has released them. */
  addresses?: ReadonlyMap<string, string[]>;
}

function isResize(change: Change): boolean {
  return listWrites([change]).some(({ kind }) => kind === "patchServer");
}

function freesSlot(change: Change): boolean {
  return listWrites([change]).some(({ kind }) => kind === "detach" || kind === "deleteNic");
}

/** Maps a checkpoint's addresses to the NICs that are still on the same LAN. */
export function getCheckpointAddresses(
  { addresses = {} }: Partial<Checkpoint>,
  nicsByName: ReadonlyMap<string, { id: string; lan: number }>,
): Map<string, string[]> {
  return new Map(
    Object.entries(addresses).flatMap(([name, [lan, ...ips]]) => {
      const nic = nicsByName.get(name);
      return nic?.lan === lan ? [[nic.id, ips] as const] : [];
    }),
  );
}

/**
 * Returns five steps, each of which may be empty. Each is also correct when it is planned again from the server as the
 * earlier steps have left it.
 */
export function planReconfiguration(server: CloudServer, target: ServerTarget): ServerOperation[][] {
  const { id: serverId } = server;
  const { bootVolumeId, running, restart, changes, addresses } = target;
  const resizes = changes.filter(isResize);
  const resizeReboots = resizes.some(({ level }) => level === "reboot");
  const swaps = bootVolumeId !== undefined && bootVolumeId !== server.bootVolumeId;
  const isObsolete = (id: string): boolean => id === server.bootVolumeId || target.otherBootVolumeIds.includes(id);
  const obsoleteVolumes = server.volumes.filter(({ id }) => bootVolumeId && id !== bootVolumeId && isObsolete(id));
  const requiresStop =
    !(server.running && running && server.bootVolumeId) ||
    swaps ||
    changes.some((change) => change.requiresStop) ||
    (obsoleteVolumes.length > 0 && (resizeReboots || Boolean(restart)));

  const volumeId = bootVolumeId ?? "";
  const name = bootVolumeId && requiresStop && target.name !== server.name ? target.name : undefined;
  return [
    includeIf(requiresStop && mayBeRunning(server), {
      kind: "stopServer",
      serverId,
    }),
    obsoleteVolumes.flatMap(({ id }) => includeIf(requiresStop, { kind: "detachVolume", serverId, volumeId: id })),
    changes
      .filter((change) => !isResize(change))
      .sort((a, b) => Number(freesSlot(b)) - Number(freesSlot(a)))
      .map((change) => ({ kind: "applyChange", serverId, change })),
    [
      ...server.nics.flatMap(({ id: nicId, ips: present }) => {
        const ips = addresses?.get(nicId) ?? [];
        return includeIf(present.length === 0 && ips.length > 0, { kind: "restoreAddresses", serverId, nicId, ips });
      }),
      ...includeIf(bootVolumeId && !server.volumes.some(({ id }) => id === volumeId), {
        kind: "attachVolume",
        serverId,
        volumeId,
      }),
    ],
    [
      ...includeIf(resizes.length > 0 && !(swaps || name), {
        kind: "resizeServer",
        serverId,
        changes: resizes,
        reboots: resizeReboots && !requiresStop,
      }),
      ...includeIf(swaps || name, { kind: "setBootVolume", serverId, volumeId, name, resizes }),
      ...includeIf(requiresStop && running, { kind: "startServer", serverId }),
      ...includeIf(!requiresStop && restart && !resizeReboots, { kind: "rebootServer", serverId }),
    ],
  ];
}
