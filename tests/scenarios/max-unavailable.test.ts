import { expect } from "chai";
import { PORT } from "../support/args";
import { getMaxUnavailable } from "../support/cloud";
import { runFailingUp, runUp, runUpAsPlanned, startUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { expectFailure, expectSuccess } from "../support/stack";

describe("maxUnavailable with unhealthy replicas", () => {
  let fixture: InProcessFixture;
  const buildRebootArgs = (overrides: object = {}) => ({ replicas: 4, server: { ram: 2048 }, ...overrides });
  const setUnhealthy = (...indexes: number[]) => {
    for (const index of indexes) fixture.sim.guests.setHealthy(fixture.getServer(index).id, false);
    return fixture.sim.idle();
  };
  beforeEach(async () => {
    fixture = createInProcessFixture();
    await runUp(fixture, { replicas: 4 });
  });
  afterEach(closeFixtures);

  it("allows that many concurrent updates, but none concurrent with ACTIVE", async () => {
    const stall = fixture.sim.inject({ method: "PATCH", times: 2, fault: { type: "stall" } });
    const run = await startUp(fixture, buildRebootArgs({ updatePolicy: { maxUnavailable: 2 } }));
    await waitDuringRun(run, () => stall.hits === 2);
    expect(fixture.sim.writes.filter(({ method }) => method === "PATCH")).to.have.length(2);
    stall.release();
    expectSuccess(await run.result);
    expect(getMaxUnavailable(fixture.sim)).to.be.at.most(2);
    const order = fixture.sim.events.flatMap((event) =>
      event.type === "serverDown" || event.type === "guestReady" ? event.name : [],
    );
    expect([order.length, order.indexOf("db-0-0")]).to.deep.equal([8, 6]);
  });

  it("updates stopped and unhealthy replicas first, although they exceed it", async () => {
    fixture.sim.byHand("POST", `${fixture.getServer(3).path}/stop`);
    await setUnhealthy(2);
    await runUpAsPlanned(fixture, buildRebootArgs());
    const booted = fixture.sim.events.flatMap((event) => (event.type === "serverBooted" ? event.name : []));
    expect(booted).to.deep.equal(["db-3-0", "db-2-0", "db-1-0", "db-0-0"]);
  });

  it("counts an unhealthy ACTIVE replica, and does not update it early", async () => {
    await setUnhealthy(0);
    const { output } = await runFailingUp(fixture, buildRebootArgs());
    expect(output).to.include("db-1 was not disrupted: that would exceed maxUnavailable, as these are down: db-0");
    expect(fixture.sim.downtime).to.deep.equal([]);
  });

  it("disrupts nothing when every probe fails, unless ignoreFailingProbes is set", async () => {
    await setUnhealthy(0, 1, 2, 3);
    const { output } = await runFailingUp(fixture, buildRebootArgs());
    expect(output).to.include("no running replica is ready").and.include("ignoreFailingProbes");
    expect(fixture.sim.downtime).to.deep.equal([]);

    await runUpAsPlanned(fixture, buildRebootArgs({ updatePolicy: { ignoreFailingProbes: true } }));
    expect([fixture.downtimeOrder, getMaxUnavailable(fixture.sim)]).to.deep.equal([
      ["db-1", "db-2", "db-3", "db-0"],
      1,
    ]);
  });

  it("repairs replicas that have never been ready, one at a time", async () => {
    const otherFixture = createInProcessFixture({
      guests: { ports: [PORT], healthy: ({ imageName }) => imageName === "debian-12" },
    });
    expect(
      expectFailure(await otherFixture.stack.up(otherFixture.buildProgram({ timeouts: { readySeconds: 0.1 } }))).output,
    ).to.include("did not become ready");
    await runUpAsPlanned(otherFixture, otherFixture.buildProgram({ bootVolume: { image: "debian:12" } }));
    expect([otherFixture.downtimeOrder, getMaxUnavailable(otherFixture.sim)]).to.deep.equal([["db-1", "db-0"], 1]);
  });
});
