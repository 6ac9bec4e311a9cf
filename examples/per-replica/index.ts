// Three workers that differ. The last is larger and makes backups, and config stops, restarts or rebuilds worker 1:
//   pulumi config set restart "new kernel" && pulumi up
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const config = new pulumi.Config();

function buildUserData(role: string): string {
  return `
    #cloud-config
    write_files:
      - { path: /etc/default/worker, content: "ROLE=${role} ZONE=__ZONE__" }
  `;
}

const workers = new ServerSet("worker", {
  datacenterId: config.require("datacenterId"),
  replicas: 3,
  server: { cores: 2, ram: 4096, labels: { team: "search" } },
  bootVolume: {
    image: "ubuntu:24.04",
    size: 20,
    sshKeys: [config.require("sshKey")],
    userData: buildUserData("worker"),
  },
  dataVolumes: [{ name: "cache", size: 50, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
  nics: [
    { name: "data", lan: 1, firewallRules: [{ name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 }] },
  ],
  substitutions: [{ key: "__ZONE__", type: "zone" }],
  healthCheck: { tcp: { port: 22 } },
  replicaOverrides: {
    1: {
      state: config.getBoolean("stopOne") ? "stopped" : undefined,
      restart: config.get("restart"),
      rebuild: config.get("rebuild"),
    },
    2: {
      server: { ram: 16384, availabilityZone: "ZONE_2", labels: { role: "backup" } },
      bootVolume: { userData: buildUserData("backup") },
    },
  },
  state: config.getBoolean("stopAll") ? "stopped" : "running",
  keepOnDelete: config.getBoolean("keepOnDelete"),
  observeOnly: config.getBoolean("observeOnly"),
});

export const replicas = workers.replicas;
