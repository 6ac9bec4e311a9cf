import { toSingleLine, truncateList } from "../format";
import { formatTable } from "../table";
import { isRunningUnchecked, type ReplicaReport, type SetReport } from "./set-report";

const UNCHECKED = "running, not checked";
const HEADER: string[] = ["REPLICA", "SERVER", "ROLE", "HEALTH", "VERSION", "ZONE", "ADDRESSES"];
const UNCHECKED_NOTE = "Only the servers' power state is known. Add a healthCheck or a stateMap to check the guests.";

function formatVersion({ image, canary, isUpdated, serverId }: ReplicaReport): string {
  const annotations = [...(canary ? ["canary"] : []), ...(isUpdated || !serverId ? [] : ["outdated"])];
  return (image ?? "-") + (annotations.length > 0 ? ` (${annotations.join(", ")})` : "");
}

function formatAddresses({ nics }: ReplicaReport): string[] {
  return nics.map(({ name, ips, ipv6Ips, floatingIp, floatingIps = [floatingIp] }) =>
    [name, ...ips, ...ipv6Ips, ...(floatingIp ? [`(floating ${floatingIps.join(" ")})`] : [])].join(" "),
  );
}

function formatRow(replica: ReplicaReport): string[] {
  const { hostname, name, serverId, role, status, zone = "-" } = replica;
  const health = isRunningUnchecked(replica) ? UNCHECKED : status;
  const cells = [hostname, serverId ? name : "-", role, health, formatVersion(replica), zone].map(toSingleLine);
  return [...cells, formatAddresses(replica).map(toSingleLine).join("\n") || "-"];
}

/** Replicas with the same message share a line. */
function groupMessages(
  replicas: readonly ReplicaReport[],
  getMessage: (replica: ReplicaReport) => string | undefined,
): string[] {
  const names = new Map<string, string[]>();
  for (const replica of replicas) {
    const replicaMessage = getMessage(replica);
    if (replicaMessage) names.getOrInsert(replicaMessage, []).push(replica.hostname);
  }
  return [...names].map(([replicaMessage, hostnames]) => `${truncateList(hostnames, 6).join(", ")}: ${replicaMessage}`);
}

function formatSection(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? ["", `${title}:`, ...lines.map((line) => `  ${toSingleLine(line)}`)] : [];
}

export function formatSetReport({ set, active, isHealthy, replicas, keptVolumes, notes }: SetReport): string {
  const formatShare = (matches: (replica: ReplicaReport) => boolean): string =>
    `${replicas.filter(matches).length} of ${replicas.length}`;
  const condition = isHealthy === null ? UNCHECKED : isHealthy ? "healthy" : "UNHEALTHY";
  const readiness = replicas.some(isRunningUnchecked) ? "running" : "ready";
  const summary = `${formatShare(({ status }) => status === "READY")} ${readiness}, ${formatShare(({ isUpdated }) => isUpdated)} up to date`;
  return [
    toSingleLine(`${set} is ${condition}: ${summary}. ACTIVE is ${active}.`),
    "",
    ...formatTable(HEADER, replicas.map(formatRow)),
    ...formatSection(
      "Not ready",
      groupMessages(replicas, ({ status, message }) => (status === "READY" ? undefined : message)),
    ),
    ...formatSection(
      "Deferred changes",
      groupMessages(
        replicas,
        ({ held, pendingChanges }) => held && `${pendingChanges.join(", ")}. Deferred, as ${held}.`,
      ),
    ),
    ...formatSection(
      "Changes that `pulumi up` has yet to apply",
      groupMessages(replicas, ({ held, pendingChanges }) => (held ? undefined : pendingChanges.join(", "))),
    ),
    ...formatSection(
      "Retained data volumes",
      keptVolumes.map(({ name, size, id }) => `${name}, ${size} GB, ${id}`),
    ),
    ...formatSection("Notes", [...(replicas.some(isRunningUnchecked) ? [UNCHECKED_NOTE] : []), ...notes]),
  ].join("\n");
}
