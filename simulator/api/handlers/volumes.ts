import type { Disruption, Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { deleteResource } from "../../state/deletion";
import {
  attachToServer,
  checkDevices,
  countNics,
  detachFromServer,
  isPremium,
  setBootVolume,
} from "../../state/devices";
import type { Datacenter, Server, Volume } from "../../state/model";
import { getHotPlugDisruption } from "../../state/power";
import { checkGrowth, recordSsdOperations } from "../../state/quota";
import { buildDeleteJob, buildUpdateJob, type Context, getServer, getVolume } from "../context";
import { ApiError } from "../errors";
import { assertAbsent, assertUnchanged, getField, parseProperties, parseUpdate } from "../validation";
import { assertNotDas } from "./cubes";
import { addVolume, checkProvisioning, getCreateSeconds, parseVolume } from "./volume-creation";

export function updateVolume(context: Context): Job {
  const { cloud } = context;
  const { durations } = cloud.settings;
  const volume = getVolume(context);
  const { properties } = volume;
  const { type, bootOrder, ...changes } = parseUpdate("volume", context).changes;
  assertAbsent(changes, ["imageAlias", "imagePassword", "sshKeys", "userData"]);
  assertUnchanged({ availabilityZone: "AUTO", ...properties }, changes, ["availabilityZone", "image", "backupunitId"]);
  if (type && !(isPremium(type) && isPremium(properties.type))) assertUnchanged(properties, { type }, ["type"]);
  if ((changes.size ?? properties.size) !== properties.size) assertNotDas(volume, "resized");
  const increasesSize = (): boolean => (changes.size ?? 0) > properties.size;
  const switchesBootVolume = (): boolean =>
    volume.server !== undefined && bootOrder === (volume.server.bootVolume === volume ? "NONE" : "PRIMARY");
  return buildUpdateJob(context, volume, changes, {
    locks: [volume.server, volume.pendingServer],
    seconds: () => {
      if (switchesBootVolume() && volume.server?.vmState === "RUNNING") return durations.reboot;
      return increasesSize() ? durations.resize : durations.other;
    },
    check: () => {
      if ((changes.size ?? Infinity) < properties.size)
        throw ApiError.createInvalidProperty("size", "A volume cannot shrink");
      const others = [...(volume.server?.volumes ?? [])].filter((other) => other !== volume);
      if (bootOrder === "PRIMARY" && others.some((other) => other.properties.bootOrder === "PRIMARY")) {
        throw ApiError.createInvalidProperty("bootOrder", "Another volume of the server is PRIMARY");
      }
    },
    checkCapacity: () => checkGrowth(cloud, volume, changes.size ?? 0),
    getDisruption: () => {
      const { server } = volume;
      if (!server) return undefined;
      const switchDisruption = switchesBootVolume()
        ? getBootSwitchDisruption(cloud, server, bootOrder === "PRIMARY" ? volume : undefined)
        : undefined;
      const busDisruption: Disruption | undefined =
        server.running && changes.bus && changes.bus !== properties.bus ? { server, cause: "volume" } : undefined;
      return (
        switchDisruption ??
        busDisruption ??
        (increasesSize() ? getHotPlugDisruption(server, "discVirtioHotPlug", "volume") : undefined)
      );
    },
    apply: () => {
      if (volume.server && switchesBootVolume())
        setBootVolume(volume.server, bootOrder === "PRIMARY" ? volume : undefined);
      Object.assign(properties, changes, bootOrder && { bootOrder });
    },
  });
}

/** `next` is the new boot device, or undefined if the boot device is unset. */
export function getBootSwitchDisruption(
  cloud: Cloud,
  server: Server,
  next: Volume | undefined,
): Disruption | undefined {
  const { bootVolumeSwitch, bootVolumeRemoval } = cloud.settings.unknowns;
  return (next ? bootVolumeSwitch : bootVolumeRemoval) === "reboots" ? { server, cause: "bootVolume" } : undefined;
}

export function deleteVolume(context: Context): Job {
  const volume = getVolume(context);
  assertNotDas(volume, "deleted");
  return buildDeleteJob(context, volume, {
    locks: [volume.server, volume.pendingServer],
    getDisruption: () => getDetachDisruption(volume),
    apply: () => {
      deleteResource(context.cloud, volume);
      recordSsdOperations(context.cloud, [volume]);
    },
  });
}

/** The volume that `body` references by `id`, or undefined if `body` describes a new volume. */
export function findExistingVolume(datacenter: Datacenter, body: unknown): Volume | undefined {
  const id = getField(body, "id");
  if (id === undefined || id === null) return undefined;
  if (getField(body, "properties")) parseProperties("volume", body);
  if (getField(body, "properties") || getField(body, "metadata")) {
    throw ApiError.fromStatus(422, "105", "[(root)] An existing volume must be referenced by 'id' only");
  }
  const volume = datacenter.volumes.get(`${id}`);
  if (!volume) throw ApiError.createNotFound();
  return volume;
}

export function checkAttachable(volume: Volume): void {
  if (volume.isDeleted) throw ApiError.createNotFound();
  if (volume.server)
    throw ApiError.createVdcError(`Volume ${volume.id} is already attached to server ${volume.server.id}`);
}

export function attachVolume(context: Context): Job {
  const { cloud, body } = context;
  const server = getServer(context);
  const { datacenter } = server;
  const existing = findExistingVolume(datacenter, body);
  const volume = existing ?? addVolume(cloud, datacenter, parseVolume(cloud, datacenter, body));
  const creates = existing ? [] : [volume];
  const isPrimary = !existing && volume.properties.bootOrder === "PRIMARY";
  return buildUpdateJob(
    context,
    volume,
    {},
    {
      locks: [server],
      creates,
      seconds: cloud.settings.durations.attach + (existing ? 0 : getCreateSeconds(cloud, volume)),
      check: () => {
        if (server.isDeleted) throw ApiError.createNotFound();
        checkAttachable(volume);
        checkDevices([...server.volumes, volume], countNics(server));
      },
      checkCapacity: () => checkProvisioning(cloud, creates),
      onAccepted: () => {
        volume.pendingServer = server;
      },
      getDisruption: () =>
        (isPrimary ? getBootSwitchDisruption(cloud, server, volume) : undefined) ??
        getHotPlugDisruption(server, "discVirtioHotPlug", "volume"),
      apply: () => {
        recordSsdOperations(cloud, creates);
        attachToServer(cloud, server, volume);
        if (isPrimary) setBootVolume(server, volume);
      },
      onFailure: () => {
        volume.pendingServer = undefined;
        if (!existing) deleteResource(cloud, volume);
      },
    },
  );
}

export function getAttachedVolume(context: Context): Volume {
  const server = getServer(context);
  const volume = getVolume(context);
  const isAttaching = context.method !== "GET" && volume.pendingServer === server;
  if (volume.server !== server && !isAttaching) throw ApiError.createNotFound();
  return volume;
}

export function detachVolume(context: Context): Job {
  const server = getServer(context);
  const volume = getAttachedVolume(context);
  assertNotDas(volume, "detached");
  return buildDeleteJob(context, volume, {
    locks: [server],
    seconds: context.cloud.settings.durations.attach,
    check: () => {
      if (volume.server !== server) throw ApiError.createNotFound();
    },
    getDisruption: () => getDetachDisruption(volume),
    apply: () => detachFromServer(context.cloud, volume),
  });
}

function getDetachDisruption(volume: Volume): Disruption | undefined {
  const { server } = volume;
  if (server?.running && [server.running.volume, server.bootVolume].includes(volume))
    return { server, cause: "bootVolume", removesBootDevice: server.bootVolume === volume };
  return getHotPlugDisruption(server, "discVirtioHotUnplug", "volume");
}
