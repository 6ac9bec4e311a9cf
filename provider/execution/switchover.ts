// Moves the role away from the ACTIVE replica before its update.
import type { ManagedServer } from "../model/replica";
import { getReplica, type SetSnapshot } from "../model/snapshot";
import { getGuestAddress } from "../planning/desired";
import { getHealth } from "../planning/phase";
import type { ReplicaDiff } from "../planning/replica-diff";
import type { Candidate } from "../planning/scheduling";
import { getSwitchoverType, requiresSwitchover } from "../planning/workload-policy";
import { formatList } from "../report/format";
import { waitUntil } from "../wait";
import { handleHookFailure } from "./guests";
import { UpdateFailed } from "./replica-jobs";
import type { SetWriter } from "./set-writer";

type Entry = Candidate & { diff?: ReplicaDiff };

const RECHECK_MS = 1000;
const RETRY_MS = 5000;

export function needsSwitchover(
  snapshot: SetSnapshot,
  { index, health }: Candidate,
  entries: readonly Candidate[],
): boolean {
  const { config, role } = snapshot;
  if (!requiresSwitchover(config.spec) || role.activeIndex !== index || health === "off" || health === "broken")
    return false;
  // The hook cannot reach a guest that has lost its NIC, and only the update restores that.
  const { server } = getReplica(snapshot, index);
  if (server && config.spec.switchover.hook && !getGuestAddress(snapshot, server, config.spec.switchover.hook))
    return false;
  return entries.some((other) => other.index !== index && other.isRequired);
}

/** A replica whose update is deferred takes over only if no updated one is ready. A canary is the last choice. */
function listCandidateIndexes({ config }: SetSnapshot, index: number, entries: readonly Entry[]): number[] {
  const ready = entries.filter((other) => other.index !== index && other.isRequired && other.health === "ready");
  const updated = ready.filter(({ diff }) => !diff?.update);
  const getRank = (candidate: number): number => Number(config.persisted.canary.includes(candidate));
  return (updated.length > 0 ? updated : ready).map((other) => other.index).sort((a, b) => getRank(a) - getRank(b));
}

/** Asks the workload once. Resolves to the reason of a refusal. */
async function requestSwitchover(
  writer: SetWriter,
  { index, health }: Candidate,
  candidateIndexes: readonly number[],
): Promise<string | undefined> {
  const { workload } = writer.observer;
  const { snapshot } = writer;
  const getServer = (replica: number): ManagedServer => getReplica(snapshot, replica).server as ManagedServer;
  const ready = candidateIndexes.filter((other) => getHealth(snapshot, other) === "ready");
  const [candidate] = await workload.sortCandidates(snapshot, ready.map(getServer));
  if (!candidate) return `no candidate is ready: ${formatHealth(writer, candidateIndexes)}`;
  await writer.guarded.lock.verify();
  const isHook = getSwitchoverType(snapshot.config.spec) === "hook";
  writer.log(index, isHook ? "calling its switchover hook" : `switching over to ${writer.getName(candidate.index)}`);
  const refusal = await workload.switchOver(snapshot, getServer(index), candidate);
  if (!isHook) return refusal;
  // A hook need not be idempotent, so it is called only once.
  handleHookFailure(writer, index, refusal, health === "ready");
  return undefined;
}

function formatHealth(writer: SetWriter, indexes: readonly number[]): string {
  return formatList(
    indexes.map((index) => `${writer.getName(index)} (${writer.snapshot.health.get(index)?.message})`),
    3,
  );
}

/** Only now does it show whether the new leader can replicate, and its predecessor has yet to rejoin. */
async function waitForFollowers(writer: SetWriter, index: number, indexes: readonly number[]): Promise<void> {
  const { signal } = writer.runtime;
  const { readySeconds } = writer.snapshot.config.spec.timeouts;
  const listNotReady = (): number[] => indexes.filter((other) => getHealth(writer.snapshot, other) !== "ready");
  const areReady = (): Promise<boolean> =>
    writer.observer.probeReplicas(indexes).then(() => listNotReady().length === 0);
  const isStable = await waitUntil(areReady, { timeoutMs: readySeconds * 1000, intervalMs: RECHECK_MS, signal });
  if (signal.aborted) return;
  const name = writer.getName(index);
  if (!isStable)
    throw new UpdateFailed(
      `${name} was not disrupted, because ${readySeconds} s after its switchover these are not ready: ${formatHealth(writer, listNotReady())}. Repair them, or replication from the new ACTIVE replica, and run \`pulumi up\` again.`,
    );
  if ((await writer.observer.observeRole()).activeIndex === index)
    throw new UpdateFailed(
      `${name} was not disrupted, because it became ACTIVE again after its switchover. Make the workload leave the role where it is, and run \`pulumi up\` again.`,
    );
}

/** Returns when the role has moved, or the command is cancelled. */
export async function switchOver(writer: SetWriter, entry: Candidate, entries: readonly Entry[]): Promise<void> {
  const { index } = entry;
  const { observer, runtime } = writer;
  const { spec } = writer.snapshot.config;
  const { switchoverSeconds } = spec.timeouts;
  const type = getSwitchoverType(spec);
  const name = writer.getName(index);
  const candidateIndexes = listCandidateIndexes(writer.snapshot, index, entries);
  if (candidateIndexes.length === 0)
    throw new UpdateFailed(
      `${name} is ACTIVE, and no other replica is ready to take over, so it was not disrupted. Repair one, or set switchover.type to "restart".`,
    );
  const readyIndexes = entries.flatMap((other) => (other.isRequired && other.health === "ready" ? other.index : []));
  let refusal = type === "wait" ? undefined : await requestSwitchover(writer, entry, candidateIndexes);
  writer.log(
    index,
    refusal ? `switchover refused: ${refusal}; retrying` : "ACTIVE, so waiting for the role to move to another replica",
  );
  let retryAtMs = Date.now() + RETRY_MS;
  const hasMoved = async (): Promise<boolean> => {
    const retries = refusal !== undefined && Date.now() >= retryAtMs && !runtime.signal.aborted;
    if (retries) await observer.probeReplicas(candidateIndexes);
    const { activeIndex } = await observer.observeRole();
    if (activeIndex !== index) return activeIndex !== undefined;
    if (retries) {
      // The refusal may concern only that candidate.
      candidateIndexes.push(...candidateIndexes.splice(0, 1));
      refusal = await requestSwitchover(writer, entry, candidateIndexes);
      retryAtMs = Date.now() + RETRY_MS;
    }
    return false;
  };
  const options = { timeoutMs: switchoverSeconds * 1000, intervalMs: RECHECK_MS, signal: runtime.signal };
  if (await waitUntil(hasMoved, options))
    return type === "workload" ? waitForFollowers(writer, index, readyIndexes) : undefined;
  if (runtime.signal.aborted) return;
  const { activeIndex, message } = writer.snapshot.role;
  throw new UpdateFailed(
    `${name} ${activeIndex === index ? "is still" : "may still be"} ACTIVE after ${switchoverSeconds} s, so it was not disrupted. ` +
      (activeIndex === index ? "" : `The role is unknown: ${message}. `) +
      (refusal ? `The switchover was refused: ${refusal}. ` : "") +
      'Move the role and run `pulumi up` again, or set switchover.type to "restart".',
  );
}
