import { randomUUID } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { linkCheckout } from "../link";
import { getKubernetesPlugin, getPulumi } from "../programs/pulumi";
import { type EventSummary, getResourceName, STACK_TYPE, summarizeEvents } from "./events";
import { hostProgram, type Program } from "./inline-program";
import { type RunOptions, toArguments } from "./options";
import { type CommandResult, type Environment, Workspace } from "./workspace";

export type { Step } from "./events";
export type { CommandResult, Environment, Program, RunOptions };

export type Config = Record<string, string | { secret: string } | undefined>;
type Values = Record<string, unknown>;

export interface StackOptions {
  /** Variables for the CLI and the providers. The inline program runs in this process and does not see them. */
  env?: Environment;
  config?: Config;
  project?: string;
  name?: string;
  /** Whether the program creates resources with `@pulumi/kubernetes`, a `Provider` included. */
  kubernetesPlugin?: boolean;
}

export interface RunResult<Outputs = Values> extends CommandResult, Omit<EventSummary, "outputs"> {
  /** The stack's outputs after the command, secrets in clear. A preview gives those it expects, secrets masked. */
  outputs: Outputs;
}

export interface BackgroundRun<Outputs = Values> {
  result: Promise<RunResult<Outputs>>;
  /** Signals only the CLI, not its providers. */
  kill(signal: "SIGKILL" | "SIGINT" | "SIGTERM"): void;
}

export interface ResourceState<Properties = Values> {
  urn: string;
  type: string;
  id?: string;
  parent?: string;
  inputs: Properties;
  outputs: Properties;
  dependencies?: string[];
  /** Replaced, and waiting to be deleted. */
  delete?: boolean;
  protect?: boolean;
  retainOnDelete?: boolean;
  initErrors?: string[];
}

/** What `pulumi stack export` prints. */
export interface StackState<Properties = Values> {
  version: number;
  deployment: {
    resources?: ResourceState<Properties>[];
    pending_operations?: { type: string; resource: ResourceState<Properties> }[];
  };
}

/** A throwaway stack on the real engine. Its operations report failure in `ok` and do not reject. */
export class Stack<Data = Values> {
  /** May be changed between commands. */
  env: Environment;
  /** May be changed between commands. */
  config: Config;
  private savedConfig: Config = {};
  private lastProgram: Program = (): void => {};

  private constructor(
    private readonly workspace: Workspace,
    readonly project: string,
    readonly name: string,
    options: StackOptions,
  ) {
    this.env = { ...options.env };
    this.config = { ...options.config };
  }

  static async create<Data = Values>(options: StackOptions = {}): Promise<Stack<Data>> {
    const { project = "serverset", name = "test" } = options;
    linkCheckout();
    const plugins = options.kubernetesPlugin ? [await getKubernetesPlugin()] : [];
    const stack = new Stack<Data>(new Workspace(await getPulumi(), plugins, project), project, name, options);
    await stack.runOrThrow("stack", "init");
    return stack;
  }

  /** The project's directory, which is the providers' working and home directory. It is removed with the stack. */
  get directory(): string {
    return this.workspace.directory;
  }

  /** What a program needs to run `pulumi` on this stack from `directory`. */
  get environment(): Environment {
    return { ...this.workspace.getEnvironment(), ...this.env };
  }

  async preview(program: Program, options: RunOptions = {}): Promise<RunResult<Data>> {
    return (await this.start("preview", program, options)).result;
  }

  async up(program: Program, options: RunOptions = {}): Promise<RunResult<Data>> {
    return (await this.startUp(program, options)).result;
  }

  /** With `runProgram`, runs the program of the last `up`. */
  async refresh(options: RunOptions = {}): Promise<RunResult<Data>> {
    return (await this.start("refresh", this.lastProgram, options)).result;
  }

  /** With `runProgram`, runs the program of the last `up`. */
  async destroy(options: RunOptions = {}): Promise<RunResult<Data>> {
    return (await this.startDestroy(options)).result;
  }

  startUp(program: Program, options: RunOptions = {}): Promise<BackgroundRun<Data>> {
    this.lastProgram = program;
    return this.start("up", program, options);
  }

  startDestroy(options: RunOptions = {}): Promise<BackgroundRun<Data>> {
    return this.start("destroy", this.lastProgram, options);
  }

  /** Releases the lock that a killed command left. */
  async cancel(): Promise<void> {
    await this.runOrThrow("cancel", "--yes");
  }

  /** Runs any other command on this stack, such as `state unprotect`. */
  pulumi(...args: string[]): Promise<CommandResult> {
    return this.workspace.start([...args, `--stack=${this.name}`], this.env).result;
  }

  async state({ showSecrets = false }: { showSecrets?: boolean } = {}): Promise<StackState<Data>> {
    return JSON.parse(await this.runOrThrow("stack", "export", `--show-secrets=${showSecrets}`));
  }

  async importState(state: StackState<unknown>): Promise<void> {
    const file = join(this.directory, "import.json");
    writeFileSync(file, JSON.stringify(state));
    await this.runOrThrow("stack", "import", `--file=${file}`);
  }

  /** The text of every file in the backend, history included: all that a reader of the bucket would see. */
  stateText(): string {
    return readdirSync(this.workspace.backend, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
      .join("\n");
  }

  /** The resources in state, secrets encrypted. It reads the checkpoint and starts no process. */
  resources(): ResourceState<Data>[] {
    const file = join(this.workspace.backend, ".pulumi", "stacks", this.project, `${this.name}.json`);
    // A command may end because the stack was disposed of.
    if (!existsSync(file)) return [];
    return JSON.parse(readFileSync(file, "utf8")).checkpoint.latest?.resources ?? [];
  }

  /** The URN of the resource in state with this name whose type ends in `:typeSuffix`. */
  urn(typeSuffix: string, name: string): string {
    const resources = this.resources();
    const suffix = typeSuffix.replace(/^:?/, ":");
    const found = resources.find(({ type, urn }) => `:${type}`.endsWith(suffix) && getResourceName(urn) === name);
    if (found) return found.urn;
    throw new Error(`No ${typeSuffix} named ${name} among:\n${resources.map(({ urn }) => urn).join("\n")}`);
  }

  /** Ends running commands and removes the stack's files, without destroying. Also happens at exit. */
  dispose(): void {
    this.workspace.dispose();
  }

  private async start(verb: string, program: Program, options: RunOptions): Promise<BackgroundRun<Data>> {
    const { onOutput, ...flags } = options;
    const isPreview = verb === "preview";
    await this.saveConfig();
    const host = await hostProgram(program);
    const eventLog = join(this.directory, `events-${randomUUID()}.jsonl`);
    const args = [
      verb,
      ...(isPreview ? [] : ["--yes", "--skip-preview"]),
      `--stack=${this.name}`,
      `--client=${host.address}`,
      "--exec-kind=auto.inline",
      `--event-log=${eventLog}`,
      ...toArguments({ color: "never", ...flags }),
    ];
    const command = this.workspace.start(args, this.env, onOutput);
    const finish = async (ended: CommandResult): Promise<RunResult<Data>> => {
      host.close();
      const summary = summarizeEvents(eventLog);
      rmSync(eventLog, { force: true });
      return { ...ended, ...summary, outputs: (isPreview ? summary.outputs : await this.readOutputs()) as Data };
    };
    return { result: command.result.then(finish), kill: (signal): void => void command.child.kill(signal) };
  }

  private async readOutputs(): Promise<unknown> {
    const outputs = this.resources().find(({ type }) => type === STACK_TYPE)?.outputs ?? {};
    // Only decrypting is worth another process.
    if (!JSON.stringify(outputs).includes('"ciphertext":')) return outputs;
    return JSON.parse(await this.runOrThrow("stack", "output", "--json", "--show-secrets"));
  }

  private async saveConfig(): Promise<void> {
    const removed = Object.keys(this.savedConfig).filter((key) => this.config[key] === undefined);
    const changed = Object.entries(this.config).flatMap(([key, value]): string[] => {
      if (value === undefined || isDeepStrictEqual(value, this.savedConfig[key])) return [];
      return [typeof value === "string" ? `--plaintext=${key}=${value}` : `--secret=${key}=${value.secret}`];
    });
    if (removed.length > 0) await this.runOrThrow("config", "rm-all", ...removed);
    if (changed.length > 0) await this.runOrThrow("config", "set-all", ...changed);
    this.savedConfig = structuredClone(this.config);
  }

  private async runOrThrow(...args: string[]): Promise<string> {
    const { ok, output, stdout } = await this.pulumi(...args);
    if (!ok) throw new Error(`pulumi ${args.slice(0, 2).join(" ")} failed:\n${output}`);
    return stdout;
  }
}
