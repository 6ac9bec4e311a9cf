// A process for one job, so that no job's program or simulator delays another's.
import { once } from "node:events";
import type { Tool } from "./job";
import { jobs } from "./jobs";
import type { Result } from "./results";
import { type JobHost, runJob, type Settings } from "./run";

export interface WorkerTask {
  job: string;
  tool: Tool;
  settings: Settings;
}

export type WorkerMessage = "lock" | "unlock" | Result;

function send(message: WorkerMessage): void {
  process.send?.(message);
}

const host: JobHost = {
  async lockCpu(): Promise<void> {
    send("lock");
    await once(process, "message");
  },
  unlockCpu: () => send("unlock"),
  report: send,
};

async function runTask({ job: name, tool, settings }: WorkerTask): Promise<void> {
  for (const job of jobs.filter((candidate) => candidate.name === name)) await runJob(job, tool, settings, host);
}

// Calling `exit` lets the drivers end their processes.
for (const event of ["disconnect", "SIGINT", "SIGTERM"]) process.on(event, () => process.exit(1));

runTask(JSON.parse(String(process.argv[2]))).then(
  () => process.exit(0),
  (error: unknown): void => {
    console.error(error);
    process.exit(1);
  },
);
