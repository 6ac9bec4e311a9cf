import type { ReplicaStatus } from "pulumi-ionos-serverset";
import type { CloudEvent } from "pulumi-ionos-serverset/simulator";

const WIDTH = 48;
const MARGIN_SECONDS = 10;

export interface Outage {
  serverId: string;
  from: number;
  to: number;
}

/** An outage lasts until the guest serves again, which is later than its server starts. */
export function findOutages(events: readonly CloudEvent[]): Outage[] {
  return events.flatMap((down, at) => {
    if (down.type !== "serverDown") return [];
    const { serverId, time: from } = down;
    const ready = events.slice(at).find((event) => event.type === "guestReady" && event.serverId === serverId);
    if (!ready) throw new Error(`${down.name} went down and did not become ready again.`);
    return [{ serverId, from, to: ready.time }];
  });
}

export function drawTimeline(replicas: readonly ReplicaStatus[], outages: readonly Outage[]): string {
  const start = Math.min(...outages.map(({ from }) => from)) - MARGIN_SECONDS;
  const length = Math.max(...outages.map(({ to }) => to)) + MARGIN_SECONDS - start;
  const getOutagesAt = (time: number): Outage[] => outages.filter(({ from, to }) => from <= time && time < to);
  const columns = Array.from({ length: WIDTH }, (_, column) => getOutagesAt(start + ((column + 0.5) * length) / WIDTH));
  const rows = replicas.map(({ hostname, role, serverId }) => {
    const isOwn = (outage: Outage): boolean => outage.serverId === serverId;
    const spans = outages
      .filter(isOwn)
      .map(({ from, to }) => `${Math.round(from - start)} to ${Math.round(to - start)} s`);
    const bar = columns.map((down) => (down.some(isOwn) ? "█" : "·")).join("");
    return `${hostname}  ${role.padEnd(7)}  ${bar}  down ${spans.join(", ") || "never"}`;
  });
  const maxUnavailable = Math.max(...outages.map(({ from }) => getOutagesAt(from).length));
  return [
    ...rows,
    "",
    `${outages.length} reboots, with at most ${maxUnavailable} of ${replicas.length} replicas down at a time.`,
  ].join("\n");
}
