import type * as pulumi from "@pulumi/pulumi";
import type { DataVolumeSettings } from "../spec/machine";
import type { LanSettings, ReplicaNicSettings } from "../spec/network";
import type { ConnectionSecret, ServerSetSettings } from "../spec/server-set";
import type { DeepInput, Inputs } from "./inputs";

// Typed by shape, so that programs without `@pulumi/kubernetes` compile.
/** A `k8s.core.v1.ConfigMap`. */
export interface ConfigMapResource extends pulumi.CustomResource {
  metadata: pulumi.Output<{ name: string; namespace: string }>;
}

/** An entry of a list whose names decide which resources exist, and so cannot be Outputs. */
export type Named<T extends { name: string }> = Pick<T, "name"> & Inputs<Omit<T, "name">>;

interface Special {
  replicas: number;
  excludedIndexes: number[];
  connectionSecret: Inputs<ConnectionSecret>;
  nics: Named<ReplicaNicSettings>[];
  dataVolumes: Named<DataVolumeSettings>[];
  lans: Named<LanSettings>[];
  kubernetes: DeepInput<ServerSetSettings["kubernetes"]> | pulumi.ProviderResource;
  stateMap: DeepInput<ServerSetSettings["stateMap"]> | ConfigMapResource;
  identityConfigMap:
    | DeepInput<ServerSetSettings["identityConfigMap"]>
    | ConfigMapResource
    | { configMap: ConfigMapResource; keyName?: pulumi.Input<string> };
}

export type ServerSetArgs = {
  [K in keyof ServerSetSettings]: K extends keyof Special ? Special[K] : DeepInput<ServerSetSettings[K]>;
};
