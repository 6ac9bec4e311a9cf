// Each `serverset` command, as a process of its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { bin } from "../../package.json";
import { checkout } from "../../tools/link";
import type { Stack } from "../../tools/stack";
import { buildPrerequisiteManifests, buildSetManifest } from "../drivers/crossplane-manifests";
import type { PulumiDriver } from "../drivers/pulumi";
import { measureDuration } from "../drivers/timing";
import type { Job, Measurement, Step, Workload } from "../job";
import { createWorkload, type Extras, generateList, NEW_IMAGE, withExtras } from "../workload";
import { SNAPSHOT_VOLUME } from "./recovery";
import { createSetupStep } from "./steps";

/** A command that never ends by itself is timed until it has printed `readyText`, and then stopped. */
async function runCommand({ directory, environment }: Stack, args: string[], readyText?: string): Promise<Measurement> {
  const child = spawn(process.execPath, [join(checkout, bin.serverset), ...args], {
    cwd: directory,
    env: { ...environment, NODE_OPTIONS: "" },
    stdio: ["ignore", "pipe", "pipe"],
  });
  child.stdout.on("data", (data: Buffer): void => {
    if (readyText && data.includes(readyText)) child.kill("SIGKILL");
  });
  const { seconds, result } = await measureDuration(() => Promise.all([text(child.stderr), once(child, "close")]));
  if (child.exitCode !== 0 && !child.killed) throw new Error(`serverset ${args[0]} failed:\n${result[0]}`);
  return { seconds };
}

function createCommandStep(title: string, args: string[], readyText?: string): Step {
  return { title, repeats: true, act: (driver) => runCommand((driver as PulumiDriver).stack, args, readyText) };
}

function createInputStep(workload: Workload, setCount: number): Step {
  return {
    async act(driver, environment): Promise<void> {
      const pulumi = driver as PulumiDriver;
      const { stdout } = await pulumi.stack.preview(await pulumi.buildProgram(workload), { json: true });
      writeFileSync(join(pulumi.stack.directory, "preview.json"), stdout);
      const items = [
        ...buildPrerequisiteManifests(environment),
        ...generateList(setCount, (i) => buildSetManifest(createWorkload(2), `app${i}`)),
      ];
      const manifest = JSON.stringify({ apiVersion: "v1", kind: "List", items });
      writeFileSync(join(pulumi.stack.directory, "sets.json"), manifest);
    },
  };
}

/** The set has had one update, so that each replica has a history, a snapshot and a retained boot volume. */
function createCommandJob(replicas: number): Job {
  const extras: Extras = {
    dataVolumes: [SNAPSHOT_VOLUME],
    updatePolicy: { minReadySeconds: 0, maxUnavailable: "50%", revisionHistoryLimit: 1 },
  };
  const before = withExtras(createWorkload(replicas), extras);
  return {
    name: `commands-${replicas}`,
    mode: "instant",
    steps: [
      createSetupStep(before),
      createSetupStep(withExtras({ ...createWorkload(replicas), ...NEW_IMAGE }, extras)),
      createInputStep(before, replicas),
      createCommandStep("--help", ["--help"]),
      createCommandStep("convert", ["convert", "sets.json"]),
      createCommandStep("plan", ["plan", "preview.json"]),
      ...["status", "history", "volumes"].map((command) => createCommandStep(command, [command, "--stack=test"])),
      createCommandStep("simulator", ["simulator"], "IONOS_API_URL"),
    ],
  };
}

export const commandJobs: Job[] = [2, 100].map(createCommandJob);
