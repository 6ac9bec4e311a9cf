import type { KubernetesClusterSettings } from "./kubernetes-cluster";
import type { ServerSetSettings } from "./server-set";
import type { StandaloneBootVolumeSettings, StandaloneNicSettings, StandaloneServerSettings } from "./standalone";

/** Everything that users construct. `npm run generate` turns each entry into a schema in schema.json. */
export interface Roots {
  ServerSet: ServerSetSettings;
  Server: StandaloneServerSettings;
  BootVolume: StandaloneBootVolumeSettings;
  Nic: StandaloneNicSettings;
  KubernetesCluster: KubernetesClusterSettings;
}
