import type { GuestOptions } from "./guests/guests";
import type { AuthOptions } from "./runtime/auth";
import { checkUnknowns, defaultUnknowns, type Unknowns } from "./unknowns";

export const queueModes = ["parallel", "serial", "batched"] as const;
export type QueueMode = (typeof queueModes)[number];

/** Simulated seconds per request. */
export const defaultDurations = {
  createServer: 27,
  createImageVolume: 81,
  createBlankVolume: 10,
  createNic: 15,
  createSnapshot: 60,
  /** Attach or detach. A nested create takes its longest create plus this per volume. */
  attach: 10,
  resize: 10,
  delete: 10,
  /** A start, a reboot, or a boot device switch on a running server. */
  reboot: 30,
  other: 5,
  /** How long an idle batched queue collects requests. */
  batchWindow: 1,
};
export type Durations = typeof defaultDurations;

/** The contract's limits, with the API's field names. RAM and storage are in MB. */
export const defaultQuota = {
  coresPerServer: 62,
  coresPerContract: 100_000,
  ramPerServer: 512 * 1024,
  ramPerContract: 100_000 * 1024,
  hddLimitPerVolume: 4096 * 1024,
  hddLimitPerContract: 1_000_000 * 1024,
  ssdLimitPerVolume: 4096 * 1024,
  ssdLimitPerContract: 1_000_000 * 1024,
  reservableIps: 10_000,
  k8sClusterLimitTotal: 50,
  nlbLimitTotal: 50,
  natGatewayLimitTotal: 50,
  securityGroupsPerVdc: 200,
  securityGroupsPerResource: 10,
  rulesPerSecurityGroup: 100,
};
export type Quota = typeof defaultQuota;

export interface RateBucket {
  perMinute: number;
  burst: number;
}

/** Rate limits use real time, so that their headers are correct at any `timeScale`. */
export interface RateLimit {
  enforce: boolean;
  read: RateBucket;
  write: RateBucket;
}

export interface SimulatorOptions extends AuthOptions {
  /** The port on 127.0.0.1. Default: an ephemeral port. */
  port?: number;
  /** Determines ids, list order and PCI slots. Default: 1. */
  seed?: number;
  /** Real seconds per simulated second; 0 is instant but still asynchronous. Default: 0. */
  timeScale?: number;
  /** How a datacenter orders its requests. Default: parallel. */
  queue?: QueueMode;
  durations?: Partial<Durations>;
  /** Real milliseconds added to each call. Default: 0. */
  latencyMs?: number;
  /** `true` enforces the default limits. Default: headers only. */
  rateLimit?: boolean | Partial<RateLimit>;
  /** Shuffles every list. Default: true. */
  shuffle?: boolean;
  quota?: Partial<Quota>;
  unknowns?: Partial<Unknowns>;
  guests?: GuestOptions;
}

export interface Settings {
  queue: QueueMode;
  durations: Durations;
  latencyMs: number;
  rateLimit: RateLimit;
  shuffle: boolean;
  quota: Quota;
  unknowns: Unknowns;
}

export function resolveSettings(options: SimulatorOptions): Settings {
  const { queue = "parallel", rateLimit = false } = options;
  if (!queueModes.includes(queue)) throw new Error(`queue must be one of ${queueModes.join(", ")}, not "${queue}".`);
  return {
    queue,
    durations: applyOverrides("durations", defaultDurations, options.durations),
    latencyMs: options.latencyMs ?? 0,
    rateLimit: applyOverrides<RateLimit>(
      "rateLimit",
      { enforce: rateLimit !== false, read: { perMinute: 600, burst: 300 }, write: { perMinute: 120, burst: 50 } },
      typeof rateLimit === "boolean" ? {} : rateLimit,
    ),
    shuffle: options.shuffle ?? true,
    quota: applyOverrides("quota", defaultQuota, options.quota),
    unknowns: checkUnknowns(applyOverrides("unknowns", defaultUnknowns, options.unknowns)),
  };
}

function applyOverrides<T extends object>(optionName: string, defaults: T, overrides: Partial<T> = {}): T {
  const entries = Object.entries(overrides).filter(([, value]) => value !== undefined);
  for (const [key] of entries) {
    if (!(key in defaults))
      throw new Error(`${optionName}.${key} does not exist. Use ${Object.keys(defaults).join(", ")}.`);
  }
  return { ...defaults, ...Object.fromEntries(entries) };
}
