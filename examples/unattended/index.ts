// Workers that are healed, scaled and updated by whatever runs this program every few minutes: the operator's Stack
// in operator.yaml, or the scheduled job in workflow.yml. The image should serve port 8080 and run node_exporter.
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const PORT = 8080;
const config = new pulumi.Config();

const workers = new ServerSet("workers", {
  datacenterId: config.require("datacenterId"),
  server: { cores: 2, ram: 4096 },
  bootVolume: { image: config.require("image"), size: 20, sshKeys: [config.require("sshKey")] },
  nics: [
    {
      name: "back",
      lan: 2,
      firewallRules: [
        { name: "service", protocol: "TCP", portRangeStart: PORT, portRangeEnd: PORT },
        { name: "metrics", protocol: "TCP", portRangeStart: 9100, portRangeEnd: 9100 },
      ],
    },
  ],
  identityConfigMap: { name: "config-lease", namespace: "workers" },
  healthCheck: { tcp: { port: PORT }, intervalSeconds: 1 },

  autoHealing: { initialDelaySeconds: config.getNumber("initialDelaySeconds"), outsideWindows: true },
  autoscaling: {
    minReplicas: 2,
    maxReplicas: 8,
    prometheus: { url: config.require("prometheusUrl") },
    cpu: { target: 60, selector: 'job="workers"' },
    rules: [{ name: "queue", query: "sum(jobs_waiting)", target: 100, type: "WORKLOAD" }],
    mode: config.getBoolean("onlyReportScaling") ? "TEST" : "ON",
  },
  updatePolicy: {
    maxUnavailable: "25%",
    type: config.getBoolean("opportunistic") ? "OPPORTUNISTIC" : "PROACTIVE",
    maintenanceWindows: [{ days: ["Sunday"], start: "02:00", durationMinutes: 180, timeZone: "Europe/Berlin" }],
  },
});

// The operator copies these into the Stack's status.
export const count = workers.replicas.length;
export const isStable = workers.isStable;
export const isUpdated = workers.isUpdated;
