import { expect } from "chai";
import { runUpAndCount, setUpAutoscaling } from "../support/autoscaling";
import { createDeployedFixture, runUp } from "../support/commands";
import { closeFixtures } from "../support/fixture";
import { expectSuccess } from "../support/stack";

describe("autoscaling on a real Prometheus", () => {
  const { buildArgs, getPrometheus } = setUpAutoscaling();
  afterEach(closeFixtures);

  it("scales between minReplicas and maxReplicas, shows it in preview, and ignores a missing metric", async () => {
    await getPrometheus().setSeries({ jobs: 400 });
    const fixture = await createDeployedFixture(buildArgs());
    const { sim, stack } = fixture;
    expect(sim.servers()).to.have.length(2);

    const preview = expectSuccess(await stack.preview(fixture.buildProgram(buildArgs())));
    expect(preview.output).to.include("Scaling out from 2 to 5 replicas, the maximum: jobs is 400 in total");
    const created = preview.steps.filter(({ op, type }) => op === "create" && type.endsWith(":Server"));
    expect(created.map(({ name }) => name)).to.have.members(["db-2", "db-3", "db-4"]);
    expect(sim.writes).to.deep.equal([]);
    expect((await runUpAndCount(fixture, buildArgs())).count).to.equal(5);

    await getPrometheus().setSeries({});
    const withoutMetric = await runUp(fixture, buildArgs(), { expectNoChanges: true });
    expect(withoutMetric.output).to.include("Staying at 5 replicas: jobs");
    expect(sim.writes).to.deep.equal([]);

    await getPrometheus().setSeries({ jobs: 0 });
    const { output, count } = await runUpAndCount(fixture, buildArgs());
    expect(output).to.include("Scaling in from 5 to 2 replicas, the minimum");
    expect(count).to.equal(2);
    expect(sim.volumes()).to.have.length(2);
    expect(stack.stateText()).to.not.include("hunter2").and.not.include(getPrometheus().url);
  });
});
