import { BootVolume, Nic, Server } from "../../../index";
import { OPEN_PORT, SSH_KEY } from "../../support/args";
import type { Fixture } from "../../support/fixture";
import type { Program } from "../../support/stack";

/** The server "web" with a NIC on the public LAN and a boot volume. `false` omits a resource. */
export function buildMachineProgram({ datacenterId }: Fixture, overrides: any = {}): Program {
  return () => {
    const server = new Server("web", { datacenterId, cores: 2, ram: 4096, ...overrides.server });
    const target = { datacenterId, serverId: server.id };
    const nic =
      overrides.nic === false
        ? undefined
        : new Nic("web-nic", { ...target, lan: 1, firewallRules: [OPEN_PORT], ...overrides.nic });
    const source = { image: "ubuntu:22.04", size: 20, sshKeys: [SSH_KEY] };
    const boot =
      overrides.boot === false ? undefined : new BootVolume("web-boot", { ...target, ...source, ...overrides.boot });
    return { serverId: server.id, volumeId: boot?.id, serverIps: boot?.serverIps, ips: nic?.ips, mac: nic?.mac };
  };
}

export function getOnlyServer({ sim }: Fixture) {
  const servers = sim.servers();
  if (servers.length !== 1) throw new Error(`Expected 1 server, got ${servers.length}`);
  return servers[0];
}

/** Volumes that were detached or deleted while a guest ran from them. */
export function listRunningVolumeRemovals({ sim }: Fixture) {
  return sim.events.filter((event) => "runningFrom" in event && event.runningFrom);
}
