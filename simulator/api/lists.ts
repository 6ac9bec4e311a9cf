import type { Resource } from "../state/model";
import type { ListAccess } from "../unknowns";
import { type ApiResponse, type Context, createOkResponse, isListed } from "./context";
import { ApiError } from "./errors";
import { type Json, renderProperties } from "./properties";
import { renderResource } from "./render";
import { getField } from "./validation";

export interface Paging {
  defaultLimit: number;
  maxLimit: number;
}

export const standardPaging: Paging = { defaultLimit: 1000, maxLimit: 10_000 };

export function parseIntegerParameter(
  query: Record<string, string>,
  name: string,
  defaultValue: number,
  min: number,
  max: number,
): number {
  const value = Number(query[name] ?? defaultValue);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw ApiError.fromStatus(400, "100", `Query parameter '${name}' must be an integer from ${min} to ${max}`);
}

export function containsIgnoringCase(value: unknown, substring: string): boolean {
  return value !== undefined && value !== null && `${value}`.toLowerCase().includes(substring.toLowerCase());
}

/** Applies `filter.<property>` as a substring match. Property names are case-sensitive; an unknown one matches nothing. */
export function applyFilters<Item>({ query }: Context, items: Item[], getProperties: (item: Item) => Json): Item[] {
  const filters = Object.entries(query).filter(([name]) => name.startsWith("filter."));
  return items.filter((item) =>
    filters.every(([name, substring]) =>
      containsIgnoringCase(getProperties(item)[name.slice("filter.".length)], substring),
    ),
  );
}

/** Pages are sliced from a stable order and then shuffled, so that pagination omits no item. */
export function createListResponse<Item>(
  context: Context,
  items: Item[],
  renderItem: (item: Item, depth: number) => Json,
  paging?: Paging,
): ApiResponse {
  const { cloud, path, query, depth } = context;
  const envelope = {
    id: path.split("/").filter(Boolean).slice(-2).join("/"),
    type: "collection",
    href: cloud.url + path,
  };
  const renderPage = (page: Item[]): Json[] => cloud.shuffleIfEnabled(page).map((item) => renderItem(item, depth - 1));
  if (!paging) return createOkResponse({ ...envelope, items: renderPage(items) });
  const offset = parseIntegerParameter(query, "offset", 0, 0, 2 ** 31 - 1);
  const requestedLimit = parseIntegerParameter(query, "limit", paging.defaultLimit, 1, paging.maxLimit);
  const limit = Math.min(requestedLimit, cloud.settings.unknowns.pageLimit ?? Infinity);
  const getPageUrl = (start: number): string =>
    `${envelope.href}?${new URLSearchParams({ ...query, offset: `${start}`, limit: `${limit}` })}`;
  const _links = {
    prev: offset > 0 ? getPageUrl(Math.max(0, offset - limit)) : undefined,
    self: getPageUrl(offset),
    next: offset + limit < items.length ? getPageUrl(offset + limit) : undefined,
  };
  return createOkResponse({
    ...envelope,
    items: renderPage(items.slice(offset, offset + limit)),
    offset,
    limit,
    _links,
  });
}

export function listResources(context: Context, resources: Iterable<Resource>, paging?: Paging): ApiResponse {
  const listed = [...resources].filter((resource) => isListed(context, resource));
  const matching = applyFilters(context, listed, (resource) => renderProperties(context.cloud, resource));
  return createListResponse(context, matching, (resource, depth) => renderResource(context, resource, depth), paging);
}

export function isList({ body }: ApiResponse): boolean {
  return getField(body, "type") === "collection";
}

export function removeItems(response: ApiResponse): ApiResponse {
  const { _links, ...body } = response.body as { _links?: Json };
  return { ...response, body: { ...body, items: [], _links: _links && { ..._links, next: undefined } } };
}

export function applyListAccess<Item>(access: ListAccess, items: Iterable<Item>): Item[] {
  if (access === "forbidden") throw ApiError.fromStatus(403, "403", "Access Denied: the user may not read this list");
  return access === "empty" ? [] : [...items];
}
