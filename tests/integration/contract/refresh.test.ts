import { expect } from "chai";
import { OLD_IMAGE_NAME, OPEN_PORT } from "../../support/args";
import { expectConverged, expectDestroyed } from "../../support/assertions";
import { createDeployedFixture, expectNoOpUp, runDestroy, runRefresh, runUp } from "../../support/commands";
import { closeFixtures, type Fixture } from "../../support/fixture";

function listChildNames({ stack }: Fixture): (string | undefined)[] {
  const children = stack.resources().filter(({ inputs }) => inputs?.member);
  return children.map(({ urn }) => urn.split("::").at(-1));
}

describe("A child that refresh has dropped", () => {
  afterEach(closeFixtures);

  it("is recreated once, and is not taken for a --replace", async () => {
    const args = { pciSlots: true };
    const fixture = await createDeployedFixture(args);
    fixture.sim.byHand("DELETE", `${fixture.getServer(1).path}?deleteVolumes=true`);
    await runRefresh(fixture);
    expect(listChildNames(fixture)).to.have.members(["db-0", "db-0-boot", "db-0-data"]);

    const { output } = await runUp(fixture, args, { skipPreview: false });
    expect(output).to.not.include("--replace").and.not.include("this run's flags");
    expect(fixture.sim.events.filter(({ type }) => type === "serverCreated")).to.have.length(1);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
    await expectNoOpUp(fixture, args);
  });

  it("does not change the order in which destroy deletes the others", async () => {
    const fixture = await createDeployedFixture({
      replicas: 1,
      lans: [{ name: "back" }],
      nics: [{ name: "data", lan: "back", firewallRules: [OPEN_PORT] }],
      dataVolumes: [{ name: "scratch", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
    });
    const { datacenterId, bootVolumeId } = fixture.getServer(0);
    fixture.sim.byHand("DELETE", `/datacenters/${datacenterId}/volumes/${bootVolumeId}`);
    await runRefresh(fixture);
    expect(listChildNames(fixture)).to.include("db-0").and.not.include("db-0-boot");
    await runDestroy(fixture);
    expectDestroyed(fixture);
  });
});
