// Calls in the run's datacenter. Unlike the provider's clients, it hides no refusal, and polls at a fixed interval.
import type { Request, RequestStatus } from "@ionos-cloud/sdk-nodejs";
import type { Api } from "../../provider/clients/ionos/api";
import { buildWriteCall } from "../../provider/clients/ionos/endpoints";
import { hasStatus, RequestFailed, RequestTimedOut, redactSecrets } from "../../provider/clients/ionos/errors";
import { addQuery, type Query, type SdkCall, sdk } from "../../provider/clients/ionos/sdk";
import type { HttpReply } from "../../provider/clients/ionos/transport";
import type { LabelWrite, Write } from "../../provider/model/writes";
import { waitUntil } from "../../provider/wait";
import type { Durations } from "../../simulator/options";
import { NotRun, UnexpectedResult } from "./errors";
import type { Recorder } from "./recorder";
import { buildRead, LIST_QUERY, READ_OPTIONS, type Resource, type Sandbox, TIMEOUTS } from "./sandbox";

export type ExperimentWrite = Exclude<Write, LabelWrite> | Promise<SdkCall>;

export interface Submitted {
  call: SdkCall;
  /** The body of the 202. */
  resource: Resource;
  requestId?: string;
  submittedAtMs: number;
}

export const REFUSAL_STATUSES = [400, 409, 413, 422];

/** Whether IONOS rejected the content of a write, in the reply or in the request. */
export function isRefusal(error: unknown): boolean {
  return error instanceof RequestFailed || hasStatus(error, ...REFUSAL_STATUSES);
}

/** Resolves to whether IONOS executed `operation`. */
export function isAccepted(operation: Promise<unknown>): Promise<boolean> {
  return operation.then(
    () => true,
    (error: unknown) => (isRefusal(error) ? false : Promise.reject(error)),
  );
}

export class ExperimentClient {
  /** How long to wait for an effect that may never come. The first server create adjusts it to the API's speed. */
  effectTimeoutMs = 120_000;

  constructor(
    private readonly api: Api,
    private readonly sandbox: Sandbox,
    private readonly recorder: Recorder,
    readonly intervalMs: number,
    private readonly signal?: AbortSignal,
  ) {}

  /** A client whose calls and waits continue after Ctrl-C. */
  withoutSignal(): ExperimentClient {
    return new ExperimentClient(this.api, this.sandbox, this.recorder, this.intervalMs);
  }

  /** The time on IONOS's clock. */
  getTimeMs(): number {
    return this.api.getTimeMs();
  }

  async send(call: SdkCall | Promise<SdkCall>, toleratedStatuses: number[] = []): Promise<HttpReply> {
    this.signal?.throwIfAborted();
    const resolved = await call;
    const reply = await this.api.send(resolved, { ...READ_OPTIONS, toleratedStatuses });
    this.recorder.recordRateLimit(resolved.options.method === "GET" ? "read" : "write", reply);
    return reply;
  }

  /** `path` is relative to the datacenter. Undefined on a 404. */
  async findResource(path: string, query: Query = {}): Promise<Resource | undefined> {
    const reply = await this.send(addQuery(buildRead(this.sandbox.path + path), query), [404]);
    return reply.error ? undefined : (reply.body as Resource);
  }

  /** Like `findResource`, but waits for a resource that is still missing after its create. */
  getResource(path: string): Promise<Resource> {
    return this.waitForState("a created resource is readable", () => this.findResource(path));
  }

  /** `path` is relative to the datacenter. */
  listResources(path: string): Promise<Resource[]> {
    return this.listItems(buildRead(this.sandbox.path + path), LIST_QUERY);
  }

  listItems(call: SdkCall | Promise<SdkCall>, query: Query = { depth: 1 }): Promise<Resource[]> {
    this.signal?.throwIfAborted();
    return this.api.list<Resource>(call, READ_OPTIONS, query);
  }

  /** Undefined after `timeoutMs`. */
  async waitUntil<T>(
    condition: () => Promise<T | undefined | false>,
    { timeoutMs = this.effectTimeoutMs, intervalMs = this.intervalMs } = {},
  ): Promise<T | undefined> {
    const result = await waitUntil(condition, { timeoutMs, intervalMs, signal: this.signal });
    this.signal?.throwIfAborted();
    return result;
  }

  async waitForState<T>(
    description: string,
    condition: () => Promise<T | undefined | false>,
    timeoutMs: number = this.effectTimeoutMs,
  ): Promise<T> {
    const result = await this.waitUntil(condition, { timeoutMs });
    if (result !== undefined) return result;
    throw new UnexpectedResult(`timeout after ${Math.round(timeoutMs / 1000)} s until ${description}`);
  }

  /** The whole seconds until `condition` holds, without the latency of the read that shows it. */
  async measureLagSeconds(description: string, condition: () => Promise<unknown>, timeoutMs?: number): Promise<number> {
    const startMs = Date.now();
    if (await condition()) return 0;
    return this.waitForState(
      description,
      async () => {
        const lagMs = Date.now() - startMs;
        return Boolean(await condition()) && Math.max(1, Math.round(lagMs / 1000));
      },
      timeoutMs,
    );
  }

  async submitWrite(write: ExperimentWrite): Promise<Submitted> {
    const call = await (write instanceof Promise ? write : buildWriteCall(this.sandbox.id, write));
    const { headers, body } = await this.send(call);
    const requestId = headers.location?.match(/requests\/([^/]+)\/status/)?.[1];
    return { call, resource: body as Resource, requestId, submittedAtMs: Date.now() };
  }

  async readStatusUrl({ requestId }: Submitted): Promise<RequestStatus | undefined> {
    const reply = await this.send(sdk.requests.requestsStatusGet(String(requestId)), [404]);
    return reply.error ? undefined : (reply.body as RequestStatus);
  }

  /** Throws if the request has failed. A write without a request is done once its target is not BUSY. */
  async getRequestState(submitted: Submitted): Promise<string | undefined> {
    const { call, requestId } = submitted;
    if (!requestId) {
      const target = (await this.send(buildRead(call.url))).body as Resource;
      return target.metadata?.state === "BUSY" ? "RUNNING" : "DONE";
    }
    const findRequest = async (): Promise<Request | undefined> =>
      (await this.send(addQuery(await sdk.requests.requestsFindById(requestId), { depth: 2 }), [404])).body as Request;
    const { status, message = "" } =
      ((await this.readStatusUrl(submitted)) ?? (await findRequest())?.metadata?.requestStatus)?.metadata ?? {};
    if (String(status) !== "FAILED") return status;
    // These say nothing about the content of the request.
    if (message.includes("VDC-5-1051")) throw new NotRun("the contract's quota is too small");
    if (message.includes("VDC-5-1091")) throw new NotRun("IONOS throttles the contract's SSD creates");
    const reason = redactSecrets(message, call.options.data);
    throw new RequestFailed(`${call.options.method} ${call.url}: request ${requestId} failed: ${reason}`);
  }

  /** Throws NotRun unless the request is still pending, so that the reads before this call saw a pending state. */
  async assertPending(submitted: Submitted): Promise<void> {
    if ((await this.getRequestState(submitted)) === "DONE")
      throw new NotRun("the request ended before its pending state could be read");
  }

  /** Returns the request's duration in milliseconds, and records it under `durationName`. */
  async waitForRequest(submitted: Submitted, durationName?: keyof Durations): Promise<number> {
    const isDone = async (): Promise<boolean> => (await this.getRequestState(submitted)) === "DONE";
    if (!(await this.waitUntil(isDone, { timeoutMs: TIMEOUTS.createSeconds * 1000 })))
      throw new RequestTimedOut(`Request ${submitted.requestId} has not ended after ${TIMEOUTS.createSeconds} s.`);
    const durationMs = Date.now() - submitted.submittedAtMs;
    if (durationName) this.recorder.recordDuration(durationName, durationMs);
    return durationMs;
  }

  /** Returns the body of the 202, once the request is DONE. */
  async performWrite(write: ExperimentWrite, durationName?: keyof Durations): Promise<Resource> {
    const submitted = await this.submitWrite(write);
    await this.waitForRequest(submitted, durationName);
    return submitted.resource;
  }
}
