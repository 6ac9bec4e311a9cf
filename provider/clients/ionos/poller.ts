import type { Request, RequestStatus } from "@ionos-cloud/sdk-nodejs";
import { awaitAll } from "../../errors";
import type { Api, CallOptions } from "./api";
import { ignoreStatus, RequestFailed, RequestTimedOut, redactSecrets } from "./errors";
import { type PendingRequest, tryListRequests } from "./requests";
import { sdk } from "./sdk";

export interface RequestTimeout {
  /** The field of the `timeouts` argument. */
  name: string;
  seconds: number;
}

interface PolledRequest extends CallOptions, Omit<PendingRequest, "method" | "url"> {
  timeout: RequestTimeout;
  /** The shortest duration seen for this kind delays the first poll of the next request. */
  kind: string;
  /** Called with the start time of each poll that finds the request unfinished. */
  onPending?(atMs: number): void;
}

interface Entry extends PolledRequest, PromiseWithResolvers<void> {
  startedAtMs: number;
  /** Its age when it was last seen unfinished. */
  lastAgeMs: number;
  dueAtMs: number;
}

const FIRST_POLL_MS = 20;
const MIN_INTERVAL_MS = { create: 1000, other: 500 };
const MAX_INTERVAL_MS = 5000;
/** A request may fail or finish before its expected duration. */
const EARLY_INTERVAL_MS = 15_000;
const FULL_LIST_INTERVAL_MS = { min: 10_000, max: 60_000 };

function clamp(min: number, value: number, max: number): number {
  return Math.min(Math.max(min, value), max);
}

/** A server may be down during any request but a create, so those are polled more often. */
function getMinIntervalMs({ kind }: PolledRequest): number {
  return MIN_INTERVAL_MS[kind.startsWith("create") ? "create" : "other"];
}

/**
 * The delay grows from `expectedMs` on, up to an interval that is proportional to the square root of `ageMs`, which
 * minimizes latency per read: `minIntervalMs` until 6 s, and four times that at 100 s.
 */
export function getPollDelayMs(ageMs: number, expectedMs = 0, minIntervalMs = MIN_INTERVAL_MS.create): number {
  if (ageMs < expectedMs - FIRST_POLL_MS) return Math.min(expectedMs - ageMs, EARLY_INTERVAL_MS);
  const scaleMs = 0.4 * minIntervalMs;
  const intervalMs = clamp(minIntervalMs, scaleMs * Math.sqrt(ageMs / 1000), MAX_INTERVAL_MS);
  const stepMs = expectedMs > 0 ? Math.max(ageMs - expectedMs, Math.min(expectedMs / 10, scaleMs)) : 2 * ageMs;
  return clamp(FIRST_POLL_MS, stepMs, intervalMs);
}

export function createTimeoutError(subject: string, { name, seconds }: RequestTimeout): RequestTimedOut {
  return new RequestTimedOut(
    `${subject} has not finished after ${seconds} s. Nothing was deleted, and the next run waits for it again. ` +
      `To wait longer, raise timeouts.${name}.`,
  );
}

/**
 * Waits for all requests of a process. Status URLs are authoritative. While /requests is seen to list all of the
 * requests, one read of it per round replaces them.
 */
export class RequestPoller {
  private readonly entries = new Set<Entry>();
  /** By kind: the ages between which its shortest request ended. */
  private readonly durations = new Map<string, { minMs: number; maxMs: number }>();
  private timer?: NodeJS.Timeout;
  private isPolling = false;
  private isListComplete = false;
  private fullListAtMs = -Infinity;
  /** When a request last ended, or the first one was added. */
  private progressAtMs = 0;
  private polledAtMs = 0;

  constructor(private readonly api: Api) {}

  waitForRequest(request: PolledRequest): Promise<void> {
    const entry = { ...request, ...Promise.withResolvers<void>(), startedAtMs: Date.now(), lastAgeMs: 0, dueAtMs: 0 };
    if (this.entries.size === 0) this.progressAtMs = Date.now();
    this.entries.add(entry);
    this.setDueTime(entry);
    this.scheduleRound();
    return entry.promise;
  }

  private setDueTime(entry: Entry): void {
    const delayMs = getPollDelayMs(entry.lastAgeMs, this.durations.get(entry.kind)?.minMs, getMinIntervalMs(entry));
    entry.dueAtMs = entry.startedAtMs + Math.min(entry.lastAgeMs + delayMs, entry.timeout.seconds * 1000);
  }

  private scheduleRound(): void {
    clearTimeout(this.timer);
    if (this.isPolling || this.entries.size === 0) return;
    const dueAtMs = Math.min(...this.entries.values().map((entry) => entry.dueAtMs));
    // While no request ends, a stream of new requests must not each get their short first intervals.
    const maxGapMs = this.entries.size > 1 ? Math.min(...this.entries.values().map(getMinIntervalMs)) : 0;
    const allowedAtMs = this.polledAtMs + clamp(0, 2 * (this.polledAtMs - this.progressAtMs), maxGapMs);
    const delayMs = Math.max(0, Math.ceil(Math.max(dueAtMs, allowedAtMs) - Date.now()));
    this.timer = setTimeout(() => void this.runRound(), delayMs);
  }

  private async runRound(): Promise<void> {
    this.isPolling = true;
    this.polledAtMs = Date.now();
    const entries = [...this.entries];
    const isCoveredByList = entries.length > 1 && (await this.pollList(entries));
    const pollEntry = async (entry: Entry): Promise<void> => {
      const ageMs = this.polledAtMs - entry.startedAtMs;
      const hasTimedOut = ageMs >= entry.timeout.seconds * 1000;
      if (!isCoveredByList && entries.length > 1 && entry.dueAtMs > this.polledAtMs) return;
      if (this.entries.has(entry) && (!isCoveredByList || hasTimedOut)) await this.pollStatus(entry, ageMs);
      if (hasTimedOut) throw createTimeoutError(`${entry.step}: request ${entry.id}`, entry.timeout);
      if (this.entries.has(entry)) entry.onPending?.(this.polledAtMs);
      entry.lastAgeMs = ageMs;

      this.setDueTime(entry);
    };
    await awaitAll(entries.map((entry) => pollEntry(entry).catch((error) => this.finishEntry(entry, error))));
    this.isPolling = false;
    this.scheduleRound();
  }

  /** Returns whether the list covers `entries`. The full list, which shows that and failures, is large and read rarely. */
  private async pollList(entries: Entry[]): Promise<boolean> {
    const [oldest] = entries as [Entry];
    const sinceMs = Math.min(...entries.map((entry) => entry.createdAtMs)) - 5000;
    const { min, max } = FULL_LIST_INTERVAL_MS;
    const isFull = Date.now() - this.fullListAtMs >= clamp(min, (Date.now() - oldest.startedAtMs) / 2, max);
    if (!isFull && !this.isListComplete) return false;
    const query = isFull ? { depth: 2 } : { depth: 0, "filter.status": "DONE" };
    const requests = new Map((await tryListRequests(this.api, oldest, query, sinceMs)).map((item) => [item.id, item]));
    const getStatus = ({ id }: Entry): RequestStatus["metadata"] =>
      isFull ? requests.get(id)?.metadata?.requestStatus?.metadata : requests.get(id) && { status: "DONE" as never };
    for (const entry of entries) this.applyStatus(entry, getStatus(entry));
    if (isFull) {
      this.fullListAtMs = Date.now();
      this.isListComplete = entries.every(getStatus);
    }
    return this.isListComplete;
  }

  private async pollStatus(entry: Entry, ageMs: number): Promise<void> {
    const { id, step, apiSeconds } = entry;
    const options = { step: `${step}: wait for request ${id}`, apiSeconds };
    const findRequest = async (): Promise<Request | undefined> =>
      (await ignoreStatus(this.api.get<Request>(sdk.requests.requestsFindById(id), options, { depth: 2 }), 403, 404)) ??
      (await tryListRequests(this.api, options, { depth: 2 }, entry.createdAtMs - 5000)).find((item) => item.id === id);
    const status =
      (await ignoreStatus(this.api.get<RequestStatus>(sdk.requests.requestsStatusGet(id), options), 403, 404)) ??
      (await findRequest())?.metadata?.requestStatus;
    if (!status && ageMs >= apiSeconds * 1000) {
      throw new RequestTimedOut(
        `${step}: IONOS reports no status for request ${id}. Check that the user may read /requests.`,
      );
    }
    this.applyStatus(entry, status?.metadata);
  }

  private applyStatus(entry: Entry, { status, message }: RequestStatus["metadata"] = {}): void {
    if (status === "DONE") this.finishEntry(entry);
    if (status !== "FAILED") return;
    const reason = redactSecrets(message ?? "IONOS gave no reason", entry.body);
    this.finishEntry(entry, new RequestFailed(`${entry.step}: request ${entry.id} failed: ${reason}`));
  }

  private finishEntry(entry: Entry, error?: unknown): void {
    if (!this.entries.delete(entry)) return;
    this.progressAtMs = Date.now();
    if (error) entry.reject(error);
    else {
      const maxMs = Date.now() - entry.startedAtMs;
      if (maxMs <= (this.durations.get(entry.kind)?.maxMs ?? Infinity))
        this.durations.set(entry.kind, { minMs: entry.lastAgeMs, maxMs });
      entry.resolve();
    }
  }
}
