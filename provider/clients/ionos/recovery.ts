import { isDeepStrictEqual } from "node:util";
import type { Request, Requests, Volume } from "@ionos-cloud/sdk-nodejs";
import { serializeRule } from "../../../spec/machine-rules";
import type { FirewallRuleSettings } from "../../../spec/network";
import type { Entity } from "../../model/writes";
import { waitUntil } from "../../wait";
import { type Api, type CallOptions, PAGE_SIZE } from "./api";
import { getCreatedAtMs, getProperties } from "./decode";
import { ignoreStatus, RequestFailed } from "./errors";
import { createTimeoutError, type RequestTimeout } from "./poller";
import { getCreatedId, getRequestPath, tryListRequests } from "./requests";
import { type SdkCall, sdk } from "./sdk";
import type { HttpReply } from "./transport";

/** The fields that all IONOS resources share. */
type Resource = Pick<Volume, "id" | "metadata"> & Entity;

/** The time zone of `filter.createdAfter` is not documented. */
const MAX_UTC_OFFSET_MS = 14 * 3_600_000;
const CLOCK_TOLERANCE_MS = 2000;
/** Assumed for a /requests list that has entries, but none recent enough to measure its lag. */
const MAX_LIST_LAG_MS = 30_000;
/** The share of `apiSeconds` spent on the search if /requests proves nothing. The rest is left for the retry. */
const SEARCH_TIMEOUT_RATIO = 0.8;

/** Finds out whether IONOS accepted a write whose reply was lost. IONOS has no idempotency key. */
export class WriteRecovery {
  private readonly path: string;
  /** The collection that lists what the write creates. */
  private readonly collectionPath: string;
  private readonly sentAtMs: number;
  private pendingResourceId?: string;
  /** Undefined once the search has ended. Until then, lookups count towards the write's `apiSeconds`. */
  private deadlineMs?: number;

  constructor(
    private readonly api: Api,
    private readonly call: SdkCall,
    private readonly options: CallOptions,
    private readonly isCreate: boolean,
    private readonly claimedIds: Set<string | undefined>,
  ) {
    this.path = String(call.url.split("?")[0]);
    this.collectionPath = this.path.endsWith("/create-snapshot") ? "/snapshots" : this.path;
    this.sentAtMs = api.getTimeMs();
    this.deadlineMs = Date.now() + options.apiSeconds * 1000;
  }

  /** A substitute for the lost reply, or undefined if the write is to be retried. */
  async findReply(): Promise<HttpReply | undefined> {
    const startMs = Date.now();
    let maxLagMs = MAX_LIST_LAG_MS;
    const search = async (): Promise<HttpReply | "retry" | false> => {
      const elapsedMs = Date.now() - startMs;
      const query = { depth: 2, "filter.method": this.call.options.method, "filter.url": this.path };
      const requests = await tryListRequests(this.api, this.options, query, this.sentAtMs - MAX_UTC_OFFSET_MS);
      const request = requests.find((candidate) => this.matchesRequest(candidate));
      if (request) return this.claimReply(getCreatedId(request, this.collectionPath), request.id);
      // An error of this read must not pass for a rejection of the write.
      const result = await ignoreStatus(this.isCreate ? this.findCreated() : this.findApplied(), 400, 403, 404);
      if (result) return result;
      // The list lags by no more than the age of its newest entry.
      const recent = await tryListRequests(this.api, this.options, { depth: 1 }, this.sentAtMs - MAX_LIST_LAG_MS);
      maxLagMs = Math.min(maxLagMs, ...recent.map((entry) => this.api.getTimeMs() - getCreatedAtMs(entry)));
      if (elapsedMs < maxLagMs || recent.some((entry) => this.matchesRequest(entry))) return false;
      return (recent.length > 0 || (await this.hasRequestHistory())) && "retry";
    };
    const timeoutMs = Math.max(0, this.getOptions().apiSeconds * 1000 * SEARCH_TIMEOUT_RATIO);
    const result = await waitUntil(search, { timeoutMs, intervalMs: 2000 });
    return result === "retry" ? undefined : result;
  }

  /** Waits for a create that was found by name, and so has no status URL. */
  async waitForResource(timeout: RequestTimeout): Promise<void> {
    const id = this.pendingResourceId;
    if (!id) return;
    this.deadlineMs = undefined;
    const isCreated = async (): Promise<boolean> => {
      // A pending resource may be missing from either read.
      const resource =
        (await this.listCollection()).find((item) => item.id === id) ?? (await this.find(this.getResourcePath(id)));
      if (!resource) throw new RequestFailed(`${this.options.step}: the create request for ${id} failed.`);
      return resource.metadata?.state !== "BUSY";
    };
    if (await waitUntil(isCreated, { timeoutMs: timeout.seconds * 1000, intervalMs: 5000 })) return;
    throw createTimeoutError(`${this.options.step}: the create request for ${id}`, timeout);
  }

  /** Unlike the id of a LAN, its path is unique. */
  getResourcePath(id: string | undefined): string {
    return `${this.collectionPath}/${id}`;
  }

  private matchesRequest(request: Request): boolean {
    return (
      !this.claimedIds.has(request.id) &&
      !(
        this.isCreate &&
        this.claimedIds.has(this.getResourcePath(getCreatedId(request, this.collectionPath) ?? request.id))
      ) &&
      !this.predatesWrite(request) &&
      request.properties.method === this.call.options.method &&
      getRequestPath(request) === this.path &&
      isDeepStrictEqual(getBodyKey(request.properties.body), getBodyKey(this.call.options.data))
    );
  }

  private async findCreated(): Promise<HttpReply | undefined> {
    const key = getCreateKey(parseBody(this.call.options.data));
    const resource = (await this.listCollection()).find(
      (item) =>
        getCreateKey(item) === key && !this.predatesWrite(item) && !this.claimedIds.has(this.getResourcePath(item.id)),
    );
    if (resource?.metadata?.state === "BUSY") this.pendingResourceId = resource.id;
    return resource && this.claimReply(resource.id);
  }

  /** Once its target is idle, a write is either applied or was never accepted. Only attach and reboot are not idempotent. */
  private async findApplied(): Promise<HttpReply | "retry" | undefined> {
    const target = await this.find(this.path.replace(/(\/servers\/[^/]+)\/.*/, "$1"));
    if (target?.metadata?.state === "BUSY") return undefined;
    const isApplied = this.path.endsWith("/volumes")
      ? await this.find(this.getResourcePath(parseBody(this.call.options.data).id))
      : this.path.endsWith("/reboot") && Date.parse(target?.metadata?.lastModifiedDate ?? "") > this.sentAtMs + 1000;
    return isApplied ? this.claimReply(undefined) : "retry";
  }

  private claimReply(id: string | undefined, requestId?: string): HttpReply {
    this.claimedIds.add(requestId).add(this.getResourcePath(id));
    return { status: 202, headers: { location: requestId && `/requests/${requestId}/status` }, body: { id } };
  }

  private predatesWrite(item: Resource | Request): boolean {
    return Date.parse(item.metadata?.createdDate ?? "") < this.sentAtMs - CLOCK_TOLERANCE_MS;
  }

  private async hasRequestHistory(): Promise<boolean> {
    const page = this.api.get<Requests>(sdk.requests.requestsGet(), { ...this.options, maxRetries: 0 }, { limit: 1 });
    return page.then(({ items }) => Boolean(items?.length)).catch(() => false);
  }

  private getOptions(): CallOptions {
    return this.deadlineMs ? { ...this.options, apiSeconds: (this.deadlineMs - Date.now()) / 1000 } : this.options;
  }

  private listCollection(): Promise<Resource[]> {
    return this.api.list({ url: this.collectionPath, options: { method: "GET" } }, this.getOptions(), {
      depth: 1,
      limit: PAGE_SIZE,
    });
  }

  private find(url: string): Promise<Resource | undefined> {
    return this.api.find({ url, options: { method: "GET" } }, this.getOptions());
  }
}

function parseBody(body: string | undefined): Entity {
  try {
    return JSON.parse(body || "{}") ?? {};
  } catch {
    return { properties: { name: body } };
  }
}

/** A create is identified by its name, as /requests may omit its secrets. Firewall rules may share a name. */
function getCreateKey(entity: Entity): string {
  const properties = getProperties(entity);
  return `${properties.name ?? ""}${properties.protocol ? serializeRule(properties as unknown as FirewallRuleSettings) : ""}`;
}

/** Distinguishes two writes to one URL. */
function getBodyKey(body: string | undefined): unknown {
  const entity = parseBody(body);
  return entity.properties?.name === undefined ? entity : getCreateKey(entity);
}
