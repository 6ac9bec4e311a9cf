import { expect } from "chai";
import { BAD_IMAGE, LONG_READY_TIMEOUT, PORT } from "../../support/args";
import { Balancer, buildBalancerArgs } from "../../support/balancer";
import { getPrimaryIp } from "../../support/cloud";
import { createDeployedFixture, runRefresh, runUp, waitDuringRun } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";
import { expectFailure } from "../../support/stack";
import { matchWritesTo } from "../../support/stalls";
import { killRunWhen, runStatusCommand } from "../guarantees/commands";

describe("An interrupted up", () => {
  afterEach(closeFixtures);

  it("is followed by a refresh that reports the replacement server, not the stopped one", async () => {
    const args = { replicas: 1, updateStrategy: "createAllBeforeDestroy" };
    const fixture = await createDeployedFixture(args);
    const { sim, stack } = fixture;
    const previousServer = fixture.getServer(0);
    const findReplacement = () => sim.servers().find(({ id, up }) => up && id !== previousServer.id);
    const run = await stack.startUp(fixture.buildProgram({ ...args, ...BAD_IMAGE, ...LONG_READY_TIMEOUT }));
    await killRunWhen(fixture, run, findReplacement);
    const replacement = findReplacement();
    sim.guests.setHealthy(replacement.id, true);

    await runRefresh(fixture);
    const [replica] = stack.resources().find(({ type }) => type.endsWith(":Rollout")).outputs.replicas;
    expect(replica.serverId).to.equal(replacement.id);
    expect(replica.nics[0].ips).to.deep.equal([getPrimaryIp(previousServer)]);
  });

  it("leaves no unreported stale target when a server that it registered is then deleted out of band", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const balancer = Balancer.createTargetGroup(fixture);
    const args = buildBalancerArgs([balancer]);
    await runUp(fixture, { ...args, replicas: 1 });
    const hang = sim.inject({ ...matchWritesTo(balancer.id), fault: { type: "hang", accept: true } });
    await killRunWhen(fixture, await stack.startUp(fixture.buildProgram(args)), () => hang.hits);
    const staleIp = getPrimaryIp(fixture.getServer(1));
    sim.byHand("DELETE", fixture.getServer(1).path);
    expect(balancer.activeIps).to.include(staleIp);
    const isNamedByStatus = async () => (await runStatusCommand(fixture)).stdout.includes(staleIp);
    expect(await isNamedByStatus(), `serverset status names ${staleIp} before up`).to.equal(true);

    await runUp(fixture, args);
    expect(balancer.activeIps).to.include.members(sim.servers().map(getPrimaryIp));
    expect(await isNamedByStatus(), `serverset status names ${staleIp}`).to.equal(balancer.activeIps.includes(staleIp));
  });

  it("stops waiting for a new replica at the first Ctrl-C", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    sim.guests.onRequest = () => 503;
    const healthCheck = { http: { port: PORT }, intervalSeconds: 0.1 };
    // A command that went on waiting would outlast the test.
    const timeouts = { readySeconds: 3600 };
    const run = await stack.startUp(fixture.buildProgram({ replicas: 1, healthCheck, timeouts }));
    await waitDuringRun(run, () => sim.guests.requests.length > 2);
    run.kill("SIGINT");
    expectFailure(await run.result);
    expect(fixture.getServer(0).up).to.equal(true);
  });
});
