// One conformance run, from the create of its datacenter to the delete.
import { getErrorMessage } from "../../provider/errors";
import type { Runtime } from "../../provider/runtime";
import type { Catalog } from "./catalog";
import { Environment } from "./environment";
import { ExperimentClient } from "./experiment-client";
import { runExperiments } from "./experiments";
import { runLifecycle } from "./lifecycle";
import { deleteOrphans } from "./orphans";
import { Recorder } from "./recorder";
import { buildReport, type Report } from "./report";
import { generateSandboxName, Sandbox } from "./sandbox";

export interface SessionResult {
  report: Report;
  /** False if a resource of this run or of an earlier one could not be deleted. */
  isCleanedUp: boolean;
}

/** A tenth of the duration of the datacenter's create, within these bounds. */
const POLL_INTERVAL_MS = { min: 20, max: 500 };

export async function runSession(runtime: Runtime, location: string, catalog: Catalog): Promise<SessionResult> {
  const { ionos, log, signal } = runtime;
  let isCleanedUp = await deleteOrphans(runtime);
  signal.throwIfAborted();
  const name = generateSandboxName();
  log(`Creating the datacenter ${name}.`);
  const startMs = Date.now();
  const { sandbox, finished } = await Sandbox.submitCreate(ionos, name, location);
  let stopHeartbeat: (() => Promise<void>) | undefined;
  let report: Report;
  try {
    await finished;
    const intervalMs = Math.min(Math.max(POLL_INTERVAL_MS.min, (Date.now() - startMs) / 10), POLL_INTERVAL_MS.max);
    stopHeartbeat = await sandbox.startHeartbeat();
    const recorder = new Recorder();
    const client = new ExperimentClient(ionos.api, sandbox, recorder, intervalMs, signal);
    const environment = new Environment(runtime, sandbox, client, recorder, catalog);
    await runExperiments(environment);
    report = buildReport(location, recorder, await runLifecycle(environment));
  } finally {
    log(`Deleting the datacenter ${name}.`);
    await stopHeartbeat?.();
    await sandbox.deleteAll().then(
      () => log("Everything that this run created is deleted."),
      (error: unknown): void => {
        isCleanedUp = false;
        log(`error: ${getErrorMessage(error)}`);
      },
    );
  }
  return { report, isCleanedUp };
}
