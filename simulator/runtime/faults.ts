import type { Call } from "./recorder";

/** Replaces or drops the response. With `accept`, the call is still executed. */
export type ResponseFault =
  | { type: "status"; status: number; accept?: boolean; retryAfter?: number; errorCode?: string; message?: string }
  | { type: "drop"; accept?: boolean }
  | { type: "hang"; accept?: boolean };

/** Fails or delays the queued request. A stall without `seconds` lasts until `release()`. */
export type RequestFault =
  { type: "fail"; message?: string } | { type: "stall"; seconds?: number; status?: "QUEUED" | "RUNNING" };

/** Removes all items from the response to a list call. Other calls do not match it. */
export type ListFault = { type: "emptyList" };

export type Fault = ResponseFault | RequestFault | ListFault;

export interface Injection {
  method?: string;
  /** Tested against the path without `/cloudapi/v6` and without the query. */
  path?: RegExp;
  match?: (call: Call) => boolean;
  /** The number of matching calls to skip first. Default: 0. */
  skip?: number;
  /** The number of matching calls to affect. Default: 1; `Infinity` affects all. */
  times?: number;
  fault: Fault;
}

export class FaultHandle<Kind extends Fault = Fault> {
  hits = 0;
  private skippedCount = 0;
  private isRemoved = false;
  private blockedCallbacks: (() => void)[] = [];
  private releasedHits = 0;

  constructor(private readonly injection: Injection) {}

  /** @internal */
  get fault(): Kind {
    return this.injection.fault as Kind;
  }

  /** Stops matching new calls. */
  remove(): void {
    this.isRemoved = true;
  }

  /** Resumes the stalled requests, and closes the connections of the hung calls. */
  release(): void {
    this.releasedHits = this.hits;
    for (const resume of this.blockedCallbacks.splice(0)) resume();
  }

  /** @internal Calls `resume` once hit number `hit` is released, or immediately if it already is. */
  blockUntilReleased(hit: number, resume: () => void): void {
    if (hit <= this.releasedHits) resume();
    else this.blockedCallbacks.push(resume);
  }

  /** @internal */
  consumeHit(call: Call): boolean {
    const { method, path, match, skip = 0, times = 1 } = this.injection;
    if (this.isRemoved || this.hits >= times) return false;
    if (method && method.toUpperCase() !== call.method) return false;
    if ((path && call.path.search(path) < 0) || (match && !match(call))) return false;
    if (this.skippedCount++ < skip) return false;
    this.hits++;
    return true;
  }
}

export class Faults {
  private readonly responseFaults: FaultHandle<ResponseFault>[] = [];
  private readonly requestFaults: FaultHandle<RequestFault>[] = [];
  private readonly listFaults: FaultHandle<ListFault>[] = [];

  inject(injection: Injection): FaultHandle {
    const { type } = injection.fault;
    const handlesByType: Record<Fault["type"], FaultHandle[]> = {
      status: this.responseFaults,
      drop: this.responseFaults,
      hang: this.responseFaults,
      fail: this.requestFaults,
      stall: this.requestFaults,
      emptyList: this.listFaults,
    };
    if (!Object.hasOwn(handlesByType, type)) {
      throw new Error(`fault.type must be one of ${Object.keys(handlesByType).join(", ")}, not "${type}".`);
    }
    const handle = new FaultHandle(injection);
    const handles = handlesByType[type];
    handles.push(handle);
    return handle;
  }

  takeResponseFault(call: Call): FaultHandle<ResponseFault> | undefined {
    return this.responseFaults.find((handle) => handle.consumeHit(call));
  }

  takeRequestFault(call: Call): FaultHandle<RequestFault> | undefined {
    return this.requestFaults.find((handle) => handle.consumeHit(call));
  }

  takeListFault(call: Call): FaultHandle<ListFault> | undefined {
    return this.listFaults.find((handle) => handle.consumeHit(call));
  }

  clearFaults(): void {
    this.listFaults.length = 0;
    for (const handle of [...this.responseFaults.splice(0), ...this.requestFaults.splice(0)]) handle.release();
  }
}
