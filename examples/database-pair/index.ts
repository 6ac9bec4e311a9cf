// A PostgreSQL pair in two zones. Its data and addresses outlive every server, and the primary switches over
// before it is updated. The image is yours: it runs the database, and an agent that writes the primary's name to the
// ConfigMap `config-lease`, brings up the floating address on the primary, and serves the three paths below.
// For a cluster that needs no agent, see ../patroni.
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const config = new pulumi.Config();
const namespace = config.get("namespace") ?? "default";
const AGENT_PORT = 8008;
const SYNC_ADDRESSES = ["10.10.0.11", "10.10.0.12"];

const userData = `
  #cloud-config
  write_files:
    - path: /etc/default/pg-agent
      content: |
        SELF=__SELF__
        PEER=__PEER__
`;

const db = new ServerSet("db", {
  datacenterId: config.require("datacenterId"),
  replicas: 2,
  zones: ["ZONE_1", "ZONE_2"],
  server: { cores: 4, ram: 8192 },
  bootVolume: { image: config.require("image"), size: 20, userData },
  dataVolumes: [
    {
      name: "pgdata",
      size: config.getNumber("dataSize") ?? 100,
      type: "SSD",
      snapshot: config.get("seed"),
      mount: { path: "/var/lib/postgresql" },
    },
  ],
  lans: [{ name: "clients", public: true }, { name: "sync" }],
  nics: [
    {
      name: "clients",
      lan: "clients",
      reservePublicIp: true,
      floatingIp: "AUTO",
      firewallRules: [
        {
          name: "postgres",
          protocol: "TCP",
          portRangeStart: 5432,
          portRangeEnd: 5432,
          sourceIp: config.require("clientCidr"),
        },
        // Pulumi itself probes and calls the agent.
        {
          name: "agent",
          protocol: "TCP",
          portRangeStart: AGENT_PORT,
          portRangeEnd: AGENT_PORT,
          sourceIp: config.require("runnerCidr"),
        },
      ],
    },
    { name: "sync", lan: "sync", ips: SYNC_ADDRESSES },
  ],
  substitutions: [
    { key: "__SELF__", type: "ipv4Address", addresses: SYNC_ADDRESSES },
    { key: "__PEER__", type: "peers", of: "__SELF__" },
  ],
  identityConfigMap: { name: "config-lease", namespace },
  healthCheck: { http: { port: AGENT_PORT, path: "/ready" } },
  switchover: { type: "hook", hook: { port: AGENT_PORT, path: "/step-down" } },
  beforeStop: { port: AGENT_PORT, path: "/checkpoint" },
  connectionSecret: { name: "db-connection", namespace },
});

export const address = db.floatingIps.apply(({ clients }) => clients);
export const primary = db.active.apply((active) => active?.hostname);
export const keptVolumes = db.keptVolumes;
