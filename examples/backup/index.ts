// Three database replicas whose updates can be undone: a snapshot precedes each new image, the previous boot volume is
// retained, and a run whose error rate rises is rolled back. docs/backups.md explains each argument.
// The image should serve port 5432, and Prometheus should have its `db_error_ratio`.
import * as pulumi from "@pulumi/pulumi";
import { ServerSet, type ServerSetArgs } from "pulumi-ionos-serverset";

const PORT = 5432;
const config = new pulumi.Config();
// pulumi config set windowStart 02:00
const windowStart = config.get("windowStart");
// pulumi config set --path 'excludedIndexes[0]' 1
const excludedIndexes = config.getObject<number[]>("excludedIndexes") ?? [];
// pulumi config set restoreFrom NAME, with a snapshot that `npx serverset volumes` lists
const restoreFrom = config.get("restoreFrom");
const replicaOverrides: ServerSetArgs["replicaOverrides"] = restoreFrom
  ? { [config.requireNumber("restoreIndex")]: { dataVolumes: { data: { restoreFrom } } } }
  : {};

const db = new ServerSet("db", {
  datacenterId: config.require("datacenterId"),
  replicas: 3 - excludedIndexes.length,
  excludedIndexes,
  server: { cores: 2, ram: 4096 },
  bootVolume: { image: config.require("image"), size: 20, sshKeys: [config.require("sshKey")] },
  dataVolumes: [
    {
      name: "data",
      size: 100,
      mount: { path: "/srv/data" },
      snapshotPolicy: { beforeUpdate: true, retainCount: 2 },
    },
  ],
  nics: [
    {
      name: "back",
      lan: 2,
      firewallRules: [{ name: "db", protocol: "TCP", portRangeStart: PORT, portRangeEnd: PORT }],
    },
  ],
  healthCheck: { tcp: { port: PORT }, intervalSeconds: 1 },

  replicaOverrides,
  // Each new value, such as today's date, restarts every replica once.
  restart: config.get("restart"),
  updatePolicy: {
    revisionHistoryLimit: 1,
    autoRollback: true,
    analysis: {
      prometheus: { url: config.require("prometheusUrl") },
      metrics: [{ name: "error rate", query: "db_error_ratio", max: 0.01 }],
      initialDelaySeconds: config.getNumber("initialDelaySeconds"),
      bakeSeconds: config.getNumber("bakeSeconds") ?? 600,
    },
    maintenanceWindows: windowStart ? [{ start: windowStart, durationMinutes: 180 }] : undefined,
  },
});

export const isUpdated = db.isUpdated;
export const keptVolumes = db.keptVolumes;
