// Deletes what a killed run left.
import type { IonosClient } from "../../provider/clients/ionos/client";
import { getErrorMessage } from "../../provider/errors";
import type { Runtime } from "../../provider/runtime";
import { waitUntil } from "../../provider/wait";
import { deleteResource, HEARTBEAT_INTERVAL_MS, listOwnedDatacenters, listOwnedSnapshots, Sandbox } from "./sandbox";

const HEARTBEAT_TIMEOUT_MS = 6 * HEARTBEAT_INTERVAL_MS;
const BUSY_TIMEOUT_MS = 15 * 60_000;

/** Compares no clocks. IONOS may refuse labels on a BUSY datacenter, so that time does not count. */
async function isOrphaned(sandbox: Sandbox, signal: AbortSignal): Promise<boolean> {
  const firstHeartbeat = await sandbox.readHeartbeat();
  let idleSinceMs = Date.now();
  const getRunState = async (): Promise<"alive" | "dead" | undefined> => {
    const datacenter = await sandbox.findDatacenter();
    if (!datacenter || (await sandbox.readHeartbeat()) !== firstHeartbeat) return "alive";
    if (datacenter.metadata?.state === "BUSY") idleSinceMs = Date.now();
    return Date.now() - idleSinceMs > HEARTBEAT_TIMEOUT_MS ? "dead" : undefined;
  };
  return (await waitUntil(getRunState, { timeoutMs: BUSY_TIMEOUT_MS, intervalMs: 2000, signal })) === "dead";
}

async function deleteOrphanedSnapshots(ionos: IonosClient, log: Runtime["log"]): Promise<void> {
  // In this order, the datacenter of a listed snapshot is listed too, unless it was deleted.
  const snapshots = await listOwnedSnapshots(ionos);
  const datacenterNames = (await listOwnedDatacenters(ionos)).map(({ properties }) => properties.name);
  for (const { id, properties } of snapshots.filter(({ properties }) => !datacenterNames.includes(properties.name))) {
    log(`Deleting the snapshot ${properties.name} of an earlier run.`);
    await deleteResource(ionos, `the snapshot ${id}`, `/snapshots/${id}`);
  }
}

/** Returns whether nothing failed. A failure is logged, and does not prevent a new run. */
export async function deleteOrphans({ ionos, log, signal }: Runtime): Promise<boolean> {
  let isComplete = true;
  const logFailure = (error: unknown): void => {
    isComplete = false;
    log(`error: ${getErrorMessage(error)}`);
  };
  const deleteIfOrphaned = async (sandbox: Sandbox): Promise<void> => {
    log(`Found the datacenter ${sandbox.name}. Waiting ${HEARTBEAT_TIMEOUT_MS / 1000} s for a heartbeat of its run.`);
    if (!(await isOrphaned(sandbox, signal))) return log(`${sandbox.name} may be in use, and is retained.`);
    log(`Deleting ${sandbox.name}, whose run has ended.`);
    await sandbox.deleteAll();
  };
  const sandboxes = (await listOwnedDatacenters(ionos)).map(
    ({ id, properties }) => new Sandbox(ionos, id, String(properties.name)),
  );
  await Promise.all(sandboxes.map((sandbox) => deleteIfOrphaned(sandbox).catch(logFailure)));
  await deleteOrphanedSnapshots(ionos, log).catch(logFailure);
  return isComplete;
}
