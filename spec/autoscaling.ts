import type { ReplicaCount, Seconds, Text } from "./scalars";

export interface AutoscalingRule {
  /** The rule's name in the plan. */
  name: Text;
  /** A PromQL query. */
  query: Text;
  /**
   * The target value per replica.
   * @exclusiveMinimum 0
   */
  target: number;
  /**
   * The query gives the average per replica (`UTILIZATION`) or the total of the set (`WORKLOAD`).
   * @default "UTILIZATION"
   */
  type?: "UTILIZATION" | "WORKLOAD";
}

export interface AutoscalingSettings {
  /** The minimum replica count. */
  minReplicas: ReplicaCount;
  /** The maximum replica count. */
  maxReplicas: ReplicaCount;
  /** The Prometheus server to query. */
  prometheus: {
    /**
     * The server's base URL. Always stored as a secret.
     * @pattern ^https?://[^ ]+$
     * @hint a URL that starts with http:// or https://
     */
    url: string;
    /**
     * Request headers. Always stored as a secret.
     * @defaultText none
     */
    headers?: Record<string, string>;
  };
  /**
   * Scale on node_exporter's CPU utilization. Give this, `rules`, or both.
   * @defaultText none
   */
  cpu?: {
    /**
     * The target average utilization, in percent.
     * @exclusiveMinimum 0
     * @maximum 100
     */
    target: number;
    /** The label matchers that select the set's series, such as `job="web"`. */
    selector: Text;
  };
  /**
   * Scale on queries of your own. The rule that needs the most replicas wins.
   * @defaultText none
   * @maxItems 20
   */
  rules?: AutoscalingRule[];
  /**
   * How long after a server was created or last changed utilization does not scale the set.
   * @default 120
   */
  warmupSeconds?: Seconds;
  /**
   * The set scales in only to the highest recommendation of this period.
   * @default 600
   */
  stabilizationSeconds?: Seconds;
  /**
   * `TEST` only reports the count that it would choose.
   * @default "ON"
   */
  mode?: "ON" | "TEST";
}
