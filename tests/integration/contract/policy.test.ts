import { expect } from "chai";
import { expectNoWrites, runFailingUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";
import { startPolicyPack } from "./policy-pack";

const REMEDIATION_ERROR = /error:.*remediat/i;

describe("A policy remediation of ram", () => {
  afterEach(closeFixtures);

  it("is refused in the Plan's spec, before any write", async () => {
    const fixture = await createFixture();
    using policyPack = await startPolicyPack(fixture.stack, "Plan", (inputs) => {
      inputs.spec.server.ram = 2048;
    });
    const { output } = await runFailingUp(fixture, { replicas: 1 }, { policyPack: policyPack.path } as any);
    expect(output).to.match(REMEDIATION_ERROR);
    expectNoWrites(fixture);
  });

  it("is refused in a Server's inputs, and does not reach the state", async () => {
    const fixture = await createFixture();
    using policyPack = await startPolicyPack(fixture.stack, "Server", (inputs) => {
      inputs.ram = 2048;
    });
    const { output } = await runFailingUp(fixture, { replicas: 1 }, { policyPack: policyPack.path } as any);
    expect(output).to.match(REMEDIATION_ERROR);
    expect(fixture.stack.resources().map(({ inputs }) => inputs?.ram)).to.not.include(2048);
  });
});
