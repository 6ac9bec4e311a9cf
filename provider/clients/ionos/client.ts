import type { Timeouts } from "../../../spec/resolved";
import type { Entity } from "../../model/writes";
import { Api, type BeforeSend } from "./api";
import type { Connection } from "./credentials";
import { RequestPoller, type RequestTimeout } from "./poller";
import { WriteRecovery } from "./recovery";
import type { PendingRequest } from "./requests";
import type { SdkCall } from "./sdk";
import type { Transport } from "./transport";

export type RequestTimeouts = Pick<Timeouts, "createSeconds" | "updateSeconds" | "deleteSeconds" | "apiSeconds">;

export interface Accepted {
  /** The id of the resource that a POST creates. */
  id?: string;
  /** The body of the 202. It has only the id if the reply was lost. */
  entity?: Entity;
  /** Rejects with RequestFailed or RequestTimedOut. */
  finished: Promise<void>;
  /** When the request was last known to be unfinished. With slow replies that is long before `finished` resolves. */
  getPendingAtMs?(): number;
}

interface SubmitOptions {
  step: string;
  timeouts: RequestTimeouts;
  /** Groups requests of similar duration. The prefix "create" or "delete" selects that timeout. */
  kind: string;
  beforeSend?: BeforeSend;
}

function selectTimeout({ kind, timeouts }: SubmitOptions): RequestTimeout {
  const name = `${(["create", "delete"] as const).find((verb) => kind.startsWith(verb)) ?? "update"}Seconds` as const;
  return { name, seconds: timeouts[name] };
}

/** IONOS's asynchronous writes. A process has one client, so that all resources share its rate limits and poller. */
export class IonosClient {
  readonly api: Api;
  private readonly poller: RequestPoller;
  /** The ids of the requests and resources that are already attributed to a write of this process. */
  private readonly claimedIds = new Set<string | undefined>();

  constructor(getConnection: () => Connection, transport: Transport, log?: (line: string) => void) {
    this.api = new Api(getConnection, transport, log);
    this.poller = new RequestPoller(this.api);
  }

  /** Returns once IONOS has accepted the write. */
  async submit(call: SdkCall, options: SubmitOptions): Promise<Accepted> {
    const { step, timeouts, kind, beforeSend } = options;
    const callOptions = { step, apiSeconds: timeouts.apiSeconds };
    const createdAtMs = this.api.getTimeMs();
    let pendingAtMs = Date.now();
    const onPending = (atMs: number): void => {
      pendingAtMs = atMs;
    };

    const recovery = new WriteRecovery(this.api, call, callOptions, kind.startsWith("create"), this.claimedIds);
    const toleratedStatuses = call.options.method === "DELETE" ? [404] : [];
    const reply = await this.api.send(call, { ...callOptions, toleratedStatuses, beforeSend }, () =>
      recovery.findReply(),
    );
    const entity = reply.error ? undefined : ((reply.body || undefined) as Entity | undefined);
    const requestId = reply.headers.location?.match(/requests\/([^/]+)\/status/)?.[1];
    this.claimedIds.add(requestId).add(recovery.getResourcePath(entity?.id));
    const finished = requestId
      ? this.waitForRequest({ id: requestId, createdAtMs, body: call.options.data ?? "" }, options, onPending)
      : recovery.waitForResource(selectTimeout(options));
    // The caller may await it much later.
    finished.catch(() => {});
    return { id: entity?.id, entity, finished, getPendingAtMs: () => pendingAtMs };
  }

  waitForRequest(
    request: Omit<PendingRequest, "method" | "url">,
    options: SubmitOptions,
    onPending?: (atMs: number) => void,
  ): Promise<void> {
    const { step, kind, timeouts } = options;
    return this.poller.waitForRequest({
      ...request,
      step,
      kind,
      onPending,
      apiSeconds: timeouts.apiSeconds,
      timeout: selectTimeout(options),
    });
  }
}
