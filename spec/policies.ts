import type { AnalysisSettings } from "./analysis";
import type { Action, Count, Duration, Percentage, Port, Positive, Seconds, Text } from "./scalars";

/** Which of a guest's addresses the runner connects to. */
export interface GuestAddress {
  /**
   * The NIC whose address is used.
   * @defaultText the first NIC
   */
  nic?: Text;
  /**
   * The key of an address substitution, for guests that set that address themselves.
   * @defaultText the NIC's address
   */
  substitution?: Text;
}

export interface HttpEndpoint {
  /** The guest's port. */
  port: Port;
  /**
   * The path, with any query.
   * @default "/"
   * @pattern ^/[!-~]*$
   * @hint a path that starts with "/", with spaces and other special characters percent-encoded
   */
  path?: string;
  /**
   * The protocol.
   * @default "http"
   */
  scheme?: "http" | "https";
  /**
   * Accept any certificate, as guests that are reached by address often need.
   * @defaultText false
   */
  insecure?: boolean;
  /**
   * Request headers. Always stored as a secret.
   * @defaultText none
   */
  headers?: Record<string, string>;
}

export interface HealthCheck extends GuestAddress {
  /**
   * The check passes when the port accepts a connection. Give this or `http`.
   * @defaultText none
   */
  tcp?: {
    /** The guest's port. */
    port: Port;
  };
  /**
   * The check passes when a GET answers 200 to 399.
   * @defaultText none
   */
  http?: HttpEndpoint;
  /**
   * The interval between two probes.
   * @default 2
   */
  intervalSeconds?: Duration;
  /**
   * How long one probe may take.
   * @default 1
   */
  timeoutSeconds?: Duration;
  /**
   * Consecutive successes before a replica that booted is ready.
   * @default 2
   */
  healthyThreshold?: Positive;
  /**
   * Consecutive failures before a running replica counts as unavailable.
   * @default 2
   */
  unhealthyThreshold?: Positive;
}

/** A POST to the guest, with the JSON body `{ event, replica }`. Any 2xx is success. */
export interface Hook extends HttpEndpoint, GuestAddress {
  /**
   * How long the guest may take to answer.
   * @default 60
   */
  timeoutSeconds?: Duration;
}

export interface MaintenanceWindow {
  /**
   * The days on which the window opens.
   * @defaultText every day
   * @minItems 1
   */
  days?: ("Monday" | "Tuesday" | "Wednesday" | "Thursday" | "Friday" | "Saturday" | "Sunday")[];
  /**
   * When it opens, as `HH:mm`.
   * @pattern ^([01][0-9]|2[0-3]):[0-5][0-9]$
   * @hint a time of day, such as "02:30"
   */
  start: string;
  /**
   * How long it stays open.
   * @maximum 1440
   */
  durationMinutes: Positive;
  /**
   * An IANA time zone.
   * @defaultText UTC
   * @format time-zone
   * @hint an IANA time zone, such as "Europe/Berlin"
   */
  timeZone?: string;
}

export interface UpdatePolicy {
  /**
   * The maximum number of unavailable replicas, including those that already are. It also limits scale-in. A
   * percentage rounds down, but not to 0.
   * @default 1
   */
  maxUnavailable?: Count | Percentage;
  /**
   * The maximum number of replacement servers that run beside the ones they replace. Above 0, a replica that needs a
   * new boot volume gets a new server, which is ready before the old one stops. A percentage rounds up.
   * @default 0
   */
  maxSurge?: Count | Percentage;
  /**
   * How long a replica must stay ready before the next is updated. Without a `workload`, `healthCheck` or `stateMap`,
   * a set of two or more needs this to be disrupted; 0 is allowed.
   * @defaultText 0 with a `workload`, a `healthCheck` or a `stateMap`
   */
  minReadySeconds?: Seconds;
  /**
   * `OPPORTUNISTIC` defers disruptive changes until the replica is restarted for another reason.
   * @default "PROACTIVE"
   */
  type?: "PROACTIVE" | "OPPORTUNISTIC";
  /**
   * The minimum action for a change to a replica: `RESTART` reboots it, `REPLACE` gives it a new boot volume.
   * @default "NONE"
   * @cost bootVolume
   */
  minimalAction?: Action;
  /**
   * The maximum action on a replica. A run that needs more fails before its first write.
   * @default "REPLACE"
   */
  mostDisruptiveAllowedAction?: Action;
  /**
   * When the update of a running replica may start. At other times its changes are deferred to a later run.
   * @defaultText any time
   * @maxItems 50
   * @cost reboot
   */
  maintenanceWindows?: MaintenanceWindow[];
  /**
   * Update replicas whose probes fail, one at a time and ACTIVE last, even when none passes.
   * @defaultText false
   */
  ignoreFailingProbes?: boolean;
  /**
   * How many previous boot volumes each replica retains, detached. A revert of the program swaps them back.
   * @default 0
   * @maximum 10
   */
  revisionHistoryLimit?: Count;
  /**
   * After a failure, also roll back the replicas that the run has updated, within the budget and ACTIVE last.
   * @defaultText false
   */
  autoRollback?: boolean;
  /**
   * Prometheus queries that must stay within bounds after each replica's update. A breach is a failed update.
   * @defaultText none
   */
  analysis?: AnalysisSettings;
}

export interface Switchover {
  /**
   * Before ACTIVE is updated: `restart` it as it is, `wait` for the role to move, or call the `hook` and then wait.
   * @defaultText the switchover of the `workload` if it has one, else `restart`
   */
  type?: "restart" | "wait" | "hook";
  /**
   * For `hook`: the call that asks ACTIVE to give up its role.
   * @defaultText none
   */
  hook?: Hook;
}

/** A step that times out fails the run and deletes nothing. The next run resumes. */
export interface Timeouts {
  /**
   * For an IONOS request that creates something.
   * @default 10800
   */
  createSeconds?: Duration;
  /**
   * For an IONOS request that changes something.
   * @default 3600
   */
  updateSeconds?: Duration;
  /**
   * For an IONOS request that deletes something.
   * @default 3600
   */
  deleteSeconds?: Duration;
  /**
   * For retrying one API call that gets 429, 5xx or no response.
   * @default 300
   */
  apiSeconds?: Duration;
  /**
   * For a replica to become ready, not counting `minReadySeconds`.
   * @default 600
   */
  readySeconds?: Duration;
  /**
   * For the role to become known again, or for unavailable replicas to free the budget.
   * @default 60
   */
  blockedSeconds?: Seconds;
  /**
   * For the ACTIVE role to move in a switchover.
   * @default 300
   */
  switchoverSeconds?: Duration;
}

export interface AutoHealing {
  /**
   * How long after its server was created or last changed a replica is exempt from auto-healing.
   * @default 300
   */
  initialDelaySeconds?: Seconds;
  /**
   * Heal outside the maintenance windows too. The replica then also gets its deferred changes.
   * @default false
   * @cost bootVolume
   */
  outsideWindows?: boolean;
}
