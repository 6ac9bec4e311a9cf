import type { AddressOrCidr, Count, Ipv4, Mac, Port, Positive, ResourceName, Text, Uuid } from "./scalars";

/** @cost live */
export interface FirewallRuleSettings {
  /**
   * A description, which rules may share. An edited rule is created before its previous version is deleted.
   * @defaultText none
   */
  name?: ResourceName;
  /** The protocol that the rule allows. */
  protocol: "TCP" | "UDP" | "ICMP" | "ICMPv6" | "GRE" | "VRRP" | "ESP" | "AH" | "ANY";
  /**
   * The direction of the traffic.
   * @defaultText INGRESS
   */
  type?: "INGRESS" | "EGRESS";
  /**
   * The address family.
   * @defaultText that of the rule's addresses, IPv6 for ICMPv6, else IPv4
   */
  ipVersion?: "IPv4" | "IPv6";
  /**
   * Only traffic from this MAC address.
   * @defaultText any
   * @pattern ^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$
   * @hint a MAC address, such as 02:00:00:00:00:01
   */
  sourceMac?: string;
  /**
   * Only traffic from this address or block.
   * @defaultText any
   */
  sourceIp?: AddressOrCidr;
  /**
   * Only traffic to this address or block.
   * @defaultText any
   */
  targetIp?: AddressOrCidr;
  /**
   * The first TCP or UDP port. Give both ends of the range, or neither.
   * @defaultText all ports
   */
  portRangeStart?: Port;
  /**
   * The last TCP or UDP port.
   * @defaultText all ports
   */
  portRangeEnd?: Port;
  /**
   * Only this ICMP type.
   * @defaultText any
   * @maximum 254
   */
  icmpType?: Count;
  /**
   * Only this ICMP code.
   * @defaultText any
   * @maximum 254
   */
  icmpCode?: Count;
}

/** The settings that a replica's NIC and a standalone Nic share. */
export interface NicSettings {
  /**
   * The LAN's id, or its name in `lans` or in the datacenter. The LAN must exist.
   * @cost disruptive
   */
  lan: Positive | Text;
  /**
   * IONOS's DHCP serves the NIC's address.
   * @default true
   * @cost disruptive
   */
  dhcp?: boolean;
  /**
   * IONOS's DHCPv6 serves the NIC's address. Only on a LAN with IPv6.
   * @defaultText as IONOS sets it
   * @cost disruptive
   */
  dhcpv6?: boolean;
  /**
   * An active firewall blocks all traffic that no rule allows.
   * @defaultText true when the NIC has rules or security groups, or its replica's server has security groups
   * @cost live
   */
  firewallActive?: boolean;
  /**
   * The directions that the firewall filters.
   * @defaultText BIDIRECTIONAL when a rule is EGRESS, else INGRESS
   * @cost live
   */
  firewallType?: "INGRESS" | "EGRESS" | "BIDIRECTIONAL";
  /**
   * The rules, in any order. Unmanaged rules are preserved, and the plan names them.
   * @defaultText none
   * @maxItems 500
   * @cost live
   */
  firewallRules?: FirewallRuleSettings[];
  /**
   * Security groups of the NIC. Unmanaged groups are preserved.
   * @defaultText none
   * @maxItems 50
   * @cost live
   */
  securityGroupIds?: Uuid[];
  /**
   * Passed through to IONOS, which needs special privileges for it.
   * @defaultText none
   * @cost disruptive
   */
  vnet?: Text;
}

export interface ReplicaNicSettings extends NicSettings {
  /**
   * Identifies the NIC within its replica. With `nicHotPlug` a NIC is added live; it is removed during the
   * replica's update.
   * @cost disruptive
   * @costUp live
   */
  name: ResourceName;
  /**
   * Fixed addresses: entry `i` is the address, or the list of addresses, of replica `i`. Public ones must be reserved.
   * @defaultText an address from IONOS
   * @maxItems 1000
   * @cost disruptive
   */
  ips?: (Ipv4 | Ipv4[])[];
  /**
   * Reserve a public address for each replica. It is released when the replica is removed from the set.
   * @defaultText false
   * @cost disruptive
   */
  reservePublicIp?: boolean;
  /**
   * An address that all replicas hold through an IONOS failover group: one that you reserved, or `AUTO` to have the
   * set reserve it. The NIC needs a public LAN, and `ips` or `reservePublicIp` too.
   * @defaultText none
   * @cost live
   */
  floatingIp?: Ipv4 | "AUTO";
  /**
   * Several such addresses, in place of `floatingIp`. The outputs that name one address give the first.
   * @defaultText none
   * @minItems 1
   * @maxItems 64
   * @cost live
   */
  floatingIps?: (Ipv4 | "AUTO")[];
  /**
   * MAC addresses: entry `i` is that of replica `i`. IONOS sets one only on a new NIC, and two servers cannot share
   * one, so a replica gets a new server only together with a new entry.
   * @defaultText addresses from IONOS
   * @maxItems 1000
   * @cost refused
   */
  macs?: Mac[];
}

export interface LanSettings {
  /**
   * The name by which NICs find the LAN. A LAN whose name is removed from the list is deleted once it is empty.
   * @cost live
   */
  name: ResourceName;
  /**
   * The LAN is connected to the internet.
   * @default false
   * @cost refused
   */
  public?: boolean;
  /**
   * `AUTO`, or a /64 of the datacenter's block. It can be turned on live, but not changed or turned off.
   * @defaultText no IPv6
   * @pattern ^(AUTO|[0-9a-fA-F:]+/64)$
   * @hint AUTO or an IPv6 block ending in /64
   * @cost refused
   * @costUp live
   */
  ipv6CidrBlock?: string;
}

/** @cost bootVolume */
export interface Substitution {
  /** The text in the user data that is replaced. */
  key: Text;
  /** What it is replaced with. `peers` lists the other replicas, with commas between. */
  type: "ipv4Address" | "ipv6Address" | "index" | "hostname" | "zone" | "peers";
  /**
   * For addresses: the block that replica `i` takes its `i`th address from. IPv4 starts after the network address,
   * IPv6 at it.
   * @defaultText none
   */
  cidr?: AddressOrCidr;
  /**
   * For addresses: those of the first replicas, by index. The others keep their offsets in `cidr`.
   * @defaultText none
   * @maxItems 1000
   */
  addresses?: AddressOrCidr[];
  /**
   * For `peers`: the key of the address substitution to list.
   * @defaultText hostnames are listed
   */
  of?: Text;
}

/** @cost live */
export interface LoadBalancerSettings {
  /**
   * The network load balancer (L4). Give it with `forwardingRuleId`, or give `targetGroupId`.
   * @defaultText none
   */
  networkLoadBalancerId?: Uuid;
  /**
   * The rule of the network load balancer.
   * @defaultText none
   */
  forwardingRuleId?: Uuid;
  /**
   * The target group (L7).
   * @defaultText none
   */
  targetGroupId?: Uuid;
  /** A name from `namedPorts`. */
  port: Text;
  /**
   * The NIC whose address is the target.
   * @defaultText the first NIC
   */
  nic?: Text;
  /**
   * The target's weight.
   * @default 1
   * @maximum 256
   */
  weight?: Count;
  /**
   * How long a target has weight 0, so that its connections can end, before it is removed.
   * @default 30
   * @minimum 0
   * @maximum 3600
   */
  drainSeconds?: number;
}
