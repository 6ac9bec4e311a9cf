// Builds the records of a set's runs, and bounds their size.
import type { ReplicaRecord, RunRecord } from "../../spec/history";
import type { PlanReport, ReplicaStatus } from "../../spec/reports";
import { getReplicaName } from "../model/config";
import { getReplica, listDesiredIndexes, type SetSnapshot } from "../model/snapshot";
import { diffReplica, type ForcedAction } from "../planning/replica-diff";
import type { Job } from "../planning/scheduling";
import { getOwnerId, type WriterToken } from "../state/writer-token";
import { truncateText } from "./format";
import { describeDiff } from "./plan";
import { formatReason, formatTransition } from "./reasons";
import type { SecretMasker } from "./secrets";
import { buildSetStatus } from "./status";
import { getUpdateMethod } from "./update-method";

export type JobOutcome = "done" | "postponed" | "failed" | "rolledBack" | "rollbackFailed";

/** All jobs of one replica in one run. */
export interface JobRecord {
  /** From 1, in the order in which the replicas began. */
  position: number;
  job: Job;
  /** Changes that the plan did not have. */
  extraChanges: string[];
  startedAtMs: number;
  endedAtMs: number;
  downtimeMs: number;
  /** Present while the replica is down. */
  downSinceMs?: number;
  outcome?: JobOutcome;
}

export interface Run extends Pick<RunRecord, "result" | "error"> {
  startedAtMs: number;
  endedAtMs: number;
  initialSnapshot: SetSnapshot;
  finalSnapshot: SetSnapshot;
  report: PlanReport;
  forcedActions: ReadonlyMap<number, ForcedAction>;
  jobs: ReadonlyMap<number, JobRecord>;
}

// The engine rewrites the whole state at each step, so the history must stay small.
export const MAX_RUNS = 50;
export const MAX_ENTRIES = 200;
const MAX_ENTRIES_PER_RUN = 50;
const MAX_CHANGES = 8;
const MAX_CHANGE_LENGTH = 200;
const MAX_ERROR_LENGTH = 600;

const RESULTS: Record<JobOutcome, ReplicaRecord["result"]> = {
  done: "succeeded",
  postponed: "postponed",
  failed: "failed",
  rolledBack: "rolledBack",
  rollbackFailed: "failed",
};

function toSeconds(milliseconds: number): number {
  return Math.round(milliseconds / 100) / 10;
}

function buildJobEntry({ initialSnapshot, forcedActions }: Run, index: number, record: JobRecord): ReplicaRecord {
  const { job, extraChanges, startedAtMs, endedAtMs, downtimeMs, downSinceMs, outcome = "failed" } = record;
  const diff = job === "terminate" ? undefined : diffReplica(initialSnapshot, index, forcedActions.get(index));
  const method = diff ? getUpdateMethod(diff, job) : "delete";
  return {
    replica: getReplicaName(initialSnapshot.config.persisted, index),
    method,
    changes: diff ? [...describeDiff(diff), ...extraChanges] : ["leave the set"],
    result: RESULTS[outcome],
    startedAt: new Date(startedAtMs).toISOString(),
    seconds: toSeconds(endedAtMs - startedAtMs),
    downtimeSeconds: downSinceMs === undefined && method !== "create" ? toSeconds(downtimeMs) : undefined,
  };
}

/** A replica without a job has received the changes that are no longer pending. */
function listLiveEntries({ initialSnapshot, finalSnapshot, jobs }: Run): ReplicaRecord[] {
  return listDesiredIndexes(initialSnapshot).flatMap((index): ReplicaRecord[] => {
    if (jobs.has(index)) return [];
    const diff = diffReplica(initialSnapshot, index);
    const pending = describeDiff(diffReplica(finalSnapshot, index));
    const changes = describeDiff(diff).filter((change) => !pending.includes(change));
    if (changes.length === 0) return [];
    const replica = diff.desired.name;
    return diff.observed.server
      ? [{ replica, method: "live", changes, result: "succeeded", downtimeSeconds: 0 }]
      : [{ replica, method: "create", changes, result: pending.length > 0 ? "interrupted" : "succeeded" }];
  });
}

/** Returns undefined for a run that succeeded without changing anything. */
export function buildRunRecord(run: Run): RunRecord | undefined {
  const { result, error, report, jobs } = run;
  const entries = [...[...jobs].map(([index, job]) => buildJobEntry(run, index, job)), ...listLiveEntries(run)];
  const names = new Set(entries.map(({ replica }) => replica));
  const otherSteps = report.steps.filter(
    ({ replica, action, held }) => !held && (replica === report.set || (action === "DELETE" && !names.has(replica))),
  );
  for (const { replica, action, changes } of result === "succeeded" ? otherSteps : [])
    entries.push({ replica, method: action === "DELETE" ? "delete" : "live", changes, result: "succeeded" });
  if (result === "succeeded" && entries.length === 0) return undefined;
  const times = [...jobs.values()].flatMap(({ startedAtMs, endedAtMs }) => [startedAtMs, endedAtMs]);
  const updateMs = times.length > 0 ? Math.max(...times) - Math.min(...times) : 0;
  return {
    startedAt: new Date(run.startedAtMs).toISOString(),
    result,
    error,
    seconds: toSeconds(run.endedAtMs - run.startedAtMs),
    overheadSeconds: toSeconds(run.endedAtMs - run.startedAtMs - updateMs),
    replicas: entries,
  };
}

function compareReplica(
  previous: ReplicaStatus | undefined,
  current: ReplicaStatus,
): Pick<ReplicaRecord, "method" | "changes"> {
  if (!previous?.serverId) return { method: "create", changes: current.serverId ? ["create"] : [] };
  const hasNewServer = previous.serverId !== current.serverId;
  const hasNewBootVolume = previous.bootVolumeId !== current.bootVolumeId;
  const image = previous.image === current.image ? "" : ` (${formatTransition(previous.image, current.image)})`;
  const changes = [
    ...(hasNewServer && current.serverId ? ["new server"] : []),
    ...(hasNewBootVolume && current.bootVolumeId ? [`new boot volume${image}`] : []),
    ...(["cores", "ram"] as const).flatMap((property) =>
      previous[property] === current[property]
        ? []
        : formatReason({ kind: "property", property, from: previous[property], to: current[property] }),
    ),
  ];
  return { method: hasNewServer ? "server" : hasNewBootVolume ? "bootVolume" : "live", changes };
}

/**
 * A killed run saves nothing, and leaves its writer token unreleased. What it did is the difference between `snapshot`
 * and `previousReplicas`, the outputs of the run before it.
 */
export function reconstructInterruptedRun(
  token: WriterToken | undefined,
  snapshot: SetSnapshot,
  { history = [], replicas: previousReplicas = [] }: { history?: RunRecord[]; replicas?: ReplicaStatus[] },
): RunRecord | undefined {
  if (!token || token.isReleased || token.ownerId !== getOwnerId(snapshot.config.salt)) return undefined;
  // A failed run may leave its token unreleased too. A token's time is rounded down to seconds.
  const isRecorded = history.some(({ startedAt, seconds = 0 }) => {
    const offsetSeconds = (token.acquiredAtMs - Date.parse(startedAt)) / 1000;
    return offsetSeconds > -1 && offsetSeconds <= seconds + 0.1;
  });
  if (isRecorded) return undefined;
  const previousByIndex = new Map(previousReplicas.map((replica) => [replica.index, replica]));
  const replicas = buildSetStatus(snapshot).replicas.flatMap((current): ReplicaRecord[] => {
    const { checkpoint, server } = getReplica(snapshot, current.index);
    const { method, changes } = compareReplica(previousByIndex.get(current.index), current);
    if (changes.length === 0 && !checkpoint) return [];
    const result = checkpoint || !server?.hasBeenReady ? "interrupted" : "succeeded";
    return [{ replica: getReplicaName(snapshot.config.persisted, current.index), method, changes, result }];
  });
  return { startedAt: new Date(token.acquiredAtMs).toISOString(), result: "interrupted", replicas };
}

/** Retains the entries that did not succeed first. Masks before it truncates, as a part of a secret would not match. */
function compactRun(run: RunRecord, masker: SecretMasker): RunRecord {
  const compactText = (text: string, maxLength: number): string => truncateText(masker.maskText(text), maxLength);
  const hasSucceeded = ({ result }: ReplicaRecord): number => Number(result === "succeeded");
  const retained = new Set(
    run.replicas.toSorted((a, b) => hasSucceeded(a) - hasSucceeded(b)).slice(0, MAX_ENTRIES_PER_RUN),
  );
  return {
    ...run,
    error: run.error && compactText(run.error, MAX_ERROR_LENGTH),
    omittedCount: run.replicas.length - retained.size || run.omittedCount,
    replicas: run.replicas
      .filter((entry) => retained.has(entry))
      .map(({ replica, changes, ...entry }) => ({
        ...entry,
        replica: masker.maskText(replica),
        changes: [...changes.slice(0, MAX_CHANGES - 1), changes.slice(MAX_CHANGES - 1).join(", ")]
          .filter(Boolean)
          .map((change) => compactText(change, MAX_CHANGE_LENGTH)),
      })),
  };
}

/** Drops the oldest runs. Earlier runs are masked again, because an argument may have become a secret since. */
export function compactHistory(runs: readonly (RunRecord | undefined)[], masker: SecretMasker): RunRecord[] {
  const history = runs.flatMap((run) => (run ? compactRun(run, masker) : [])).slice(-MAX_RUNS);
  while (history.flatMap(({ replicas }) => replicas).length > MAX_ENTRIES) history.shift();
  return history;
}
