import * as pulumi from "@pulumi/pulumi";
import type { StandaloneBootVolumeSettings } from "../spec/standalone";
import { type Inputs, withSecrets } from "./inputs";
import { listDeclaredNics } from "./nic";
import { findSecretPaths } from "./secrets";
import { StandaloneResource } from "./standalone-resource";

export type BootVolumeArgs = Inputs<StandaloneBootVolumeSettings>;

const SECRETS = ["userData", "imagePassword"];

/**
 * One boot volume outside a set. It starts the server that it names, after the `Nic`s that were declared before it
 * with the same `server.id`. A new image replaces it with one reboot.
 */
export class BootVolume extends StandaloneResource {
  /** The id of the image or snapshot that it was created from. */
  declare readonly imageId: pulumi.Output<string>;
  /** Size in GB. */
  declare readonly size: pulumi.Output<number>;
  /** Its storage zone, as IONOS reports it. */
  declare readonly availabilityZone: pulumi.Output<string>;
  /** The IPv4 addresses of its server by LAN id. They are read after the boot, as a stop can change unfixed ones. */
  declare readonly serverIps: pulumi.Output<Record<string, string[]>>;

  constructor(name: string, args: BootVolumeArgs, opts: pulumi.CustomResourceOptions = {}) {
    const nics = listDeclaredNics(args.serverId);
    // `serverIps` repeats the addresses and LANs of the NICs.
    const nicPaths = nics.map(async ({ secretPaths }) =>
      (await secretPaths).some(([key]) => key === "ips" || key === "lan") ? [["serverIps"]] : [],
    );
    const secretPaths = Promise.all([findSecretPaths(args), ...nicPaths]).then((lists) => lists.flat());
    // `check` fills it in, and the engine keeps it secret if this value is.
    const pinnedImage = pulumi.output(args.image).apply(() => "");
    const outputs = ["imageId", "availabilityZone", "serverIps"];
    super(
      "BootVolume",
      name,
      { ...withSecrets(args, SECRETS), pinnedImage },
      secretPaths,
      { outputs, alwaysSecret: SECRETS, derived: ["imageId", "serverIps"] },
      pulumi.mergeOptions(opts, { dependsOn: nics.map(({ nic }) => nic) }),
    );
  }
}
