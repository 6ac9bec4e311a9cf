// One `pulumi` command with its provider process, and the faults that are injected into it.

import { Engine, type State } from "../../cli/conformance/in-process-engine";
import { IonosClient } from "../../provider/clients/ionos/client";
import type { HttpCall, HttpReply } from "../../provider/clients/ionos/transport";
import { createLiveRuntime } from "../../provider/live-runtime";
import { createProviders } from "../../provider/resources";
import type { Runtime } from "../../provider/runtime";
import { sleep } from "../../provider/wait";
import type { Fault } from "../../simulator";
import type { Role, TestEnvironment } from "./environment";
import { applyOutOfBandEdit, type OutOfBandEdit } from "./out-of-band-edits";
import { getIndexes, type ProgramParameters } from "./parameters";

export interface SecondWriter {
  program: "same" | "lastGood";
  /** With "same", the last checkpoint that either command saves wins. A "copy" is discarded afterwards. */
  state: "same" | "copy";
}

/** Each is injected at one of the run's writes to IONOS, counted from 1. */
export type InjectedFault = { atWrite: number } & (
  | { kill: true }
  | { cancel: true }
  | { role: Role }
  | { fault: Fault; onReads?: boolean; times?: number }
  | { secondWriter: SecondWriter }
  | { slowReplyCount: number }
  | OutOfBandEdit
);

export interface RunOptions {
  command: "up" | "preview" | "refresh" | "destroy";
  parameters: ProgramParameters;
  faults?: readonly InjectedFault[];
  saveCheckpoint: (state: State) => void;
  startSecondWriter?: (secondWriter: SecondWriter) => void;
}

export class Killed extends Error {}

/** With `switchover: "wait"`, the workload switches over once the role was polled this often with no write between. */
const POLLS_BEFORE_SWITCHOVER = 4;
const SLOW_REPLY_MS = 8000;

// Not one shared promise, which would keep every abandoned continuation in memory.
const hangForever = () => new Promise<never>(() => {});

export class Run {
  readonly command: RunOptions["command"];
  readonly parameters: ProgramParameters;
  readonly engine: Engine;
  /** In simulated seconds. */
  readonly startTime: number;
  readonly log: string[] = [];
  /** The indexes of the replicas that an operator or a crash disrupted during the run. */
  readonly disruptedOutOfBand = new Set<number>();
  isAlive = true;
  hasInjectedFault = false;
  /** It began with an unstable set, or had flags, a fault or an out-of-band edit. */
  isDisturbed = false;
  /** The volumes that the replicas ran from after it, if it succeeded. */
  finalBootVolumeIds: string[] = [];
  hasFoundIdentityConfigMap = false;
  writeCount = 0;
  lastRoleRead?: { role: Role; time: number };
  error?: Error;
  private rolePollCount = 0;
  private slowReplyCount = 0;

  private readonly cancellation = new AbortController();
  private readonly killed = Promise.withResolvers<never>();

  constructor(
    private readonly environment: TestEnvironment,
    private readonly options: RunOptions,
  ) {
    this.command = options.command;
    this.parameters = options.parameters;
    this.startTime = environment.simulator.now;
    this.engine = new Engine(createProviders(this.createRuntime()), environment.state, (state) => {
      if (this.isAlive) options.saveCheckpoint(state);
    });
  }

  /** The indexes of the replicas that the run keeps. Autoscaling decides their count only in Plan. */
  get indexes(): number[] {
    const { parameters, engine } = this;
    return getIndexes({ ...parameters, replicas: (engine.replicaCount as any) ?? parameters.replicas });
  }

  /** The provider process exits with the command, so its pending work never continues. */
  async execute(operation: (engine: Engine) => Promise<void>): Promise<void> {
    this.environment.activeRuns.add(this);
    await Promise.race([operation(this.engine), this.killed.promise]).catch((error) => {
      this.error = error;
    });
    this.isAlive = false;
    this.environment.activeRuns.delete(this);
  }

  private createRuntime(): Runtime {
    const { environment } = this;
    const headers = { Authorization: `Bearer ${environment.simulator.auth.token}` };
    const connection = { baseUrl: "http://127.0.0.1/cloudapi/v6", headers, insecure: false, renewalHint: "" };
    return {
      ...createLiveRuntime(
        () => undefined,
        () => {},
      ),
      ionos: new IonosClient(
        () => connection,
        (request) => this.sendRequest(request),
      ),
      readConfigMap: async (_cluster, _namespace, name) => {
        if (!this.isAlive) return hangForever();
        if (name === "states") return environment.readStateMap();
        this.recordRoleRead();
        return environment.readIdentityConfigMap();
      },
      runCommand: async (call) => {
        if (!this.isAlive) return hangForever();
        environment.electLeader();
        if (call.command[0] === "get-role") this.recordRoleRead();
        return environment.runCommand(call);
      },
      callGuest: (call) => (this.isAlive ? environment.callGuest(call) : hangForever()),
      readMetrics: async ({ rules = [] }, atMs) =>
        rules.map((rule) => ({ rule, atMs, samples: [{ value: this.parameters.replicas }] })),
      readMetricValues: async () => environment.readErrorRates(),
      log: (line) => this.addLogLine(line),
      signal: this.cancellation.signal,
    };
  }

  private addLogLine(line: string): void {
    if (this.isAlive) this.log.push(`${Math.round(this.environment.simulator.now)} ${line}`);
  }

  private recordRoleRead(): void {
    const { environment } = this;
    const { now, pending } = environment.simulator;
    const isPoll = now !== this.lastRoleRead?.time && pending === 0 && typeof environment.role === "number";
    if (isPoll && this.parameters.switchover === "wait" && ++this.rolePollCount >= POLLS_BEFORE_SWITCHOVER) {
      this.rolePollCount = 0;
      environment.switchOver();
    }
    const { role } = environment;
    this.hasFoundIdentityConfigMap ||= typeof role === "number";
    const isFallback =
      !environment.context.hasWorkload &&
      role === "absent" &&
      !environment.hasReadRole &&
      !this.hasFoundIdentityConfigMap;
    this.lastRoleRead = { role: isFallback ? this.indexes[0] : role, time: now };
  }

  private async sendRequest({ method, url, headers, body, timeoutMs }: HttpCall): Promise<HttpReply> {
    if (!this.isAlive) return hangForever();
    const { environment } = this;
    const faults = method === "GET" ? [] : this.countWrite();
    for (const { fault, times, onReads } of faults.filter((fault) => "fault" in fault))
      environment.simulator.inject({ fault, times, method: onReads ? "GET" : method });
    environment.caller = this;
    const pending = environment.simulator.handle({ method, url, headers, body: body ? JSON.parse(body) : undefined });
    environment.caller = undefined;
    for (const fault of faults) this.injectAfterWrite(fault);

    const timeout = Promise.withResolvers<never>();
    const timer = setTimeout(() => timeout.reject(new Error("timeout")), timeoutMs);
    const response = await Promise.race([pending, timeout.promise]).finally(() => clearTimeout(timer));
    if (this.slowReplyCount-- > 0) await sleep(SLOW_REPLY_MS);
    return this.isAlive ? response : hangForever();
  }

  /** Returns the faults to inject at this write. */
  private countWrite(): InjectedFault[] {
    this.writeCount++;
    this.rolePollCount = 0;
    return this.options.faults?.filter(({ atWrite }) => atWrite === this.writeCount) ?? [];
  }

  /** The write has arrived, so a kill loses only its response. */
  private injectAfterWrite(fault: InjectedFault): void {
    this.hasInjectedFault = true;
    this.addLogLine(`(injected ${JSON.stringify(fault)})`);
    if ("kill" in fault) {
      this.isAlive = false;
      this.killed.reject(new Killed("killed"));
    } else if ("cancel" in fault) this.cancellation.abort();
    else if ("slowReplyCount" in fault) this.slowReplyCount = fault.slowReplyCount;
    else if ("role" in fault) this.environment.role = fault.role;
    else if ("edit" in fault) applyOutOfBandEdit(this.environment, fault);
    else if ("secondWriter" in fault) this.options.startSecondWriter?.(fault.secondWriter);
  }
}
