import { expect } from "chai";
import { DATA_VOLUME, NEW_IMAGE, OLD_IMAGE_NAME } from "../support/args";
import { expectConverged, expectDestroyed } from "../support/assertions";
import { getDataVolumeIds, getHardwareSnapshot, getMaxUnavailable } from "../support/cloud";
import { expectNoOpUp, runDestroy, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { expectSuccess, type Program } from "../support/stack";

describe("drift", () => {
  let fixture: InProcessFixture;
  beforeEach(() => {
    fixture = createInProcessFixture();
  });
  afterEach(closeFixtures);

  const deleteVolume = (id?: string) =>
    fixture.sim.byHand("DELETE", `/datacenters/${fixture.datacenterId}/volumes/${id}`);

  /** Runs preview and up without a refresh, and asserts that replica 0 is unchanged. Returns the plan step of each replica. */
  async function repairDrift(program: Program): Promise<string[]> {
    const { sim, stack } = fixture;
    const untouched = fixture.getServer(0);
    sim.clearRecord();
    const { output, steps } = expectSuccess(await stack.preview(program));
    expect(sim.writes).to.deep.equal([]);
    const changedIndexes = steps.map(({ name }) => name.split("/")[0]);
    expect(changedIndexes).to.include("2").and.not.include("0");
    await runUp(fixture, program);
    expect(fixture.getServer(0)).to.deep.equal(untouched);
    return [0, 1, 2, 3].map((index) => output.match(new RegExp(`\\d\\. db-${index} .*`))?.[0] ?? "");
  }

  it("is shown in preview and repaired on that replica only, for deleted and edited resources", async () => {
    const { sim } = fixture;
    const program = fixture.buildProgram({ replicas: 4, ...DATA_VOLUME });
    await runUp(fixture, program);
    const dataVolumeIds = getDataVolumeIds(fixture);
    const expectRepaired = () => {
      expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME], {
        dataVolumeCount: 4,
      });
      expect(getDataVolumeIds(fixture)).to.deep.equal(dataVolumeIds);
      for (const { nics, properties } of sim.servers()) {
        expect(properties).to.include({ cores: 2, ram: 4096 });
        expect(
          nics.map(({ lan, firewallActive, rules }) => [lan, firewallActive, rules.map((rule) => rule.portRangeEnd)]),
        ).to.deep.equal([[2, true, [5432]]]);
      }
    };

    sim.byHand("DELETE", fixture.getServer(1).nics[0].path);
    deleteVolume(fixture.getServer(2).bootVolumeId);
    sim.byHand("DELETE", fixture.getServer(3).path);
    const deleted = await repairDrift(program);
    expect(deleted[0]).to.equal("");
    expect(deleted[1]).to.include("restore NIC data").and.include("no reboot");
    expect(deleted[2]).to.include("new boot volume (it has none)");
    expect(deleted[3]).to.include("its old boot volume").and.include("its retained data volume pgdata");
    expect(fixture.downtimeOrder).to.not.include("db-1");
    expectRepaired();

    sim.byHand("DELETE", fixture.getServer(1).nics[0].rules[0].path);
    sim.byHand("PATCH", fixture.getServer(2).nics[0].rules[0].path, { portRangeEnd: 6000 });
    sim.byHand("PATCH", fixture.getServer(2).nics[0].path, { firewallActive: false });
    sim.byHand("PATCH", fixture.getServer(3).path, { name: "db-3-99" });
    const edited = await repairDrift(program);
    for (const line of edited.slice(1, 3)) expect(line).to.include("pg").and.include("no reboot");
    // A rename may reboot, so the name is restored only at the next stop.
    expect(edited[3]).to.equal("");
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectRepaired();

    sim.byHand("POST", `${fixture.getServer(1).path}/stop`);
    sim.byHand("PATCH", fixture.getServer(2).path, { ram: 8192 });
    sim.byHand("DELETE", `${fixture.getServer(2).path}/volumes/${dataVolumeIds[2]}`);
    sim.byHand("PATCH", fixture.getServer(3).nics[0].path, { lan: 1 });
    sim.byHand("POST", `${fixture.getServer(3).path}/stop`);
    const moved = await repairDrift(program);
    expect(fixture.getServer(3).name).to.equal("db-3-0");
    expect(moved[1]).to.include("start");
    expect(moved[2]).to.include("8192 → 4096").and.include("attach data volume pgdata").and.include("one reboot");
    expect(moved[3]).to.include("1 → 2");
    expectRepaired();

    await runUp(fixture, program, { expectNoChanges: true });
  });

  it("that deleted the datacenter lets destroy succeed, with a message", async () => {
    const { sim, stack } = fixture;
    await runUp(fixture);
    sim.byHand("DELETE", `/datacenters/${fixture.datacenterId}`);
    const { output } = expectSuccess(await stack.destroy({ refresh: true }));
    expect(output).to.include(`nothing is deleted, because the datacenter ${fixture.datacenterId} was deleted`);
    expect(stack.resources()).to.deep.equal([]);
  });

  for (const isRenamed of [false, true]) {
    it(`that deleted the ownership labels${isRenamed ? " and renamed the resources" : ""} is repaired in place`, async () => {
      const { sim } = fixture;
      await runUp(fixture, DATA_VOLUME);
      const listResources = () => [...sim.servers(), ...sim.volumes()];
      const getTags = () => listResources().map(({ id, labels }) => [id, labels.serverset]);
      const [hardware, tags, dataVolumeIds] = [getHardwareSnapshot(sim), getTags(), getDataVolumeIds(fixture)];
      const removeTags = () => {
        for (const { path } of listResources()) {
          sim.byHand("DELETE", `${path}/labels/serverset`);
          if (isRenamed) sim.byHand("PATCH", path, { name: "renamed" });
        }
      };

      removeTags();
      await runUp(fixture, DATA_VOLUME);
      expect([getHardwareSnapshot(sim), getTags()]).to.deep.equal([hardware, tags]);
      await expectNoOpUp(fixture, DATA_VOLUME);

      removeTags();
      await runDestroy(fixture);
      expectDestroyed(fixture, dataVolumeIds);
    });
  }
});

describe("a boot device that was unset out of band", () => {
  afterEach(closeFixtures);

  it("does not make ACTIVE go first while it still serves", async () => {
    const fixture = createInProcessFixture({ unknowns: { bootVolumeRemoval: "nextBoot" } });
    await runUp(fixture, { replicas: 3 });
    fixture.sim.byHand("PATCH", fixture.getServer(0).path, { bootVolume: null });
    expect(fixture.getServer(0).healthy).to.equal(true);

    await runUp(fixture, { replicas: 3, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-0"]);
    expect(getMaxUnavailable(fixture.sim)).to.equal(1);
  });
});
