import type { StackConfig } from "./config";
import type { Manifest } from "./manifests";
import type { Code } from "./source-code";

export interface ConvertOptions {
  adopt?: boolean;
  inlineUserData?: boolean;
}

/** A LAN as a NIC refers to it. */
export interface LanTarget {
  lan: number | string | Code;
  /** Undefined if the input does not specify it. */
  hasIpv6?: boolean;
}

/** What converting one set needs beyond its own fields. */
export interface ConversionContext {
  options: ConvertOptions;
  set: Manifest;
  /** The provider's objects in the input. */
  objects: readonly Manifest[];
  /** Those that a set has referred to. */
  used: Set<Manifest>;
  /** The LANs of the sets that come earlier in the program, by name. */
  earlierLans: Map<string, LanTarget>;
  config: StackConfig;
}
