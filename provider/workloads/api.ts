// Requests to a workload's HTTP API.
import type { EtcdSpec, PatroniSpec } from "../../spec/workloads";
import type { ManagedServer } from "../model/replica";
import type { SetSnapshot } from "../model/snapshot";
import { getGuestAddress } from "../planning/desired";
import type { Runtime } from "../runtime";
import { quoteOutput } from "./workload";

export interface ApiRequest {
  path: string;
  /** With a body it is a POST. */
  body?: object;
  authorization?: string;
  timeoutSeconds?: number;
}

/** Patroni holds a switchover request for twice `loop_wait`, and at least 20 s. */
export const SWITCHOVER_REQUEST_SECONDS = 60;

export class WorkloadApi {
  constructor(
    private readonly runtime: Runtime,
    private readonly spec: PatroniSpec | EtcdSpec,
  ) {}

  /** Resolves to the body of a 2xx response, or to the failure reason. */
  async send(
    snapshot: SetSnapshot,
    server: ManagedServer,
    { path, body, authorization, timeoutSeconds = this.spec.timeoutSeconds }: ApiRequest,
  ): Promise<{ text: string } | string> {
    const { spec } = this;
    const address = getGuestAddress(snapshot, server, spec);
    if (!address) return "the NIC that the workload uses is missing";
    const headers = { ...spec.headers, ...(authorization && { Authorization: authorization }) };
    const proxy = snapshot.config.spec.guestProxy;
    const response = await this.runtime.requestGuest({
      address,
      proxy,
      timeoutSeconds,
      http: { ...spec, path, headers },
      body,
    });
    const subject = `${body ? "POST" : "GET"} ${address}:${spec.port}${path}`;
    if (typeof response === "string") return `${subject} fails (${response})`;
    if (response.status >= 200 && response.status < 300) return response;
    const reason = quoteOutput(snapshot, response.text, [headers, spec.password]);
    return `${subject} answers ${response.status}${reason && `: ${reason}`}`;
  }

  /** Resolves to the JSON object in the response, which must have `requiredKey`, or to the failure reason. */
  async read<T extends object>(
    snapshot: SetSnapshot,
    server: ManagedServer,
    request: ApiRequest,
    requiredKey: keyof T & string,
  ): Promise<T | string> {
    const response = await this.send(snapshot, server, request);
    if (typeof response === "string") return response;
    const value = parseJson<T>(response.text);
    return value?.[requiredKey]
      ? value
      : `the response to ${request.path} on port ${this.spec.port} has no "${requiredKey}"`;
  }
}

export function parseJson<T>(text: string): T | undefined {
  try {
    return JSON.parse(text) ?? undefined;
  } catch {
    return undefined;
  }
}
