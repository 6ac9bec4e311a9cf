// Resources that are created out of band, as by another tool.
import { imageIds, type ServerView } from "../../simulator";
import { OPEN_PORT, SSH_KEY } from "./args";
import type { AnyFixture } from "./fixture";

export interface AdoptableServer {
  zone?: string;
  ram?: number;
  bootVolumeName?: string;
  image?: string;
  nics?: { name: string; lan: number; rules?: any[] }[];
  /** Sizes by name. */
  dataVolumes?: Record<string, number>;
}

/** Returns the server's id. By default the server matches replica 0 of `buildSetArgs`. */
export function createAdoptableServer(
  { sim, datacenterId }: AnyFixture,
  name: string,
  server: AdoptableServer = {},
): string {
  const { zone = "ZONE_1", ram = 4096, bootVolumeName = "system", image = imageIds.ubuntu2204 } = server;
  const { nics = [{ name: "", lan: 2, rules: [OPEN_PORT] }], dataVolumes = {} } = server;
  const volumes = [
    { name: bootVolumeName, size: 20, image, sshKeys: [SSH_KEY], bootOrder: "PRIMARY" },
    ...Object.entries(dataVolumes).map(([name, size]) => ({ name, size, licenceType: "UNKNOWN", bootOrder: "NONE" })),
  ];
  return sim.byHand("POST", `/datacenters/${datacenterId}/servers`, {
    properties: { name, cores: 2, ram, availabilityZone: zone },
    entities: {
      volumes: {
        items: volumes.map((volume) => ({ properties: { type: "SSD Standard", availabilityZone: zone, ...volume } })),
      },
      nics: {
        items: nics.map(({ rules = [], ...nic }) => ({
          properties: { ...nic, dhcp: true, firewallActive: rules.length > 0 },
          entities: { firewallrules: { items: rules.map((properties) => ({ properties })) } },
        })),
      },
    },
  }).id;
}

/** A server named "unmanaged", with one NIC and no volume. */
export function createUnmanagedServer({ sim, datacenterId }: AnyFixture, nic: { lan: number; ips?: string[] }) {
  const { id } = sim.byHand("POST", `/datacenters/${datacenterId}/servers`, {
    properties: { name: "unmanaged", cores: 1, ram: 1024 },
    entities: { nics: { items: [{ properties: { name: "unmanaged", ...nic } }] } },
  });
  const server = sim.servers().find((candidate) => candidate.id === id) as ServerView;
  return { server, nic: server.nics[0] };
}

/** Returns the addresses of a new IP block named "unmanaged". */
export function reserveIps({ sim }: AnyFixture, size: number, location = "de/fra"): string[] {
  return sim.byHand<any>("POST", "/ipblocks", { properties: { name: "unmanaged", location, size } }).properties.ips;
}
