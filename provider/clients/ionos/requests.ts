// The /requests list. It may be empty, delayed or forbidden, so the absence of a request proves nothing.
import type { Request } from "@ionos-cloud/sdk-nodejs";
import { type Api, type CallOptions, PAGE_SIZE } from "./api";
import { getCreatedAtMs } from "./decode";
import { ignoreStatus } from "./errors";
import { type Query, sdk } from "./sdk";

/** An unfinished request of any client. */
export interface PendingRequest {
  id: string;
  createdAtMs: number;
  method: string;
  url: string;
  body: string;
}

/** Empty on a 403. */
export async function listRequests(api: Api, options: CallOptions, query: Query, sinceMs?: number): Promise<Request[]> {
  const createdAfter = sinceMs ? new Date(sinceMs).toISOString().slice(0, 19).replace("T", " ") : undefined;
  const fullQuery = { ...query, "filter.createdAfter": createdAfter, limit: PAGE_SIZE };
  return (await ignoreStatus(api.list<Request>(sdk.requests.requestsGet(), options, fullQuery), 403)) ?? [];
}

/** One attempt, and empty on any error. For callers that poll, and have another source. */
export function tryListRequests(api: Api, options: CallOptions, query: Query, sinceMs: number): Promise<Request[]> {
  return listRequests(api, { ...options, maxRetries: 0 }, query, sinceMs).catch(() => []);
}

export function toPendingRequest(request: Request): PendingRequest {
  const { method = "", url = "", body } = request.properties;
  return { id: String(request.id), createdAtMs: getCreatedAtMs(request), method, url, body: body ?? "" };
}

/** The path below the API root, without the query. */
export function getRequestPath({ properties }: Request): string {
  return (properties.url ?? "").replace(/^.*\/cloudapi\/v\d+|\?.*$/g, "");
}

/** The target that is a member of the collection, by default the one that the request was posted to. */
export function getCreatedId(request: Request, collectionPath: string = getRequestPath(request)): string | undefined {
  const targets = (request.metadata?.requestStatus?.metadata?.targets ?? []).flatMap(({ target }) => target ?? []);
  return targets.find(({ href, id }) => href?.endsWith(`${collectionPath}/${id}`))?.id;
}
