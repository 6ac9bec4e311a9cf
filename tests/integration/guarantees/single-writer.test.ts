import { expect } from "chai";
import { BAD_IMAGE, BAD_IMAGE_NAME, LONG_READY_TIMEOUT, OLD_IMAGE_NAME } from "../../support/args";
import { expectConverged } from "../../support/assertions";
import { createDeployedFixture, waitDuringRun } from "../../support/commands";
import { closeFixtures, type Fixture } from "../../support/fixture";
import { createStack, expectFailure, expectSuccess, type TestStack } from "../../support/stack";

/** Runs the previous program on `secondStack` while an image change waits for db-1, which that program reverts. */
async function expectFirstCommandSuperseded(fixture: Fixture, secondStack: TestStack): Promise<void> {
  const { sim, stack } = fixture;
  const firstRun = await stack.startUp(fixture.buildProgram({ ...BAD_IMAGE, ...LONG_READY_TIMEOUT }));
  await waitDuringRun(firstRun, () => fixture.runningImages[1] === BAD_IMAGE_NAME && sim.pending === 0);
  await secondStack.cancel();
  const [secondResult, firstResult] = await Promise.all([secondStack.up(fixture.buildProgram()), firstRun.result]);

  expect(fixture.downtimeOrder).to.not.include("db-0");
  expect(expectFailure(firstResult).output).to.match(/another command/i);
  expectSuccess(secondResult);
  expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
}

describe("Single writer", () => {
  afterEach(closeFixtures);

  it("stops a running up when another one starts after pulumi cancel", async () => {
    const fixture = await createDeployedFixture();
    await expectFirstCommandSuperseded(fixture, fixture.stack);
  });

  it("stops a running up when another one starts on a copy of the state", async () => {
    const fixture = await createDeployedFixture();
    const copiedStack = await createStack({ env: fixture.sim.env });
    try {
      await copiedStack.importState(await fixture.stack.state({ showSecrets: true }));
      await expectFirstCommandSuperseded(fixture, copiedStack);
    } finally {
      copiedStack.dispose();
    }
  });
});
