import { expect } from "chai";
import { blankDisk, serverBody, sshRule } from "../simulator/fixture";
import { DATA_VOLUME, NEW_IMAGE, OLD_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { expectConverged } from "../support/assertions";
import { getDataVolumeIds } from "../support/cloud";
import { runFailingUp, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { InProcessStack } from "../support/in-process-stack";
import { expectFailure, expectSuccess } from "../support/stack";

describe("unmanaged resources", () => {
  let fixture: InProcessFixture;
  let datacenterPath: string;
  beforeEach(() => {
    fixture = createInProcessFixture();
    datacenterPath = `/datacenters/${fixture.datacenterId}`;
  });
  afterEach(closeFixtures);

  const createVolume = (name: string) =>
    fixture.sim.byHand("POST", `${datacenterPath}/volumes`, { properties: { ...blankDisk, name } }).id;

  it("with the set's names are unchanged by create, update and destroy", async () => {
    const { sim, stack } = fixture;
    const sameNameServer = serverBody({ name: "db-0-boot" }, {}, [{ ...sshRule, name: "pg" }]);
    sim.byHand("POST", `${datacenterPath}/servers`, {
      ...sameNameServer,
      properties: { ...sameNameServer.properties, name: "db-0-0" },
    });
    createVolume("db-1-pgdata");
    createVolume("db-1-pgdata-0123456789abd1n000000");
    sim.byHand("POST", `${datacenterPath}/lans`, { properties: { name: "back" } });
    sim.byHand("POST", "/ipblocks", { properties: { name: "db-0-front", location: "de/fra", size: 1 } });
    const getAllResources = () => [sim.servers(), sim.volumes(), sim.lans(), sim.ipBlocks()];
    const before = getAllResources();

    const args = {
      dataVolumes: [{ name: "pgdata", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
      lans: [{ name: "back" }],
      nics: [
        { name: "data", lan: "back", firewallRules: [OPEN_PORT] },
        { name: "front", lan: 1, reservePublicIp: true },
      ],
    };
    await runUp(fixture, args);
    expect(getAllResources().map(({ length }) => length)).to.deep.equal([3, 7, 4, 3]);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expectSuccess(await stack.destroy());
    expect(getAllResources()).to.deep.equal(before);
  });

  it("on the set's servers survive an update, block a scale-in, and survive destroy where possible", async () => {
    const { sim, stack } = fixture;
    const args = { lans: [{ name: "back" }] };
    const lan = (await runUp(fixture, args)).outputs.lanIds.back;
    const { path, nics } = fixture.getServer(1);
    const volumeId = createVolume("db-1-boot");
    sim.byHand("POST", `${path}/volumes`, { id: volumeId });
    const nicId = sim.byHand("POST", `${path}/nics`, { properties: { name: "data", lan: 2 } }).id;
    const ruleId = sim.byHand("POST", `${nics[0].path}/firewallrules`, { properties: { ...sshRule, name: "pg" } }).id;
    sim.byHand("POST", `${path}/labels`, { properties: { key: "team", value: "other" } });
    const otherServerId = sim.byHand("POST", `${datacenterPath}/servers`, serverBody({}, { name: "guest", lan })).id;

    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    const updated = fixture.getServer(1);
    expect([...updated.volumes, ...updated.nics, ...updated.nics[0].rules].map(({ id }) => id)).to.include.members([
      volumeId,
      nicId,
      ruleId,
    ]);
    expect(updated.labels.team).to.equal("other");
    expect(JSON.stringify(sim.writes)).to.not.match(new RegExp([volumeId, nicId, ruleId, otherServerId].join("|")));

    const { output } = await runFailingUp(fixture, { ...args, ...NEW_IMAGE, replicas: 1 });
    expect(output).to.include('it has the unmanaged NIC "data" and volume "db-1-boot"');
    expect(sim.writes).to.deep.equal([]);

    expect(expectSuccess(await stack.destroy()).output)
      .to.match(/left LAN .* still used by NIC "guest"/)
      .and.include(`the unmanaged NIC "data" (${nicId}) is deleted with its server`);
    expect(sim.servers().map(({ id, up }) => [id, up])).to.deep.equal([[otherServerId, true]]);
    expect(sim.volumes().map(({ name }) => name)).to.have.members(["db-1-boot", "boot"]);
  });

  it("include a set of the same name in another backend, whose owner reattaches its data volumes after destroy", async () => {
    const { sim, stack } = fixture;
    await runUp(fixture, DATA_VOLUME);
    const dataVolumeIds = getDataVolumeIds(fixture);

    const secondStack = new InProcessStack(sim);
    sim.clearRecord();
    expect(expectFailure(await secondStack.up(fixture.buildProgram(DATA_VOLUME))).output).to.include(
      "already carry this set's ownership tag",
    );
    expectSuccess(await secondStack.destroy());
    expect(sim.writes).to.deep.equal([]);

    expectSuccess(await stack.destroy());
    await runUp(fixture, DATA_VOLUME);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
    expect(dataVolumeIds.map((id) => sim.volumes().find((volume) => volume.id === id)?.serverId)).to.deep.equal([
      fixture.getServer(0).id,
      fixture.getServer(1).id,
    ]);
  });
});
