import { ApiError } from "../api/errors";
import type { Cloud } from "../state/cloud";
import type { Datacenter } from "../state/model";
import { laggingListSeconds } from "../unknowns";
import { Execution } from "./execution";
import { type CloudRequest, getLockedResources, type Job } from "./job";

interface Entry {
  request: CloudRequest;
  /** The request starts once it is first in each of these queues. */
  requestQueues: string[][];
  batch?: Batch;
  isAdmitted: boolean;
  isStarted: boolean;
}

interface Batch {
  waiting: Entry[];
  unfinishedCount: number;
}

interface DatacenterQueue {
  serial: string[];
  batch: Batch;
}

/** Runs requests in FIFO order per resource, and per datacenter as `settings.queue` specifies. */
export class Queue {
  private readonly entries = new Map<string, Entry>();
  private readonly datacenterQueues = new WeakMap<Datacenter, DatacenterQueue>();
  private readonly idleWaiters: (() => void)[] = [];

  constructor(private readonly cloud: Cloud) {}

  get pending(): number {
    return this.entries.size;
  }

  waitUntilIdle(): Promise<void> {
    return this.pending === 0 ? Promise.resolve() : new Promise((resolve) => this.idleWaiters.push(resolve));
  }

  /** Throws if a precondition fails. A job queued behind other requests is checked when it starts instead. */
  checkJob(job: Job, isOutOfBand: boolean): void {
    if (!isOutOfBand && getLockedResources(job).some((lock) => lock.requestQueue.length > 0)) return;
    const execution = new Execution(this.cloud, job);
    try {
      execution.checkPreconditions();
    } catch (error) {
      execution.discardCreated();
      throw error;
    }
  }

  runOutOfBand(job: Job): void {
    const execution = new Execution(this.cloud, job);
    execution.beginJob();
    execution.commitJob();
  }

  submitRequest(request: CloudRequest): void {
    const { queue, durations } = this.cloud.settings;
    const datacenterQueue = request.job.datacenter && this.getDatacenterQueue(request.job.datacenter);
    const requestQueues = getLockedResources(request.job).map((lock) => lock.requestQueue);
    if (datacenterQueue && queue === "serial") requestQueues.push(datacenterQueue.serial);
    const batch = queue === "batched" ? datacenterQueue?.batch : undefined;
    const entry = { request, requestQueues, batch, isAdmitted: !batch, isStarted: false };
    for (const requestQueue of requestQueues) requestQueue.push(request.id);
    this.entries.set(request.id, entry);
    this.updateListedStatus(request);
    if (!batch) this.cloud.clock.runAfter(0, () => this.tryStartRequest(entry));
    else if (batch.waiting.push(entry) === 1 && batch.unfinishedCount === 0) {
      this.cloud.clock.runAfter(durations.batchWindow, () => this.admitBatch(batch));
    }
  }

  private getDatacenterQueue(datacenter: Datacenter): DatacenterQueue {
    const datacenterQueue = this.datacenterQueues.get(datacenter) ?? {
      serial: [],
      batch: { waiting: [], unfinishedCount: 0 },
    };
    this.datacenterQueues.set(datacenter, datacenterQueue);
    return datacenterQueue;
  }

  private admitBatch(batch: Batch): void {
    const entries = batch.waiting.splice(0);
    batch.unfinishedCount += entries.length;
    for (const entry of entries) entry.isAdmitted = true;
    for (const entry of entries) this.tryStartRequest(entry);
  }

  private tryStartRequest(entry: Entry | undefined): void {
    if (
      !entry?.isAdmitted ||
      entry.isStarted ||
      entry.requestQueues.some((requestQueue) => requestQueue[0] !== entry.request.id)
    )
      return;
    entry.isStarted = true;
    this.applyStall(entry.request, "QUEUED", () => this.startRequest(entry));
  }

  private startRequest(entry: Entry): void {
    const { request } = entry;
    const execution = new Execution(this.cloud, request.job);
    const fault = request.fault?.handle.fault;
    this.setStatus(request, "RUNNING", "Request is being executed");
    const checkFailure = getFailureMessage(() => execution.checkPreconditions());
    if (checkFailure) {
      this.cloud.clock.runAfter(0, () => this.finishRequest(entry, execution, checkFailure));
    } else if (fault?.type === "fail") {
      const message = fault.message ?? "[VDC-5-0] An unexpected error occurred";
      this.cloud.clock.runAfter(execution.getPlannedSeconds(), () => this.finishRequest(entry, execution, message));
    } else {
      this.cloud.clock.runAfter(execution.beginJob(), () =>
        this.applyStall(request, "RUNNING", () =>
          this.finishRequest(
            entry,
            execution,
            getFailureMessage(() => execution.checkPreconditions()) ?? getFailureMessage(request.job.checkCapacity),
          ),
        ),
      );
    }
  }

  private applyStall(request: CloudRequest, status: "QUEUED" | "RUNNING", resume: () => void): void {
    const fault = request.fault?.handle.fault;
    if (!request.fault || fault?.type !== "stall" || (fault.status ?? "RUNNING") !== status) {
      resume();
      return;
    }
    let isResumed = false;
    const resumeOnce = (): void => {
      if (isResumed) return;
      isResumed = true;
      resume();
    };
    request.fault.handle.blockUntilReleased(request.fault.hit, () => this.cloud.clock.runAfter(0, resumeOnce));
    if (fault.seconds !== undefined) this.cloud.clock.runAfter(fault.seconds, resumeOnce);
  }

  private finishRequest(entry: Entry, execution: Execution, failure: string | undefined): void {
    if (failure === undefined) execution.commitJob();
    else execution.failJob();
    for (const requestQueue of entry.requestQueues) requestQueue.shift();
    this.entries.delete(entry.request.id);
    if (failure === undefined) this.setStatus(entry.request, "DONE", "Request has been successfully executed");
    else this.setStatus(entry.request, "FAILED", failure);
    for (const [next] of entry.requestQueues) if (next) this.tryStartRequest(this.entries.get(next));
    if (entry.batch && --entry.batch.unfinishedCount === 0) this.admitBatch(entry.batch);
    if (this.pending === 0) for (const resolve of this.idleWaiters.splice(0)) resolve();
  }

  private updateListedStatus(request: CloudRequest): void {
    const { status, message } = request;
    const delaySeconds = this.cloud.settings.unknowns.requestList === "lagging" ? laggingListSeconds : 0;
    this.cloud.clock.runNowOrAfter(delaySeconds, () => {
      request.listedStatus = { status, message };
    });
  }

  private setStatus(request: CloudRequest, status: keyof typeof eventTypes, message: string): void {
    request.status = status;
    request.message = message;
    this.updateListedStatus(request);
    const { id: requestId, method, path } = request;
    this.cloud.record.addEvent({ type: eventTypes[status], requestId, method, path, message });
  }
}

const eventTypes = { RUNNING: "requestStarted", DONE: "requestDone", FAILED: "requestFailed" } as const;

function getFailureMessage(check: (() => void) | undefined): string | undefined {
  try {
    check?.();
    return undefined;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return error.message.startsWith("[VDC-") ? error.message : `[VDC-5-0] ${error.message}`;
  }
}
