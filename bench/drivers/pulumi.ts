import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ServerSet } from "../../index";
import { type Program, type RunResult, Stack } from "../../tools/stack";
import type { BenchEnvironment, Driver, Measurement, Workload } from "../job";
import { buildWorkloadArgs } from "../workload";
import { measureDuration } from "./timing";

export class PulumiDriver implements Driver {
  private readonly usageFile: string;

  private constructor(
    private readonly environment: BenchEnvironment,
    readonly stack: Stack,
  ) {
    this.usageFile = join(stack.directory, "usage.json");
    stack.env.BENCH_USAGE_FILE = this.usageFile;
    stack.env.NODE_OPTIONS = `--require ${JSON.stringify(join(__dirname, "provider-usage.cjs"))}`;
  }

  static async start(environment: BenchEnvironment): Promise<PulumiDriver> {
    // Pulumi's default, which a throwaway stack overrides.
    const env = { ...environment.sim.env, PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS: "false" };
    return new PulumiDriver(environment, await Stack.create({ env }));
  }

  async up(workload: Workload): Promise<Measurement> {
    const program = await this.buildProgram(workload);
    return this.measure(() => this.stack.up(program), workload.failure);
  }

  async preview(workload: Workload): Promise<Measurement> {
    const program = await this.buildProgram(workload);
    return this.measure(() => this.stack.preview(program));
  }

  refresh(): Promise<Measurement> {
    return this.measure(() => this.stack.refresh());
  }

  destroy(): Promise<Measurement> {
    return this.measure(() => this.stack.destroy());
  }

  close(): void {
    this.stack.dispose();
  }

  async buildProgram(workload: Workload): Promise<Program> {
    return (
      workload.program?.(this.environment) ??
      ((): void => void new ServerSet("web", buildWorkloadArgs(workload, this.environment)))
    );
  }

  private async measure(command: () => Promise<RunResult>, failure?: RegExp): Promise<Measurement> {
    rmSync(this.usageFile, { force: true });
    const { seconds, result } = await measureDuration(command);
    if (failure ? result.ok || !failure.test(result.output) : !result.ok) throw new Error(result.output.slice(-4000));
    const stateKilobytes = JSON.stringify(this.stack.resources()).length / 1000;
    if (!existsSync(this.usageFile)) return { seconds, stateKilobytes };
    const { userCPUTime, systemCPUTime, maxRSS }: NodeJS.ResourceUsage = JSON.parse(
      readFileSync(this.usageFile, "utf8"),
    );
    const providerSeconds = (userCPUTime + systemCPUTime) / 1e6;
    return { seconds, stateKilobytes, providerSeconds, providerMegabytes: maxRSS / 1024 };
  }
}
