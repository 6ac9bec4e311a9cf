import type * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { getDataVolumeIds, getIds } from "../../support/cloud";
import { createDeployedFixture, runDestroy, runPreview, runUp } from "../../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { expectFailure } from "../../support/stack";
import { killRunWhen, preparePlanCommand } from "../guarantees/commands";

const DELETABLE_VOLUME = { dataVolumes: [{ name: "pgdata", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }] };

/** Each server and volume of the set exists in IONOS exactly if its child resource is in the state. */
function expectStateMatchesCloud({ sim, stack }: Fixture): void {
  const childNames = stack
    .resources()
    .filter(({ type }) => /:(Server|BootVolume|DataVolume)$/.test(type))
    .map(({ urn }) => urn.split("::").at(-1));
  const cloudNames = [...sim.servers(), ...sim.volumes()].map(({ name }) => name.match(/^db-\d+(-[a-z]+)?/)?.[0]);
  expect(cloudNames).to.have.members(childNames);
}

describe("A child with retainOnDelete from a transform", () => {
  let fixture: Fixture;
  let retainedVolumeIds: string[];
  beforeEach(async () => {
    fixture = await createFixture();
    const retainVolume = ({ name, props, opts }: pulumi.ResourceTransformArgs) =>
      name === "db-0-pgdata" ? { props, opts: { ...opts, retainOnDelete: true } } : undefined;
    const args = { replicas: 1, lans: [{ name: "back" }], ...DELETABLE_VOLUME };
    await runUp(fixture, fixture.buildProgram(args, { transforms: [retainVolume] }));
    retainedVolumeIds = getDataVolumeIds(fixture);
    expect(retainedVolumeIds).to.have.length(1);
  });
  afterEach(closeFixtures);

  async function expectSecondDestroyRetainsVolume(): Promise<void> {
    await runDestroy(fixture);
    expect(getIds(fixture.sim.volumes())).to.deep.equal(retainedVolumeIds);
    expect(fixture.sim.servers()).to.deep.equal([]);
  }

  it("is retained when the first destroy fails", async () => {
    const { sim, stack } = fixture;
    sim.inject({ match: ({ method }) => method !== "GET", times: Infinity, fault: { type: "status", status: 403 } });
    expectFailure(await stack.destroy());
    sim.clearFaults();
    await expectSecondDestroyRetainsVolume();
  });

  it("is retained when the first destroy is killed after the child has left the state", async () => {
    const { sim, stack } = fixture;
    const isChildInState = () => stack.resources().some(({ urn }) => urn.endsWith("::db-0-pgdata"));
    const hang = sim.inject({ match: () => !isChildInState(), times: Infinity, fault: { type: "hang" } });
    await killRunWhen(fixture, await stack.startDestroy(), () => hang.hits);
    await expectSecondDestroyRetainsVolume();
  });
});

describe("A partial destroy", () => {
  afterEach(closeFixtures);

  it("deletes the server that --target names", async () => {
    const fixture = await createDeployedFixture();
    const remainingServerId = fixture.getServer(0).id;
    await runDestroy(fixture, { target: [fixture.stack.urn("Server", "db-1")], targetDependents: true });
    await fixture.sim.idle();
    expect(getIds(fixture.sim.servers())).to.deep.equal([remainingServerId]);
    expect(fixture.getServer(0).healthy).to.equal(true);
    expectStateMatchesCloud(fixture);
  });

  it("deletes what it reports, and keeps the data volume that --exclude names", async () => {
    const fixture = await createDeployedFixture(DELETABLE_VOLUME);
    const excludedVolumeId = getDataVolumeIds(fixture)[1];
    await runDestroy(fixture, { exclude: [fixture.stack.urn("DataVolume", "db-1-pgdata")] });
    await fixture.sim.idle();
    expectStateMatchesCloud(fixture);
    expect(getIds(fixture.sim.volumes())).to.deep.equal([excludedVolumeId]);
  });
});

describe("A set that is renamed without an alias", () => {
  afterEach(closeFixtures);

  it("shows the removal of the previous set in the preview and in serverset plan, with a hint at aliases", async () => {
    const args = { replicas: 1, ...DELETABLE_VOLUME };
    const fixture = await createDeployedFixture(args);
    const program = fixture.buildProgram(args, {}, "store");

    const runPlanCommand = await preparePlanCommand(fixture, program);
    const { code, stdout } = await runPlanCommand("--max-action", "DELETE");
    expect(stdout).to.match(/db-0.*DELETE/);
    expect(stdout).to.include(getDataVolumeIds(fixture)[0]).and.include("aliases");
    expect(code).to.equal(1);
    expect((await runPreview(fixture, program)).output).to.include("aliases");
  });
});
