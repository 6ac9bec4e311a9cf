// Starts the replicas' jobs, according to the role and the health that it reads just before each.

import { awaitAll, getErrorMessage } from "../errors";
import { isOff } from "../model/replica";
import { getReplica, listDesiredIndexes } from "../model/snapshot";
import { areRemainingReady, type BlockedReason, decideNextJob, listUnavailable } from "../planning/scheduling";
import { getSchedulingPolicy } from "../planning/workload-policy";
import { describeBlockedReason } from "../report/blocked-reasons";
import { formatList } from "../report/format";
import { sleep } from "../wait";
import type { JobGuard } from "./executor";
import type { Entry, JobQueue } from "./job-queues";
import { type JobResult, UpdateFailed } from "./replica-jobs";
import { Cancelled, type SetWriter } from "./set-writer";
import { needsSwitchover, switchOver } from "./switchover";

const RECHECK_MS = 1000;
const MAX_POSTPONEMENTS = 10;

export class Scheduler {
  private readonly running = new Map<number, { entry: Entry; ended: Promise<void> }>();
  private readonly doneIndexes = new Set<number>();
  private readonly postponementCounts = new Map<number, number>();
  private readonly errors: unknown[] = [];
  private blockedSinceMs?: number;

  constructor(
    private readonly writer: SetWriter,
    private readonly queue: JobQueue,
  ) {}

  /** Returns when no replica has a job left. After the first failure no further job starts. */
  async run(): Promise<void> {
    try {
      while (this.errors.length === 0 && (await this.advance()));
    } catch (error) {
      this.errors.push(error);
    }
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
    // The caller may write again only after an UpdateFailed, so any other error takes precedence.
    const isDefinite = (error: unknown): number => Number(error instanceof UpdateFailed || error instanceof Cancelled);
    const [first, ...others] = this.errors.toSorted((a, b) => isDefinite(a) - isDefinite(b));
    for (const error of others) if (!(error instanceof Cancelled)) this.writer.runtime.log(getErrorMessage(error));
    if (first) throw first;
  }

  private listEntries(): Entry[] {
    const entries = new Map<number, Entry>();
    for (const entry of this.queue.listEntries())
      entries.set(
        entry.index,
        this.doneIndexes.has(entry.index) && "diff" in entry ? { ...entry, job: undefined } : entry,
      );
    for (const [index, { entry }] of this.running) entries.set(index, { ...entry, isBusy: true });
    return [...entries.values()];
  }

  private async waitForAnyJob(): Promise<boolean> {
    if (this.running.size === 0) return false;
    await Promise.race([...this.running.values()].map(({ ended }) => ended));
    return true;
  }

  /** Returns false when there is nothing left to start or to wait for. */
  private async advance(): Promise<boolean> {
    const waiting = this.listEntries().filter(({ job, isBusy }) => job && !isBusy);
    this.writer.recorder.recordWaitingJobs(waiting.map(({ index }) => index));
    if (waiting.length === 0) return this.waitForAnyJob();
    if (this.writer.runtime.signal.aborted) {
      const names = waiting.map(({ index }) => this.writer.getName(index));
      throw new Cancelled(
        `Cancelled between replicas. Not yet updated: ${formatList(names, 20)}. Run \`pulumi up\` to continue.`,
      );
    }
    const runningCount = this.running.size;
    if (
      waiting.some(
        (entry) => entry.health !== "off" && (entry.job !== "complete" || ("diff" in entry && entry.diff.update)),
      )
    )
      await this.observeIdleReplicas();
    // A replica whose job has ended in the meantime was not observed.
    if (this.errors.length > 0 || this.running.size !== runningCount) return true;

    const entries = this.listEntries();
    const start = (entry: Entry): void => {
      this.start({ ...entry });
      entry.isBusy = true;
    };
    for (const entry of entries)
      if (!entry.isBusy && entry.job && (entry.job === "complete" || entry.health === "off")) start(entry);
    for (;;) {
      const decision = decideNextJob(entries, getSchedulingPolicy(this.writer.snapshot));
      if (decision?.kind === "blocked") return this.waitWhileBlocked(decision.reason, decision.index, entries);
      this.blockedSinceMs = undefined;
      const entry = decision?.kind === "start" && entries.find(({ index }) => index === decision.index);
      if (!entry) break;
      if (needsSwitchover(this.writer.snapshot, entry, entries))
        return switchOver(this.writer, entry, entries).then(() => true);
      start(entry);
    }
    await this.waitForAnyJob();
    return true;
  }

  /** The role changes faster than health, so it is read last. */
  private async observeIdleReplicas(): Promise<void> {
    const { observer, snapshot } = this.writer;
    const idleIndexes = listDesiredIndexes(snapshot).filter((index) => !this.running.has(index));
    const powerStates = await observer.datacenter.listPowerStates(`${snapshot.config.persisted.name}-`);
    const changed = idleIndexes
      .map((index) => getReplica(snapshot, index))
      .flatMap((replica) =>
        replica.server && powerStates.get(replica.server.id) !== !isOff(replica) ? replica.server : [],
      );
    await awaitAll(changed.map(({ id }) => observer.cache.refreshServer(id)));
    await observer.probeReplicas(idleIndexes);
    await observer.observeRole();
  }

  private buildGuard(entry: Entry): JobGuard {
    const { index, health, job } = entry;
    const { writer } = this;
    const isNew = "diff" in entry && !entry.diff.observed.server?.hasBeenReady;
    const signal = isNew ? writer.runtime.signal : undefined;
    if (health === "off" || health === "broken") return { signal };
    const mayBeActive = writer.snapshot.role.activeIndex === index && job !== "terminate";
    const isWithinBudget = async (): Promise<boolean> => {
      await this.observeIdleReplicas();
      const policy = getSchedulingPolicy(writer.snapshot);
      if (job === "terminate") return areRemainingReady(this.listEntries(), policy);
      return listUnavailable(this.listEntries(), policy).length <= policy.maxUnavailable;
    };
    return {
      signal,
      allowsRole: (activeIndex) =>
        activeIndex !== undefined &&
        (activeIndex !== index || (mayBeActive && !needsSwitchover(writer.snapshot, entry, this.listEntries()))),
      isWithinBudget: job === "terminate" || (job === "change" && health === "ready") ? isWithinBudget : undefined,
    };
  }

  private start(entry: Entry): void {
    const { index } = entry;
    const ended = this.queue
      .runJob(entry, this.buildGuard(entry))
      .then((result) => this.recordResult(index, result))
      .catch((error) => {
        this.writer.recorder.recordJobEnd(index, error instanceof UpdateFailed ? error.outcome : "failed");
        this.errors.push(error);
      })
      .finally(() => this.running.delete(index));
    this.running.set(index, { entry, ended });
  }

  private recordResult(index: number, { outcome }: JobResult): void {
    const { writer } = this;
    writer.recorder.recordJobEnd(
      index,
      outcome === "restartFailed" ? "failed" : outcome === "resumed" ? "done" : outcome,
    );
    if (outcome === "restartFailed") return;
    if (outcome !== "postponed") {
      writer.observer.recordReady(index);
      if (outcome !== "resumed") this.doneIndexes.add(index);
      return;
    }
    const count = (this.postponementCounts.get(index) ?? 0) + 1;
    this.postponementCounts.set(index, count);
    const reason = "because the ACTIVE replica or replica health changed";
    writer.log(index, `postponed ${reason}`);
    if (count === MAX_POSTPONEMENTS)
      throw new UpdateFailed(
        `${writer.getName(index)}: update postponed ${count} times ${reason}. Run \`pulumi up\` when both are stable.`,
      );
  }

  private async waitWhileBlocked(reason: BlockedReason, index: number, entries: readonly Entry[]): Promise<true> {
    const { writer } = this;
    const { problem, fix } = describeBlockedReason(writer.snapshot, reason, entries);
    if (this.blockedSinceMs === undefined) writer.log(index, `${problem}; waiting`);
    this.blockedSinceMs ??= Date.now();
    const waitedMs = Date.now() - this.blockedSinceMs;
    if (waitedMs >= writer.snapshot.config.spec.timeouts.blockedSeconds * 1000)
      throw new UpdateFailed(`${writer.getName(index)} was not disrupted: ${problem}. ${fix}`);
    await sleep(Math.max(RECHECK_MS, waitedMs / 4), writer.runtime.signal);
    return true;
  }
}
