import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { stringify } from "yaml";
import { checkout, linkPackage } from "../link";

export type Environment = Record<string, string | undefined>;

export interface CommandResult {
  ok: boolean;
  /** Standard output and standard error, as they arrived. */
  output: string;
  stdout: string;
}

export interface Command {
  child: ChildProcess;
  result: Promise<CommandResult>;
}

const openWorkspaces = new Set<Workspace>();
process.on("exit", (): void => {
  for (const workspace of openWorkspaces) workspace.dispose();
});

/** A scratch Pulumi project with its own home and file backend. It inherits nothing but PATH. */
export class Workspace {
  readonly directory: string = mkdtempSync(join(tmpdir(), "serverset-stack-"));
  readonly backend: string = join(this.directory, "backend");
  private readonly children = new Set<ChildProcess>();

  constructor(
    private readonly pulumi: string,
    private readonly plugins: string[],
    project: string,
  ) {
    openWorkspaces.add(this);
    mkdirSync(this.backend);
    writeFileSync(join(this.directory, "Pulumi.yaml"), stringify({ name: project, runtime: "nodejs" }));
    linkPackage(this.directory, "pulumi-ionos-serverset", checkout);
    linkPackage(this.directory, "@pulumi", join(checkout, "node_modules", "@pulumi"));
  }

  start(args: string[], env: Environment, onOutput?: (text: string) => void): Command {
    const child = spawn(this.pulumi, [...args, "--non-interactive"], {
      cwd: this.directory,
      env: { ...this.getEnvironment(), ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    this.children.add(child);
    let output = "";
    let stdout = "";
    for (const stream of [child.stdout, child.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string): void => {
        output += text;
        if (stream === child.stdout) stdout += text;
        onOutput?.(text);
      });
    }
    const result = once(child, "close")
      .then(([code]): CommandResult => ({ ok: code === 0, output, stdout }))
      .catch((error: Error): CommandResult => ({ ok: false, output: error.message, stdout }))
      .finally(() => this.children.delete(child));
    return { child, result };
  }

  dispose(): void {
    for (const child of this.children) child.kill("SIGKILL");
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 3 });
    openWorkspaces.delete(this);
  }

  getEnvironment(): Environment {
    // This process's Node comes first, so that the provider runs on the version under test.
    const programs = [process.execPath, this.pulumi, ...this.plugins].map((program) => dirname(program));
    return {
      PATH: [...programs, process.env.PATH].join(delimiter),
      HOME: this.directory,
      TMPDIR: this.directory,
      PULUMI_HOME: join(this.directory, ".pulumi"),
      PULUMI_BACKEND_URL: pathToFileURL(this.backend).href,
      PULUMI_CONFIG_PASSPHRASE: "throwaway",
      PULUMI_SKIP_UPDATE_CHECK: "true",
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      PULUMI_DIY_BACKEND_DISABLE_CHECKPOINT_BACKUPS: "true",
      // Unlocks --event-log.
      PULUMI_DEBUG_COMMANDS: "true",
    };
  }
}
