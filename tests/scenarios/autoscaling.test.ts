import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { runUpAndCount, setUpAutoscaling } from "../support/autoscaling";
import { createDeployedInProcessFixture, runUp } from "../support/commands";
import { closeFixtures } from "../support/fixture";

describe("autoscaling on a real Prometheus", () => {
  const { buildArgs, getPrometheus } = setUpAutoscaling();
  afterEach(closeFixtures);

  it("only reports in TEST mode, and applies a new value of replicas once", async () => {
    await getPrometheus().setSeries({ jobs: 50 });
    const fixture = await createDeployedInProcessFixture({ replicas: 2 });
    const { output } = await runUp(fixture, buildArgs({ mode: "TEST" }, { replicas: 2 }));
    expect(output).to.include("Autoscaling is in TEST mode, and only reports this. Scaling out from 2 to 5 replicas");
    expect(fixture.sim.writes).to.deep.equal([]);

    expect((await runUpAndCount(fixture, buildArgs({ mode: "TEST" }, { replicas: 3 }))).count).to.equal(3);
    expect((await runUpAndCount(fixture, buildArgs({}, { replicas: 3 }))).count).to.equal(5);
    expect((await runUpAndCount(fixture, buildArgs({ mode: "TEST" }, { replicas: 3 }))).count).to.equal(5);
  });

  it("scales out on CPU after warmupSeconds, and does not scale in within stabilizationSeconds", async () => {
    const buildCpuCounters = (busy: number) =>
      Object.fromEntries(
        ["db-0", "db-1"].flatMap((instance) => [
          [`node_cpu_seconds_total{job="db",instance="${instance}",mode="user"}`, 1000 + busy],
          [`node_cpu_seconds_total{job="db",instance="${instance}",mode="idle"}`, 1000],
        ]),
      );
    const cpu = { cpu: { target: 70, selector: 'job="db"' }, rules: undefined };
    const fixture = await createDeployedInProcessFixture(buildArgs(cpu));
    for (const busy of [0, 10]) await getPrometheus().setSeries(buildCpuCounters(busy));
    const duringWarmup = await runUpAndCount(fixture, buildArgs({ ...cpu, warmupSeconds: 3600 }));
    expect(duringWarmup.output).to.include("CPU does not count while the newest replica warms up");
    expect(duringWarmup.count).to.equal(2);

    await getPrometheus().setSeries(buildCpuCounters(20));
    const afterWarmup = await runUpAndCount(fixture, buildArgs(cpu));
    expect(afterWarmup.output).to.include(
      "Scaling out from 2 to 3 replicas: CPU is 100, with a target of 70 per replica.",
    );
    expect(afterWarmup.count).to.equal(3);

    const idle = { rules: [{ name: "idle", query: "vector(0)", target: 1 }], stabilizationSeconds: 3600 };
    const duringStabilization = await runUpAndCount(fixture, buildArgs(idle));
    expect(duringStabilization.output).to.include("the last change is still within the stabilization period");
    expect(duringStabilization.count).to.equal(3);
  });

  it("does not scale in a protected set, with an unready remaining replica, or past ACTIVE or the canary", async () => {
    await getPrometheus().setSeries({ jobs: 0 });
    const args = buildArgs({}, { replicas: 4, canary: { replicas: 1, ...NEW_IMAGE } });
    const fixture = await createDeployedInProcessFixture(args);
    const whileProtected = await runUpAndCount(fixture, args, { protect: true });
    expect(whileProtected.output).to.include("It keeps 4, as the set is protected.");
    expect(whileProtected.count).to.equal(4);

    fixture.sim.guests.setHealthy(fixture.getServer(0).id, false);
    const whileUnready = await runUpAndCount(fixture, args, { protect: false });
    expect(whileUnready.output).to.include("It keeps 4, as db-0, which would stay, is not ready.");
    expect(whileUnready.count).to.equal(4);

    fixture.sim.guests.setHealthy(fixture.getServer(0).id, true);
    const { output } = await runUpAndCount(fixture, { ...args, activeReplica: 2 });
    expect(output).to.include("It keeps 3, as fewer would drop ACTIVE.");
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(fixture.downtimeOrder).to.deep.equal(["db-3"]);
  });
});
