import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME } from "../support/args";
import { Balancer, buildBalancerArgs, expectTargets, UNMANAGED_TARGET, watchActiveTargets } from "../support/balancer";
import { runUp, startUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";

describe("load balancer targets", () => {
  afterEach(closeFixtures);

  it("of two sets that update concurrently do not overwrite each other", async () => {
    const fixture = await createFixture();
    const { sim } = fixture;
    const balancers = [
      Balancer.createForwardingRule(fixture, [UNMANAGED_TARGET]),
      Balancer.createTargetGroup(fixture, [UNMANAGED_TARGET]),
    ];
    const buildProgram = (overrides: object) => async () => {
      for (const name of ["blue", "green"])
        await fixture.buildProgram({ ...buildBalancerArgs(balancers), ...overrides }, {}, name)();
    };
    await runUp(fixture, buildProgram({}));
    for (const balancer of balancers) expectTargets(fixture, balancer);

    // The first write to each balancer stays in the queue until both sets have their new boot volumes.
    // The other set then waits for the lock of that balancer.
    const match = ({ path }: { path: string }) => balancers.some((balancer) => balancer.path === path);
    const stall = sim.inject({ method: "PATCH", match, times: 2, fault: { type: "stall" } });
    const watchers = balancers.map((balancer) => watchActiveTargets(fixture, balancer));
    const run = await startUp(fixture, buildProgram(NEW_IMAGE));
    await waitDuringRun(run, () => stall.hits && sim.volumes().length === 8);
    sim.clearFaults();
    expectSuccess(await run.result);

    for (const getMinActiveCount of watchers) expect(getMinActiveCount()).to.be.at.least(2);
    for (const balancer of balancers) expectTargets(fixture, balancer);
    expect(fixture.runningImages).to.deep.equal(Array(4).fill(NEW_IMAGE_NAME));
  });
});
