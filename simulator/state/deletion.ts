import type { Cloud } from "./cloud";
import { detachFromServer, recordVolumeEvent } from "./devices";
import { indexLabels } from "./label-index";
import type { Datacenter, Nic, Resource, Server, Volume } from "./model";
import { getDatacenterNics, recordNicEvent } from "./network";
import { endDowntime, getServerIdentity, shutDownGuest } from "./power";
import { recordSnapshotEvent } from "./snapshots";

/** Deletes `resource` and its children. A pending resource records no event. */
export function deleteResource(cloud: Cloud, resource: Resource): void {
  if (resource.isDeleted) return;
  resource.isDeleted = true;
  resource.collection.delete(resource.id);
  if (resource.labels.size > 0) indexLabels(cloud, resource);
  if ("rules" in resource) for (const rule of resource.rules.values()) deleteResource(cloud, rule);
  switch (resource.type) {
    case "datacenter":
      deleteDatacenterChildren(cloud, resource);
      break;
    case "server":
      cleanUpServer(cloud, resource);
      break;
    case "volume":
      cleanUpVolume(cloud, resource);
      break;
    case "nic":
      disconnectNic(cloud, resource);
      break;
    case "snapshot":
      if (!resource.pending) recordSnapshotEvent(cloud, "snapshotDeleted", resource);
      break;
    case "ipblock":
      for (const ip of resource.ips) cloud.addresses.reserved.delete(ip);
      break;
    case "security-group":
      for (const resourceWithGroups of [
        ...resource.datacenter.servers.values(),
        ...getDatacenterNics(resource.datacenter),
      ]) {
        resourceWithGroups.securityGroups = resourceWithGroups.securityGroups.filter((group) => group !== resource);
      }
      break;
  }
}

function deleteDatacenterChildren(
  cloud: Cloud,
  { servers, volumes, lans, securityGroups, balancers }: Datacenter,
): void {
  for (const children of [servers, volumes, lans, securityGroups, balancers]) {
    for (const child of children.values()) deleteResource(cloud, child);
  }
}

function cleanUpServer(cloud: Cloud, server: Server): void {
  shutDownGuest(cloud, server, "delete");
  for (const nic of server.nics.values()) deleteResource(cloud, nic);
  for (const volume of server.volumes) detachFromServer(cloud, volume);
  endDowntime(cloud, server);
  if (!server.pending) cloud.record.addEvent({ type: "serverDeleted", ...getServerIdentity(server) });
}

function cleanUpVolume(cloud: Cloud, volume: Volume): void {
  const { server } = volume;
  detachFromServer(cloud, volume);
  if (!volume.pending) recordVolumeEvent(cloud, "volumeDeleted", volume, server);
}

function disconnectNic(cloud: Cloud, nic: Nic): void {
  const { ips } = nic.properties;
  cloud.addresses.assignIps(nic, []);
  nic.properties.ips = ips;
  cloud.guests.syncListeners(nic.server, ips);
  if (!nic.pending) recordNicEvent(cloud, "nicRemoved", nic);
}
