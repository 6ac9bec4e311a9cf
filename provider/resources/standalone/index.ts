import type { dynamic } from "@pulumi/pulumi";
import type { SecretMasker } from "../../report/secrets";
import type { Runtime } from "../../runtime";
import { BootVolumeAdapter } from "./boot-volume";
import { CommandContext } from "./command";
import { ClusterAdapter } from "./kubernetes-cluster";
import { NicAdapter } from "./nic";
import { StandaloneProvider } from "./provider";
import { ServerAdapter } from "./server";

export function createStandaloneProviders(
  runtime: Runtime,
  masker: SecretMasker,
): Record<"Server" | "BootVolume" | "Nic" | "KubernetesCluster", dynamic.ResourceProvider> {
  const command = new CommandContext(runtime);
  return {
    Server: new StandaloneProvider(new ServerAdapter(command), command, masker),
    BootVolume: new StandaloneProvider(new BootVolumeAdapter(command), command, masker),
    Nic: new StandaloneProvider(new NicAdapter(command), command, masker),
    KubernetesCluster: new StandaloneProvider(new ClusterAdapter(command), command, masker),
  };
}
