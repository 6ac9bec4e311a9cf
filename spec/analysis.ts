import type { AutoscalingSettings } from "./autoscaling";
import type { Duration, Seconds, Text } from "./scalars";

export interface AnalysisMetric {
  /** The metric's name in messages. */
  name: Text;
  /** A PromQL query. Every series that it returns must be within the bounds. */
  query: Text;
  /**
   * The lowest value that passes. Give this, `max`, or both.
   * @defaultText none
   */
  min?: number;
  /**
   * The highest value that passes.
   * @defaultText none
   */
  max?: number;
}

export interface AnalysisSettings {
  /** The Prometheus server to query. */
  prometheus: AutoscalingSettings["prometheus"];
  /**
   * The queries and their bounds.
   * @minItems 1
   * @maxItems 20
   */
  metrics: AnalysisMetric[];
  /**
   * How long an updated replica serves before the queries run. It should cover their range and a scrape interval.
   * @default 60
   */
  initialDelaySeconds?: Seconds;
  /**
   * How long the queries must keep holding after the last replica, before any previous boot volume is deleted.
   * @default 0
   */
  bakeSeconds?: Seconds;
  /**
   * The interval between two evaluations.
   * @default 15
   */
  intervalSeconds?: Duration;
  /**
   * How long a query may return no data before the update fails. That time does not count toward `bakeSeconds`.
   * @default 120
   */
  noDataSeconds?: Seconds;
}
