import type { Autoscaling, HttpSpec } from "../spec/resolved";
import type { ClusterSettings } from "../spec/server-set";
import type { WorkloadApi } from "../spec/workloads";
import type { IonosClient } from "./clients/ionos/client";
import type { ConfigMapResult } from "./clients/kubernetes/config-maps";
import type { LeaseResult } from "./clients/kubernetes/leases";
import type { Reading } from "./model/metrics";

interface GuestTarget {
  address: string;
  timeoutSeconds: number;
  /** The set's `guestProxy`. */
  proxy?: string;
}

export interface GuestRequest extends GuestTarget {
  http: HttpSpec & Pick<WorkloadApi, "caCertificate" | "clientCertificate" | "clientKey">;
  /** With a body it is a POST, without one a GET. */
  body?: object;
}

export type GuestCall = GuestRequest | (GuestTarget & { tcp: { port: number } });

export interface GuestResponse {
  status: number;
  text: string;
}

export interface CommandCall {
  command: readonly string[];
  /** Added to this process's environment. */
  env: Record<string, string | undefined>;
  timeoutSeconds: number;
}

export interface CommandResult {
  stdout: string;
  stderr: string;
  /** Completes "the command …". Undefined if it exited with 0. */
  error?: string;
}

/** The provider's external dependencies. A process has one. */
export interface Runtime {
  ionos: IonosClient;
  readConfigMap(cluster: ClusterSettings, namespace: string, name: string): Promise<ConfigMapResult>;
  readLease(cluster: ClusterSettings, namespace: string, name: string): Promise<LeaseResult>;
  /** Resolves to the failure reason, or to undefined on success. */
  callGuest(call: GuestCall): Promise<string | undefined>;
  /** Resolves to the response, whatever its status, or to the reason that there is none. */
  requestGuest(call: GuestRequest): Promise<GuestResponse | string>;
  runCommand(call: CommandCall): Promise<CommandResult>;
  readMetrics(policy: Autoscaling, nowMs: number): Promise<Reading[]>;
  /** Resolves to the value of each series, or to why there is none. */
  readMetricValues(server: Autoscaling["prometheus"], query: string, nowMs: number): Promise<number[] | string>;
  log(line: string): void;
  /** Aborts when the engine cancels the command, as at the first Ctrl-C. */
  signal: AbortSignal;
}
