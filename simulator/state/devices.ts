import { ApiError } from "../api/errors";
import type { Cloud } from "./cloud";
import type { Server, Volume } from "./model";

const maxDeviceCount = 24;
const maxPremiumVolumeCount = 4;
const firstDiskSlot = 5;
const sharedSlots = Array.from({ length: 26 }, (_, index) => index + 6);

export function isPremium(type: string): boolean {
  return type === "SSD" || type === "SSD Premium";
}

export function checkDevices(volumes: Volume[], nicCount: number): void {
  if (volumes.length + nicCount > maxDeviceCount) {
    throw ApiError.createVdcError(`A server can have at most ${maxDeviceCount} NICs and volumes together`);
  }
  if (volumes.filter((volume) => isPremium(volume.properties.type)).length > maxPremiumVolumeCount) {
    throw ApiError.createVdcError(`A server can have at most ${maxPremiumVolumeCount} SSD Premium volumes`);
  }
}

export function countNics(server: Server): number {
  return [...server.nics.values()].filter((nic) => !nic.pending).length;
}

export function findFreePciSlot(cloud: Cloud, server: Server, device: "nic" | "volume"): number {
  const usedSlots = new Set([...server.nics.values(), ...server.volumes].map(({ pciSlot }) => pciSlot));
  if (device === "volume" && !usedSlots.has(firstDiskSlot)) return firstDiskSlot;
  const freeSlots = sharedSlots.filter((slot) => !usedSlots.has(slot));
  const inOrder = cloud.settings.unknowns.pciSlots === "inOrder";
  return freeSlots[inOrder ? 0 : cloud.random.nextInteger(freeSlots.length)] ?? 0;
}

export function attachToServer(cloud: Cloud, server: Server, volume: Volume): void {
  const others = [...server.volumes];
  volume.pciSlot = findFreePciSlot(cloud, server, "volume");
  volume.deviceNumber = Math.max(0, ...others.map((other) => other.deviceNumber ?? 0)) + 1;
  volume.properties.bootOrder = others.every((other) => other.properties.bootOrder === "AUTO") ? "AUTO" : "NONE";
  volume.server = server;
  volume.pendingServer = undefined;
  server.volumes.add(volume);
  recordVolumeEvent(cloud, "volumeAttached", volume, server);
}

export function detachFromServer(cloud: Cloud, volume: Volume): void {
  const { server } = volume;
  if (!server) return;
  server.volumes.delete(volume);
  if (server.bootVolume === volume) setBootVolume(server, undefined);
  volume.server = volume.pciSlot = volume.deviceNumber = undefined;
  recordVolumeEvent(cloud, "volumeDetached", volume, server);
}

export function setBootVolume(server: Server, bootVolume: Volume | undefined): void {
  server.bootVolume = bootVolume;
  for (const volume of server.volumes) volume.properties.bootOrder = volume === bootVolume ? "PRIMARY" : "NONE";
}

export function recordVolumeEvent(
  cloud: Cloud,
  type: "volumeAttached" | "volumeDetached" | "volumeDeleted",
  volume: Volume,
  server: Server | undefined,
): void {
  const boot = server?.running ?? server?.interruptedBoot;
  cloud.record.addEvent({
    type,
    volumeId: volume.id,
    name: volume.properties.name ?? "",
    serverId: server?.id,
    runningFrom: boot?.volume === volume,
    inUse: boot !== undefined,
  });
}
