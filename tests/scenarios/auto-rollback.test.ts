import { expect } from "chai";
import { BAD_IMAGE, LONG_READY_TIMEOUT, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { expectConverged } from "../support/assertions";
import { Balancer, buildBalancerArgs, watchActiveTargets } from "../support/balancer";
import { countHealthyReplicas, getMaxUnavailable, getRunningVolumeIds, recordSamples } from "../support/cloud";
import { createDeployedInProcessFixture, runFailingUp, runUp } from "../support/commands";
import { pauseClockDuring } from "../support/fake-clock";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { createIdentityConfigMap } from "../support/identity-config-map";

/** The new image fails only on replica 0, which is updated last. */
const FAILS_LAST = { ...NEW_IMAGE, replicaOverrides: { 0: BAD_IMAGE } };

describe("updatePolicy.autoRollback", () => {
  afterEach(closeFixtures);

  it("is off by default", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    await runFailingUp(fixture, { replicas: 3, ...FAILS_LAST });
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  it("returns the updated replicas to their boot volumes and sizes, within the budget", async () => {
    const args = { replicas: 3, updatePolicy: { autoRollback: true } };
    const fixture = await createDeployedInProcessFixture(args);
    const volumeIds = getRunningVolumeIds(fixture);

    const { output } = await runFailingUp(fixture, { ...args, ...FAILS_LAST, server: { ram: 2048 } });
    expect(output).to.include("Rolled back, and ready: db-1, db-2");
    expect(getRunningVolumeIds(fixture)).to.deep.equal(volumeIds);
    expect(fixture.sim.servers().map(({ properties }) => properties.ram)).to.deep.equal([4096, 4096, 4096]);
    expect(getMaxUnavailable(fixture.sim)).to.equal(1);

    await runUp(fixture, args);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, Array(3).fill(OLD_IMAGE_NAME));
  });

  it("rolls back last the replica that has become ACTIVE", async () => {
    const identity = await createIdentityConfigMap("db-0");
    const args = { replicas: 3, ...identity.args, ...LONG_READY_TIMEOUT, updatePolicy: { autoRollback: true } };
    const fixture = await createDeployedInProcessFixture(args);
    fixture.sim.on("event", (event) => {
      if (event.type === "serverDown" && event.name.startsWith("db-0"))
        void pauseClockDuring(identity.setActiveReplica("db-1"));
    });
    await runFailingUp(fixture, { ...args, ...FAILS_LAST });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-0", "db-0", "db-2", "db-1"]);
    expect(fixture.runningImages).to.deep.equal(Array(3).fill(OLD_IMAGE_NAME));
  });

  it("starts the old server of a surge before it stops the new one", async () => {
    const fixture = createInProcessFixture();
    const balancer = Balancer.createTargetGroup(fixture);
    const args = {
      ...buildBalancerArgs([balancer]),
      updatePolicy: { autoRollback: true, maxSurge: 1, maxUnavailable: 0 },
    };
    await runUp(fixture, args);
    const volumeIds = getRunningVolumeIds(fixture);
    const getHealthyCounts = recordSamples(fixture.sim, countHealthyReplicas);
    const getMinTargetCount = watchActiveTargets(fixture, balancer);

    await runFailingUp(fixture, { ...args, ...FAILS_LAST });
    expect(getRunningVolumeIds(fixture).filter(Boolean)).to.have.members(volumeIds);
    await runUp(fixture, args);
    expect(Math.min(...getHealthyCounts())).to.equal(2);
    expect(getMinTargetCount()).to.equal(2);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
  });

  it("disrupts no healthy replica while the failed one stays down", async () => {
    const args = { replicas: 3, updatePolicy: { autoRollback: true } };
    const fixture = await createDeployedInProcessFixture(args);
    const failingId = fixture.getServer(2).id;
    fixture.sim.guests.healthy = ({ serverId }) => serverId !== failingId;
    const { output } = await runFailingUp(fixture, { ...args, ...NEW_IMAGE });
    expect(output).to.include("The rollback stopped: db-1 was not disrupted: that would exceed maxUnavailable");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-2"]);
  });
});
