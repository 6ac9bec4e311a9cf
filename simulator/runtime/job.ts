import type { Datacenter, Resource, Server } from "../state/model";
import type { FaultHandle, RequestFault } from "./faults";
import type { DownCause } from "./recorder";

/** The effects of a write, as its handler passes them to the queue. */
export interface Job {
  target: Resource;
  /** Selects the datacenter queue. Undefined for contract-wide resources. */
  datacenter?: Datacenter;
  /** Resources other than `target` that are BUSY during the request. */
  locks?: (Resource | undefined)[];
  /** Resources that are pending until the request ends, and are deleted if it fails. */
  creates?: Resource[];
  seconds: number | (() => number);
  /** State-dependent preconditions. A violation is a 422 if nothing is queued ahead, and otherwise a FAILED request. */
  check?: () => void;
  /** Back-end checks such as contract limits. A violation is always a FAILED request. */
  checkCapacity?: () => void;
  /** Returns the server that the request shuts down, if any. */
  getDisruption?: () => Disruption | undefined;
  /** Runs when the request starts, unless it is about to fail by a precondition or an injected fault. */
  onStart?: () => void;
  apply?: () => void;
  /** Runs on failure, instead of deleting `creates`. */
  onFailure?: () => void;
  /** Runs once the write is accepted. */
  onAccepted?: () => void;
  /** Overrides the default response, a 202 with `target`. */
  response?: { status: number; body?: () => unknown };
  /** Kubernetes writes have no request status; `metadata.state` reports their progress. */
  isUntracked?: boolean;
  /** The request is listed, but the response has no `Location` header. */
  omitsLocation?: boolean;
}

export interface Disruption {
  /** The server has no boot device afterwards, so the request's duration includes no reboot. */
  removesBootDevice?: boolean;
  server: Server;
  cause: DownCause;
}

export type RequestStatus = "QUEUED" | "RUNNING" | "DONE" | "FAILED";

export interface CloudRequest {
  id: string;
  method: string;
  path: string;
  url: string;
  headers: Record<string, string>;
  body: string | null;
  createdAt: number;
  status: RequestStatus;
  message: string;
  /** What a lagging `GET /requests` returns. Undefined until the request is listed. */
  listedStatus?: Pick<CloudRequest, "status" | "message">;
  job: Job;
  fault?: { handle: FaultHandle<RequestFault>; hit: number };
}

export function hasEnded(request: CloudRequest): boolean {
  return request.status === "DONE" || request.status === "FAILED";
}

export function getLockedResources(job: Job): Resource[] {
  return [...new Set([job.target, ...(job.locks ?? []), ...(job.creates ?? [])])].filter((lock) => lock !== undefined);
}
