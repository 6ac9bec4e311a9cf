// The engine's steps for one Server with a Nic and a BootVolume, in process and on the fake clock.
import { expect } from "chai";
import { SecretMasker } from "../../../provider/report/secrets";
import { createStandaloneProviders } from "../../../provider/resources/standalone";
import type { Simulator, SimulatorOptions } from "../../../simulator";
import { UNKNOWN } from "../../../spec/unknown";
import { OPEN_PORT, SSH_KEY } from "../../support/args";
import { runOnFakeClock } from "../../support/fake-clock";
import { createInProcessFixture } from "../../support/fixture";
import { createInProcessRuntime } from "../../support/in-process-runtime";

const TYPES = ["Server", "Nic", "BootVolume"] as const;
const DEFAULT_ARGS = {
  Server: { name: "web", cores: 2, ram: 4096 },
  Nic: { name: "web-nic", lan: 2, firewallRules: [OPEN_PORT] },
  BootVolume: { name: "web-boot", image: "ubuntu:22.04", size: 20, sshKeys: [SSH_KEY] },
};

/** Argument overrides by type. `false` omits a resource. */
export type Overrides = Partial<Record<(typeof TYPES)[number], any>>;

interface CommandOptions {
  preview?: boolean;
  /** Kills the command once IONOS has received this many of its writes. */
  killAtWrite?: number;
}

export class StandaloneStack {
  state: Record<string, { id: string; inputs: any; outputs: any }> = {};
  env: Record<string, string>;
  private replaced: [type: string, resource: any][] = [];

  constructor(
    readonly sim: Simulator,
    readonly datacenterId: string,
  ) {
    this.env = sim.env;
  }

  get server() {
    expect(this.sim.servers()).to.have.length(1);
    return this.sim.servers()[0];
  }

  /** Another backend with a copy of the state. */
  copy(): StandaloneStack {
    return Object.assign(new StandaloneStack(this.sim, this.datacenterId), { state: structuredClone(this.state) });
  }

  up(overrides: Overrides = {}, options: CommandOptions = {}) {
    return runOnFakeClock(this.startUp(overrides, options));
  }

  /** The caller advances the clock. */
  startUp(overrides: Overrides = {}, options: CommandOptions = {}) {
    return this.runCommand(options, async (providers) => {
      let serverId = overrides.Server?.id;
      for (const type of TYPES.filter((type) => overrides[type] !== false && !overrides[type]?.id)) {
        const identity = { organization: "acme", urn: `urn:pulumi:prod::shop::${type}::web` };
        const args = { ...DEFAULT_ARGS[type], ...(type === "Server" ? {} : { serverId }), ...overrides[type] };
        const news = { datacenterId: this.datacenterId, ...args, identity, secretPaths: [] };
        const id = await this.register(providers[type], type, news, options);
        if (type === "Server") serverId = id;
      }
      while (!options.preview && this.replaced.length > 0) {
        const [type, { id, outputs }] = this.replaced[0];
        await providers[type].delete(id, outputs);
        this.replaced.shift();
      }
    });
  }

  destroy() {
    const deleteAll = async (providers: any) => {
      const resources = [...this.replaced, ...TYPES.toReversed().map((type) => [type, this.state[type]] as const)];
      for (const [type, resource] of resources)
        if (resource) await providers[type].delete(resource.id, resource.outputs);
      this.state = {};
    };
    return runOnFakeClock(this.runCommand({}, deleteAll));
  }

  refresh() {
    const readAll = async (providers: any) => {
      for (const [type, resource] of Object.entries(this.state)) {
        const { props } = await providers[type].read(resource.id, resource.outputs);
        if (props) resource.outputs = props;
        else delete this.state[type];
      }
    };
    return runOnFakeClock(this.runCommand({}, readAll));
  }

  private async register(provider: any, type: string, news: object, { preview }: CommandOptions): Promise<string> {
    const check = async (olds: object) => {
      const { inputs, failures } = await provider.check(olds, news);
      if (failures) throw new Error(failures[0].reason);
      return inputs;
    };
    const old = this.state[type];
    let inputs = await check(old?.inputs ?? {});
    const { changes, replaces } = old ? await provider.diff(old.id, old.outputs, inputs) : ({} as any);
    if (old && replaces.length === 0) {
      if (changes && !preview) old.outputs = (await provider.update(old.id, old.outputs, inputs)).outs;
      if (!preview) old.inputs = inputs;
      return old.id;
    }
    if (old) inputs = await check({});
    if (preview) return UNKNOWN;
    if (old && type !== "BootVolume") {
      await provider.delete(old.id, old.outputs);
      delete this.state[type];
    }
    const { id, outs } = await provider.create(inputs);
    if (this.state[type]) this.replaced.push([type, old]);
    this.state[type] = { id, inputs, outputs: outs };
    return id;
  }

  private async runCommand({ killAtWrite }: CommandOptions, execute: (providers: any) => Promise<void>) {
    const lines: string[] = [];
    const kill = Promise.withResolvers<never>();
    let writeCount = 0;
    const isAlive = () => writeCount !== killAtWrite;
    const handle = async (request: any) => {
      const reply = await this.sim.handle(request);
      if (request.method !== "GET" && ++writeCount === killAtWrite) kill.reject(new Error("killed"));
      return reply;
    };
    const log = (line: string) => lines.push(line);
    const process = { env: this.env, log, signal: new AbortController().signal, isAlive };
    const runtime = createInProcessRuntime({ handle } as Simulator, process);
    const error = await Promise.race([
      execute(createStandaloneProviders(runtime, new SecretMasker())),
      kill.promise,
    ]).catch((error) => error);
    return { ok: !error, output: [...lines, error?.message].join("\n"), writeCount } as any;
  }
}

/** The stack's server must never boot with, or be given, a second boot volume. `violations` fails the test if it does. */
export function createStandaloneStack(options: SimulatorOptions = {}): StandaloneStack {
  const { sim, datacenterId, violations } = createInProcessFixture({ timeScale: 1, ...options });
  sim.on("event", ({ type }) => {
    for (const { up, volumes } of type === "serverBooted" || type === "volumeAttached" ? sim.servers() : [])
      if (up && volumes.filter(({ image }) => image).length > 1) violations.push(`${type} with two boot volumes`);
  });
  return new StandaloneStack(sim, datacenterId);
}

export async function deployStandaloneStack(overrides: Overrides = {}, options: SimulatorOptions = {}) {
  const stack = createStandaloneStack(options);
  const { ok, output } = await stack.up(overrides);
  expect(ok, output).to.equal(true);
  stack.sim.clearRecord();
  return stack;
}
