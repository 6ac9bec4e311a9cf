// The guest's own endpoints: its health check, and its hooks.
import type { HealthCheckSpec, HookSpec } from "../../spec/resolved";
import { getReplicaName } from "../model/config";
import type { ManagedServer } from "../model/replica";
import type { SetSnapshot } from "../model/snapshot";
import { getGuestAddress } from "../planning/desired";
import type { Runtime } from "../runtime";
import type { Workload } from "./workload";

export function createHealthCheck(runtime: Runtime, check: HealthCheckSpec): Workload {
  const { http, tcp = { port: 0 }, timeoutSeconds } = check;
  return {
    async checkReady(snapshot, server) {
      const address = getGuestAddress(snapshot, server, check);
      if (!address) return { message: "the NIC that the health check uses is missing" };
      const proxy = snapshot.config.spec.guestProxy;
      const error = await runtime.callGuest({ address, proxy, timeoutSeconds, ...(http ? { http } : { tcp }) });
      const subject = http
        ? `HTTP health check on ${address}:${http.port}${http.path.split("?")[0]}`
        : `TCP health check on ${address}:${tcp.port}`;
      return error === undefined ? undefined : { message: `the ${subject} fails (${error})` };
    },
  };
}

/** Resolves to the failure message, or to undefined on success. */
export async function sendHook(
  runtime: Runtime,
  snapshot: SetSnapshot,
  server: ManagedServer,
  event: "beforeStop" | "switchover",
  hook: HookSpec,
): Promise<string | undefined> {
  const { spec, persisted } = snapshot.config;
  const address = getGuestAddress(snapshot, server, hook);
  if (!address) return `the ${event} hook failed (its NIC is missing)`;
  const error = await runtime.callGuest({
    address,
    proxy: spec.guestProxy,
    timeoutSeconds: hook.timeoutSeconds,
    http: hook,
    body: { event, replica: getReplicaName(persisted, server.index) },
  });
  return error && `the ${event} hook on ${address}:${hook.port} failed (${error})`;
}

export function createSwitchoverHook(runtime: Runtime, hook: HookSpec): Workload {
  return { switchOver: (snapshot, active) => sendHook(runtime, snapshot, active, "switchover", hook) };
}
