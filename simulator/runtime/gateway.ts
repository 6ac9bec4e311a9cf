import { STATUS_CODES } from "node:http";
import type { ApiResponse } from "../api/context";
import { ApiError } from "../api/errors";
import { isList, removeItems } from "../api/lists";
import { renderResource } from "../api/render";
import { routeCall } from "../api/routes";
import type { Cloud } from "../state/cloud";
import type { Auth } from "./auth";
import { Faults } from "./faults";
import type { CloudRequest, Job } from "./job";
import { Queue } from "./queue";
import { RateLimiter } from "./rate-limiter";
import type { Call } from "./recorder";

export const basePath = "/cloudapi/v6";

export interface SimulatorRequest {
  method: string;
  /** Path and query, with or without `/cloudapi/v6`, or an absolute URL. */
  url: string;
  headers?: Record<string, string | string[] | number | undefined>;
  /** Parsed JSON. */
  body?: unknown;
}

export interface SimulatorResponse {
  status: number;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: unknown;
}

export class DroppedConnection extends Error {
  readonly code = "ECONNRESET";

  constructor() {
    super("socket hang up");
  }
}

/** The middleware in front of the handlers: latency, faults, authentication, rate limits and recording. */
export class Gateway {
  readonly faults = new Faults();
  readonly queue: Queue;
  /** Each handles the calls that carry its credentials. */
  readonly otherContracts: Gateway[] = [];
  private readonly limiter: RateLimiter;

  constructor(
    private readonly cloud: Cloud,
    private readonly auth: Auth,
  ) {
    this.queue = new Queue(cloud);
    this.limiter = new RateLimiter(cloud.settings.rateLimit);
  }

  async handle(request: SimulatorRequest): Promise<SimulatorResponse> {
    const authorization = normalizeHeaders(request.headers).authorization ?? "";
    const otherContract = this.otherContracts.find(({ auth }) => auth.acceptsAuthorization(authorization));
    if (otherContract) return otherContract.handle(request);
    const call = this.toCall(request);
    const { latencyMs } = this.cloud.settings;
    if (latencyMs > 0) await new Promise((resolve) => setTimeout(resolve, latencyMs));
    this.cloud.clock.runOverdueTimers();
    call.time = this.cloud.clock.now;
    const handle = this.faults.takeResponseFault(call);
    const hit = handle?.hits ?? 0;
    const fault = handle?.fault;
    const headers: Record<string, string> = {
      date: new Date(Date.now()).toUTCString(),
      ...this.limiter.takeToken(call.method),
    };
    let apiResponse =
      !fault || fault.accept
        ? this.dispatchCall(call, normalizeHeaders(request.headers), "retry-after" in headers)
        : undefined;
    if (fault?.type === "status") {
      const { status, errorCode = `${status}`, message = STATUS_CODES[status] ?? "Error" } = fault;
      const retryAfter = fault.retryAfter ?? (status === 429 ? 1 : undefined);
      if (retryAfter !== undefined) headers["retry-after"] = `${retryAfter}`;
      apiResponse = ApiError.fromStatus(status, errorCode, message).response;
    } else if (fault) apiResponse = undefined;
    call.status = apiResponse?.status ?? 0;
    const response = apiResponse && {
      status: apiResponse.status,
      headers: { ...headers, "content-type": "application/json", ...apiResponse.headers },
      body: cloneJson(apiResponse.body),
    };
    this.cloud.record.addCall(call);
    if (response) return response;
    if (fault?.type === "hang") await new Promise<void>((resolve) => handle?.blockUntilReleased(hit, resolve));
    throw new DroppedConnection();
  }

  handleOutOfBand(request: SimulatorRequest): unknown {
    this.cloud.clock.runOverdueTimers();
    const call = this.toCall(request);
    const readContext = { cloud: this.cloud, isOutOfBand: true };
    const outcome = routeCall(readContext, call, {});
    if (!("target" in outcome)) return cloneJson(outcome.body);
    this.queue.checkJob(outcome, true);
    this.queue.runOutOfBand(outcome);
    return outcome.target.isDeleted ? undefined : cloneJson(renderResource(readContext, outcome.target, 10));
  }

  private dispatchCall(call: Call, headers: Record<string, string>, isRateLimited: boolean): ApiResponse {
    try {
      if (isRateLimited) throw ApiError.fromStatus(429, "429", "Too many requests");
      this.auth.checkHeaders(headers);
      const outcome = routeCall({ cloud: this.cloud, isOutOfBand: false }, call, headers);
      if ("target" in outcome) return this.acceptJob(outcome, call, headers);
      return isList(outcome) && this.faults.takeListFault(call) ? removeItems(outcome) : outcome;
    } catch (error) {
      if (error instanceof ApiError) return error.response;
      throw error;
    }
  }

  private acceptJob(job: Job, call: Call, { authorization: _, ...headers }: Record<string, string>): ApiResponse {
    this.queue.checkJob(job, false);
    const handle = this.faults.takeRequestFault(call);
    const query = new URLSearchParams(call.query).toString();
    const request: CloudRequest = {
      id: this.cloud.random.nextUuid(),
      method: call.method,
      path: call.path,
      url: `${this.cloud.url}${call.path}${query && `?${query}`}`,
      headers,
      body: JSON.stringify(call.body) ?? null,
      createdAt: Date.now(),
      status: "QUEUED",
      message: "Request has been queued",
      job,
      fault: handle && { handle, hit: handle.hits },
    };
    call.requestId = request.id;
    job.onAccepted?.();
    this.queue.submitRequest(request);
    const body = job.response
      ? job.response.body?.()
      : renderResource({ cloud: this.cloud, isOutOfBand: true }, job.target, Number(call.query.depth ?? 0));
    const apiResponse = { status: job.response?.status ?? 202, body };
    if (job.isUntracked) return apiResponse;
    this.cloud.requests.set(request.id, request);
    if (job.omitsLocation) return apiResponse;
    return { ...apiResponse, headers: { location: `${this.cloud.url}/requests/${request.id}/status` } };
  }

  private toCall({ method, url, body }: SimulatorRequest): Call {
    const { pathname, searchParams } = new URL(url, "http://127.0.0.1");
    return {
      time: this.cloud.clock.now,
      method: method.toUpperCase(),
      path: pathname.startsWith(basePath) ? pathname.slice(basePath.length) || "/" : pathname,
      query: Object.fromEntries(searchParams),
      body: cloneJson(body),
      status: 0,
    };
  }
}

function cloneJson(value: unknown): unknown {
  return value === undefined ? undefined : JSON.parse(JSON.stringify(value));
}

function normalizeHeaders(headers: SimulatorRequest["headers"] = {}): Record<string, string> {
  const entries = Object.entries(headers).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), `${value}`]));
}
