import { expect } from "chai";
import { OPEN_PORT } from "../support/args";
import { expectDestroyed } from "../support/assertions";
import { getNics } from "../support/cloud";
import { expectEmptyPreview, runDestroy, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";

describe("names as free text, on the engine", () => {
  afterEach(closeFixtures);

  it("creates and destroys children whose names contain the separators of URNs and property paths", async () => {
    const fixture = await createFixture();
    const name = 'Office card::a.b["c"]/é $1';
    const args = {
      replicas: 1,
      lans: [{ name }],
      nics: [{ name, lan: name, firewallRules: [{ ...OPEN_PORT, name: undefined }] }],
    };
    const { outputs } = await runUp(fixture, args);
    expect(getNics(fixture, name)[0].lan).to.equal(outputs.lanIds[name]);
    await expectEmptyPreview(fixture, args);
    await runDestroy(fixture);
    expectDestroyed(fixture);
  });
});
