import type { GuestAddress } from "./policies";
import type { Duration, KubernetesName, Port, Text } from "./scalars";

/**
 * @pattern -----BEGIN [A-Z0-9 ]+-----
 * @hint PEM text, not the path of a file
 */
export type Pem = string;

/**
 * @minItems 1
 * @maxItems 100
 */
export type Command = string[];

/** How the runner connects to a workload's HTTP API. */
export interface WorkloadApi extends GuestAddress {
  /**
   * The protocol.
   * @default "http"
   */
  scheme?: "http" | "https";
  /**
   * The authority that signed the guests' certificates, which must name their addresses.
   * @defaultText the authorities that Node trusts
   */
  caCertificate?: Pem;
  /**
   * Accept any certificate.
   * @defaultText false
   */
  insecure?: boolean;
  /**
   * The runner's certificate. It needs `clientKey`.
   * @defaultText none
   */
  clientCertificate?: Pem;
  /**
   * The unencrypted key of `clientCertificate`. Always stored as a secret.
   * @defaultText none
   */
  clientKey?: Pem;
  /**
   * The user of Patroni's `restapi.authentication`, or an etcd user with the role `root`. It needs `password`.
   * @defaultText none
   */
  username?: Text;
  /**
   * That user's password. Always stored as a secret.
   * @defaultText none
   */
  password?: Text;
  /**
   * Request headers. Always stored as a secret.
   * @defaultText none
   */
  headers?: Record<string, string>;
  /**
   * How long one status request may take.
   * @default 3
   */
  timeoutSeconds?: Duration;
}

export interface PatroniWorkload extends WorkloadApi {
  /**
   * The port of Patroni's REST API.
   * @default 8008
   */
  port?: Port;
  /**
   * How much of the leader's write-ahead log a ready replica may have left to replay.
   * @default 1048576
   * @asType integer
   * @minimum 0
   */
  maxLagBytes?: number;
}

export interface EtcdWorkload extends WorkloadApi {
  /**
   * etcd's client port.
   * @default 2379
   */
  port?: Port;
}

/** Commands on the runner, each a program and its arguments. No shell is involved. */
export interface ExecWorkload extends GuestAddress {
  /**
   * Runs for each running replica, and prints `ACTIVE` or `PASSIVE`.
   * @defaultText by `patroni`, `etcd`, `identityConfigMap` or `identityLease`
   */
  getRole?: Command;
  /**
   * Exits with 0 if the replica is ready.
   * @defaultText none
   */
  checkReady?: Command;
  /**
   * Asks ACTIVE to give its role to the candidate. Any exit code but 0 is a refusal, and it runs again.
   * @defaultText none
   */
  switchOver?: Command;
  /**
   * Variables to add to the commands' environment. Always stored as a secret, and masked in their output.
   * @defaultText none
   */
  env?: Record<string, string>;
  /**
   * How long each command may run.
   * @default 30
   */
  timeoutSeconds?: Duration;
}

/** Give `patroni`, `etcd` or `exec`. Beside one of the first two, `exec` adds a check or replaces the switchover. */
export interface WorkloadSettings {
  /**
   * A Patroni cluster, version 3 or 4, whose members are the replicas.
   * @defaultText none
   */
  patroni?: PatroniWorkload;
  /**
   * An etcd cluster, version 3.4 or later, whose members are the replicas.
   * @defaultText none
   */
  etcd?: EtcdWorkload;
  /**
   * Any other software, through your own commands.
   * @defaultText none
   */
  exec?: ExecWorkload;
}

type WithDefaults<T, K extends keyof T> = T & Required<Pick<T, K>>;

export type PatroniSpec = WithDefaults<PatroniWorkload, "port" | "scheme" | "timeoutSeconds" | "maxLagBytes">;
export type EtcdSpec = WithDefaults<EtcdWorkload, "port" | "scheme" | "timeoutSeconds">;
export type ExecSpec = WithDefaults<ExecWorkload, "timeoutSeconds">;

export interface WorkloadSpec {
  patroni?: PatroniSpec;
  etcd?: EtcdSpec;
  exec?: ExecSpec;
}

/**
 * @pattern ^(socks5h?|http)://[^\s/?#]+/?$
 * @hint a socks5:// or http:// URL without a path, such as socks5://127.0.0.1:1080
 */
export type GuestProxyUrl = string;

export interface IdentityLease {
  /** The Lease's name. */
  name: KubernetesName;
  /**
   * Its namespace.
   * @defaultText `default`
   */
  namespace?: KubernetesName;
}

export interface IdentityConfigMap {
  /**
   * The ConfigMap's name.
   * @default "config-lease"
   */
  name?: KubernetesName;
  /**
   * Its namespace. If it is omitted and the ConfigMap exists only in the context's namespace, the run fails.
   * @defaultText `default`
   */
  namespace?: KubernetesName;
  /**
   * The key or annotation whose value is the ACTIVE replica's server name or hostname, or client-go's JSON record.
   * @default "identity"
   */
  keyName?: Text;
}
