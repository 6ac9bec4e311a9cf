// One job with one tool, in this process.
import { loadavg } from "node:os";
import { applyProfile, type Profile } from "../cli/profile";
import { sleep } from "../provider/wait";
import { Simulator } from "../simulator";
import { OpenTofuDriver } from "./drivers/opentofu";
import { PulumiDriver } from "./drivers/pulumi";
import type { BenchEnvironment, Driver, Job, Measurement, Step, Tool } from "./job";
import { collectMetrics } from "./metrics";
import type { Result } from "./results";

export interface Settings {
  timeScale: number;
  samples: number;
  profile?: Profile;
  tofu?: string;
  tofuProvider?: string;
  crossplane?: string;
  crossplaneCrds?: string;
}

/** The process that runs all jobs. Its CPU lock keeps the CPU-bound work of one job out of another's time. */
export interface JobHost {
  /** Returns at once if the job holds the lock. */
  lockCpu(): Promise<void>;
  unlockCpu(): void;
  report(result: Result): void;
}

const DEFAULT_STARTUP_SECONDS = 3;

async function createDriver(tool: Tool, environment: BenchEnvironment, settings: Settings): Promise<Driver> {
  const { tofu = "", tofuProvider = "", crossplane = "", crossplaneCrds = "" } = settings;
  if (tool === "ServerSet") return PulumiDriver.start(environment);
  if (tool === "OpenTofu") return new OpenTofuDriver(environment, tofu, tofuProvider);
  // Its Kubernetes client takes a second to load, in each of many processes.
  const { CrossplaneDriver }: typeof import("./drivers/crossplane") = require("./drivers/crossplane");
  return CrossplaneDriver.start(environment, crossplane, crossplaneCrds);
}

/** The job's time, latency and rate limit hold only while a step is measured. */
function setConditions(
  { sim }: BenchEnvironment,
  { mode, simulator }: Job,
  { title }: Step,
  { timeScale }: Settings,
): void {
  sim.timeScale = title && mode !== "instant" ? timeScale : 0;
  sim.settings.latencyMs = (title && simulator?.latencyMs) || 0;
  sim.settings.rateLimit.enforce = Boolean(title && simulator?.rateLimit);
}

/** A step in real time holds the CPU lock only while it starts. */
async function runStep(
  step: Step,
  driver: Driver,
  environment: BenchEnvironment,
  { lockCpu, unlockCpu }: JobHost,
): Promise<unknown> {
  await lockCpu();
  if (step.title) environment.sim.clearRecord();
  const result = step.act(driver, environment);
  const startupMs = (step.startupSeconds ?? DEFAULT_STARTUP_SECONDS) * 1000;
  await (environment.sim.timeScale > 0 ? Promise.race([result, sleep(startupMs)]) : result);
  unlockCpu();
  return result;
}

export async function runJob(job: Job, tool: Tool, settings: Settings, host: JobHost): Promise<void> {
  const sim = await new Simulator(applyProfile(settings.profile, job.simulator)).start();
  const environment = { sim, datacenterId: sim.createDatacenter().id };
  let driver: Driver | undefined;
  try {
    driver = await createDriver(tool, environment, settings);
    for (const step of job.steps) {
      setConditions(environment, job, step, settings);
      if (step.title === undefined) {
        await runStep(step, driver, environment, host);
        continue;
      }
      const loadBefore = Number(loadavg()[0]);
      const samples = [];
      while (samples.length < (step.repeats ? settings.samples : 1))
        samples.push(collectMetrics(sim, (await runStep(step, driver, environment, host)) as Measurement));
      samples.sort((a, b) => a.seconds - b.seconds);
      const load = Math.max(loadBefore, Number(loadavg()[0]));
      const figures = samples[Math.floor(samples.length / 2)] as Result["figures"];
      host.report({ job: job.name, step: step.title, tool, figures, samples: samples.length, load });
    }
  } finally {
    driver?.close();
    await sim.stop();
  }
}
