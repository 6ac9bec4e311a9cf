import type { DataVolumeSpec } from "../../spec/resolved";
import type { Change } from "../model/change";
import { type CloudServer, type CloudVolume, getBootVolume } from "../model/cloud";
import type { ManagedEntries } from "../model/config";
import type { Write } from "../model/writes";
import { buildChange, diffLabels, type Handler, requireHotPlug, type WithLabels } from "./handler";
import { diffVolumeFlags, diffVolumeSize, observeVolume, planVolumeDelete } from "./volume";

export interface DesiredDataVolume extends DataVolumeSpec {
  cloudName: string;
  serverZone: string;
  snapshotId?: string;
  managed: ManagedEntries;
  canGrowLive: boolean;
}

const PATH = ["dataVolumes", 0];

/** `volume` is undefined until it has been created. One that another server holds can move only during an update. */
export function planDataVolumeAttach(name: string, server: CloudServer, volume: CloudVolume | undefined): Change {
  const writes: Write[][] = volume ? [[{ kind: "attach", serverId: server.id, volumeId: volume.id }]] : [];
  const change = buildChange(
    `disk/${name}`,
    [...PATH, "name"],
    { kind: "attachDataVolume", name },
    writes,
    volume?.serverId ? "any" : "up",
  );
  return requireHotPlug(change, getBootVolume(server)?.discVirtioHotPlug);
}

export function planDataVolumeDetach(server: CloudServer, volume: CloudVolume, canDetachLive: boolean): Change {
  const name = volume.name.replace(/-\w+$/, "");
  const writes: Write[][] = [[{ kind: "detach", serverId: server.id, volumeId: volume.id }]];
  const change = buildChange(`disk/${name}`, [...PATH, "name"], { kind: "detachDataVolume", name }, writes);
  return requireHotPlug({ ...change, phase: "afterReady" }, canDetachLive);
}

export const dataVolumeHandler: Handler<DesiredDataVolume, WithLabels<CloudVolume>> = {
  observe: observeVolume,
  planDelete: planVolumeDelete,

  diff({ name, size, labels, managed, canGrowLive, exposeSerial }, volume) {
    return [
      ...diffVolumeFlags(`disk/${name}`, PATH, { exposeSerial }, volume),
      ...diffVolumeSize(`disk/${name}`, PATH, size, volume, canGrowLive),
      ...diffLabels(`disk/${name}`, PATH, volume, labels, managed),
    ];
  },

  buildCreateRequest({
    cloudName: name,
    size,
    type,
    serverZone,
    availabilityZone = serverZone,
    snapshotId,
    exposeSerial,
  }) {
    const source = snapshotId ? { image: snapshotId } : { licenceType: "UNKNOWN" };
    return {
      kind: "createVolume",
      properties: { name, size, type, availabilityZone, exposeSerial, bootOrder: "NONE", ...source },
    };
  },
};
