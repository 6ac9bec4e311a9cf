import type * as pulumi from "@pulumi/pulumi";
import type { StandaloneServerSettings } from "../spec/standalone";
import type { Inputs } from "./inputs";
import { findSecretPaths } from "./secrets";
import { StandaloneResource, withDeleteBeforeReplace } from "./standalone-resource";

export type ServerArgs = Inputs<StandaloneServerSettings>;

/** One server outside a set. It stays off until a `BootVolume` names it, and applies its own reboots. */
export class Server extends StandaloneResource {
  /** The datacenter that holds it. */
  declare readonly datacenterId: pulumi.Output<string>;
  /** Number of cores. */
  declare readonly cores: pulumi.Output<number>;
  /** Memory in MB. */
  declare readonly ram: pulumi.Output<number>;
  /** Its CPU family. A VCPU server has none. */
  declare readonly cpuFamily: pulumi.Output<string | undefined>;
  /** Its zone, as IONOS reports it. */
  declare readonly availabilityZone: pulumi.Output<string>;

  constructor(name: string, args: ServerArgs, opts: pulumi.CustomResourceOptions = {}) {
    const outputs = ["cpuFamily", "availabilityZone"];
    super("Server", name, args, findSecretPaths(args), { outputs }, withDeleteBeforeReplace(opts));
  }
}
