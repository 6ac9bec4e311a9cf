import type { ResourceLimits } from "@ionos-cloud/sdk-nodejs";
import type { SetSnapshot } from "../../model/snapshot";
import { findDataVolume } from "../../state/tags";
import { listDesiredIpBlocks } from "../desired";
import type { SetPlan } from "../set-plan";
import { listVolumesToSnapshot } from "../volume-snapshots";

/** What a run adds at its peak, when old and new resources coexist. RAM is in MB, storage in GB. */
export interface Growth {
  cores: number;
  ram: number;
  hdd: number;
  ssd: number;
  addresses: number;
  largestHdd: number;
  largestSsd: number;
}

export function computeGrowth(snapshot: SetSnapshot, { replicas }: SetPlan): Growth | undefined {
  const addresses = listDesiredIpBlocks(snapshot).filter((name) => !snapshot.network.managedIpBlocks.has(name)).length;
  const largest = { largestHdd: 0, largestSsd: 0 };
  const growth = { cores: 0, ram: 0, hdd: 0, ssd: 0, addresses, ...largest };
  const addStorage = ({ type, size = 0 }: { type: string; size?: number }, present = 0): void => {
    if (size <= present) return;
    const [total, single] = type === "HDD" ? (["hdd", "largestHdd"] as const) : (["ssd", "largestSsd"] as const);
    growth[total] += size - present;
    growth[single] = Math.max(growth[single], size);
  };
  for (const { diff } of replicas.filter(({ deferral }) => !deferral)) {
    const { desired, observed, targetServer, bootVolume } = diff;
    for (const name of listVolumesToSnapshot(diff)) growth.hdd += findDataVolume(observed, name)?.size ?? 0;
    growth.cores += Math.max(0, (desired.server.cores ?? 0) - (targetServer?.cores ?? 0));
    growth.ram += Math.max(0, (desired.server.ram ?? 0) - (targetServer?.ram ?? 0));
    addStorage(desired.bootVolume, bootVolume?.size);
    for (const volume of desired.dataVolumes) addStorage(volume, findDataVolume(observed, volume.name)?.size);
  }
  return growth.cores + growth.ram + growth.hdd + growth.ssd + addresses > 0 ? growth : undefined;
}

export function listQuotaWarnings(growth: Growth, limits: ResourceLimits): string[] {
  const rows: [unit: string, needed: number, available: number][] = [
    ["cores", growth.cores, limits.coresPerContract - limits.coresProvisioned],
    ["MB of RAM", growth.ram, limits.ramPerContract - limits.ramProvisioned],
    ["GB of HDD", growth.hdd, (limits.hddLimitPerContract - limits.hddVolumeProvisioned) / 1024],
    ["GB of SSD", growth.ssd, (limits.ssdLimitPerContract - limits.ssdVolumeProvisioned) / 1024],
    ["reserved addresses", growth.addresses, limits.reservableIps - limits.reservedIpsOnContract],
    ["GB in one HDD", growth.largestHdd, limits.hddLimitPerVolume / 1024],
    ["GB in one SSD", growth.largestSsd, limits.ssdLimitPerVolume / 1024],
  ];
  return rows
    .filter(([, needed, available]) => needed > Math.max(0, available))
    .map(
      ([unit, needed, available]) =>
        `The contract's quota is too small for this change: it needs ${needed} ${unit}, and allows ${Math.max(0, Math.floor(available))}. Free some, or ask IONOS for more.`,
    );
}
