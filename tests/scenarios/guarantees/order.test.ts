import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME } from "../../support/args";
import { expectConverged } from "../../support/assertions";
import { Balancer, buildBalancerArgs } from "../../support/balancer";
import { getPrimaryIp } from "../../support/cloud";
import { createDeployedInProcessFixture, runUp } from "../../support/commands";
import { pauseClockDuring } from "../../support/fake-clock";
import { closeFixtures, createInProcessFixture } from "../../support/fixture";
import { createIdentityConfigMap } from "../../support/identity-config-map";
import { expectFailure } from "../../support/stack";
import { matchWritesTo, runUpWithStall } from "../../support/stalls";

describe("Order", () => {
  afterEach(closeFixtures);

  it("returns a terminating replica to service and fails when it becomes ACTIVE during its drain", async () => {
    const configMap = await createIdentityConfigMap("db-0");
    const fixture = createInProcessFixture();
    const balancer = Balancer.createTargetGroup(fixture);
    const args = { ...configMap.args, ...buildBalancerArgs([balancer], { drainSeconds: 0.1 }) };
    await runUp(fixture, args);
    const ips = fixture.sim.servers().map(getPrimaryIp);

    const program = fixture.buildProgram({ ...args, replicas: 1 });
    const result = await runUpWithStall(fixture, program, matchWritesTo(balancer.id), () =>
      pauseClockDuring(configMap.setActiveReplica("db-1")),
    );
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(balancer.activeIps).to.have.members(ips);
    expect(expectFailure(result).output).to.match(/db-1.*ACTIVE/);
  });

  it("updates ACTIVE last with ignoreFailingProbes when only its probe fails", async () => {
    const configMap = await createIdentityConfigMap("db-1");
    const args = { ...configMap.args, updatePolicy: { ignoreFailingProbes: true } };
    const fixture = await createDeployedInProcessFixture(args);
    fixture.sim.guests.setHealthy(fixture.getServer(1).id, false);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-0", "db-1"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });
});
