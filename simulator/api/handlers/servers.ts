import type { Disruption, Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { deleteResource } from "../../state/deletion";
import { setBootVolume } from "../../state/devices";
import type { Server, Volume } from "../../state/model";
import { checkFailoverMaster } from "../../state/network";
import { checkCompute, checkCpuLimits, recordSsdOperations } from "../../state/quota";
import { buildDeleteJob, buildUpdateJob, type Context, getServer } from "../context";
import { ApiError } from "../errors";
import type { Input } from "../schemas";
import { assertUnchanged, parseUpdate } from "../validation";
import { checkCubeInput, isCube, isDas } from "./cubes";
import { checkServerInput } from "./server-creation";
import { getBootSwitchDisruption } from "./volumes";

const hotPlugRam = { min: 1024, max: 240 * 1024 };
const maxHotPlugCoresOnWindows = 8;

export function updateServer(context: Context): Job {
  const { cloud } = context;
  const { durations, unknowns } = cloud.settings;
  const server = getServer(context);
  const { properties } = server;
  const {
    changes: { bootVolume: bootVolumeReference, ...changes },
    nulls,
  } = parseUpdate("server", context);
  if (changes.cpuFamily === "") delete changes.cpuFamily;
  if (isCube(server)) checkCubeInput(changes);
  checkServerInput(context, changes, properties.type);
  assertUnchanged(properties, changes, ["type", "templateUuid", "placementGroupId"]);
  if (unknowns.zoneChange === "refused") assertUnchanged(properties, changes, ["availabilityZone"]);
  const getDesiredBootVolume = (): Volume | undefined => {
    if (bootVolumeReference) return [...server.volumes].find(({ id }) => id === bootVolumeReference.id);
    return nulls.includes("bootVolume") ? undefined : server.bootVolume;
  };
  const switchesBootVolume = (): boolean => getDesiredBootVolume() !== server.bootVolume;
  const changesSize = (): boolean =>
    changesProperty(server, changes, "cores") || changesProperty(server, changes, "ram");
  return buildUpdateJob(context, server, changes, {
    seconds: () => {
      if (switchesBootVolume() && server.vmState === "RUNNING") return durations.reboot;
      return changesSize() ? durations.resize : durations.other;
    },
    check: () => {
      if (bootVolumeReference && !getDesiredBootVolume())
        throw ApiError.createInvalidProperty(
          "bootVolume",
          `Volume ${bootVolumeReference.id} is not attached to the server`,
        );
    },
    checkCapacity: () => {
      checkCompute(cloud, { ...properties, ...changes }, properties);
      checkCpuLimits(server.datacenter.properties.location, { ...properties, ...changes });
    },
    getDisruption: () =>
      (switchesBootVolume() ? getBootSwitchDisruption(cloud, server, getDesiredBootVolume()) : undefined) ??
      getRebootDisruption(cloud, server, changes),
    apply: () => {
      if (switchesBootVolume()) setBootVolume(server, getDesiredBootVolume());
      Object.assign(properties, changes);
    },
  });
}

function changesProperty({ properties }: Server, changes: Input<"server">, key: keyof Input<"server">): boolean {
  return changes[key] !== undefined && changes[key] !== (properties[key] ?? false);
}

function getRebootDisruption(cloud: Cloud, server: Server, changes: Input<"server">): Disruption | undefined {
  if (!server.running) return undefined;
  const disk = server.running.volume.properties;
  const current = server.properties;
  const { cores = current.cores, ram = current.ram } = changes;
  const isWindows = disk.licenceType?.startsWith("WINDOWS");
  const canHotPlugCores = cores > current.cores && disk.cpuHotPlug && !(isWindows && cores > maxHotPlugCoresOnWindows);
  const canHotPlugRam =
    ram > current.ram && disk.ramHotPlug && !isWindows && current.ram >= hotPlugRam.min && ram <= hotPlugRam.max;
  if ((cores !== current.cores && !canHotPlugCores) || (ram !== current.ram && !canHotPlugRam))
    return { server, cause: "resize" };
  const rebootKeys: (keyof Input<"server">)[] = ["cpuFamily", "nicMultiQueue", "availabilityZone"];
  if (cloud.settings.unknowns.renameReboots) rebootKeys.push("name", "hostname");
  return rebootKeys.some((key) => changesProperty(server, changes, key)) ? { server, cause: "reconfigure" } : undefined;
}

export function deleteServer(context: Context): Job {
  const { cloud } = context;
  const server = getServer(context);
  return buildDeleteJob(context, server, {
    locks: [...server.volumes],
    check: () => {
      for (const nic of server.nics.values()) checkFailoverMaster(nic, []);
    },
    getDisruption: () => ({ server, cause: "delete" }),
    apply: () => {
      const volumes = [...server.volumes].filter((volume) => context.query.deleteVolumes === "true" || isDas(volume));
      for (const resource of [...volumes, server]) deleteResource(cloud, resource);
      recordSsdOperations(cloud, volumes);
    },
  });
}
