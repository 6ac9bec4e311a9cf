// What a rollout asks of guests: its hooks, and readiness.
import { Failure } from "../errors";
import type { ManagedServer } from "../model/replica";
import { getGuestAddress } from "../planning/desired";
import { getProbeTiming, hasReadinessCheck } from "../planning/workload-policy";
import { sleep, waitUntil } from "../wait";
import { sendHook } from "../workloads/endpoints";
import { Cancelled, type SetWriter } from "./set-writer";

/** The guest did not become ready. The message names the check, and is the middle of a sentence. */
export class NotReady extends Failure {
  constructor(
    message: string,
    /** The guest is certainly not serving, whereas a probe may fail only from this machine. */
    readonly isCertain = true,
  ) {
    super(message);
  }
}

const STATE_MAP_POLL_MS = 1000;
const MIN_BOOT_MS = 15_000;
const PROGRESS_LOG_MS = 30_000;

/** An unhealthy guest, or one without the hook's NIC, may not answer. That must not prevent its repair or deletion. */
export async function callHook(
  writer: SetWriter,
  event: "beforeStop" | "switchover",
  server: ManagedServer,
  mustSucceed: boolean,
): Promise<void> {
  const { snapshot, runtime } = writer;
  const hook = event === "beforeStop" ? snapshot.config.spec.beforeStop : snapshot.config.spec.switchover.hook;
  if (!hook || !server.running || !server.bootVolumeId) return;
  await writer.guarded.lock.verify();
  writer.log(server.index, `calling its ${event} hook`);
  const message = await sendHook(runtime, snapshot, server, event, hook);
  handleHookFailure(writer, server.index, message, mustSucceed && Boolean(getGuestAddress(snapshot, server, hook)));
}

export function handleHookFailure(
  writer: SetWriter,
  index: number,
  message: string | undefined,
  mustSucceed: boolean,
): void {
  if (message === undefined) return;
  if (mustSucceed)
    throw new Failure(
      `${writer.getName(index)}: ${message}, so the replica was left running. Repair the hook, or remove it.`,
    );
  writer.log(index, `${message}; continuing without it`);
}

/**
 * Runs a request that boots the guest, and returns the time from which state map reports come from that boot. A running
 * guest may keep reporting while the request is queued, so a report that appears well before its end is an old one.
 */
export async function trackBoot(
  writer: SetWriter,
  server: ManagedServer,
  request: () => Promise<void>,
): Promise<number> {
  const { prober } = writer.observer;
  const bounds = [{ seenAtMs: 0, timestamp: await prober.getNextBootTimestamp(server.index) }];
  const ended = new AbortController();
  const work = request().finally(() => ended.abort());
  const sample = async (): Promise<undefined> => {
    const timestamp = ((await prober.readLastReportMs(server.index)) + 1) / 1000;
    bounds.push({ seenAtMs: Date.now(), timestamp });
  };
  const options = { timeoutMs: Number.POSITIVE_INFINITY, intervalMs: STATE_MAP_POLL_MS, signal: ended.signal };
  if (server.running && writer.snapshot.config.spec.stateMap) void waitUntil(sample, options);
  await work;
  const oldUntilMs = (writer.pendingTimesMs.get(server.id) ?? Date.now()) - MIN_BOOT_MS;
  return bounds.reduce(
    (latest, { seenAtMs, timestamp }) => Math.max(latest, seenAtMs <= oldUntilMs ? timestamp : 0),
    0,
  );
}

/** Waits until the guest has been ready for `minReadySeconds`. An abort of `signal` ends the wait with Cancelled. */
export async function waitUntilReady(
  writer: SetWriter,
  server: ManagedServer,
  getMinReportTimestamp: () => number,
  { signal, isRecheck }: { signal?: AbortSignal; isRecheck?: boolean },
): Promise<void> {
  const { spec } = writer.snapshot.config;
  const { updatePolicy, timeouts } = spec;
  const { intervalSeconds, healthyThreshold } = getProbeTiming(spec);
  const { cache, prober } = writer.observer;
  const minReadyMs = isRecheck ? 0 : (updatePolicy.minReadySeconds ?? 0) * 1000;
  const minPassCount = isRecheck ? 1 : healthyThreshold;
  const intervalMs = hasReadinessCheck(spec) ? intervalSeconds * 1000 : minReadyMs;
  const deadlineMs = Date.now() + timeouts.readySeconds * 1000;
  let [passCount, readyAtMs, logAtMs] = [0, Number.POSITIVE_INFINITY, 0];
  const checkOnce = async (): Promise<boolean> => {
    const problem = await prober.checkGuest(server, getMinReportTimestamp());
    const nowMs = Date.now();
    if (problem?.reportsError) throw new NotReady(problem.message);
    if (problem && nowMs >= deadlineMs)
      throw new NotReady(`${problem.message}, after ${timeouts.readySeconds} s of waiting`, false);
    passCount = problem ? 0 : passCount + 1;
    readyAtMs = passCount >= minPassCount ? Math.min(readyAtMs, nowMs + minReadyMs) : Number.POSITIVE_INFINITY;
    if (nowMs >= readyAtMs) return true;
    if (nowMs >= logAtMs && (problem || minReadyMs > 0)) {
      writer.log(
        server.index,
        problem
          ? `${problem.message}; waiting until it is ready`
          : `waiting for it to stay ready for ${minReadyMs / 1000} s`,
      );
      logAtMs = nowMs + PROGRESS_LOG_MS;
    }
    // The interval is variable, because the last check falls exactly at the end of minReadySeconds.
    await sleep(Math.min(intervalMs, readyAtMs - nowMs), signal);
    return false;
  };
  if (!(await waitUntil(checkOnce, { timeoutMs: Number.POSITIVE_INFINITY, intervalMs: 0, signal })))
    throw new Cancelled(
      `${writer.getName(server.index)}: cancelled while waiting until it is ready. Run \`pulumi up\` to continue.`,
    );
  if (minReadyMs > 0) await cache.refreshServer(server.id);
  if (!writer.getServer(server.index, server.id).running) throw new NotReady("its server is not running");
}
