import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const config = new pulumi.Config();
const port = config.getNumber("sshPort") ?? 22;

const db = new ServerSet("db", {
  datacenterId: config.require("datacenterId"),
  replicas: 2,
  server: { cores: 2, ram: 4096 },
  bootVolume: { image: config.get("image") ?? "ubuntu:24.04", size: 20, sshKeys: [config.require("sshKey")] },
  nics: [
    {
      name: "data",
      lan: 1,
      firewallRules: [{ name: "ssh", protocol: "TCP", portRangeStart: port, portRangeEnd: port }],
    },
  ],
  healthCheck: { tcp: { port } },
});

export const active = db.active;
export const replicas = db.replicas;
