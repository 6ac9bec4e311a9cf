// A firewall pair with three NICs. IONOS does not guarantee their order, so each guest gets their PCI slots. It sets
// its own addresses on the sync LAN. A new image comes with a new server, which takes over the public addresses.
import * as pulumi from "@pulumi/pulumi";
import { ServerSet } from "pulumi-ionos-serverset";

const config = new pulumi.Config();

const userData = `
  #cloud-config
  packages: [keepalived, conntrackd, nftables]
  write_files:
    - path: /etc/default/firewall
      content: |
        NAME=__HOST__
        PRIORITY=10__INDEX__
        SYNC_IPV4=__SYNC4__
        SYNC_IPV6=__SYNC6__
        PEER_IPV4=__PEER4__
  runcmd:
    - sed -n 's/^ *\\(nic_pcislot_[a-z]*\\):./\\1=/p' /var/lib/cloud/instance/user-data.txt >> /etc/default/firewall
`;

const firewall = new ServerSet(
  "firewall",
  {
    datacenterId: config.require("datacenterId"),
    replicas: 2,
    server: { cores: 2, ram: 2048, placementGroupId: config.get("placementGroupId") },
    bootVolume: { image: config.get("image") ?? "debian:12", size: 10, sshKeys: [config.require("sshKey")], userData },
    lans: [{ name: "outside", public: true, ipv6CidrBlock: "AUTO" }, { name: "sync" }],
    nics: [
      {
        name: "outside",
        lan: "outside",
        dhcpv6: true,
        reservePublicIp: true,
        floatingIp: config.get("publicIp") ?? "AUTO",
        securityGroupIds: [config.require("securityGroupId")],
      },
      // A LAN that exists already, by its id or its name.
      { name: "inside", lan: config.require("insideLan"), vnet: config.get("vnet") },
      { name: "sync", lan: "sync", dhcp: false },
    ],
    pciSlots: true,
    substitutions: [
      { key: "__HOST__", type: "hostname" },
      { key: "__INDEX__", type: "index" },
      { key: "__SYNC4__", type: "ipv4Address", cidr: "192.168.255.0/29" },
      { key: "__SYNC6__", type: "ipv6Address", cidr: "fd00:ffff::/64", addresses: ["fd00:ffff::a", "fd00:ffff::b"] },
      { key: "__PEER4__", type: "peers", of: "__SYNC4__" },
    ],
    updateStrategy: "createAllBeforeDestroy",
    // The security group must allow this port.
    healthCheck: { tcp: { port: 22 }, nic: "outside" },
  },
  { protect: true },
);

export const address = firewall.floatingIps.apply(({ outside }) => outside);
export const lanIds = firewall.lanIds;
export const nics = firewall.replicas.apply((replicas) => replicas.map((replica) => replica.nics));
