// Pulumi commands with their expected outcome. Each clears the simulator's record first, so that it shows one command.
import { expect } from "chai";
import { type AnyFixture, createFixture, createInProcessFixture, type Fixture, type InProcessFixture } from "./fixture";
import { type BackgroundRun, expectFailure, expectSuccess, type Program, type Result, type RunOptions } from "./stack";

const POLL_INTERVAL_MS = 25;

/** A program, or the argument overrides of the set "db". */
export type ProgramOrOverrides = Program | object;

function prepareCommand(fixture: AnyFixture, program: ProgramOrOverrides): Program {
  fixture.sim.clearRecord();
  return typeof program === "function" ? (program as Program) : fixture.buildProgram(program);
}

export function expectNoWrites({ sim }: AnyFixture): void {
  expect(sim.writes).to.deep.equal([]);
}

export async function runUp(
  fixture: AnyFixture,
  program: ProgramOrOverrides = {},
  options?: RunOptions,
): Promise<Result> {
  return expectSuccess(await fixture.stack.up(prepareCommand(fixture, program), options));
}

export async function runFailingUp(fixture: AnyFixture, program: ProgramOrOverrides, options?: RunOptions) {
  return expectFailure(await fixture.stack.up(prepareCommand(fixture, program), options));
}

export async function runPreview(fixture: AnyFixture, program: ProgramOrOverrides = {}, options?: RunOptions) {
  const result = expectSuccess(await fixture.stack.preview(prepareCommand(fixture, program), options));
  expectNoWrites(fixture);
  return result;
}

export async function runRefresh(fixture: AnyFixture, options?: RunOptions): Promise<Result> {
  fixture.sim.clearRecord();
  const result = expectSuccess(await fixture.stack.refresh(options));
  expectNoWrites(fixture);
  return result;
}

export async function runDestroy(fixture: AnyFixture, options?: RunOptions): Promise<Result> {
  fixture.sim.clearRecord();
  return expectSuccess(await fixture.stack.destroy(options));
}

/** A fixture on the real engine, in which the set "db" has been created. */
export async function createDeployedFixture(overrides: object = {}): Promise<Fixture> {
  return deploySet(await createFixture(), overrides);
}

export function createDeployedInProcessFixture(overrides: object = {}): Promise<InProcessFixture> {
  return deploySet(createInProcessFixture(), overrides);
}

async function deploySet<T extends AnyFixture>(fixture: T, overrides: object): Promise<T> {
  await runUp(fixture, overrides);
  fixture.sim.clearRecord();
  return fixture;
}

/** The numbered steps of the first plan that a command printed. */
export function parsePlanSteps({ output }: Result): string[] {
  const [, steps = ""] = output.match(/^ +Plan for .*\n((?: +\d+\. .*\n)*)/m) ?? [];
  return [...steps.matchAll(/^ +\d+\. (.*)$/gm)].map(([, step = ""]) => step);
}

/** Runs `up`, and asserts that the cloud saw exactly the reboots and stops that the printed plan named. */
export async function runUpAsPlanned(fixture: AnyFixture, program: ProgramOrOverrides): Promise<Result> {
  const result = await runUp(fixture, program);
  const planned = parsePlanSteps(result).flatMap(
    (step) => step.match(/^(\S+) .*[:,] (?:one reboot|stop|stop first)(?:,|$)/)?.[1] ?? [],
  );
  expect(fixture.downtimeOrder, result.output).to.deep.equal(planned);
  return result;
}

/** Like `runUpAsPlanned`, and asserts that a preview before it printed the same plan. */
export async function runPreviewAndUp(fixture: AnyFixture, program: ProgramOrOverrides): Promise<Result> {
  const previewedSteps = parsePlanSteps(await runPreview(fixture, program));
  const result = await runUpAsPlanned(fixture, program);
  expect(parsePlanSteps(result)).to.deep.equal(previewedSteps);
  return result;
}

export async function expectEmptyPreview(fixture: AnyFixture, program: ProgramOrOverrides): Promise<void> {
  await runPreview(fixture, program, { expectNoChanges: true, diff: true });
}

export async function expectNoOpUp(fixture: AnyFixture, program: ProgramOrOverrides): Promise<Result> {
  const result = await runUp(fixture, program, { expectNoChanges: true });
  expectNoWrites(fixture);
  return result;
}

/** Asserts that a command fails before its first write, and returns its output. */
export async function runRejected(
  fixture: AnyFixture,
  program: ProgramOrOverrides,
  command: "preview" | "up" = "preview",
) {
  const { output } = expectFailure(await fixture.stack[command](prepareCommand(fixture, program)));
  expectNoWrites(fixture);
  return output;
}

export async function expectPreviewRejected(fixture: AnyFixture, program: ProgramOrOverrides, ...reasons: string[]) {
  const output = await runRejected(fixture, program);
  for (const reason of reasons) expect(output).to.include(reason);
}

/** Waits until `condition` holds, and fails with the command's output if the command ends first. */
export async function waitDuringRun(run: BackgroundRun<any>, condition: () => unknown): Promise<void> {
  while (!condition()) {
    // The global timer, so that an in-process command and this loop share the fake clock.
    const interval = new Promise<undefined>((resolve) => setTimeout(resolve, POLL_INTERVAL_MS, undefined));
    const result = await Promise.race([run.result, interval]);
    if (result && !condition()) expect.fail(`The command ended before ${condition} held:\n${result.output}`);
  }
}

/** Starts `up` in the background. */
export async function startUp(fixture: AnyFixture, program: ProgramOrOverrides = {}, options?: RunOptions) {
  let output = "";
  const onOutput = (text: string) => {
    output += text;
  };
  const run = await fixture.stack.startUp(prepareCommand(fixture, program), { ...options, onOutput });
  return { ...run, waitForOutput: (text: string) => waitDuringRun(run, () => output.includes(text)) };
}
