import { type CloudRequest, hasEnded } from "../../runtime/job";
import type { Cloud } from "../../state/cloud";
import { type ApiResponse, type Context, createOkResponse, getUnknowns } from "../context";
import { ApiError } from "../errors";
import { applyListAccess, containsIgnoringCase, createListResponse, standardPaging } from "../lists";
import { type Json, renderReference } from "../properties";
import { formatTimestamp, userEmail } from "../render";

/** These filters take effect only at a depth of 1 or more. */
const textFilters: Record<string, (request: CloudRequest) => string | null> = {
  createdDate: ({ createdAt }) => formatTimestamp(createdAt).replace("T", " "),
  createdBy: () => userEmail,
  etag: getEtag,
  requestStatus: ({ status }) => status,
  method: ({ method }) => method,
  headers: ({ headers }) => JSON.stringify(headers),
  body: ({ body }) => body,
  url: ({ url }) => url,
};

export function listRequests(context: Context): ApiResponse {
  const { cloud, query, depth } = context;
  const status = query["filter.status"];
  const after = parseDateFilter(context, "filter.createdAfter") ?? -Infinity;
  const before = parseDateFilter(context, "filter.createdBefore") ?? Infinity;
  const filters = Object.entries(textFilters).filter(([name]) => depth > 0 && `filter.${name}` in query);
  const requests = getListedRequests(context).filter(
    (request) =>
      (status === undefined || request.status === status) &&
      request.createdAt >= after &&
      request.createdAt < before &&
      filters.every(([name, getText]) => containsIgnoringCase(getText(request), query[`filter.${name}`] ?? "")),
  );
  return createListResponse(
    context,
    requests,
    (request, itemDepth) => renderRequest(cloud, request, itemDepth),
    standardPaging,
  );
}

function getListedRequests(context: Context): CloudRequest[] {
  const requests = [...context.cloud.requests.values()];
  const { requestList } = getUnknowns(context);
  if (requestList !== "lagging") return applyListAccess(requestList, requests);
  return requests.flatMap((request) => (request.listedStatus ? [{ ...request, ...request.listedStatus }] : []));
}

export function getRequest(context: Context): ApiResponse {
  return createOkResponse(renderRequest(context.cloud, getRequestById(context), context.depth));
}

export function getRequestStatus(context: Context): ApiResponse {
  const request = getRequestById(context);
  const missingModes = ["always", hasEnded(request) ? "onceEnded" : "whilePending"];
  if (missingModes.includes(context.cloud.settings.unknowns.statusMissing)) throw ApiError.createNotFound();
  return createOkResponse(renderRequestStatus(context.cloud, request, 0));
}

function getRequestById({ cloud, params }: Context): CloudRequest {
  const request = cloud.requests.get(params.request ?? "");
  if (!request) throw ApiError.createNotFound();
  return request;
}

function parseDateFilter(context: Context, name: string): number | undefined {
  const text = context.query[name];
  if (text === undefined) return undefined;
  const time = /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(text) ? Date.parse(`${text.replace(" ", "T")}Z`) : Number.NaN;
  if (Number.isNaN(time))
    throw ApiError.fromStatus(400, "100", `Query parameter '${name}' must be yyyy-MM-dd HH:mm:ss`);
  return time - getUnknowns(context).requestFilterUtcOffsetHours * 3_600_000;
}

function getEtag({ id }: CloudRequest): string {
  return id.replaceAll("-", "");
}

function renderRequest(cloud: Cloud, request: CloudRequest, depth: number): Json {
  const { id, method, headers, body, url, createdAt } = request;
  const reference = renderReference(cloud, { id, type: "request", path: `/requests/${id}` });
  if (depth < 0) return reference;
  const requestStatus = renderRequestStatus(cloud, request, depth - 1);
  const metadata = {
    createdDate: formatTimestamp(createdAt),
    createdBy: userEmail,
    etag: getEtag(request),
    requestStatus,
  };
  return { ...reference, metadata, properties: { method, headers, body, url } };
}

function renderRequestStatus(cloud: Cloud, request: CloudRequest, depth: number): Json {
  const { id, status, message, job } = request;
  const reference = renderReference(cloud, {
    id: `${id}/status`,
    type: "request-status",
    path: `/requests/${id}/status`,
  });
  if (depth < 0) return reference;
  const targets = [{ target: renderReference(cloud, job.target), status }];
  return { ...reference, metadata: { status, message, etag: getEtag(request), targets } };
}
