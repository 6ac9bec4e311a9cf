import { fork } from "node:child_process";
import { once } from "node:events";
import { accessSync } from "node:fs";
import { join, resolve } from "node:path";
import { Mutex } from "async-mutex";
import { Command, InvalidArgumentError, Option } from "commander";
import { readProfile } from "../cli/profile";
import { type Job, PEERS, type Tool } from "./job";
import { jobs } from "./jobs";
import { writeReport } from "./report";
import { Results, toJson } from "./results";
import type { Settings } from "./run";
import type { WorkerMessage, WorkerTask } from "./worker";

interface Options extends Settings {
  list?: boolean;
  save?: boolean;
  report?: boolean;
  only?: Tool[];
}

const RESULTS_FILE = join(__dirname, "results.jsonl");
const cpuLock = new Mutex();

function parseExistingPath(text: string): string {
  const path = resolve(process.env.INIT_CWD ?? ".", text);
  try {
    accessSync(path);
  } catch {
    throw new InvalidArgumentError(`${path} does not exist.`);
  }
  return path;
}

function createNumberParser(min: number): (text: string) => number {
  return (text) => {
    if (!(Number(text) >= min && Number(text) <= 100)) throw new InvalidArgumentError(`Give ${min} to 100.`);
    return Number(text);
  };
}

const program = new Command("npm run bench --")
  .description("Measures ServerSet and its peers on simulated IONOS APIs. Prints one JSON result a line.")
  .argument("[jobs...]", "names or name prefixes (default: the jobs of docs/benchmarks.md)")
  .option("--list", "print the jobs' names")
  .option("--save", "keep the results in bench/results.jsonl, and rewrite docs/benchmarks.md and its chart")
  .option("--report", "only rewrite those docs, from the saved results")
  .addOption(
    new Option("--time-scale <scale>", "real seconds per simulated second")
      .argParser(createNumberParser(0))
      .default(1)
      .conflicts("save"),
  )
  .addOption(
    new Option("--profile <file>", "take durations and unknowns from a report of `serverset conformance --json`")
      .argParser(parseExistingPath)
      .conflicts(["save", "report"]),
  )
  .option("--samples <count>", "runs of each step that changes nothing", createNumberParser(1), 3)
  .option("--tofu <program>", "OpenTofu", parseExistingPath)
  .option("--tofu-provider <program>", "terraform-provider-ionoscloud", parseExistingPath)
  .option("--crossplane <program>", "crossplane-provider-ionoscloud, without a metrics listener", parseExistingPath)
  .option("--crossplane-crds <directory>", "its package/crds", parseExistingPath)
  .addOption(new Option("--only <tools...>", "skip the other tools").choices(["ServerSet", ...PEERS]));

function selectJobs(names: readonly string[]): Job[] {
  const findJobs = (name: string): Job[] => {
    const exact = jobs.filter((job) => job.name === name);
    const found = exact.length > 0 ? exact : jobs.filter((job) => job.name.startsWith(name));
    return found.length > 0 ? found : program.error(`error: no job's name begins with "${name}". See --list.`);
  };
  return names.length > 0 ? [...new Set(names.flatMap(findJobs))] : jobs.filter(({ isPublished }) => isPublished);
}

async function loadProfile(file: string | undefined): Promise<Options["profile"]> {
  return file ? readProfile(file).catch((error: Error) => program.error(`error: ${error.message}`)) : undefined;
}

function selectTools({ tofu, tofuProvider, crossplane, crossplaneCrds, only }: Options): Tool[] {
  if (!tofu !== !tofuProvider) program.error("error: --tofu and --tofu-provider go together.");
  if (!crossplane !== !crossplaneCrds) program.error("error: --crossplane and --crossplane-crds go together.");
  const createSetupStep = { Crossplane: crossplane, OpenTofu: tofu, ServerSet: true };
  const missing = only?.find((tool) => !createSetupStep[tool]);
  if (missing) program.error(`error: --only ${missing} needs the paths of its programs. See --help.`);
  return only ?? [...PEERS.filter((peer) => createSetupStep[peer]), "ServerSet"];
}

/** A worker holds the CPU lock from its start, because loading takes seconds. */
async function runInWorker(task: WorkerTask, { save }: Options): Promise<void> {
  let unlock: (() => void) | undefined = await cpuLock.acquire();
  console.error(`${task.job}: ${task.tool} starts`);
  const worker = fork(join(__dirname, "worker.ts"), [JSON.stringify(task)]);
  worker.on("message", async (message: WorkerMessage): Promise<void> => {
    if (message === "lock") {
      // A job that has started goes before those that have not.
      unlock ??= await cpuLock.acquire(1);
      // If the worker has exited, nothing else releases the lock.
      worker.send("locked", (error) => error && unlock?.());
    } else if (message === "unlock") {
      unlock?.();
      unlock = undefined;
    } else {
      console.log(toJson(message));
      if (save) new Results(RESULTS_FILE).save(message);
    }
  });
  const [code] = await once(worker, "close");
  unlock?.();
  if (code === 0) return;
  console.error(`${task.job}: ${task.tool} failed`);
  process.exitCode = 1;
}

async function runAll(selected: readonly Job[], options: Options): Promise<void> {
  const tools = selectTools(options);
  const listTasks = (isConcurrent: boolean): WorkerTask[] =>
    selected
      .filter(({ mode }) => (mode === "realTime" && options.timeScale > 0) === isConcurrent)
      .flatMap(({ name, peers }) =>
        tools
          .filter((tool) => tool === "ServerSet" || peers?.includes(tool))
          .map((tool) => ({ job: name, tool, settings: options })),
      );
  const running = listTasks(true).map((task) => runInWorker(task, options));
  for (const task of listTasks(false)) await runInWorker(task, options);
  await Promise.all(running);
}

void program
  .action(async (names: string[], given: Omit<Options, "profile"> & { profile?: string }): Promise<void> => {
    const selected = selectJobs(names);
    const options = { ...given, profile: await loadProfile(given.profile) };
    if (options.list) return console.log((names.length > 0 ? selected : jobs).map(({ name }) => name).join("\n"));
    if (!options.report) await runAll(selected, options);
    if (options.save || options.report) writeReport(new Results(RESULTS_FILE), join(__dirname, "..", "docs"));
  })
  .parseAsync();
