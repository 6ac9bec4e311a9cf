import { Failure } from "../../provider/errors";
import { createLiveRuntime } from "../../provider/live-runtime";
import { requireConfirmation } from "../confirm";
import { EXIT_CODES } from "../errors";
import { printJson } from "../format";
import { readCatalog } from "./catalog";
import type { ConformanceOptions } from "./command";
import { GUEST_PORT } from "./guest";
import { formatReport } from "./report";
import { runSession, type SessionResult } from "./session";

function formatNotice(location: string, endpoint: string): string {
  return [
    `This creates a datacenter in ${location} through ${endpoint}, with:`,
    `  up to 4 servers at a time, of 1 core and 1 GB of RAM each, with public addresses and port ${GUEST_PORT} open`,
    "  about 130 GB of HDD, 4 GB of SSD, one snapshot and one network load balancer",
    "IONOS bills them until they are deleted at the end, which may be an hour or more from now.",
    "It also deletes the datacenters and snapshots of conformance runs that were killed. Nothing else is changed.",
  ].join("\n");
}

/** Further signals are ignored too, because npm forwards a second SIGINT for one Ctrl-C. */
function abortOnSignals(controller: AbortController): void {
  // After a hangup, the deletes must not fail on writes to the terminal.
  process.stderr.on("error", (): void => {});
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"])
    process.on(signal, (): void => {
      console.error("Stopping. What this run created is deleted first, which may take several minutes.");
      controller.abort(new Failure("The run was interrupted."));
    });
}

export function getExitCode({ report, isCleanedUp }: SessionResult): number {
  const statuses = [...report.questions, ...report.lifecycle.steps].map(({ status }) => status);
  if (!isCleanedUp) return EXIT_CODES.error;
  return statuses.includes("unexpected") || statuses.includes("failed") ? EXIT_CODES.failure : EXIT_CODES.success;
}

export async function runConformanceCommand(options: ConformanceOptions): Promise<number> {
  const controller = new AbortController();
  const readNoConfig = (): undefined => undefined;
  const runtime = { ...createLiveRuntime(readNoConfig, (line) => console.error(line)), signal: controller.signal };
  console.error(formatNotice(options.location, runtime.ionos.api.getConnection().baseUrl));
  if (!options.yes) await requireConfirmation("Nothing was created.");
  const catalog = await readCatalog(runtime.ionos, options);
  abortOnSignals(controller);
  const result = await runSession(runtime, options.location, catalog);
  if (options.json) printJson(result.report);
  else console.log(formatReport(result.report));
  return getExitCode(result);
}
