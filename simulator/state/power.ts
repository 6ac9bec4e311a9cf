import type { Disruption } from "../runtime/job";
import type { DownCause } from "../runtime/recorder";
import type { Cloud } from "./cloud";
import type { HotPlugFlag, Server, Volume } from "./model";
import { getNicLan, leaseAddress } from "./network";

export function getServerIdentity(server: Server): { serverId: string; name: string } {
  return { serverId: server.id, name: server.properties.name ?? "" };
}

/** Returns a reboot if the running guest's volume lacks the hot-plug `flag`. */
export function getHotPlugDisruption(
  server: Server | undefined,
  flag: HotPlugFlag,
  cause: DownCause,
): Disruption | undefined {
  return server?.running && !server.running.volume.properties[flag] ? { server, cause } : undefined;
}

export function shutDownGuest(cloud: Cloud, server: Server, cause: DownCause): void {
  if (!server.running) return;
  server.interruptedBoot = server.running;
  server.running = undefined;
  server.currentDowntime = { ...getServerIdentity(server), cause, from: cloud.clock.now };
  cloud.record.downtime.push(server.currentDowntime);
  cloud.guests.syncListeners(server);
  cloud.record.addEvent({ type: "serverDown", ...getServerIdentity(server), cause });
}

export function endDowntime(cloud: Cloud, server: Server): void {
  if (server.currentDowntime) server.currentDowntime.to = cloud.clock.now;
  server.currentDowntime = undefined;
}

export function getBootDevice(server: Server): Volume | undefined {
  const [onlyVolume] = server.volumes.size === 1 ? server.volumes : [];
  return server.bootVolume ?? (onlyVolume?.properties.bootOrder === "AUTO" ? onlyVolume : undefined);
}

/** Boots a powered-on server whose boot device has an operating system. Any other server stays in PXE boot. */
export function bootServer(cloud: Cloud, server: Server): void {
  const volume = getBootDevice(server);
  if (server.isDeleted || server.running || server.vmState !== "RUNNING" || !volume?.source?.isBootable) return;
  server.running = { volume, ready: false, healthy: false };
  server.boots++;
  endDowntime(cloud, server);
  cloud.guests.bootGuest(server, server.running);
}

export function powerOnServer(cloud: Cloud, server: Server): void {
  server.vmState = "RUNNING";
  for (const nic of server.nics.values()) {
    if (!nic.pending && nic.properties.ips.length === 0) cloud.addresses.assignIps(nic, [leaseAddress(cloud, nic)]);
  }
}

export function powerOffServer(cloud: Cloud, server: Server): void {
  server.vmState = "SHUTOFF";
  for (const nic of server.nics.values()) {
    if (nic.pending) continue;
    if (!getNicLan(nic)?.properties.public && cloud.settings.unknowns.privateAddressAtStop === "kept") continue;
    cloud.addresses.assignIps(
      nic,
      nic.properties.ips.filter((ip) => ip !== nic.lease),
    );
    nic.lease = undefined;
  }
}

/** Applies `vmStateLagSeconds` to the request that is ending. An out-of-band write has no request, and no lag. */
export function delayVmState(cloud: Cloud, server: Server): void {
  if (server.requestQueue.length === 0) return;
  server.vmStateLagCount++;
  cloud.clock.runNowOrAfter(cloud.settings.unknowns.vmStateLagSeconds, () => server.vmStateLagCount--);
}
