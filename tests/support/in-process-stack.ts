// The commands of a stack with one set, on the in-process engine and the fake clock.

import { Engine, type State } from "../../cli/conformance/in-process-engine";
import { createProviders } from "../../provider/resources";
import type { Simulator } from "../../simulator";
import { runOnFakeClock } from "./fake-clock";
import { createInProcessRuntime } from "./in-process-runtime";
import type { BackgroundRun, Program, Result, RunOptions } from "./stack";

export interface SetDeclaration {
  setName: string;
  args: object;
  options?: { protect?: boolean };
}

/** The in-process engine runs no program, and reads the set from `declaration`. */
export type SetProgram = Program & { declaration?: SetDeclaration };

const STARTUP_MS = 1000;
const SUPPORTED_OPTIONS = ["expectNoChanges", "refresh", "diff", "onOutput", "protect"];
const SET_OUTPUTS = ["replicas", "active", "isStable", "isUpdated", "keptVolumes", "lanIds", "floatingIps"];

function registerSet(engine: Engine, { declaration }: SetProgram, preview: boolean): Promise<void> {
  const { setName, args, options = {} } = declaration as SetDeclaration;
  return engine.up(args as Parameters<Engine["up"]>[0], { setName, protect: options.protect, preview });
}

function checkSupported(options: RunOptions, program?: SetProgram): void {
  if (program && !program.declaration) throw new Error("Only fixture.buildProgram runs in process: use createFixture.");
  const names = Object.keys({ ...options, ...program?.declaration?.options });
  const unsupported = names.filter((name) => !SUPPORTED_OPTIONS.includes(name));
  if (unsupported.length > 0) throw new Error(`${unsupported} needs the real engine: use createFixture.`);
}

export class InProcessStack {
  state: State = new Map();
  /** The provider's environment. May be changed between commands. */
  env: Record<string, string | undefined>;

  private readonly disposal = Promise.withResolvers<never>();

  constructor(private readonly sim: Simulator) {
    this.disposal.promise.catch(() => {});
    this.env = { ...sim.env };
  }

  async preview(program: SetProgram, options: RunOptions = {}): Promise<Result> {
    checkSupported(options, program);
    return this.startCommand(options, (engine) => registerSet(engine, program, true)).result;
  }

  async up(program: SetProgram, options: RunOptions = {}): Promise<Result> {
    return (await this.startUp(program, options)).result;
  }

  async startUp(program: SetProgram, options: RunOptions = {}): Promise<BackgroundRun<any>> {
    checkSupported(options, program);
    return this.startCommand(options, (engine) => registerSet(engine, program, false));
  }

  /** Unlike the real engine's, the result has the refreshed outputs. */
  async refresh(options: RunOptions = {}): Promise<Result> {
    checkSupported(options);
    return this.startCommand(options, (engine) => engine.refresh()).result;
  }

  async destroy(options: RunOptions = {}): Promise<Result> {
    checkSupported(options);
    return this.startCommand(options, (engine) => engine.destroy()).result;
  }

  resources() {
    return [...this.state.values()];
  }

  /** Kills the running commands. */
  dispose(): void {
    this.disposal.reject(new Error("The stack was disposed of during the command."));
  }

  private getOutputs(): object {
    const outputs = this.state.get("rollout")?.outputs ?? {};
    const entries = [...SET_OUTPUTS, "ownershipId"].map((name) => [name, outputs[name]]);
    return structuredClone(Object.fromEntries(entries.filter(([, value]) => value !== null && value !== undefined)));
  }

  private startCommand(options: RunOptions, runCommand: (engine: Engine) => Promise<void>): BackgroundRun<any> {
    let output = "";
    let isAlive = true;
    const log = (text: string) => {
      if (!isAlive) return;
      const indented = `${text.replace(/^/gm, "    ")}\n`;
      output += indented;
      options.onOutput?.(indented);
    };
    const cancellation = new AbortController();
    const provider = { env: { ...this.env }, log, signal: cancellation.signal, isAlive: () => isAlive };
    const providers = createProviders(createInProcessRuntime(this.sim, provider));
    const engine = new Engine(providers, this.state, (state) => {
      this.state = state;
    });

    const execute = async () => {
      await new Promise((resolve) => setTimeout(resolve, STARTUP_MS));
      if (options.refresh) await engine.refresh();
      await runCommand(engine);
      if (options.expectNoChanges && engine.changedKeys.length > 0)
        throw new Error(`Unexpected changes: ${engine.changedKeys}`);
    };
    const finish = (error?: any): Result => {
      if (error) log(`error: ${error.reasons?.join("\n") ?? error.message}`);
      isAlive = false;
      const steps = engine.changedKeys.map((key) => ({ op: "update", name: key }));
      return { ok: !error, output, stdout: output, outputs: this.getOutputs(), steps } as Result;
    };
    return {
      result: runOnFakeClock(Promise.race([execute(), this.disposal.promise]).then(() => finish(), finish)),
      kill(signal) {
        if (signal !== "SIGINT") throw new Error(`${signal} needs the real engine: use createFixture.`);
        cancellation.abort();
      },
    };
  }
}
