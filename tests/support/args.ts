// The default arguments of the set under test, and common overrides.
import type { ServerSetArgs } from "../../index";
import type { Simulator } from "../../simulator";

export const PORT = 5432;
export const SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleExampleExampleExampleExampleExample test";
export const OPEN_PORT = { name: "pg", protocol: "TCP", portRangeStart: PORT, portRangeEnd: PORT } as const;

export const OLD_IMAGE_NAME = "ubuntu-22.04";
export const NEW_IMAGE_NAME = "ubuntu-24.04";
export const BAD_IMAGE_NAME = "debian-12";

export const NEW_IMAGE = { bootVolume: { image: "ubuntu:24.04" } };
/** In a fixture, a guest that boots this image never becomes ready. */
export const BAD_IMAGE = { bootVolume: { image: "debian:12" } };
export const DATA_VOLUME = { dataVolumes: [{ name: "pgdata", size: 10 }] };
export const SWAPPED_ZONES = { zones: ["ZONE_2", "ZONE_1"] };
/** For commands in which the test decides when a guest is ready. */
export const LONG_READY_TIMEOUT = { timeouts: { readySeconds: 200 } };

/** Two replicas on the private LAN, with short timeouts. `server`, `bootVolume` and `timeouts` merge one level deep. */
export function buildSetArgs(datacenterId: string, overrides: any = {}): ServerSetArgs {
  const defaults: any = {
    datacenterId,
    replicas: 2,
    server: { cores: 2, ram: 4096 },
    bootVolume: { image: "ubuntu:22.04", size: 20, sshKeys: [SSH_KEY] },
    nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT] }],
    healthCheck: { tcp: { port: PORT }, intervalSeconds: 0.02 },
    timeouts: { readySeconds: 2, blockedSeconds: 0 },
  };
  const merged = ["server", "bootVolume", "timeouts"].map((key) => [key, { ...defaults[key], ...overrides[key] }]);
  return { ...defaults, ...overrides, ...Object.fromEntries(merged) };
}

export function buildFixedIpArgs({ sim }: { sim: Simulator }, replicaCount: number) {
  const ips = Array.from({ length: replicaCount }, (_, index) => `${sim.addressPrefix}.1.${10 + index}`);
  return { nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT], ips }] };
}

export const DATA_NIC_WITH_RULE = { name: "data", lan: 2, firewallRules: [OPEN_PORT] };
export const ALL_CHILDREN = {
  lans: [{ name: "front", public: true }],
  nics: [DATA_NIC_WITH_RULE, { name: "wan", lan: "front", reservePublicIp: true, floatingIp: "AUTO" }],
  dataVolumes: [{ name: "scratch", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
};
