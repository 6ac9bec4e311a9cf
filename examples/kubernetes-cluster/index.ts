import * as pulumi from "@pulumi/pulumi";
import { KubernetesCluster, ServerSet } from "pulumi-ionos-serverset";

const config = new pulumi.Config();
const datacenterId = config.require("datacenterId");

const cluster = new KubernetesCluster("control", {
  k8sVersion: "1.33",
  maintenanceWindow: { dayOfTheWeek: "Sunday", time: "03:00" },
  // It must include the machine that runs Pulumi, and the replicas if they write the identity ConfigMap.
  apiSubnetAllowList: config.requireObject<string[]>("apiClients"),
  nodePools: [{ name: "workers", datacenterId, nodeCount: 2, coresCount: 2, ramSize: 4096, storageSize: 100 }],
});

const db = new ServerSet("db", {
  datacenterId,
  replicas: 2,
  server: { cores: 2, ram: 4096 },
  bootVolume: { image: config.get("image") ?? "ubuntu:24.04", size: 20, sshKeys: [config.require("sshKey")] },
  nics: [
    { name: "data", lan: 1, firewallRules: [{ name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 }] },
  ],
  healthCheck: { tcp: { port: 22 } },
  kubernetes: { kubeconfig: cluster.kubeconfig },
  identityConfigMap: { name: "db-lease", namespace: config.get("namespace") ?? "default" },
});

export const kubeconfig = cluster.kubeconfig;
export const active = db.active;
