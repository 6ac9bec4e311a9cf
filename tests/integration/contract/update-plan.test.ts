import { join } from "node:path";
import { expect } from "chai";
import { OLD_IMAGE_NAME } from "../../support/args";
import { expectConverged } from "../../support/assertions";
import { createDeployedFixture, runPreview, runUp } from "../../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { startPrometheus } from "../../support/prometheus";

async function runUpFromSavedPlan(fixture: Fixture, args: object): Promise<void> {
  const planFile = join(fixture.stack.directory, "plan.json");
  fixture.stack.env.PULUMI_EXPERIMENTAL = "true";
  await runPreview(fixture, args, { savePlan: planFile } as any);
  await runUp(fixture, args, { plan: planFile } as any);
}

describe("up --plan, after preview --save-plan,", () => {
  afterEach(closeFixtures);

  it("creates a set", async () => {
    const fixture = await createFixture();
    await runUpFromSavedPlan(fixture, { replicas: 1 });
    expectConverged(fixture, [OLD_IMAGE_NAME]);
  });

  it("scales an autoscaled set out", async () => {
    const fixture = await createDeployedFixture({ replicas: 1 });
    const prometheus = await startPrometheus();
    try {
      const autoscaling = {
        minReplicas: 1,
        maxReplicas: 3,
        prometheus: { url: prometheus.url },
        rules: [{ name: "queue", query: "vector(20)", target: 10, type: "WORKLOAD" }],
        warmupSeconds: 0,
      };
      await runUpFromSavedPlan(fixture, { replicas: 1, autoscaling });
    } finally {
      prometheus.stop();
    }
    expect(fixture.sim.servers().map(({ healthy }) => healthy)).to.deep.equal([true, true]);
  });
});
