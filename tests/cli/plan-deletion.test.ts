import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { restoreStack } from "../integration/upgrade/stored-stack";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";
import { capturePreview, runPlanAsJson } from "./previews";

async function reviewRemoval({ stack }: Fixture) {
  const { digest } = await capturePreview(stack, () => {});
  const [set] = (await runPlanAsJson(digest)).sets;
  const listLosses = (kind: string): string[] =>
    set.steps.flatMap(({ losses }) => losses.filter((loss) => loss.kind === kind).map(({ resource }) => resource));
  return { set, listLosses };
}

describe("serverset plan for a set that is removed from the program", () => {
  afterEach(closeFixtures);

  it("names the volumes and addresses that a format 1 set loses", async () => {
    const { fixture } = await restoreStack(1, "set");
    const { set, listLosses } = await reviewRemoval(fixture);
    const volumeIds = fixture.sim.volumes().map(({ id }) => id);
    const reservedIps = fixture.sim.ipBlocks().flatMap(({ ips }) => ips);

    expectSuccess(await fixture.stack.up(() => {}));
    const remainingIds = fixture.sim.volumes().map(({ id }) => id);
    const extractId = (text: string) => text.match(/([\w-]{36})\)$/)?.[1];
    expect(set.kept.map(extractId)).to.have.members(remainingIds);
    expect(listLosses("deletedDataVolume")).to.have.length(set.totals.deleted);
    expect(volumeIds.filter((id) => !remainingIds.includes(id))).to.include.members(
      listLosses("deletedDataVolume").map(extractId),
    );
    expect(fixture.sim.ipBlocks()).to.deep.equal([]);
    expect(listLosses("address")).to.have.members(reservedIps);
  });

  it("counts the data volumes of a set whose outputs are secret", async () => {
    const fixture = await createFixture();
    const dataVolumes = [
      { name: "pgdata", size: 10 },
      { name: "scratch", size: 5, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" },
    ];
    const program = () => fixture.buildProgram({ dataVolumes, bootVolume: { image: pulumi.secret("ubuntu:24.04") } })();
    expectSuccess(await fixture.stack.up(program));
    const { set, listLosses } = await reviewRemoval(fixture);
    expect(set.totals).to.include({ deleted: 2, lostDataDisks: 2, keptDataDisks: 2 });
    expect(listLosses("deletedDataVolume").join()).to.match(/^db-0-scratch.*,db-1-scratch/);
    expect(JSON.stringify(set)).not.to.include("ubuntu");
  });
});
