import { expect } from "chai";
import { runUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";
import { runStatusCommand } from "./commands";

describe("Readiness", () => {
  afterEach(closeFixtures);

  it("reports replicas without a health check as running and not checked, never as healthy", async () => {
    const fixture = await createFixture({ guests: { healthy: () => false } });
    const { outputs } = await runUp(fixture, { healthCheck: undefined, updatePolicy: { minReadySeconds: 0 } });
    expect(fixture.sim.servers().map(({ up, healthy }) => up && !healthy)).to.deep.equal([true, true]);
    const { stdout } = await runStatusCommand(fixture);
    expect(stdout).to.not.match(/is healthy|2 of 2 ready/);
    expect(stdout).to.match(/running, not checked/i);
    expect(outputs.replicas.map(({ isChecked }) => isChecked)).to.deep.equal([false, false]);
  });
});
