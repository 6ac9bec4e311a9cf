import { expect } from "chai";
import { ALL_CHILDREN, DATA_VOLUME, NEW_IMAGE } from "../support/args";
import { expectDestroyed } from "../support/assertions";
import { getAllResourceIds, getDataVolumeIds, getIds } from "../support/cloud";
import { expectNoOpUp, runDestroy, runPreviewAndUp, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";

describe("lifecycle arguments", () => {
  afterEach(closeFixtures);

  it("keepOnDelete only stops a removed replica, and a destroyed set can be adopted", async () => {
    const fixture = createInProcessFixture();
    await runUp(fixture, { ...ALL_CHILDREN, keepOnDelete: true });
    const before = getAllResourceIds(fixture);

    await runUp(fixture, { ...ALL_CHILDREN, keepOnDelete: true, replicas: 1 });
    expect(fixture.getServer(1).vmState).to.equal("SHUTOFF");
    await runDestroy(fixture);
    expect(fixture.sim.writes).to.eql([]);
    expect(getAllResourceIds(fixture)).to.eql(before);

    const adopting = { ...ALL_CHILDREN, adopt: true };
    expect((await runUp(fixture, adopting)).output).to.match(
      /Deferred, as the run that adopts.*\n.*db-1 \(PASSIVE\): start/,
    );
    const { outputs } = await runUp(fixture, adopting);
    expect(getAllResourceIds(fixture)).to.eql(before);
    expect(fixture.sim.downtime).to.eql([]);
    expect(outputs).to.include({ isStable: true, isUpdated: true });
  });

  it("keepOnDelete names the stop of a removed replica, and a scale-out starts the same server again", async () => {
    const fixture = createInProcessFixture();
    const args = { ...ALL_CHILDREN, keepOnDelete: true };
    await runUp(fixture, args);
    const before = getAllResourceIds(fixture);

    const { output } = await runPreviewAndUp(fixture, { ...args, replicas: 1 });
    expect(fixture.downtimeOrder).to.eql(["db-1"]);
    expect(output).to.not.match(/delete the|release/);
    await expectNoOpUp(fixture, { ...args, replicas: 1 });

    await runUp(fixture, args);
    expect(getAllResourceIds(fixture)).to.eql(before);
    expect(fixture.getServer(1).healthy).to.equal(true);

    // The earlier removal leaves no label that would delete the replica or protect it.
    await runUp(fixture, ALL_CHILDREN);
    expect(getAllResourceIds(fixture)).to.eql(before);
    await runDestroy(fixture);
    expectDestroyed(fixture);
  });

  it("keepOnDelete, once it is turned off, lets up delete a replica that it kept, as the plan says", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const dataVolumes = [...ALL_CHILDREN.dataVolumes, ...DATA_VOLUME.dataVolumes];
    const args = { ...ALL_CHILDREN, dataVolumes, replicas: 1 };
    await runUp(fixture, { ...args, keepOnDelete: true, replicas: 2 });
    const dataVolumeIds = getDataVolumeIds(fixture);
    await runUp(fixture, { ...args, keepOnDelete: true });
    const { id, volumes, nics } = fixture.getServer(0);

    const { output } = await runPreviewAndUp(fixture, args);
    expect(output).to.match(
      /db-1 \(PASSIVE\): delete the server, delete its boot volume, delete the data volume db-1-scratch.*release/,
    );
    expect(getIds(sim.servers())).to.eql([id]);
    expect(getIds(sim.volumes())).to.have.members([...getIds(volumes), dataVolumeIds[1]]);
    expect(sim.ipBlocks().flatMap(({ ips }) => ips)).to.have.members(nics[1].ips);
    await expectNoOpUp(fixture, args);
  });

  it("observeOnly reports drift and changes, and writes nothing, also at destroy", async () => {
    const fixture = createInProcessFixture();
    await runUp(fixture, ALL_CHILDREN);
    fixture.sim.byHand("POST", `${fixture.getServer(1).path}/stop`);

    const lans = [...ALL_CHILDREN.lans, { name: "back" }];
    const { output, outputs } = await runUp(fixture, {
      ...ALL_CHILDREN,
      ...NEW_IMAGE,
      lans,
      replicas: 3,
      observeOnly: true,
    });
    expect(fixture.sim.writes).to.eql([]);
    expect(output).to.include("Deferred, as observeOnly is set").and.include("create LAN back");
    expect(outputs.replicas.map(({ status }: any) => status)).to.eql(["READY", "ERROR", "ERROR"]);
    expect(outputs.replicas[0].pendingChanges).to.eql(["new boot volume (ubuntu:22.04 → ubuntu:24.04)"]);

    await runDestroy(fixture);
    expect(fixture.sim.writes).to.eql([]);
  });
});
