import { Agent } from "node:https";
import axios from "axios";
import type { ApiError } from "./errors";

export interface HttpCall {
  method: string;
  url: string;
  headers: Record<string, string>;
  body?: string;
  insecure: boolean;
  timeoutMs: number;
}

export interface HttpReply {
  status: number;
  /** Names are in lower case. */
  headers: Record<string, string | undefined>;
  body: unknown;
  /** Set by `Api.send` for a tolerated error status. */
  error?: ApiError;
}

/** Makes one attempt, and rejects only if the API does not reply. */
export type Transport = (call: HttpCall) => Promise<HttpReply>;

const insecureAgent = new Agent({ keepAlive: true, rejectUnauthorized: false });

export const httpTransport: Transport = async (call) => {
  const signal = AbortSignal.timeout(call.timeoutMs);
  const response = axios.request({
    method: call.method,
    url: call.url,
    headers: call.headers,
    data: call.body,
    signal,
    httpsAgent: call.insecure ? insecureAgent : undefined,
    maxRedirects: 0,
    validateStatus: null,
  });
  const reply = await response.catch((error) => {
    throw signal.aborted ? new Error(`timeout after ${Math.round(call.timeoutMs / 1000)} s`) : error;
  });
  // A proxy's HTML page must not be read as an empty list or a 404: the set would appear to be deleted.
  if ((reply.status < 300 || reply.status === 404) && /html/i.test(String(reply.headers["content-type"]))) {
    throw new Error(`received an HTML page with status ${reply.status}; check the endpoint and any proxy`);
  }
  return { status: reply.status, headers: reply.headers as HttpReply["headers"], body: reply.data };
};
