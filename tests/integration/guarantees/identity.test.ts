import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { DynamicProvider } from "../../../index";
import { getHardwareSnapshot } from "../../support/cloud";
import { createDeployedFixture, expectNoOpUp, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";

describe("The identity of a set's resources", () => {
  afterEach(closeFixtures);

  it("refuses two sets of one name under different components, and names both", async () => {
    const fixture = await createFixture();
    const output = await runRejected(fixture, async () => {
      for (const type of ["Shop", "Blog"]) {
        const parent = new pulumi.ComponentResource(`example:index:${type}`, type.toLowerCase());
        await fixture.buildProgram({}, { parent })();
      }
    });
    for (const type of ["Shop", "Blog"]) expect(output).to.include(`${type}$ionos-serverset:index:ServerSet`);
  });

  it("deletes nothing when the set moves, with adopt, under a parent with an explicit provider", async () => {
    const fixture = await createDeployedFixture();
    const hardware = getHardwareSnapshot(fixture.sim);
    const movedProgram = () => {
      const providers = [new DynamicProvider("ionos")];
      const parent = new pulumi.ComponentResource("example:index:Shop", "shop", {}, { providers });
      return fixture.buildProgram({ adopt: true }, { parent })();
    };
    await runUp(fixture, movedProgram);
    expect(getHardwareSnapshot(fixture.sim)).to.deep.equal(hardware);
    await expectNoOpUp(fixture, movedProgram);
  });
});
