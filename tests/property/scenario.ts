// A sequence of commands on one set. Each command ends by checking the invariants that concern a whole run.
import { expect } from "chai";
import { CheckFailure, type Engine, type Flags, type State } from "../../cli/conformance/in-process-engine";
import { Failure } from "../../provider/errors";
import { sleep } from "../../provider/wait";
import { runWithFakeClock } from "../support/fake-clock";
import { type Conditions, TestEnvironment } from "./environment";
import { expectBootedSince, expectConverged, expectDestroyed } from "./expected-state";
import { InvariantChecker } from "./invariant-checker";
import { buildSpec, DEFAULT_PARAMETERS, getIndexes, PASSWORD, type ProgramParameters } from "./parameters";
import { type InjectedFault, Killed, Run, type RunOptions, type SecondWriter } from "./run";
import { expectAnnouncedReboots, expectRunOutcome } from "./run-outcomes";
import type { RunRecord } from "./run-record";

/** Longer than any list or `vmState` lags, and than a guest takes to boot. */
const SETTLE_MS = 30_000;
const SSD_CHURN_WINDOW_MS = 600_000;

export class Scenario {
  readonly environment: TestEnvironment;
  readonly runs: Run[] = [];
  /** The program as it was last edited. */
  parameters = DEFAULT_PARAMETERS;
  /** The programs of the `up` commands that succeeded. */
  readonly goodParameters: ProgramParameters[] = [];
  /** The program of the Plan in the state. */
  private storedParameters = DEFAULT_PARAMETERS;
  private hasUnfinishedReplace = false;
  private readonly checker: InvariantChecker;
  private readonly unmanagedResources: unknown;

  constructor(conditions: Conditions) {
    this.environment = new TestEnvironment(conditions);
    this.checker = new InvariantChecker(this.environment);
    this.unmanagedResources = this.environment.getUnmanagedResources();
  }

  get lastGoodParameters(): ProgramParameters {
    return this.goodParameters.at(-1) ?? DEFAULT_PARAMETERS;
  }

  async up(edit: Partial<ProgramParameters> = {}, faults: readonly InjectedFault[] = [], flags: Flags = {}) {
    const { environment } = this;
    const parameters = { ...this.parameters, ...edit };
    const servers = environment.getServers();
    const volumesBefore = environment.getVolumes();
    const earlierRuns = this.runs.filter(({ command }) => command === "up");
    const wasStable =
      environment.simulator.pending === 0 &&
      servers.every(({ up, healthy, bootVolumeId }) => !up || (healthy && bootVolumeId));
    const secondRuns: Promise<unknown>[] = [];
    const record = await this.executeUp(parameters, flags, {
      faults,
      startSecondWriter: (secondWriter) => secondRuns.push(this.executeSecondWriter(secondWriter, parameters)),
    });
    await Promise.all(secondRuns);
    await this.finishCommand();
    const { run } = record;
    if (flags.preview) return run;

    const isRefused = run.error instanceof CheckFailure;
    const hasFlags = Boolean(flags.replace ?? flags.exclude);
    // Users revert an edit that was refused.
    if (!isRefused) this.parameters = run.parameters;
    if (!run.error) this.goodParameters.push(run.parameters);
    if (isRefused && !hasFlags && !run.hasInjectedFault)
      expect(run.writeCount).to.equal(0, "Preview: a refused run wrote");
    // An interrupted --replace is announced again, even if it turns out to be complete.
    const resumesReplace = this.hasUnfinishedReplace && !hasFlags;
    run.isDisturbed = !wasStable || run.hasInjectedFault || run.disruptedOutOfBand.size > 0;
    if (!run.isDisturbed && flags.exclude !== "rollout") {
      const outcome = { environment, record, serversBefore: servers, volumesBefore, earlierRuns };
      expectRunOutcome(outcome, hasFlags || resumesReplace);
      if (!run.error && !resumesReplace) expectAnnouncedReboots(outcome);
    }
    run.isDisturbed ||= hasFlags;
    if (flags.replace) this.hasUnfinishedReplace ||= Boolean(run.error) || secondRuns.length > 0;
    if (!run.error && !flags.exclude && secondRuns.length === 0) {
      this.hasUnfinishedReplace = false;
      run.finalBootVolumeIds = environment.getServers().flatMap(({ runningVolumeId }) => runningVolumeId ?? []);
      environment.hasReadRole ||= run.hasFoundIdentityConfigMap;
      environment.commitResources();
    }
    return run;
  }

  async refresh(): Promise<void> {
    const { run } = await this.executeRun({ command: "refresh" }, (engine) => engine.refresh());
    await this.finishCommand();
    if (run.error) expect.fail(`Refresh: it failed: ${run.error.message}`);
  }

  async destroy(faults: readonly InjectedFault[] = []): Promise<Run> {
    const { environment } = this;
    // A changed deleteRule applies to later removals only, so it is certain only if it never changed.
    const isDisposable = this.runs.every(({ parameters }) => parameters.deleteDataVolumes);
    const disposableVolumes = environment
      .getVolumes()
      .filter(({ path, serverId }) => isDisposable && serverId && environment.committedPaths.has(path))
      .filter(() => this.storedParameters.dataVolumes === this.lastGoodParameters.dataVolumes);
    environment.committedPaths.clear();
    const { run } = await this.executeRun({ command: "destroy", faults }, (engine) => engine.destroy());
    await this.finishCommand();
    if (run.error && !run.hasInjectedFault) expect.fail(`Destroy: it failed: ${run.error.message}`);
    if (run.error) return run;
    expectDestroyed(
      environment,
      disposableVolumes.map(({ id }) => id),
    );
    environment.hasReadRole = false;
    return run;
  }

  /** Ends the guest failures that the program did not cause. The others are the set's to repair. */
  repairGuests(): void {
    const { environment } = this;
    const { guests } = environment.simulator;
    environment.isLateCrashEnabled = false;
    for (const { id } of environment.getServers()) {
      const guest = guests.get(id);
      if (guest && guests.healthy?.(guest)) environment.runOutOfBand(() => guests.setHealthy(id, true));
    }
  }

  /** One `up` must converge, whatever came before, and a second must find nothing to do. */
  async converge(parameters: ProgramParameters): Promise<void> {
    const { simulator } = this.environment;
    let run = await this.up(parameters);
    // The window may be used up by earlier runs, and again by the recovery itself.
    const retryCount = simulator.settings.unknowns.ssdChurnLimit === null ? 0 : 2;
    for (let retry = 0; run.error && retry < retryCount; retry++) {
      await sleep(SSD_CHURN_WINDOW_MS);
      run = await this.up(parameters);
    }
    if (run.error) expect.fail(`Recovery: \`up\` failed: ${run.error.message}`);
    await this.waitUntilSettled();
    expectConverged(this.environment, parameters);
    const firstRestart = this.runs.find((run) => run.parameters.restartAll === parameters.restartAll);
    if (parameters.restartAll) expectBootedSince(this.environment, parameters, Number(firstRestart?.startTime));
    const { engine } = await this.up({}, [], { preview: true });
    const steps = engine.report?.steps;
    if (steps?.length !== 0) expect.fail(`Preview: a second \`up\` has work: ${JSON.stringify(steps)}`);
  }

  formatLog(): string {
    return this.runs
      .flatMap((run) => [`--- ${run.command}`, ...run.log, `=> ${run.error?.message ?? "ok"}`])
      .join("\n");
  }

  private async waitUntilSettled(): Promise<void> {
    await this.environment.simulator.idle();
    await sleep(SETTLE_MS);
  }

  /** Whether an accepted create can be missing from both the request list and the resource lists. */
  private canHideCreates(): boolean {
    const { requestList, listedWhilePending, listLagSeconds, nicMissingSeconds } =
      this.environment.simulator.settings.unknowns;
    return requestList !== "current" && (!listedWhilePending || listLagSeconds > 0 || nicMissingSeconds > 0);
  }

  private executeUp(parameters: ProgramParameters, flags: Flags, options: Partial<RunOptions>): Promise<RunRecord> {
    const { environment } = this;
    const spec = buildSpec(parameters, environment.context);
    const isPlanExcluded = flags.exclude === "plan" && environment.state.has("plan");
    return this.executeRun(
      {
        command: flags.preview ? "preview" : "up",
        parameters: isPlanExcluded ? this.storedParameters : parameters,
        ...options,
      },
      (engine) => engine.up(spec, flags),
    );
  }

  private async executeSecondWriter({ program, state }: SecondWriter, firstParameters: ProgramParameters) {
    if (this.canHideCreates()) return;
    // Either state would rightly refuse to go on without a data volume that the other program has deleted.
    const deletesData = firstParameters.deleteDataVolumes || this.lastGoodParameters.deleteDataVolumes;
    // A replica that only a discarded state has children for is indistinguishable from a retained one.
    const hasChildren = (parameters: ProgramParameters) =>
      getIndexes(parameters).every((index) => this.environment.state.has(`${index}/server`));
    const usesLastGood = program === "lastGood" && !deletesData && hasChildren(this.lastGoodParameters);
    const parameters = usesLastGood ? this.lastGoodParameters : firstParameters;
    await this.executeUp(
      parameters,
      {},
      state === "copy" && hasChildren(parameters) ? { saveCheckpoint: () => {} } : {},
    );
  }

  private async executeRun(
    options: Partial<RunOptions> & Pick<RunOptions, "command">,
    operation: (engine: Engine) => Promise<void>,
  ): Promise<RunRecord> {
    const { parameters = this.storedParameters } = options;
    const initialPlan = this.environment.state.get("plan");
    const initialParameters = this.storedParameters;
    const saveCheckpoint = (state: State) => {
      this.environment.state = state;
      this.storedParameters = state.get("plan") === initialPlan ? initialParameters : parameters;
    };
    const run = new Run(this.environment, { parameters, saveCheckpoint, ...options });
    // A second writer cannot wait, as the next command does, until such a guest has booted.
    for (const other of this.environment.hidesRenameReboots ? this.environment.activeRuns : [])
      for (const index of other.disruptedOutOfBand) run.disruptedOutOfBand.add(index);
    const record = this.checker.startRun(run);
    this.runs.push(run);
    await run.execute(operation);
    const { error, command } = run;
    const { violations } = this.checker;
    if (error && !(error instanceof Failure || error instanceof CheckFailure || error instanceof Killed))
      violations.push(`Crash: ${error.stack}`);
    if (`${run.log} ${error?.message} ${JSON.stringify(run.engine.report)}`.includes(PASSWORD))
      violations.push(`Secrets: ${command} printed the password`);
    if ((command === "preview" || command === "refresh") && run.writeCount > 0)
      violations.push(`Preview: ${command} wrote`);
    return record;
  }

  private async finishCommand(): Promise<void> {
    const { environment, checker } = this;
    environment.simulator.clearFaults();
    // No client could avoid a duplicate of what an interrupted run has requested, until some list shows it.
    if (this.runs.at(-1)?.error && this.canHideCreates()) await this.waitUntilSettled();
    if (environment.hidesRenameReboots && this.runs.at(-1)?.writeCount) await this.waitUntilSettled();
    if (checker.violations.length > 0) expect.fail([...new Set(checker.violations)].join("\n"));
    expect(environment.getUnmanagedResources()).to.deep.equal(
      this.unmanagedResources,
      "Ownership: unmanaged resources changed",
    );
  }
}

/** Runs `script` on a fake clock. An error gets the log of each run appended. */
export function runScenario<T>(conditions: Conditions, script: (scenario: Scenario) => Promise<T>): Promise<T> {
  return runWithFakeClock(async () => {
    const scenario = new Scenario(conditions);
    try {
      return await script(scenario);
    } catch (error: any) {
      error.message += `\n${scenario.formatLog()}`;
      throw error;
    }
  });
}
