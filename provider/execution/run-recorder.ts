// What a run has done to each replica, for its progress lines and the set's history.
import { cutsPower, type Operation } from "../model/operation";
import type { Job } from "../planning/scheduling";
import type { JobOutcome, JobRecord } from "../report/history";
import type { WriterToken } from "../state/writer-token";

export type { JobOutcome };

function disruptsGuest(operation: Operation): boolean {
  return (
    cutsPower(operation) ||
    (operation.kind === "applyChange" && ["disruptive", "reboot"].includes(operation.change.level))
  );
}

export class RunRecorder {
  readonly startedAtMs: number = Date.now();
  /** By index, in the order in which the replicas' first jobs began. */
  readonly jobs = new Map<number, JobRecord>();
  private readonly scheduledIndexes = new Set<number>();

  /** `previousToken` is the writer token that the run found. */
  constructor(readonly previousToken?: WriterToken) {}

  /** Called whenever the scheduler plans, with the replicas whose jobs have yet to start. */
  recordWaitingJobs(indexes: readonly number[]): void {
    for (const index of indexes) this.scheduledIndexes.add(index);
  }

  recordJobStart(index: number, job: Job, changes: readonly string[]): void {
    const nowMs = Date.now();
    const earlier = this.jobs.get(index);
    this.scheduledIndexes.add(index);
    this.jobs.set(index, {
      position: this.jobs.size + 1,
      downtimeMs: 0,
      ...earlier,
      job,
      // After a failed restart, auto-healing continues with another change.
      extraChanges: earlier?.outcome === "failed" ? [...changes] : (earlier?.extraChanges ?? []),
      startedAtMs: earlier && earlier.outcome !== "postponed" ? earlier.startedAtMs : nowMs,
      endedAtMs: nowMs,
      outcome: undefined,
    });
  }

  /** A rollback after the final check or by `autoRollback` ends a job a second time. */
  recordJobEnd(index: number, outcome: JobOutcome): void {
    const record = this.jobs.get(index);
    // A rollback that is postponed leaves the replica as its update did.
    if (!record || (outcome === "postponed" && record.outcome)) return;
    Object.assign(record, { outcome, endedAtMs: Date.now() });
    // The rollback of a surge ends with the stop of a server that no longer serves.
    if (outcome === "rolledBack") record.downSinceMs = undefined;
  }

  /** Runs one operation of a replica's job or rollback. */
  async trackOperation(index: number, operation: Operation, run: () => Promise<void>): Promise<void> {
    const record = this.jobs.get(index);
    // In a surge, one of the two servers always serves.
    const isSurging = record?.job === "surge" && !record.outcome;
    if (record && !isSurging && disruptsGuest(operation)) record.downSinceMs ??= Date.now();
    await run();
    if (operation.kind !== "waitUntilReady" || record?.downSinceMs === undefined) return;
    record.downtimeMs += Date.now() - record.downSinceMs;
    record.downSinceMs = undefined;
  }

  /** As in "1:05 [2/3] db-1: ready". `index` is undefined for a line about the whole set. */
  formatLine(index: number | undefined, name: string, text: string): string {
    const seconds = Math.floor((Date.now() - this.startedAtMs) / 1000);
    const elapsed = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
    return `${elapsed} ${index === undefined ? "" : this.formatPosition(index)}${name}: ${text}`;
  }

  /** A replica that is logged while it waits is the next one. */
  private formatPosition(index: number): string {
    const position = this.jobs.get(index)?.position ?? this.jobs.size + 1;
    return this.scheduledIndexes.has(index) ? `[${position}/${this.scheduledIndexes.size}] ` : "";
  }
}
