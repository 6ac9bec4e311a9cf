import { DatacenterClient } from "../../provider/clients/ionos/datacenter";
import { awaitAll, Failure } from "../../provider/errors";
import { createLiveRuntime } from "../../provider/live-runtime";
import { listOrphans } from "../../provider/resources/standalone/orphans";
import type { Runtime } from "../../provider/runtime";
import { sleep } from "../../provider/wait";
import { EXIT_CODES } from "../errors";
import { printJson, toSingleLine } from "../format";
import { parseUrn } from "../resources";
import type { StatusOptions } from "./command";
import { getSetReport, type SetReport } from "./set-report";
import { enterProject, type PendingCreate, readConfig, readStack, type StoredStack, selectSets } from "./stack";
import { formatSetReport } from "./table";

interface StackReport {
  time: string;
  isHealthy: SetReport["isHealthy"];
  sets: SetReport[];
  orphans: { urn: string; id: string; name: string }[];
}

const READ_TIMEOUTS = { apiSeconds: 60, createSeconds: 0, updateSeconds: 0, deleteSeconds: 0 };

async function findOrphans(
  { ionos }: Runtime,
  { urn, datacenterId, tag }: PendingCreate,
): Promise<StackReport["orphans"]> {
  const orphans = await listOrphans(new DatacenterClient(ionos, datacenterId, parseUrn(urn).name, READ_TIMEOUTS), tag);
  return orphans.map((orphan) => ({ urn, ...orphan }));
}

async function getStackReport(runtime: Runtime, stored: StoredStack, names: readonly string[]): Promise<StackReport> {
  const sets = await awaitAll(selectSets(stored, names).map((set) => getSetReport(runtime, set)));
  const orphans = (await awaitAll(stored.pendingCreates.map((create) => findOrphans(runtime, create)))).flat();
  const states = sets.map(({ isHealthy }) => isHealthy);
  const isHealthy = !states.includes(false) && (states.includes(null) ? null : true);
  return { time: new Date().toISOString(), isHealthy, sets, orphans };
}

function formatStackReport({ sets, orphans }: StackReport): string {
  const formatOrphan = ({ urn, id, name }: StackReport["orphans"][number]): string =>
    toSingleLine(
      `${name} (${id}) is not in the state, because the create of ${parseUrn(urn).name} has not ended. After a kill, run \`pulumi up\` to complete it, or delete it in IONOS.`,
    );
  return [...sets.map(formatSetReport), ...orphans.map(formatOrphan)].join("\n\n");
}

/** A poll that fails is reported, and the watch continues. */
async function watchStack(
  first: StackReport,
  next: () => Promise<StackReport>,
  { watch = 0, json }: StatusOptions,
): Promise<void> {
  const printReport = (report: StackReport): void => {
    if (!json) console.clear();
    console.log(
      json ? JSON.stringify(report) : `${formatStackReport(report)}\n\nAs of ${report.time}. Ctrl-C ends the watch.\n`,
    );
  };
  let isOutputOpen = true;
  process.stdout.once("error", (): void => {
    isOutputOpen = false;
  });
  printReport(first);
  while (isOutputOpen) {
    await sleep(watch * 1000);
    await next().then(printReport, (error: unknown): void => {
      if (!(error instanceof Failure)) throw error;
      console.error(`error: ${error.message}`);
    });
  }
}

export async function runStatus(names: readonly string[], options: StatusOptions): Promise<number> {
  const { stack, cwd, json } = options;
  enterProject(cwd);
  const [stored, config] = await Promise.all([readStack(stack), readConfig(stack)]);
  const runtime = createLiveRuntime(config, (line) => console.error(line));
  const first = await getStackReport(runtime, stored, names);

  if (options.watch)
    await watchStack(first, async () => getStackReport(runtime, await readStack(stack), names), options);
  else if (json) printJson(first);
  else console.log(formatStackReport(first));
  return first.isHealthy === false ? EXIT_CODES.failure : EXIT_CODES.success;
}
