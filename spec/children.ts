// What the ServerSet component and its providers agree on.

/** Plan's `salt` input in a preview. `check` cannot tell a preview from an update otherwise. */
export const PREVIEW_SALT = "preview";

/** The inputs that `check` gives each type of child, under the names of the set's arguments. */
export const CHILD_SETTINGS = {
  Server: [
    "cores",
    "ram",
    "cpuFamily",
    "type",
    "templateUuid",
    "availabilityZone",
    "nicMultiQueue",
    "placementGroupId",
    "securityGroupIds",
    "labels",
    "state",
  ],
  BootVolume: [
    ...["image", "size", "type", "availabilityZone", "labels", "userData", "login", "setHotPlugsFromImage"],
    ...["exposeSerial", "requireLegacyBios", "backupunitId"],
    ...["cpuHotPlug", "ramHotPlug", "nicHotPlug", "nicHotUnplug", "discVirtioHotPlug", "discVirtioHotUnplug"],
  ],
  Nic: [
    "lan",
    "ips",
    "dhcp",
    "dhcpv6",
    "firewallActive",
    "firewallType",
    "firewallRules",
    "securityGroupIds",
    "vnet",
    "reservePublicIp",
    "floatingIp",
    "floatingIps",
    "macs",
  ],
  DataVolume: [
    "size",
    "type",
    "availabilityZone",
    "snapshot",
    "snapshotPolicy",
    "mount",
    "deleteRule",
    "exposeSerial",
    "labels",
  ],
  Lan: ["public", "ipv6CidrBlock"],
} as const;

export type ChildType = keyof typeof CHILD_SETTINGS;

/** These are in users' state, inside each resource's stub, and so can never change. */
export type ProviderName = "Plan" | "Member" | "Rollout" | "Server" | "BootVolume" | "Nic" | "KubernetesCluster";
