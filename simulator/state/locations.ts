export const defaultLocation = "de/fra";

export interface CpuArchitecture {
  cpuFamily: string;
  maxCores: number;
  maxRam: number;
  vendor: string;
}

interface Location {
  name: string;
  /** The parent location, which holds this location's images and IP blocks. */
  metroRegion?: string;
  /** The first is the default. Which location offers which CPU family is an assumption. */
  cpuArchitecture: CpuArchitecture[];
}

function defineCpus(...cpuFamilies: string[]): CpuArchitecture[] {
  return cpuFamilies.map((cpuFamily) => ({
    cpuFamily,
    maxCores: 62,
    maxRam: 512 * 1024,
    vendor: cpuFamily.startsWith("AMD") ? "AuthenticAMD" : "GenuineIntel",
  }));
}

export const locations: Record<string, Location> = {
  "de/fra": {
    name: "frankfurt",
    cpuArchitecture: defineCpus("INTEL_SKYLAKE", "INTEL_ICELAKE", "INTEL_XEON", "AMD_EPYC"),
  },
  "de/fra/2": {
    name: "frankfurt-east",
    metroRegion: "de/fra",
    cpuArchitecture: defineCpus("INTEL_ICELAKE", "AMD_EPYC"),
  },
  "de/txl": { name: "berlin", cpuArchitecture: defineCpus("INTEL_SKYLAKE", "INTEL_ICELAKE", "AMD_EPYC") },
  "gb/lhr": { name: "london", cpuArchitecture: defineCpus("INTEL_SKYLAKE", "INTEL_ICELAKE") },
  "us/las": { name: "lasvegas", cpuArchitecture: defineCpus("INTEL_XEON", "AMD_EPYC") },
};

export function getCpuArchitectures(location: string): CpuArchitecture[] {
  return locations[location]?.cpuArchitecture ?? [];
}

/** The location in which a datacenter in `location` reserves its IP blocks. */
export function getMetroRegion(location: string): string {
  return locations[location]?.metroRegion ?? location;
}

/** Whether a datacenter in `location` can use a resource stored in `origin`. */
export function isAvailableIn(location: string, origin: string): boolean {
  return origin === location || origin === getMetroRegion(location);
}
