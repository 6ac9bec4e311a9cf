import { expect } from "chai";
import { checkout } from "../../tools/link";
import { runRejected, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";

describe("the provider stub in the state", () => {
  let fixture: Fixture;
  let outputs: unknown;
  const getDynamicResources = () =>
    fixture.stack.resources().filter(({ type }) => type.startsWith("pulumi-nodejs:dynamic"));
  async function editState(edit: (properties: any) => void) {
    const state = await fixture.stack.state({ showSecrets: true });
    for (const resource of state.deployment.resources ?? [])
      [resource.inputs ?? {}, resource.outputs ?? {}].forEach(edit);
    await fixture.stack.importState(state);
  }
  beforeEach(async () => {
    fixture = await createFixture();
    ({ outputs } = await runUpAsPlanned(fixture, {}));
  });
  afterEach(closeFixtures);

  it("loads the package by name, with no path", () => {
    // Existing states contain this text, and refresh and destroy run it.
    const formatStub = (name: string) =>
      `exports.handler=()=>require("pulumi-ionos-serverset/provider").load("${name}")`;
    expect([...new Set(getDynamicResources().map(({ inputs }) => inputs.__provider))]).to.have.members(
      ["Plan", "Member", "Rollout"].map(formatStub),
    );
    expect(JSON.stringify(getDynamicResources().map(({ inputs, outputs }) => [inputs, outputs]))).not.to.include(
      checkout,
    );
  });

  it("may differ from the current stub without a write or a lost output", async () => {
    await editState((properties) => {
      if (properties.__provider) properties.__provider += ";\r\n";
    });
    expect((await runUpAsPlanned(fixture, {})).outputs).to.deep.equal(outputs);
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("rejects a newer formatVersion", async () => {
    await editState((properties) => {
      if (properties.formatVersion) properties.formatVersion = 999;
    });
    expect(await runRejected(fixture, { server: { ram: 2048 } }, "up")).to.include("Upgrade the package.");
  });
});
