import { ApiError } from "../api/errors";
import type { Quota } from "../options";
import type { Cloud } from "./cloud";
import { getCpuArchitectures } from "./locations";
import type { Resource, Snapshot, Volume } from "./model";

const churnWindowSeconds = 600;

export function getUsage(cloud: Cloud): Record<"cores" | "ram" | "hdd" | "ssd" | "das" | "ips", number> {
  const servers = cloud.listServers();
  const volumesByKind = Object.groupBy(cloud.listVolumes(), getStorageKind);
  const sumMegabytes = (resources: (Volume | Snapshot)[] = []): number =>
    sumProvisioned(resources, ({ properties }) => properties.size * 1024);
  return {
    cores: sumProvisioned(servers, ({ properties }) => properties.cores),
    ram: sumProvisioned(servers, ({ properties }) => properties.ram),
    hdd: sumMegabytes(volumesByKind.hdd) + sumMegabytes([...cloud.snapshots.values()]),
    ssd: sumMegabytes(volumesByKind.ssd),
    das: sumMegabytes(volumesByKind.das),
    ips: sumProvisioned([...cloud.ipBlocks.values()], ({ properties }) => properties.size),
  };
}

function getStorageKind(volume: Volume): "hdd" | "ssd" | "das" {
  if (isSsd(volume)) return "ssd";
  return volume.properties.type === "DAS" ? "das" : "hdd";
}

export function isSsd(volume: Volume): boolean {
  return volume.properties.type.startsWith("SSD");
}

export function checkLimit(cloud: Cloud, limit: keyof Quota, requested: number): void {
  const allowed = cloud.settings.quota[limit];
  if (requested > allowed) {
    throw ApiError.createVdcError(
      `The contract's limit ${limit} of ${allowed} would be exceeded: ${requested} needed`,
      "5-1051",
    );
  }
}

interface Size {
  cores: number;
  ram: number;
}

export function checkCompute(cloud: Cloud, requested: Size, current: Size = { cores: 0, ram: 0 }): void {
  for (const key of ["cores", "ram"] as const) {
    if (requested[key] <= current[key]) continue;
    checkLimit(cloud, `${key}PerServer`, requested[key]);
    checkLimit(cloud, `${key}PerContract`, getUsage(cloud)[key] + requested[key] - current[key]);
  }
}

/** A VCPU server has no CPU family, and only the contract limits its size. */
export function checkCpuLimits(location: string, { cpuFamily, cores, ram }: Size & { cpuFamily?: string }): void {
  const cpu = getCpuArchitectures(location).find((candidate) => candidate.cpuFamily === cpuFamily);
  if (!cpu || (cores <= cpu.maxCores && ram <= cpu.maxRam)) return;
  throw ApiError.createVdcError(`${cpuFamily} allows at most ${cpu.maxCores} cores and ${cpu.maxRam} MB of RAM`);
}

export function checkGrowth(cloud: Cloud, volume: Volume, size: number): void {
  const kind = getStorageKind(volume);
  if (kind === "das" || size <= volume.properties.size) return;
  checkLimit(cloud, `${kind}LimitPerVolume`, size * 1024);
  checkLimit(cloud, `${kind}LimitPerContract`, getUsage(cloud)[kind] + (size - volume.properties.size) * 1024);
}

export function checkNewVolumes(cloud: Cloud, volumes: Volume[]): void {
  if (volumes.length === 0) return;
  const usage = getUsage(cloud);
  for (const volume of volumes) {
    const kind = getStorageKind(volume);
    if (kind === "das") continue;
    usage[kind] += volume.properties.size * 1024;
    checkLimit(cloud, `${kind}LimitPerVolume`, volume.properties.size * 1024);
    checkLimit(cloud, `${kind}LimitPerContract`, usage[kind]);
  }
  const limit = cloud.settings.unknowns.ssdChurnLimit;
  const addedCount = volumes.filter(isSsd).length;
  if (limit === null || addedCount === 0) return;
  if (
    cloud.ssdOperationTimes.filter((time) => time > cloud.clock.now - churnWindowSeconds).length + addedCount >
    limit
  ) {
    throw ApiError.createVdcError(
      "Storage creation on SSD failed due to too many recent create and delete operations. Please contact support.",
      "5-1091",
    );
  }
}

export function recordSsdOperations(cloud: Cloud, volumes: Volume[]): void {
  cloud.ssdOperationTimes.push(...volumes.filter(isSsd).map(() => cloud.clock.now));
}

function sumProvisioned<R extends Resource>(resources: R[], getAmount: (resource: R) => number): number {
  return resources.reduce((sum, resource) => sum + (resource.pending ? 0 : getAmount(resource)), 0);
}
