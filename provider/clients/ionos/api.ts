import type { ModelError } from "@ionos-cloud/sdk-nodejs";
import { Semaphore } from "async-mutex";
import { LRUCache } from "lru-cache";
import pRetry, { type RetryContext } from "p-retry";
import { getErrorMessage } from "../../errors";
import { sleep } from "../../wait";
import type { Connection } from "./credentials";
import { ApiError, ignoreStatus, redactSecrets } from "./errors";
import { RateLimiter } from "./rate-limiter";
import { addQuery, type Query, type SdkCall } from "./sdk";
import type { HttpReply, Transport } from "./transport";

/** Runs immediately before every attempt of a write, and may read. Its error propagates without a retry. */
export type BeforeSend = () => Promise<void>;

export interface CallOptions {
  /** Prefixes error messages, as in "db-1: attach the new boot volume". */
  step: string;
  /** The timeout for all attempts together. */
  apiSeconds: number;
  maxRetries?: number;
  /** Accept a recent reply to the same read, until this process makes its first write. */
  useCache?: boolean;
  /** Error statuses for which `send` returns the reply with its `error` instead of throwing. */
  toleratedStatuses?: number[];
  beforeSend?: BeforeSend;
}

interface Page<T> {
  items?: T[];
  limit?: number;
  _links?: { next?: string };
}

export const PAGE_SIZE = 1000;
const MAX_CONCURRENT_CALLS = 16;
const REPLY_TIMEOUT_MS = 60_000;
const BACKOFF = { minTimeout: 200, maxTimeout: 15_000, randomize: true };
const LOGGED_ATTEMPT_NUMBER = 5;
/** A gateway can time out on a write that the API behind it is still accepting. */
const RECOVERY_DELAY_MS = 1000;

/** Single calls to IONOS: credentials, rate limits, retries, and errors that contain no secret. */
export class Api {
  /** The number of writes that this process has begun. */
  writeCount = 0;
  private readonly semaphore = new Semaphore(MAX_CONCURRENT_CALLS);
  private readonly limiters = { read: new RateLimiter(), write: new RateLimiter() };
  private readonly reads = new Map<string, { current: Promise<HttpReply>; next?: Promise<HttpReply> }>();
  private readonly cache = new LRUCache<string, Promise<HttpReply>>({
    max: 1000,
    ttl: 30_000,
    ttlResolution: 0,
    perf: Date,
  });
  private clockOffsetMs = 0;

  constructor(
    readonly getConnection: () => Connection,
    private readonly transport: Transport,
    private readonly log: (line: string) => void = () => {},
  ) {}

  /** The time on IONOS's clock, accurate to a second. */
  getTimeMs(): number {
    return Date.now() + this.clockOffsetMs;
  }

  /**
   * Retries a call until it has a definite reply. After an attempt that may have been applied, `recover` looks for its
   * effect, and a result replaces the reply.
   */
  send(call: SdkCall, options: CallOptions, recover?: () => Promise<HttpReply | undefined>): Promise<HttpReply> {
    const deadlineMs = Date.now() + options.apiSeconds * 1000;
    const isRead = call.options.method === "GET";
    if (!isRead) this.writeCount++;
    const limiter = isRead ? this.limiters.read : this.limiters.write;
    let retryable: ApiError | undefined;
    let retryAtMs = 0;

    const runAttempt = async (): Promise<HttpReply> => {
      const connection = this.getConnection();
      const sendOnce = (): Promise<HttpReply> => this.sendOnce(call, connection, limiter, options);
      const reply = await (isRead ? this.shareRead(call.url, sendOnce) : sendOnce());
      if (reply.status >= 200 && reply.status < 300) return reply;
      const error = createApiError(reply, call, options.step, connection);
      if (options.toleratedStatuses?.includes(reply.status)) return { ...reply, error };
      const isAmbiguous = reply.status === 0 || reply.status >= 500;
      if (isAmbiguous || reply.status === 429) retryable = error;
      retryAtMs = Date.now() + (Number(reply.headers["retry-after"]) * 1000 || 0);
      const recovered = isAmbiguous && recover && (await sleep(RECOVERY_DELAY_MS).then(recover));
      if (recovered) return recovered;
      throw error;
    };
    const shouldRetry = async ({ error, attemptNumber, retryDelay }: RetryContext): Promise<boolean> => {
      const delayMs = Math.max(retryDelay, retryAtMs - Date.now());
      if (error !== retryable || Date.now() + delayMs > deadlineMs) return false;
      if (retryable.status === 429) limiter.pause(delayMs);
      if (attemptNumber === LOGGED_ATTEMPT_NUMBER)
        this.log(`${error.message} Retrying for up to ${Math.round(options.apiSeconds)} s.`);
      if (delayMs > retryDelay) await sleep(delayMs - retryDelay);
      return true;
    };
    return pRetry(runAttempt, { ...BACKOFF, retries: options.maxRetries ?? Infinity, shouldRetry });
  }

  async get<T>(call: SdkCall | Promise<SdkCall>, options: CallOptions, query: Query = {}): Promise<T> {
    const read = addQuery(await call, query);
    const cache = options.useCache && this.writeCount === 0 ? this.cache : undefined;
    const reply = cache?.get(read.url) ?? this.send(read, options);
    cache?.set(read.url, reply, { noUpdateTTL: true });
    return (await reply).body as T;
  }

  /** Like `get`, but undefined on a 404. */
  find<T>(call: SdkCall | Promise<SdkCall>, options: CallOptions, query?: Query): Promise<T | undefined> {
    return ignoreStatus(this.get<T>(call, options, query), 404);
  }

  /** Reads all pages. IONOS may cap a page below `query.limit`, or page a list that declares no `limit`. */
  async list<T>(call: SdkCall | Promise<SdkCall>, options: CallOptions, query: Query): Promise<T[]> {
    const items: T[] = [];
    for (;;) {
      const page = await this.get<Page<T>>(call, options, { ...query, offset: items.length || undefined });
      const itemCount = page.items?.length ?? 0;
      items.push(...(page.items ?? []));
      const hasNextPage = page._links ? page._links.next : itemCount === (page.limit ?? query.limit);
      if (itemCount === 0 || !hasNextPage) return items;
    }
  }

  /** Concurrent callers share the next read of `url`: the one in flight could predate their last write. */
  private shareRead(url: string, sendOnce: () => Promise<HttpReply>): Promise<HttpReply> {
    const read = this.reads.get(url);
    if (read) {
      read.next ??= read.current.then(() => this.shareRead(url, sendOnce));
      return read.next;
    }
    const current = sendOnce().finally(() => this.reads.delete(url));
    this.reads.set(url, { current });
    return current;
  }

  /** A transport error gives status 0. */
  private async sendOnce(
    call: SdkCall,
    connection: Connection,
    limiter: RateLimiter,
    options: CallOptions,
  ): Promise<HttpReply> {
    const request = {
      method: call.options.method ?? "GET",
      url: connection.baseUrl + call.url,
      headers: { ...call.options.headers, ...connection.headers, "User-Agent": "pulumi-ionos-serverset" },
      body: call.options.data,
      insecure: connection.insecure,
      timeoutMs: Math.ceil(Math.min(REPLY_TIMEOUT_MS, Math.max(1000, (options.apiSeconds * 1000) / 3))),
    };
    const reply = await limiter.run(async () => {
      await options.beforeSend?.();
      // Only the message is kept: the error object contains the Authorization header.
      const toReply = (error: unknown): HttpReply => ({ status: 0, headers: {}, body: getErrorMessage(error) });
      return this.semaphore.runExclusive(() => this.transport(request)).catch(toReply);
    });
    this.clockOffsetMs = Date.parse(reply.headers.date ?? "") - Date.now() || this.clockOffsetMs;
    return reply;
  }
}

function createApiError(
  { status, headers, body }: HttpReply,
  call: SdkCall,
  step: string,
  connection: Connection,
): ApiError {
  const request = `${call.options.method} ${call.url.split("?")[0]}`;
  if (status === 0) return new ApiError(`${step}: no answer from ${connection.baseUrl} to ${request} (${body})`, 0);
  const messages = (body as ModelError | undefined)?.messages ?? [];
  const text = messages.map(({ errorCode, message }) => `${message} (code ${errorCode})`).join("; ");
  const details = text ? `: ${redactSecrets(text, call.options.data)}` : "";
  const retryAfter = headers["retry-after"] ? ` Retry-After: ${headers["retry-after"]}.` : "";
  const hint = status === 401 ? ` ${connection.renewalHint}` : retryAfter;
  return new ApiError(`${step}: IONOS answered ${status} to ${request}${details}.${hint}`, status);
}
