import "./spec/node-version";

export { BootVolume, type BootVolumeArgs } from "./components/boot-volume";
export { DynamicProvider } from "./components/dynamic-resource";
export { KubernetesCluster, type KubernetesClusterArgs } from "./components/kubernetes-cluster";
export { Nic, type NicArgs } from "./components/nic";
export { Server, type ServerArgs } from "./components/server";
export { ServerSet } from "./components/server-set";
export type { ServerSetArgs } from "./components/server-set-args";
export type { KeptVolume, NicStatus, ReplicaRole, ReplicaStatus } from "./spec/reports";
