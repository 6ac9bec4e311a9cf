// Three etcd members that require client certificates, from Debian's public image. See docs/databases.md.
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const config = new pulumi.Config();
const subnet = config.get("subnet") ?? "10.10.0";
const addresses = [8, 9, 10].map((host) => `${subnet}.${host}`);
const caCertificate = config.require("caCertificate");

// A JSON string is a YAML string, line breaks included.
const userData = pulumi.interpolate`
  #cloud-config
  packages: [etcd-server]
  write_files:
    - path: /etc/etcd/ca.crt
      content: ${JSON.stringify(caCertificate)}
    - path: /etc/etcd/member.crt
      content: ${JSON.stringify(config.require("memberCertificate"))}
    - path: /etc/etcd/member.key
      defer: true
      owner: etcd:etcd
      permissions: "0600"
      content: ${pulumi.jsonStringify(config.requireSecret("memberKey"))}
    - path: /etc/default/etcd
      defer: true
      content: |
        ETCD_NAME=__NAME__
        ETCD_DATA_DIR=/srv/etcd/data
        ETCD_INITIAL_CLUSTER=${addresses.map((address, index) => `etcd-${index}=https://${address}:2380`).join(",")}
        ETCD_LISTEN_PEER_URLS=https://__ADDRESS__:2380
        ETCD_INITIAL_ADVERTISE_PEER_URLS=https://__ADDRESS__:2380
        ETCD_LISTEN_CLIENT_URLS=https://__ADDRESS__:2379
        ETCD_ADVERTISE_CLIENT_URLS=https://__ADDRESS__:2379
        ETCD_CLIENT_CERT_AUTH=true
        ETCD_TRUSTED_CA_FILE=/etc/etcd/ca.crt
        ETCD_CERT_FILE=/etc/etcd/member.crt
        ETCD_KEY_FILE=/etc/etcd/member.key
        ETCD_PEER_CLIENT_CERT_AUTH=true
        ETCD_PEER_TRUSTED_CA_FILE=/etc/etcd/ca.crt
        ETCD_PEER_CERT_FILE=/etc/etcd/member.crt
        ETCD_PEER_KEY_FILE=/etc/etcd/member.key
        ETCD_AUTO_COMPACTION_RETENTION=1h
        # Otherwise a member that was cut off forces an election when it returns.
        ETCD_PRE_VOTE=true
  runcmd:
    # A new boot volume may give this user another id.
    - "chown -R etcd: /srv/etcd"
    - systemctl restart --no-block etcd
`;

const etcd = new ServerSet("etcd", {
  datacenterId: config.require("datacenterId"),
  replicas: addresses.length,
  server: { cores: 2, ram: 4096 },
  bootVolume: { image: config.get("image") ?? "debian:12", size: 20, sshKeys: [config.require("sshKey")], userData },
  substitutions: [
    { key: "__NAME__", type: "hostname" },
    { key: "__ADDRESS__", type: "ipv4Address", addresses },
  ],
  dataVolumes: [{ name: "etcd", size: 20, type: "SSD", mount: { path: "/srv/etcd" } }],

  lans: [{ name: "cluster" }, { name: "internet", public: true }],
  nics: [
    {
      name: "cluster",
      lan: "cluster",
      ips: addresses,
      firewallRules: [{ name: "etcd", protocol: "TCP", portRangeStart: 2379, portRangeEnd: 2380 }],
    },
    // For Debian's packages.
    {
      name: "internet",
      lan: "internet",
      firewallRules: [
        { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22, sourceIp: config.require("adminCidr") },
      ],
    },
  ],

  workload: {
    etcd: {
      scheme: "https",
      caCertificate,
      clientCertificate: config.require("clientCertificate"),
      clientKey: config.requireSecret("clientKey"),
    },
  },
  guestProxy: config.get("guestProxy"),
  timeouts: { readySeconds: config.getNumber("readySeconds") },
});

export const lanId = etcd.lanIds.apply(({ cluster }) => cluster);
export const leader = etcd.active.apply((active) => active?.hostname);
export const endpoints = addresses.map((address) => `https://${address}:2379`);
