import "../spec/node-version";

export type { Guest, GuestCall, GuestOptions, GuestRequest, Guests } from "./guests/guests";
export {
  type Durations,
  defaultDurations,
  defaultQuota,
  type QueueMode,
  type Quota,
  queueModes,
  type RateLimit,
  type Settings,
  type SimulatorOptions,
} from "./options";
export type { Fault, FaultHandle, Injection } from "./runtime/faults";
export type { SimulatorRequest, SimulatorResponse } from "./runtime/gateway";
export type { Call, CloudEvent, DownCause, Downtime } from "./runtime/recorder";
export { type ApiResource, type DatacenterOptions, Simulator } from "./simulator";
export { type ImageOptions, imageIds, type SnapshotOptions } from "./state/catalog";
export { templateIds } from "./state/templates";
export { defaultUnknowns, type Unknowns, unknownValues } from "./unknowns";
export type {
  IpBlockView,
  LanView,
  NicView,
  RuleView,
  ServerView,
  SnapshotView,
  TargetsView,
  VolumeView,
} from "./views";
