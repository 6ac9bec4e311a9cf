import { expect } from "chai";
import { BAD_IMAGE, buildFixedIpArgs, DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { expectConverged, expectDestroyed } from "../support/assertions";
import { getDataVolumeIds, getRunningVolumeIds } from "../support/cloud";
import { runDestroy, runFailingUp, runUp } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";

const CHILD_NAMES = {
  Plan: "db-plan",
  Server: "db-1",
  BootVolume: "db-1-boot",
  Nic: "db-1-data",
  DataVolume: "db-1-pgdata",
  Lan: "db-lan-back",
  Rollout: "db-rollout",
};

describe("Pulumi's flags and options", () => {
  let fixture: Fixture;
  let allChildren: any;
  beforeEach(async () => {
    fixture = await createFixture();
    allChildren = {
      ...DATA_VOLUME,
      lans: [{ name: "back" }],
      nics: [...buildFixedIpArgs(fixture, 2).nics, { name: "sync", lan: "back" }],
    };
  });
  afterEach(closeFixtures);

  const getUrns = (...types: (keyof typeof CHILD_NAMES)[]) =>
    types.map((type) => fixture.stack.urn(type, CHILD_NAMES[type]));
  const getResourceIds = () => [...fixture.sim.servers(), ...fixture.sim.volumes()].map(({ id }) => id);

  it("--replace rebuilds a boot volume or server in its replica's update, and deletes no other child", async () => {
    const { sim } = fixture;
    const program = fixture.buildProgram(allChildren);
    await runUp(fixture, program);
    const [active, passive, dataVolumeIds] = [fixture.getServer(0), fixture.getServer(1), getDataVolumeIds(fixture)];

    await runUp(fixture, program, { replace: getUrns("BootVolume") });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(fixture.getServer(1).id).to.equal(passive.id);
    expect(fixture.getServer(1).runningVolumeId).to.not.equal(passive.runningVolumeId);

    await runUp(fixture, program, { replace: getUrns("Server") });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(fixture.getServer(1).name).to.equal("db-1-1");
    expect(fixture.getServer(1).nics.flatMap(({ ips }) => ips)).to.have.members(passive.nics.flatMap(({ ips }) => ips));

    const { output } = await runUp(fixture, program, { replace: getUrns("Nic", "DataVolume", "Lan") });
    for (const child of ["Nic data", "DataVolume pgdata", "Lan back"])
      expect(output).to.include(`leaves ${child} as it is`);
    expect(sim.writes).to.deep.equal([]);

    await runUp(fixture, program, { replace: getUrns("Rollout") });
    expect(sim.writes).to.deep.equal([]);

    expect((await runFailingUp(fixture, program, { replace: getUrns("Plan") })).output).to.include(
      "already carry this set's ownership tag",
    );
    expect(sim.writes).to.deep.equal([]);

    await runUp(fixture, program, { expectNoChanges: true });
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
    expect([fixture.getServer(0), getDataVolumeIds(fixture)]).to.deep.equal([active, dataVolumeIds]);
  });

  it("--replace is rejected for a set without a readiness check", async () => {
    const program = fixture.buildProgram({ healthCheck: undefined });
    await runUp(fixture, program);
    const { output } = await runFailingUp(fixture, program, { replace: getUrns("BootVolume") });
    expect(output).to.include("Add a healthCheck, a stateMap, or updatePolicy.minReadySeconds");
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("--target on any one child disrupts nothing, and a plain up then applies the rest", async () => {
    await runUp(fixture, allChildren);
    const before = getResourceIds();
    const program = fixture.buildProgram({ ...allChildren, ...NEW_IMAGE });
    // Once Plan has stored the new image, the other children read it from the state.
    for (const types of [["Rollout"], ["Plan"], ["Server", "Nic"], ["BootVolume"], ["DataVolume", "Lan"]] as const) {
      await runUp(fixture, program, { target: getUrns(...types) });
      expect(fixture.downtimeOrder, `${types}`).to.deep.equal([]);
      expect(getResourceIds(), `${types}`).to.include.members(before);
    }
    await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
  });

  it("--exclude on any child of a replica leaves that replica unchanged", async () => {
    await runUp(fixture, allChildren);
    const passive = fixture.getServer(1);
    for (const [round, type] of (["Server", "BootVolume", "Nic", "DataVolume"] as const).entries()) {
      const program = fixture.buildProgram({
        ...allChildren,
        bootVolume: { userData: `#cloud-config\nruncmd: [echo ${round}]` },
      });
      const { output } = await runUp(fixture, program, { exclude: getUrns(type) });
      expect(output, type).to.include("this run leaves out one of its resources");
      expect(fixture.downtimeOrder, type).to.deep.equal(["db-0"]);
      expect(fixture.getServer(1), type).to.deep.equal(passive);
    }
    const program = fixture.buildProgram({ ...allChildren, ...NEW_IMAGE });
    await runUp(fixture, program, { exclude: getUrns("Rollout") });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    await runUp(fixture, program, { exclude: getUrns("Lan") });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    await runUp(fixture, allChildren, { exclude: getUrns("Plan") });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
  });

  it("a scale-in with --exclude on Rollout leaves no orphaned resource after destroy", async () => {
    await runUp(fixture);
    fixture.sim.clearRecord();
    await fixture.stack.up(fixture.buildProgram({ replicas: 1 }), { exclude: getUrns("Rollout") });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectSuccess(await fixture.stack.destroy());
    expectDestroyed(fixture);
  });

  it("a rename with an alias preserves every server through a failed up and --replace on Plan", async () => {
    const { sim, stack } = fixture;
    await runUp(fixture, allChildren);
    const before = getResourceIds();
    const alias = { aliases: [{ name: "db" }] };

    await runFailingUp(fixture, fixture.buildProgram({ ...allChildren, ...BAD_IMAGE }, alias, "store"));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-1"]);
    await runUp(fixture, fixture.buildProgram(allChildren, alias, "store"));
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(stack.resources().filter(({ urn }) => urn.includes("::db"))).to.deep.equal([]);
    const { outputs } = await runUp(fixture, fixture.buildProgram(allChildren, {}, "store"), { expectNoChanges: true });

    const replace = [stack.urn("Plan", "store-plan")];
    const { output } = await runFailingUp(fixture, fixture.buildProgram(allChildren, {}, "store"), {
      replace,
      continueOnError: true,
    });
    expect(output).to.include(`set ownershipId: "${outputs.ownershipId}"`);
    expect(sim.writes).to.deep.equal([]);

    const adopting = { ...allChildren, ownershipId: outputs.ownershipId, adopt: true, name: "db" };
    await runUp(fixture, fixture.buildProgram(adopting, {}, "store"), { replace });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(getResourceIds()).to.deep.equal(before);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
  });

  it("destroy --run-program succeeds after a failed rollout", async () => {
    await runUp(fixture, allChildren);
    const dataVolumeIds = getDataVolumeIds(fixture);
    await runFailingUp(fixture, { ...allChildren, ...BAD_IMAGE });
    const { output } = await runDestroy(fixture, { runProgram: true });
    expectDestroyed(fixture, dataVolumeIds);
    for (const id of dataVolumeIds) expect(output).to.match(new RegExp(`retained the data volume .*${id}`));
  });

  it("--continue-on-error and --exclude never recreate a lost data volume, even when its server was deleted too", async () => {
    const { sim, stack } = fixture;
    await runUp(fixture, DATA_VOLUME);
    const lostVolumeId = getDataVolumeIds(fixture)[1];
    const advice = `replaceLostVolumes: ["${lostVolumeId.slice(0, 8)}"]`;

    sim.byHand("DELETE", `/datacenters/${fixture.datacenterId}/volumes/${lostVolumeId}`);
    expect((await runFailingUp(fixture, DATA_VOLUME)).output).to.include(advice);

    sim.byHand("DELETE", fixture.getServer(1).path);
    expectSuccess(await stack.refresh());
    expect((await runFailingUp(fixture, DATA_VOLUME, { continueOnError: true })).output).to.include(advice);
    expect(sim.writes).to.deep.equal([]);
    await stack.up(fixture.buildProgram(DATA_VOLUME), { exclude: [stack.urn("DataVolume", "db-1-pgdata")] });
    expect(getDataVolumeIds(fixture)).to.have.length(1);

    await runUp(fixture, { ...DATA_VOLUME, replaceLostVolumes: [lostVolumeId.slice(0, 8)] });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
  });

  it("--continue-on-error, refresh and --target delete no boot volume after a failed rollout", async () => {
    const { sim, stack } = fixture;
    await runUp(fixture);
    const bootVolumeIds = getRunningVolumeIds(fixture);
    const badProgram = fixture.buildProgram(BAD_IMAGE);
    await runFailingUp(fixture, badProgram);

    expect((await runFailingUp(fixture, badProgram, { continueOnError: true })).output).to.include(
      "db-1 did not become ready",
    );
    expect(getRunningVolumeIds(fixture)).to.deep.equal(bootVolumeIds);

    expectSuccess(await stack.refresh());
    expect((await runFailingUp(fixture, badProgram)).output).to.include("db-1 did not become ready");
    expect(getRunningVolumeIds(fixture)).to.deep.equal(bootVolumeIds);

    await runUp(fixture, NEW_IMAGE, { target: [stack.urn("BootVolume", "db-0-boot")] });
    expect([getRunningVolumeIds(fixture), sim.downtime]).to.deep.equal([bootVolumeIds, []]);

    await runUp(fixture);
    expect([getRunningVolumeIds(fixture), sim.downtime]).to.deep.equal([bootVolumeIds, []]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
  });
});
