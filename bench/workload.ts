import { ServerSet, type ServerSetArgs } from "../index";
import { imageIds, type Simulator } from "../simulator";
import type { BootVolumeSettings } from "../spec/machine";
import type { BenchEnvironment, Workload } from "./job";

export const PASSWORD = "benchmark1234";
export const USER_DATA = "#cloud-config\npackages: [nginx]\n";
export const OPEN_PORTS = { ssh: 22, https: 443 } as const;
export const RULES = Object.entries(OPEN_PORTS).map(
  ([name, port]) => ({ name, protocol: "TCP", portRangeStart: port, portRangeEnd: port }) as const,
);
export const FRONT = { name: "front", lan: 1, firewallRules: RULES };
export const BACK = { name: "back", lan: 2, firewallActive: false };
export const NEW_IMAGE = { image: imageIds.ubuntu2404 };

export function generateList<T>(count: number, make: (i: number) => T): T[] {
  return Array.from({ length: count }, (_, i) => make(i));
}

export function createWorkload(replicas: number): Workload {
  return { replicas, image: imageIds.ubuntu2204, ram: 4096 };
}

export function getBootVolume(image: string, userData: string = USER_DATA): BootVolumeSettings {
  return { image, size: 20, type: "SSD Standard", imagePassword: PASSWORD, userData };
}

export function buildWorkloadArgs(
  { replicas, image, ram }: Workload,
  { datacenterId }: BenchEnvironment,
): ServerSetArgs {
  return {
    datacenterId,
    replicas,
    server: { cores: 2, ram },
    bootVolume: getBootVolume(image),
    nics: [FRONT, BACK],
    // The peers wait for no guest either.
    updatePolicy: { minReadySeconds: 0 },
  };
}

export type Extras =
  Partial<ServerSetArgs> | ((environment: BenchEnvironment, workload: Workload) => Promise<Partial<ServerSetArgs>>);

/** The workload with more arguments, in one set or in several. */
export function withExtras(workload: Workload, extras: Extras, names: readonly string[] = ["web"]): Workload {
  const program: Workload["program"] = async (environment) => {
    const args = {
      ...buildWorkloadArgs(workload, environment),
      ...(typeof extras === "function" ? await extras(environment, workload) : extras),
    };
    return (): void => {
      for (const name of names) new ServerSet(name, args);
    };
  };
  return { ...workload, program };
}

/** Whether the cloud holds this plain workload, running, and nothing else. */
export function isInCloud(sim: Simulator, { replicas, image, ram }: Workload): boolean {
  const servers = sim.servers();
  const isWhole = servers.every(
    (server) =>
      server.properties.ram === ram &&
      server.nics.length === 2 &&
      server.nics.flatMap((nic) => nic.rules).length === RULES.length &&
      server.volumes.find(({ id }) => id === server.runningVolumeId)?.image === image,
  );
  return isWhole && sim.pending === 0 && servers.length === replicas && sim.volumes().length === replicas;
}
