// Three PostgreSQL servers under Patroni, with etcd beside them, from Debian's public image. See docs/databases.md.
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";
import { buildUserData } from "./user-data";

const config = new pulumi.Config();
const subnet = config.get("subnet") ?? "10.10.0";
const addresses = [8, 9, 10].map((host) => `${subnet}.${host}`);
const scope = config.get("scope") ?? "db";
const restoreFrom = config.get("restoreFrom");
const pooler = config.get("pooler");
const passwords = pulumi.output({
  superuser: config.requireSecret("superuserPassword"),
  replication: config.requireSecret("replicationPassword"),
  api: config.requireSecret("apiPassword"),
});

function allowPort(name: string, port: number, sourceIp: string) {
  return { name, protocol: "TCP", portRangeStart: port, portRangeEnd: port, sourceIp } as const;
}

const db = new ServerSet("db", {
  datacenterId: config.require("datacenterId"),
  replicas: addresses.length,
  state: config.getBoolean("stopped") ? "stopped" : "running",
  server: { cores: 4, ram: 8192 },
  bootVolume: {
    image: config.get("image") ?? "debian:12",
    size: 20,
    sshKeys: [config.require("sshKey")],
    userData: passwords.apply((passwords) => buildUserData({ scope, addresses, passwords })),
  },
  substitutions: [
    { key: "__NAME__", type: "hostname" },
    { key: "__ADDRESS__", type: "ipv4Address", addresses },
  ],
  dataVolumes: [
    {
      name: "pgdata",
      size: 100,
      type: "SSD",
      mount: { path: "/srv/pgdata" },
      snapshotPolicy: { beforeUpdate: true, retainCount: 2 },
    },
    { name: "etcd", size: 10, type: "SSD", mount: { path: "/srv/etcd" } },
  ],
  replicaOverrides: restoreFrom
    ? Object.fromEntries(addresses.map((_, index) => [index, { dataVolumes: { pgdata: { restoreFrom } } }]))
    : {},

  lans: [{ name: "database" }, { name: "internet", public: true }],
  nics: [
    {
      name: "database",
      lan: "database",
      ips: addresses,
      firewallRules: [
        allowPort("postgres", 5432, `${subnet}.0/24`),
        allowPort("patroni", 8008, `${subnet}.0/24`),
        allowPort("etcd-health", 2381, `${subnet}.0/24`),
        // etcd has no authentication here, so only the members may reach it.
        ...addresses.flatMap((address, index) => [
          allowPort(`etcd-client-${index}`, 2379, address),
          allowPort(`etcd-peer-${index}`, 2380, address),
        ]),
      ],
    },
    // For Debian's packages.
    { name: "internet", lan: "internet", firewallRules: [allowPort("ssh", 22, config.require("adminCidr"))] },
  ],

  workload: {
    patroni: { username: "patroni", password: passwords.api },
    // With the address of a host that runs ./pooler, a switchover fails no write.
    exec: pooler
      ? {
          switchOver: [join(__dirname, "pooler", "switch-over.sh")],
          env: { POOLER_ADDRESS: pooler, PGPASSWORD: passwords.superuser, PATRONI_PASSWORD: passwords.api },
        }
      : undefined,
  },
  // Patroni keeps running beside a broken etcd member, but the next reboot would cost the quorum.
  healthCheck: { http: { port: 2381, path: "/health" }, intervalSeconds: 1 },
  guestProxy: config.get("guestProxy"),
  timeouts: { readySeconds: config.getNumber("readySeconds") },
});

export const lanId = db.lanIds.apply(({ database }) => database);
export const primary = db.active.apply((active) => active?.hostname);
export const url = `postgresql://postgres@${addresses.join(",")}/postgres?target_session_attrs=read-write`;
