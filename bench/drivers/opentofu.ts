import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { BenchEnvironment, Driver, Measurement, Workload } from "../job";
import { OPEN_PORTS, PASSWORD, USER_DATA } from "../workload";
import { measureDuration } from "./timing";

export class OpenTofuDriver implements Driver {
  private readonly directory: string = mkdtempSync(join(tmpdir(), "serverset-tofu-"));
  private readonly closed = new AbortController();

  constructor(
    private readonly environment: BenchEnvironment,
    private readonly tofu: string,
    provider: string,
  ) {
    const plugins = join(this.directory, "plugins");
    mkdirSync(plugins);
    symlinkSync(provider, join(plugins, "terraform-provider-ionoscloud"));
    copyFileSync(join(__dirname, "opentofu.tf"), join(this.directory, "main.tf"));
    // With an override there is no `init`, and so no registry to reach.
    const override = `dev_overrides {\n"ionos-cloud/ionoscloud" = ${JSON.stringify(plugins)}\n}`;
    writeFileSync(join(this.directory, ".tofurc"), `provider_installation {\n${override}\n}\n`);
  }

  up(workload: Workload): Promise<Measurement> {
    this.writeVariables(workload);
    return this.run("apply", "-auto-approve");
  }

  preview(workload: Workload): Promise<Measurement> {
    this.writeVariables(workload);
    return this.run("plan");
  }

  refresh(): Promise<Measurement> {
    return this.run("apply", "-refresh-only", "-auto-approve");
  }

  destroy(): Promise<Measurement> {
    return this.run("destroy", "-auto-approve");
  }

  close(): void {
    this.closed.abort();
    rmSync(this.directory, { recursive: true, force: true });
  }

  private writeVariables({ replicas, image, ram }: Workload): void {
    const { datacenterId } = this.environment;
    const variables = {
      datacenterId,
      replicas,
      image,
      ram,
      password: PASSWORD,
      userData: USER_DATA,
      ports: OPEN_PORTS,
    };
    writeFileSync(join(this.directory, "terraform.tfvars.json"), JSON.stringify({ workload: variables }));
  }

  private async run(...args: string[]): Promise<Measurement> {
    const { seconds } = await measureDuration(() =>
      promisify(execFile)(this.tofu, [...args, "-input=false", "-no-color"], {
        cwd: this.directory,
        env: { HOME: this.directory, ...this.environment.sim.env },
        maxBuffer: Infinity,
        signal: this.closed.signal,
      }),
    );
    return { seconds };
  }
}
