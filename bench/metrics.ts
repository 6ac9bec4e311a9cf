// The metrics that the simulator recorded during one step.
import type { Simulator } from "../simulator";
import type { Measurement } from "./job";

export interface Metrics extends Omit<Measurement, "calls"> {
  reads: number;
  writes: number;
  /** Calls that got a 429. */
  throttled: number;
  /** Simulated seconds in which the cloud was processing a request. */
  busySeconds: number;
  /** Of the server that was down most often. */
  outages: number;
  /** Of the replica that was down longest. */
  downSeconds: number;
  mostDown: number;
}

type Span = { from: number; to: number };

/** How many spans are open from each moment at which that changes. */
function countOverlaps(spans: readonly Span[]): { at: number; open: number }[] {
  const edges = spans.flatMap(({ from, to }) => [[from, 1] as const, [to, -1] as const]);
  let open = 0;
  return edges
    .sort((a, b) => a[0] - b[0] || a[1] - b[1])
    .map(([at, change]) => {
      open += change;
      return { at, open };
    });
}

function getCoveredSeconds(spans: readonly Span[]): number {
  return countOverlaps(spans).reduce(
    (sum, { at, open }, i, all) => sum + (open > 0 ? (all[i + 1]?.at ?? at) - at : 0),
    0,
  );
}

function getRequestSpans({ events }: Simulator): Span[] {
  const starts = new Map(events.flatMap((e) => (e.type === "requestStarted" ? [[e.requestId, e.time] as const] : [])));
  return events.flatMap((event) =>
    event.type === "requestDone" || event.type === "requestFailed"
      ? [{ from: starts.get(event.requestId) ?? event.time, to: event.time }]
      : [],
  );
}

function getReplicaName(serverName: string): string {
  return serverName.match(/^.*?-\d+/)?.[0] ?? serverName;
}

/** A replica is down until any server of its name boots. One that never boots was removed, which is not an outage. */
function getOutagesByReplica({ downtime, events }: Simulator): Span[][] {
  const boots = events.flatMap((e) => (e.type === "serverBooted" ? [{ at: e.time, of: getReplicaName(e.name) }] : []));
  const spans = new Map<string, Span[]>();
  for (const { name, from } of downtime) {
    const replica = getReplicaName(name);
    const to = boots.find(({ at, of }) => of === replica && at > from)?.at;
    if (to !== undefined) spans.getOrInsert(replica, []).push({ from, to });
  }
  return [...spans.values()];
}

export function collectMetrics(sim: Simulator, { calls: callCount, ...measurement }: Measurement): Metrics {
  const calls = sim.calls.slice(0, callCount);
  const reads = calls.filter(({ method }) => method === "GET").length;
  const outages = getOutagesByReplica(sim);
  return {
    ...measurement,
    reads,
    writes: calls.length - reads,
    throttled: calls.filter(({ status }) => status === 429).length,
    busySeconds: getCoveredSeconds(getRequestSpans(sim)),
    outages: Math.max(0, ...outages.map((spans) => spans.length)),
    downSeconds: Math.max(0, ...outages.map(getCoveredSeconds)),
    mostDown: Math.max(0, ...countOverlaps(outages.flat()).map(({ open }) => open)),
  };
}
