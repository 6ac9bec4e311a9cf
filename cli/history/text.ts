// A set's history for the terminal.
import { formatDuration } from "../../provider/report/format";
import type { ReplicaRecord, RunRecord } from "../../spec/history";
import { toSingleLine } from "../format";
import { formatTable } from "../table";

export interface SetHistory {
  set: string;
  urn: string;
  /** Oldest first. */
  runs: RunRecord[];
}

const HEADER: string[] = ["REPLICA", "START", "DURATION", "DOWNTIME", "RESULT", "CHANGES"];

function formatSeconds(seconds: number | undefined): string {
  return seconds === undefined ? "-" : formatDuration(seconds);
}

function formatRow({ replica, startedAt, seconds, downtimeSeconds, result, changes }: ReplicaRecord): string[] {
  return [
    replica,
    startedAt?.slice(11, 19) ?? "-",
    formatSeconds(seconds),
    formatSeconds(downtimeSeconds),
    result === "rolledBack" ? "rolled back" : result,
    changes.join(", ") || "-",
  ].map(toSingleLine);
}

function formatRun(set: string, { startedAt, result, seconds, error, replicas, omittedCount }: RunRecord): string {
  const duration = seconds === undefined ? "" : ` after ${formatDuration(seconds)}`;
  const details = [
    ...(replicas.length > 0 ? formatTable(HEADER, replicas.map(formatRow)) : []),
    ...(omittedCount ? [`and ${omittedCount} more`] : []),
    ...(error ? [`Error: ${toSingleLine(error)}`] : []),
  ];
  const title = `${set}, ${startedAt.slice(0, 10)} ${startedAt.slice(11, 19)} UTC: ${result}${duration}`;
  return [toSingleLine(title), ...details].join("\n  ");
}

export function formatSetHistory({ set, runs }: SetHistory): string {
  return runs.map((run) => formatRun(set, run)).join("\n\n") || `${toSingleLine(set)} has no recorded runs.`;
}
