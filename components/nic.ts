import * as pulumi from "@pulumi/pulumi";
import type { StandaloneNicSettings } from "../spec/standalone";
import type { Inputs } from "./inputs";
import { findSecretPaths } from "./secrets";
import { StandaloneResource, withDeleteBeforeReplace } from "./standalone-resource";

export type NicArgs = Inputs<StandaloneNicSettings>;

interface DeclaredNic {
  nic: Nic;
  secretPaths: Promise<string[][]>;
}

const nicsByServerId = new WeakMap<object, DeclaredNic[]>();

/** Returns the NICs that the program has declared so far with this Output instance as their `serverId`. */
export function listDeclaredNics(serverId: unknown): DeclaredNic[] {
  return (pulumi.Output.isInstance(serverId) && nicsByServerId.get(serverId)) || [];
}

/** One NIC outside a set. It is created in one request with its firewall rules, so no guest sees it without them. */
export class Nic extends StandaloneResource {
  /** Its IPv4 addresses. If a `BootVolume` stops the server, unfixed ones are current only in its `serverIps`. */
  declare readonly ips: pulumi.Output<string[]>;
  /** Its IPv6 addresses. */
  declare readonly ipv6Ips: pulumi.Output<string[]>;
  /** The id of its LAN. */
  declare readonly lanId: pulumi.Output<number>;
  /** Its MAC address. */
  declare readonly mac: pulumi.Output<string>;
  /** The PCI slot in which the guest finds it. */
  declare readonly pciSlot: pulumi.Output<number>;

  constructor(name: string, args: NicArgs, opts: pulumi.CustomResourceOptions = {}) {
    const secretPaths = findSecretPaths(args);
    const outputs = ["ips", "ipv6Ips", "lanId", "mac", "pciSlot"];
    super("Nic", name, args, secretPaths, { outputs, derived: ["lanId", "ruleNames"] }, withDeleteBeforeReplace(opts));
    if (pulumi.Output.isInstance(args.serverId))
      nicsByServerId.set(args.serverId, [...listDeclaredNics(args.serverId), { nic: this, secretPaths }]);
  }
}
