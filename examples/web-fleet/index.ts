// Web servers behind two load balancers. Each change starts new servers before the old ones are stopped.
// The image should serve HTTP on port 8080, and answer /health once it is ready.
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const PORT = 8080;
const config = new pulumi.Config();
const canaryImage = config.get("canaryImage");
const drainSeconds = config.getNumber("drainSeconds");

const web = new ServerSet("web", {
  datacenterId: config.require("datacenterId"),
  replicas: 4,
  server: { cores: 2, ram: 2048 },
  bootVolume: { image: config.require("image"), size: 20, sshKeys: [config.require("sshKey")] },
  nics: [
    {
      name: "back",
      lan: 2,
      firewallRules: [{ name: "http", protocol: "TCP", portRangeStart: PORT, portRangeEnd: PORT }],
    },
  ],
  healthCheck: { http: { port: PORT, path: "/health" }, intervalSeconds: 1 },

  namedPorts: { http: PORT },
  loadBalancers: [
    {
      networkLoadBalancerId: config.require("networkLoadBalancerId"),
      forwardingRuleId: config.require("forwardingRuleId"),
      port: "http",
      drainSeconds,
    },
    { targetGroupId: config.require("targetGroupId"), port: "http", drainSeconds },
  ],

  updatePolicy: {
    maxUnavailable: 0,
    maxSurge: "50%",
    // While the set is frozen, a run that would change a replica fails before its first write.
    ...(config.getBoolean("frozen") ? { mostDisruptiveAllowedAction: "NONE" } : { minimalAction: "REPLACE" }),
  },
  // To promote the canary, make its image the set's and remove `canaryImage`. To abort, only remove it.
  canary: canaryImage ? { replicas: "25%", bootVolume: { image: canaryImage } } : undefined,
  waitFor: "UPDATED",
});

export const images = web.replicas.apply((replicas) => replicas.map(({ image }) => image));
