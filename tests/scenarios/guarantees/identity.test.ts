import { expect } from "chai";
import { defaultDurations } from "../../../simulator";
import { OPEN_PORT, PORT } from "../../support/args";
import { expectDestroyed } from "../../support/assertions";
import { getHardwareSnapshot } from "../../support/cloud";
import { createDeployedInProcessFixture, runDestroy, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture } from "../../support/fixture";

describe("The identity of a set's resources", () => {
  afterEach(closeFixtures);

  for (const labelList of ["lagging", "empty"] as const) {
    it(`creates no duplicate and leaves no orphan while the label list is ${labelList}`, async () => {
      // Requests are instant, and the lag of 15 simulated seconds outlasts the test.
      const durations = Object.fromEntries(Object.keys(defaultDurations).map((name) => [name, 0]));
      const fixture = createInProcessFixture({ unknowns: { labelList }, durations, timeScale: 100 });
      await runUp(fixture);
      const hardware = getHardwareSnapshot(fixture.sim);
      await runUp(fixture);
      expect(fixture.sim.servers()).to.have.length(2);
      expect(getHardwareSnapshot(fixture.sim)).to.deep.equal(hardware);
      await runDestroy(fixture);
      expectDestroyed(fixture);
    });
  }

  it("finds a LAN that was renamed out of band, and restores its name", async () => {
    const args = { replicas: 1, lans: [{ name: "back" }], nics: [{ name: "data", lan: "back" }] };
    const fixture = await createDeployedInProcessFixture(args);
    const { sim } = fixture;
    const lans = sim.lans();
    sim.byHand("PATCH", lans[2].path, { name: "renamed" });
    await runUp(fixture, args);
    expect(sim.lans()).to.deep.equal(lans);
    expect(fixture.downtimeOrder).to.deep.equal([]);
  });

  it("finds firewall rules that were renamed out of band, restores a name, and deletes a removed rule", async () => {
    const adminRule = { name: "admin", protocol: "TCP", portRangeStart: 8081, portRangeEnd: 8081 };
    const nics = [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, adminRule] }];
    const fixture = await createDeployedInProcessFixture({ replicas: 1, nics });
    const getRules = () => fixture.getServer(0).nics[0].rules;
    const expectedName = getRules().find(({ portRangeStart }) => portRangeStart === PORT).name;
    for (const [index, { path }] of getRules().entries()) fixture.sim.byHand("PATCH", path, { name: `other${index}` });
    await runUp(fixture, { replicas: 1 });
    expect(getRules().map(({ name, portRangeStart }) => [name, portRangeStart])).to.deep.equal([[expectedName, PORT]]);
  });
});
