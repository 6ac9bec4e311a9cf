import { expect } from "chai";
import { OPEN_PORT, PORT } from "../../support/args";
import { createDeployedFixture, runPreview, runUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";

const MAX_DIFF_LINES = 120;

function buildArgs(replicas: number, adminPort: number) {
  const adminRule = { name: "admin", protocol: "TCP", portRangeStart: adminPort, portRangeEnd: adminPort };
  return { replicas, nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, adminRule] }] };
}

describe("A Nic whose firewall rule changes", () => {
  afterEach(closeFixtures);

  it("finishes its writes before it reports the update, when the Rollout is excluded", async () => {
    const fixture = await createDeployedFixture(buildArgs(1, 8081));
    const { sim, stack } = fixture;
    // A request has to take real time to be pending when the command ends.
    sim.timeScale = 0.1;
    await runUp(fixture, buildArgs(1, 8443), { exclude: [stack.urn("Rollout", "db-rollout")] });
    const { rules } = fixture.getServer(0).nics[0];
    expect(rules.map(({ portRangeStart }) => portRangeStart)).to.have.members([PORT, 8443]);
    expect(rules.map(({ pending }) => pending)).to.deep.equal([false, false]);
  });

  it(`shows the old and the new port in a --diff of at most ${MAX_DIFF_LINES} lines`, async () => {
    const fixture = await createFixture();
    // Stack outputs would add lines of their own.
    const buildProgram = (port: number) => async () => void (await fixture.buildProgram(buildArgs(3, port))());
    await runUp(fixture, buildProgram(8081));
    const { output } = await runPreview(fixture, buildProgram(8443), { diff: true });
    expect(output.trim().split("\n").length, output).to.be.at.most(MAX_DIFF_LINES);
    const nicDiff = output.split("[urn=").find((section) => /^\S+::db-0-data\]/.test(section));
    expect(nicDiff, output).to.include("8081 => 8443");
  });
});
