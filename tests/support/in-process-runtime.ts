// The provider's runtime without sockets to IONOS or to guests. Kubernetes and Prometheus are real.
import { IonosClient } from "../../provider/clients/ionos/client";
import { type ConfigReader, resolveConnection } from "../../provider/clients/ionos/credentials";
import { createLiveRuntime } from "../../provider/live-runtime";
import type { GuestCall, GuestRequest, GuestResponse, Runtime } from "../../provider/runtime";
import type { Simulator } from "../../simulator";
import { pauseClockDuring } from "./fake-clock";

export interface ProviderProcess {
  env: Record<string, string | undefined>;
  log(line: string): void;
  signal: AbortSignal;
  /** False once the process has exited. Its remaining calls then never settle. */
  isAlive(): boolean;
}

const NEVER = new Promise<never>(() => {});
/** Taken before a fake clock replaces `Date`. */
const getRealTimeMs = Date.now;
const readNoConfig: ConfigReader = () => undefined;

async function raceTimeout<T>(operation: Promise<T>, timeoutMs: number): Promise<T> {
  const { promise: timeout, reject } = Promise.withResolvers<never>();
  const timer = setTimeout(() => reject(new Error(`timeout after ${timeoutMs} ms`)), timeoutMs);
  return Promise.race([operation, timeout]).finally(() => clearTimeout(timer));
}

async function callGuest({ guests }: Simulator, call: GuestCall): Promise<string | undefined> {
  const { port } = "tcp" in call ? call.tcp : call.http;
  if (!guests.answers(call.address, port)) return "ECONNREFUSED";
  if ("tcp" in call) return undefined;
  const { body, http } = call;
  const request = { method: body ? "POST" : "GET", path: http.path, body: body ? JSON.stringify(body) : "" };
  return raceTimeout(guests.request(call.address, port, request), call.timeoutSeconds * 1000).then(
    (status) => (status < (body ? 300 : 400) ? undefined : `status ${status}`),
    (error) => error.message,
  );
}

/** The software on a simulator's guests that answers a workload's API. */
export const workloadApis = new WeakMap<Simulator, (call: GuestRequest) => Promise<GuestResponse | string>>();

async function requestGuest(sim: Simulator, call: GuestRequest): Promise<GuestResponse | string> {
  const respond = workloadApis.get(sim);
  return respond && sim.guests.answers(call.address, call.http.port) ? respond(call) : "ECONNREFUSED";
}

export function createInProcessRuntime(sim: Simulator, { env, log, signal, isAlive }: ProviderProcess): Runtime {
  const live = createLiveRuntime(readNoConfig, log);
  async function runWhileAlive<T>(operation: () => Promise<T>): Promise<T> {
    return isAlive() ? operation().finally(() => isAlive() || NEVER) : NEVER;
  }
  return {
    ionos: new IonosClient(
      () => resolveConnection(readNoConfig, env),
      ({ body, timeoutMs, ...call }) =>
        runWhileAlive(() => raceTimeout(sim.handle({ ...call, body: body ? JSON.parse(body) : undefined }), timeoutMs)),
      log,
    ),
    callGuest: (call) => runWhileAlive(() => callGuest(sim, call)),
    requestGuest: (call) => runWhileAlive(() => requestGuest(sim, call)),
    runCommand: (call) => runWhileAlive(() => pauseClockDuring(live.runCommand(call))),
    readLease: (...args) => runWhileAlive(() => pauseClockDuring(live.readLease(...args))),
    readConfigMap: (...args) => runWhileAlive(() => pauseClockDuring(live.readConfigMap(...args))),
    readMetricValues: (server, query) =>
      runWhileAlive(() => pauseClockDuring(live.readMetricValues(server, query, getRealTimeMs()))),
    async readMetrics(policy, atMs) {
      // Prometheus stores its samples under the real time.
      const readings = await pauseClockDuring(live.readMetrics(policy, getRealTimeMs()));
      return readings.map((reading) => ({ ...reading, atMs }));
    },
    log,
    signal,
  };
}
