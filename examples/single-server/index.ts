import * as pulumi from "@pulumi/pulumi";
import { BootVolume, Nic, Server } from "pulumi-ionos-serverset";

const config = new pulumi.Config();
const datacenterId = config.require("datacenterId");

const server = new Server("bastion", { datacenterId, cores: 1, ram: 2048 });

// Declared before the boot volume, so the guest's first boot finds it.
new Nic("bastion-public", {
  datacenterId,
  serverId: server.id,
  lan: 1,
  firewallRules: [{ name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 }],
});

const boot = new BootVolume("bastion-boot", {
  datacenterId,
  serverId: server.id,
  image: config.get("image") ?? "ubuntu:24.04",
  size: 20,
  sshKeys: [config.require("sshKey")],
});

export const ips = boot.serverIps;
