import type { Job } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { deleteResource } from "../../state/deletion";
import { attachToServer, checkDevices, setBootVolume } from "../../state/devices";
import { getCpuArchitectures } from "../../state/locations";
import type { Nic, Server, Template, Volume } from "../../state/model";
import { connectNic } from "../../state/network";
import { bootServer, delayVmState, getServerIdentity } from "../../state/power";
import { checkCompute, checkCpuLimits, recordSsdOperations } from "../../state/quota";
import { recordVolumeSource } from "../../state/snapshots";
import { buildCreateJob, type Context, getDatacenter, getUnknowns } from "../context";
import { ApiError } from "../errors";
import type { Input } from "../schemas";
import { getNestedItems, parseProperties } from "../validation";
import { parseCubeTemplate } from "./cubes";
import { addNic, checkNewNic, parseNic } from "./nics";
import { addVolume, checkProvisioning, getCreateSeconds, parseVolume, type VolumeInput } from "./volume-creation";
import { checkAttachable, findExistingVolume } from "./volumes";

export function checkServerInput(context: Context, input: Input<"server">, type: string | undefined): void {
  const { cpuFamily, bootCdrom, nicMultiQueue } = input;
  if (type === "GPU") throw ApiError.createInvalidProperty("type", "The simulator has no GPU templates");
  if (bootCdrom) throw ApiError.createInvalidProperty("bootCdrom", "The simulator attaches no CD-ROMs");
  if (nicMultiQueue !== undefined && !getUnknowns(context).multiQueueFeature) {
    throw ApiError.createInvalidProperty("nicMultiQueue", "The feature is not enabled for this contract");
  }
  if (!cpuFamily) return;
  if (type === "VCPU") throw ApiError.createInvalidProperty("cpuFamily", "Attribute must not be set for VCPU servers");
  const { location } = getDatacenter(context).properties;
  if (!getCpuArchitectures(location).some((cpu) => cpu.cpuFamily === cpuFamily)) {
    throw ApiError.createInvalidProperty("cpuFamily", `CPU family '${cpuFamily}' is not available in ${location}`);
  }
}

function parseServer(context: Context, template: Template | undefined): Server["properties"] {
  const input = template
    ? { ...parseProperties("server", context.body), cores: template.properties.cores, ram: template.properties.ram }
    : parseProperties("server", context.body, ["cores", "ram"]);
  checkServerInput(context, input, input.type);
  const [defaultCpu] = getCpuArchitectures(getDatacenter(context).properties.location);
  const cpuFamily = input.type === "VCPU" ? undefined : input.cpuFamily || defaultCpu?.cpuFamily;
  return { type: "ENTERPRISE", availabilityZone: "AUTO", ...input, cpuFamily };
}

function parseNestedVolumes(context: Context, template: Template | undefined): (Volume | VolumeInput)[] {
  const datacenter = getDatacenter(context);
  const volumes = getNestedItems(context.body, "volumes").map(
    (item) => findExistingVolume(datacenter, item) ?? parseVolume(context.cloud, datacenter, item, template),
  );
  const newVolumes = volumes.filter((volume) => !("id" in volume));
  const isMixed = newVolumes.length < volumes.length && newVolumes.some(hasBootOrder("PRIMARY"));
  const { mixedNestedCreate } = getUnknowns(context);
  if (!isMixed || mixedNestedCreate === "accepted") return volumes;
  if (mixedNestedCreate === "refused") {
    throw ApiError.createInvalidProperty("bootOrder", "A new PRIMARY volume cannot be combined with volumes by id");
  }
  for (const volume of newVolumes) volume.properties.bootOrder = "NONE";
  return volumes;
}

export function createServer(context: Context): Job {
  const { cloud, body } = context;
  const { durations } = cloud.settings;
  const datacenter = getDatacenter(context);
  const template = parseCubeTemplate(cloud, body);
  const { bootVolume: bootVolumeReference, ...properties } = parseServer(context, template);
  const volumeInputs = parseNestedVolumes(context, template);
  const nicInputs = getNestedItems(body, "nics").map(parseNic);
  if (nicInputs.length === 0 && getUnknowns(context).implicitNic) nicInputs.push({ properties: { lan: 1 }, rules: [] });
  const defaultGroup = datacenter.securityGroups.get(datacenter.properties.defaultSecurityGroupId ?? "");

  const server = cloud.addResource(datacenter.servers, `${datacenter.path}/servers`, {
    type: "server",
    properties,
    datacenter,
    vmState: "NOSTATE",
    volumes: new Set(),
    nics: new Map(),
    securityGroups: defaultGroup ? [defaultGroup] : [],
    boots: 0,
    vmStateLagCount: 0,
  });
  const volumes = volumeInputs.map((item) => ("id" in item ? (item as Volume) : addVolume(cloud, datacenter, item)));
  const newVolumes = volumes.filter((volume) => !volumeInputs.includes(volume));
  const nics = nicInputs.map((item) => addNic(cloud, server, item));
  const rules = nics.flatMap((nic) => [...nic.rules.values()]);
  const maxCreateSeconds = Math.max(
    durations.createServer,
    nics.length > 0 ? durations.createNic : 0,
    ...newVolumes.map((volume) => getCreateSeconds(cloud, volume)),
  );
  const creates = [server, ...newVolumes, ...nics, ...rules];
  const checkRequest = (): void => {
    if (new Set(volumes).size < volumes.length) throw ApiError.createVdcError("A volume is listed twice");
    for (const volume of volumes) checkAttachable(volume);
    checkDevices(volumes, nics.length);
    checkBootOrder(volumes, newVolumes, bootVolumeReference?.id);
    checkNics(cloud, nics);
  };
  const attachVolumes = (): void => {
    const bootVolume =
      volumes.find((volume) => volume.id === bootVolumeReference?.id) ?? newVolumes.find(hasBootOrder("PRIMARY"));
    const hasNonBootVolume = newVolumes.some(hasBootOrder("NONE"));
    recordSsdOperations(cloud, newVolumes);
    cloud.record.addEvent({ type: "serverCreated", ...getServerIdentity(server) });
    for (const volume of volumes) attachToServer(cloud, server, volume);
    if (bootVolume || hasNonBootVolume) setBootVolume(server, bootVolume);
    else if (volumes.length === 1) server.bootVolume = volumes[0];
  };
  return buildCreateJob(context, server, {
    creates,
    locks: volumes,
    seconds: maxCreateSeconds + durations.attach * volumes.length,
    check: checkRequest,
    checkCapacity: () => {
      checkCompute(cloud, server.properties);
      checkCpuLimits(datacenter.properties.location, server.properties);
      checkProvisioning(cloud, newVolumes);
    },
    onAccepted: () => {
      for (const volume of volumes) volume.pendingServer = server;
    },
    apply: () => {
      attachVolumes();
      for (const nic of nics) connectNic(cloud, nic);
      server.vmState = server.bootVolume ? "RUNNING" : cloud.settings.unknowns.disklessVmState;
      delayVmState(cloud, server);
      bootServer(cloud, server);
    },
    onFailure: () => {
      for (const volume of volumes) volume.pendingServer = undefined;
      const remainingResources = getResourcesAfterFailure(cloud, server, volumes, newVolumes);
      for (const resource of creates) {
        if (remainingResources.includes(resource as Volume)) resource.pending = false;
        else deleteResource(cloud, resource);
        if (resource.type === "volume" && !resource.isDeleted) recordVolumeSource(cloud, resource);
      }
      if (server.isDeleted) return;
      server.vmState = "SHUTOFF";
      attachVolumes();
    },
  });
}

/** The resources that a failed request leaves, according to `unknowns.nestedFailure`. */
function getResourcesAfterFailure(
  cloud: Cloud,
  server: Server,
  volumes: Volume[],
  newVolumes: Volume[],
): (Server | Volume)[] {
  const { nestedFailure } = cloud.settings.unknowns;
  if (nestedFailure === "rolledBack" || server.isDeleted || volumes.length + server.nics.size === 0) return [];
  const areAttachable = volumes.every((volume) => !volume.isDeleted && !volume.server);
  return nestedFailure === "partial" && areAttachable ? [server, ...newVolumes] : newVolumes;
}

function hasBootOrder(bootOrder: string): (volume: VolumeInput) => boolean {
  return (volume) => volume.properties.bootOrder === bootOrder;
}

/** Only `newVolumes` are checked: a volume referenced by id has no `bootOrder` in the request. */
function checkBootOrder(volumes: Volume[], newVolumes: Volume[], bootVolumeId: string | undefined): void {
  if (bootVolumeId && !volumes.some(({ id }) => id === bootVolumeId)) {
    throw ApiError.createInvalidProperty("bootVolume", `Volume ${bootVolumeId} is not attached to the server`);
  }
  const autoCount = newVolumes.filter(hasBootOrder("AUTO")).length;
  if (newVolumes.filter(hasBootOrder("PRIMARY")).length > 1 || (autoCount > 0 && autoCount < newVolumes.length)) {
    throw ApiError.createInvalidProperty(
      "bootOrder",
      "One volume may be PRIMARY with all others NONE, or all must be AUTO",
    );
  }
}

function checkNics(cloud: Cloud, nics: Nic[]): void {
  for (const nic of nics) checkNewNic(cloud, nic);
  const addresses = nics.flatMap(({ properties }) => properties.ips.map((ip) => `${ip} on LAN ${properties.lan}`));
  const duplicate = addresses.find((address, index) => addresses.indexOf(address) < index);
  if (duplicate) throw ApiError.createVdcError(`IP ${duplicate} is used twice`);
}
