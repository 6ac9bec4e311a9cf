import { EventEmitter } from "node:events";
import type { Clock } from "./clock";

export interface Call {
  /** Simulated seconds. */
  time: number;
  method: string;
  /** Without `/cloudapi/v6` and without the query. */
  path: string;
  query: Record<string, string>;
  body: unknown;
  /** 0 if the call got no response. */
  status: number;
  /** Set if the write was queued, regardless of the response. */
  requestId?: string;
}

export type DownCause = "reboot" | "stop" | "delete" | "resize" | "reconfigure" | "bootVolume" | "nic" | "volume";

export interface Downtime {
  serverId: string;
  name: string;
  cause: DownCause;
  from: number;
  /** Absent until the server boots again or is deleted. */
  to?: number;
}

interface ServerIdentity {
  serverId: string;
  name: string;
}

export type EventPayload =
  | {
      type: "requestStarted" | "requestDone" | "requestFailed";
      requestId: string;
      method: string;
      path: string;
      message: string;
    }
  | ({ type: "serverCreated" | "serverDeleted" | "guestReady" | "guestUnhealthy" } & ServerIdentity)
  | ({ type: "serverDown"; cause: DownCause } & ServerIdentity)
  | ({ type: "serverBooted"; volumeId: string } & ServerIdentity)
  | {
      type: "volumeAttached" | "volumeDetached" | "volumeDeleted";
      volumeId: string;
      name: string;
      serverId?: string;
      /** A server was running from this volume when the request began. */
      runningFrom: boolean;
      /** The volume was attached to a running server when the request began. */
      inUse: boolean;
    }
  | {
      type: "nicAdded" | "nicMoved" | "nicRemoved";
      nicId: string;
      name: string;
      serverId: string;
      lan: number;
      ips: string[];
      /** Its server was running when the request began. */
      inUse: boolean;
    }
  | {
      /** A snapshot has the contents that its volume had at `snapshotStarted`. It is usable from `snapshotCompleted`. */
      type: "snapshotStarted" | "snapshotCompleted" | "snapshotDeleted";
      snapshotId: string;
      name: string;
      /** Undefined for a snapshot from `addSnapshot`. */
      volumeId?: string;
    }
  | { type: "volumeCreatedFromSnapshot"; volumeId: string; name: string; snapshotId: string }
  | { type: "targetsChanged"; id: string; targets: { ip: string; port: number; weight: number }[] };

export type CloudEvent = EventPayload & { time: number };

export class Recorder extends EventEmitter<{ call: [Call]; event: [CloudEvent] }> {
  calls: Call[] = [];
  events: CloudEvent[] = [];
  downtime: Downtime[] = [];

  constructor(private readonly clock: Clock) {
    super();
  }

  addCall(call: Call): void {
    this.calls.push(call);
    this.emit("call", call);
  }

  addEvent(payload: EventPayload): void {
    const event = { time: this.clock.now, ...payload };
    this.events.push(event);
    this.emit("event", event);
  }

  clear(): void {
    this.calls = [];
    this.events = [];
    this.downtime = [];
  }
}
