import type { Simulator, SimulatorOptions } from "../simulator";
import type { Program } from "../tools/stack";

export const PEERS = ["Crossplane", "OpenTofu"] as const;
export type Tool = "ServerSet" | (typeof PEERS)[number];

/** A simulator of one job's own, with a datacenter whose LAN 1 is public and LAN 2 private. */
export interface BenchEnvironment {
  sim: Simulator;
  datacenterId: string;
}

/** Replicas of 2 cores, with a 20 GB boot volume, user data, two NICs and two firewall rules. */
export interface Workload {
  replicas: number;
  image: string;
  ram: number;
  /** What Pulumi runs in place of that plain set. No peer can. */
  program?: (environment: BenchEnvironment) => Program | Promise<Program>;
  /** The command must fail with output that matches this. */
  failure?: RegExp;
}

export interface Measurement {
  seconds: number;
  /** How many of the recorded calls count. Default: all. */
  calls?: number;
  providerSeconds?: number;
  providerMegabytes?: number;
  stateKilobytes?: number;
}

/** Runs one tool in one environment. Each method rejects if the tool fails. */
export interface Driver {
  up(workload: Workload): Promise<Measurement>;
  preview(workload: Workload): Promise<Measurement>;
  refresh(): Promise<Measurement>;
  destroy(): Promise<Measurement>;
  close(): void;
}

export interface Step {
  /** Without one, the step is only setup: it takes no simulated time and is not measured. */
  title?: string;
  act(driver: Driver, environment: BenchEnvironment): Promise<unknown>;
  /** The seconds of the longest chain of requests that the step needs. */
  limit?: number;
  /** It changes nothing, so it is run several times for a median. */
  repeats?: boolean;
  /** In real time: for how long the step is CPU-bound, before it only waits for the cloud. */
  startupSeconds?: number;
}

export interface Job {
  name: string;
  /** `realTime` jobs run concurrently. `instant` jobs have no simulated durations, and run one at a time. */
  mode: "realTime" | "instant";
  /** Its results are in docs/benchmarks.md. */
  isPublished?: boolean;
  steps: Step[];
  peers?: readonly Tool[];
  simulator?: SimulatorOptions;
}
