// The arguments as the provider sees them: validated, with the schema's defaults filled in.
import type { AnalysisSettings } from "./analysis";
import type { AutoscalingRule, AutoscalingSettings } from "./autoscaling";
import type { BootVolumeSettings, DataVolumeSettings, ServerSettings } from "./machine";
import type { LanSettings, LoadBalancerSettings, ReplicaNicSettings } from "./network";
import type * as policies from "./policies";
import type { ServerSetSettings, StateMap } from "./server-set";
import type { IdentityConfigMap, WorkloadSpec } from "./workloads";

export type Filled<T, K extends keyof T> = Omit<T, K> & Required<Pick<T, K>>;
type With<T, Changed> = Omit<T, keyof Changed> & Changed;

export type ServerSpec = Filled<ServerSettings, "type">;
export type BootVolumeSpec = Filled<BootVolumeSettings, "type">;
export type DataVolumeSpec = Filled<DataVolumeSettings, "type" | "deleteRule">;
export type NicSpec = Filled<ReplicaNicSettings, "dhcp">;
export type LanSpec = Filled<LanSettings, "public">;
export type LoadBalancerSpec = Filled<LoadBalancerSettings, "weight" | "drainSeconds">;
export type HttpSpec = Filled<policies.HttpEndpoint, "path" | "scheme">;
export type HookSpec = Filled<policies.Hook, "path" | "scheme" | "timeoutSeconds">;
export type AnalysisSpec = Required<AnalysisSettings>;
export type Timeouts = Required<policies.Timeouts>;

export type HealthCheckSpec = With<
  Filled<policies.HealthCheck, "intervalSeconds" | "timeoutSeconds" | "healthyThreshold" | "unhealthyThreshold">,
  { http?: HttpSpec }
>;

export type Autoscaling = With<
  Filled<AutoscalingSettings, "warmupSeconds" | "stabilizationSeconds" | "mode">,
  { rules?: Required<AutoscalingRule>[] }
>;

export type SetSpec = With<
  Filled<
    ServerSetSettings,
    | "hostnameStyle"
    | "substitutions"
    | "state"
    | "replicaOverrides"
    | "kubernetes"
    | "updateStrategy"
    | "waitFor"
    | "namedPorts"
    | "replaceLostVolumes"
  >,
  {
    server: ServerSpec;
    bootVolume: BootVolumeSpec;
    nics: NicSpec[];
    dataVolumes: DataVolumeSpec[];
    lans: LanSpec[];
    loadBalancers: LoadBalancerSpec[];
    identityConfigMap?: Filled<IdentityConfigMap, "name" | "keyName">;
    stateMap?: Required<StateMap>;
    healthCheck?: HealthCheckSpec;
    workload?: WorkloadSpec;
    updatePolicy: With<
      Filled<
        policies.UpdatePolicy,
        | "maxUnavailable"
        | "maxSurge"
        | "type"
        | "minimalAction"
        | "mostDisruptiveAllowedAction"
        | "revisionHistoryLimit"
      >,
      { analysis?: AnalysisSpec }
    >;
    switchover: { type?: policies.Switchover["type"]; hook?: HookSpec };
    beforeStop?: HookSpec;
    autoHealing?: Required<policies.AutoHealing>;
    autoscaling?: Autoscaling;
    timeouts: Timeouts;
  }
>;
