import { expect } from "chai";
import { LONG_READY_TIMEOUT, PORT } from "../support/args";
import { getMaxUnavailable } from "../support/cloud";
import { runRejected, runUpAsPlanned, startUp } from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";

describe("readiness", () => {
  afterEach(closeFixtures);

  it("is required before a disruption, and minReadySeconds provides it", async () => {
    const fixture = createInProcessFixture();
    const buildUncheckedProgram = (overrides: object) => fixture.buildProgram({ healthCheck: undefined, ...overrides });
    const grown = { server: { ram: 8192 } };
    await runUpAsPlanned(fixture, buildUncheckedProgram({}));
    await runUpAsPlanned(fixture, buildUncheckedProgram(grown));

    const advice = "Add a healthCheck, a stateMap, or updatePolicy.minReadySeconds (0 is allowed).";
    expect(await runRejected(fixture, buildUncheckedProgram({}))).to.include(advice);
    expect(fixture.sim.downtime).to.deep.equal([]);

    const times: Record<string, number> = {};
    fixture.sim.on("event", (event) => {
      if ("name" in event) times[`${event.name} ${event.type}`] = Date.now();
    });
    const { output } = await runUpAsPlanned(fixture, buildUncheckedProgram({ updatePolicy: { minReadySeconds: 1 } }));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(times["db-0-0 serverDown"] - times["db-1-0 serverBooted"]).to.be.at.least(1000);
    expect(output).to.include("db-1: waiting for it to stay ready for 1 s");
  });

  it("by a health check on a port that no firewall rule opens causes a warning in preview", async () => {
    const fixture = createInProcessFixture();
    const { output } = expectSuccess(
      await fixture.stack.preview(fixture.buildProgram({ healthCheck: { tcp: { port: 22 } } })),
    );
    expect(output).to.include("healthCheck probes port 22, which none of the firewallRules of NIC data opens.");
  });

  it("is not implied by a running server, and the log names the failing check", async () => {
    const fixture = createInProcessFixture();
    await runUpAsPlanned(fixture, {});
    fixture.sim.guests.healthy = ({ name }) => name !== "db-1-0";
    const run = await startUp(fixture, { bootVolume: { image: "ubuntu:24.04" }, ...LONG_READY_TIMEOUT });
    await run.waitForOutput(`db-1: the TCP health check on ${fixture.getServer(1).nics[0].ips[0]}:${PORT}`);
    expect([fixture.getServer(1).up, fixture.downtimeOrder]).to.deep.equal([true, ["db-1"]]);

    fixture.sim.guests.setHealthy(fixture.getServer(1).id, true);
    expectSuccess(await run.result);
    expect([fixture.downtimeOrder, getMaxUnavailable(fixture.sim)]).to.deep.equal([["db-1", "db-0"], 1]);
  });

  it("needs healthyThreshold consecutive successes of an HTTP check", async () => {
    const fixture = createInProcessFixture();
    const http = { port: PORT };
    const healthCheck = { http, healthyThreshold: 3, intervalSeconds: 0.02, timeoutSeconds: 60 };
    await runUpAsPlanned(fixture, { healthCheck });
    const statuses = [503, 200, 200, 500, 200, 302, 200];
    let statusCountAtActiveStop: number | undefined;
    fixture.sim.guests.onRequest = ({ name, boots }) => (name === "db-1-0" && boots === 2 && statuses.shift()) || 200;
    fixture.sim.on("event", (event) => {
      if (event.type === "serverDown" && event.name === "db-0-0") statusCountAtActiveStop = statuses.length;
    });
    await runUpAsPlanned(fixture, { healthCheck, server: { ram: 2048 }, ...LONG_READY_TIMEOUT });
    expect(statusCountAtActiveStop).to.equal(0);
  });
});
