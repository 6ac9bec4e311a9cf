import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { expectConverged } from "../support/assertions";
import {
  createDeployedInProcessFixture,
  expectNoOpUp,
  expectPreviewRejected,
  runFailingUp,
  runUp,
  startUp,
} from "../support/commands";
import { closeFixtures } from "../support/fixture";
import { type Prometheus, startPrometheus } from "../support/prometheus";

const HEALTHY = { 'errors{instance="a"}': 0, 'errors{instance="b"}': 0.01 };
const BREACHED = { ...HEALTHY, 'errors{instance="b"}': 0.5 };

describe("updatePolicy.analysis on a real Prometheus", () => {
  let prometheus: Prometheus;
  before(async () => {
    prometheus = await startPrometheus();
  });
  beforeEach(() => prometheus.setSeries(HEALTHY));
  after(() => prometheus.stop());
  afterEach(closeFixtures);

  function buildArgs(analysis: object = {}, policy: object = {}) {
    const metrics = [{ name: "error rate", query: "errors", max: 0.05 }];
    const settings = { prometheus: { url: prometheus.url }, metrics, bakeSeconds: 300, ...analysis };
    return { replicas: 3, updatePolicy: { analysis: settings, ...policy } };
  }

  /** Changes the series when the command prints `text`. */
  function setSeriesAt(text: string, series: Record<string, number>) {
    return { onOutput: (line: string) => line.includes(text) && void prometheus.setSeries(series) };
  }

  it("waits after each replica, and deletes no boot volume before the bake has ended", async () => {
    const fixture = await createDeployedInProcessFixture(buildArgs());
    const startMs = Date.now();
    let firstDeleteMs: number;
    fixture.sim.on("event", ({ type }) => {
      if (type === "volumeDeleted") firstDeleteMs ??= Date.now();
    });
    await runUp(fixture, { ...buildArgs(), ...NEW_IMAGE });
    expect(firstDeleteMs - startMs).to.be.at.least((3 * 60 + 300) * 1000);
    expectConverged(fixture, Array(3).fill(NEW_IMAGE_NAME));
    await expectNoOpUp(fixture, { ...buildArgs(), ...NEW_IMAGE });
  });

  it("rolls back the replica after which one series is out of bounds, and stops", async () => {
    const fixture = await createDeployedInProcessFixture(buildArgs());
    const { output } = await runFailingUp(
      fixture,
      { ...buildArgs(), ...NEW_IMAGE },
      setSeriesAt("db-2: analysis", BREACHED),
    );
    expect(output).to.include('db-2: the metric "error rate" is 0.5, above its max of 0.05');
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);

    await runUp(fixture, buildArgs());
    expectConverged(fixture, Array(3).fill(OLD_IMAGE_NAME));
  });

  for (const [query, reason] of [
    ["absent_metric", "matches no recent series"],
    ["errors / errors", "returns NaN"],
    ["errors{", "rejected the query"],
  ]) {
    it(`does not pass a query that ${reason}`, async () => {
      const args = buildArgs({ metrics: [{ name: "m", query, min: 0 }], intervalSeconds: 60 });
      const fixture = await createDeployedInProcessFixture(args);
      const { output } = await runFailingUp(fixture, { ...args, ...NEW_IMAGE });
      expect(output).to.include('the metric "m" has had no data for 120 s').and.include(reason);
      expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-1"]);
    });
  }

  it("fails each run whose bake is breached, and retains the previous boot volumes until one passes", async () => {
    const args = { ...buildArgs(), ...NEW_IMAGE };
    const fixture = await createDeployedInProcessFixture(buildArgs());
    await runFailingUp(fixture, args, setSeriesAt("db: analysis", BREACHED));
    await runFailingUp(fixture, args);
    expect(fixture.sim.volumes()).to.have.length(6);

    await prometheus.setSeries(HEALTHY);
    await runUp(fixture, args);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, Array(3).fill(NEW_IMAGE_NAME));
  });

  it("rolls back every replica after a breach in the bake with autoRollback, ACTIVE last", async () => {
    const args = buildArgs({}, { autoRollback: true });
    const fixture = await createDeployedInProcessFixture(args);
    await runFailingUp(fixture, { ...args, ...NEW_IMAGE }, setSeriesAt("db: analysis", BREACHED));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-0", "db-1", "db-2", "db-0"]);
    expect(fixture.runningImages).to.deep.equal(Array(3).fill(OLD_IMAGE_NAME));
  });

  it("makes up for an analysis that was cancelled, before it disrupts the next replica", async () => {
    const args = { ...buildArgs(), ...NEW_IMAGE };
    const fixture = await createDeployedInProcessFixture(buildArgs());
    const run = await startUp(fixture, args);
    await run.waitForOutput("db-1: analysis");
    run.kill("SIGINT");
    await run.result;

    await prometheus.setSeries(BREACHED);
    expect((await runFailingUp(fixture, args)).output).to.include("Its update has not begun");
    expect(fixture.downtimeOrder).to.deep.equal([]);
  });

  it("starts a stopped replica although a metric is out of bounds", async () => {
    const fixture = await createDeployedInProcessFixture(buildArgs());
    await prometheus.setSeries(BREACHED);
    fixture.sim.byHand("POST", `${fixture.getServer(1).path}/stop`);
    await runUp(fixture, buildArgs());
    expect(fixture.getServer(1).healthy).to.equal(true);
  });

  it("refuses a metric without a bound", async () => {
    const fixture = await createDeployedInProcessFixture();
    await expectPreviewRejected(
      fixture,
      buildArgs({ metrics: [{ name: "m", query: "up" }] }),
      "metrics[0]",
      "Give min, max, or both",
    );
  });
});
