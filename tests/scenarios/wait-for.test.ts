import { expect } from "chai";
import { LONG_READY_TIMEOUT, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { createDeployedInProcessFixture, runUp, startUp } from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { expectFailure, expectSuccess } from "../support/stack";

describe("waitFor", () => {
  afterEach(closeFixtures);

  it("returns before new guests are ready with NONE, and only once all are ready with STABLE", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    sim.guests.healthy = () => false;
    const none = await runUp(fixture, { waitFor: "NONE" });
    expect(none.output).to.include("waitFor is NONE, so `up` does not wait for db-0, db-1.");
    expect(none.outputs.isStable).to.equal(false);
    expect(sim.servers().map((server) => server.up)).to.deep.equal([true, true]);

    sim.guests.setHealthy(fixture.getServer(0).id, true);
    expect((await runUp(fixture)).outputs.isStable).to.equal(false);
    expect(expectFailure(await stack.up(fixture.buildProgram({ waitFor: "STABLE" }))).output).to.include(
      "waitFor is STABLE, and not every replica is ready. db-1",
    );

    const run = await startUp(fixture, { waitFor: "STABLE", ...LONG_READY_TIMEOUT });
    await run.waitForOutput("waiting until every replica is ready");
    sim.guests.setHealthy(fixture.getServer(1).id, true);
    const stable = expectSuccess(await run.result);
    expect(stable.output).to.include("waitFor is STABLE, so `up` also waits for db-1.");
    expect(stable.outputs.isStable).to.equal(true);
    expect(fixture.downtimeOrder).to.deep.equal([]);
  });

  it("fails on a deferred change with UPDATED, and not with STABLE", async () => {
    const fixture = await createDeployedInProcessFixture();
    const deferred = { ...NEW_IMAGE, updatePolicy: { type: "OPPORTUNISTIC" } };
    await runUp(fixture, { ...deferred, waitFor: "STABLE" });

    const { output } = expectFailure(await fixture.stack.up(fixture.buildProgram({ ...deferred, waitFor: "UPDATED" })));
    expect(output).to.include("waitFor is UPDATED, so `up` fails on the deferred changes of db-0, db-1.");
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME]);

    const { outputs } = await runUp(fixture, { ...NEW_IMAGE, waitFor: "UPDATED" });
    expect(outputs).to.include({ isStable: true, isUpdated: true });
    expect(fixture.runningImages).to.deep.equal([NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });
});
