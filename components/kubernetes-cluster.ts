import type * as pulumi from "@pulumi/pulumi";
import type { KubernetesClusterSettings } from "../spec/kubernetes-cluster";
import type { Inputs } from "./inputs";
import { findSecretPaths } from "./secrets";
import { StandaloneResource, withDeleteBeforeReplace } from "./standalone-resource";

export type KubernetesClusterArgs = Inputs<KubernetesClusterSettings>;

/** An IONOS Managed Kubernetes control plane, with node pools or without. */
export class KubernetesCluster extends StandaloneResource {
  /** The administrator's kubeconfig, as a secret. A set takes it as `kubernetes: { kubeconfig }`. */
  declare readonly kubeconfig: pulumi.Output<string>;
  /** The version that the control plane ran at the last `up` that changed it, or the last `refresh`. */
  declare readonly runningVersion: pulumi.Output<string>;
  /** The ids of the pools in `nodePools`, by name. */
  declare readonly nodePoolIds: pulumi.Output<Record<string, string>>;

  constructor(name: string, args: KubernetesClusterArgs = {}, opts: pulumi.CustomResourceOptions = {}) {
    const derived = ["runningVersion", "nodePoolIds"];
    const outputNames = { outputs: ["kubeconfig", ...derived], alwaysSecret: ["kubeconfig"], derived };
    super("KubernetesCluster", name, args, findSecretPaths(args), outputNames, withDeleteBeforeReplace(opts));
  }
}
