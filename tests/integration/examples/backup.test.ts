import { expect } from "chai";
import { NEW_IMAGE_NAME, OLD_IMAGE_NAME, SSH_KEY } from "../../support/args";
import { getDataVolumes, getIds, getRunningVolumeIds, getSortedNames, VOLUMES_PATH } from "../../support/cloud";
import { runDestroy, runFailingUp, runUp } from "../../support/commands";
import { loadExample } from "../../support/examples";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { type Prometheus, startPrometheus } from "../../support/prometheus";

const HOUR_MS = 3_600_000;
const ROLLOUT_ORDER = ["db-1", "db-2", "db-0"];

function formatTimeOfDay(offsetHours: number): string {
  return new Date(Date.now() + offsetHours * HOUR_MS).toISOString().slice(11, 16);
}

function listVolumeCreates({ sim }: Fixture) {
  return sim.writes.filter(({ path }) => VOLUMES_PATH.test(path));
}

describe("the backup example", () => {
  const program = loadExample("backup");
  let prometheus: Prometheus;
  let fixture: Fixture;
  const configure = (values: Record<string, string | undefined>) => {
    const entries = Object.entries({ ...fixture.stack.config, ...values });
    fixture.stack.config = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  };

  before(async () => {
    prometheus = await startPrometheus();
  });
  after(() => prometheus.stop());
  beforeEach(async () => {
    [fixture] = await Promise.all([createFixture(), prometheus.setSeries({ db_error_ratio: 0 })]);
    const analysis = { prometheusUrl: prometheus.url, initialDelaySeconds: "0", bakeSeconds: "1" };
    configure({ datacenterId: fixture.datacenterId, sshKey: SSH_KEY, image: "ubuntu:22.04", ...analysis });
    await runUp(fixture, program);
  });
  afterEach(closeFixtures);

  it("updates in its window after snapshots, swaps back and restores, and destroy lists the snapshots", async () => {
    const { sim } = fixture;
    const originalBootIds = getRunningVolumeIds(fixture);
    const [originalData] = getDataVolumes(fixture, 1);

    configure({ image: "ubuntu:24.04", windowStart: formatTimeOfDay(12) });
    await runUp(fixture, program);
    expect(listVolumeCreates(fixture)).to.have.length(3);
    expect([sim.downtime, sim.snapshots()]).to.eql([[], []]);

    configure({ windowStart: formatTimeOfDay(-1) });
    await runUp(fixture, program);
    expect(listVolumeCreates(fixture)).to.eql([]);
    expect(fixture.runningImages).to.eql(Array(3).fill(NEW_IMAGE_NAME));
    const events = sim.events.flatMap((event) =>
      event.type === "snapshotCompleted" || event.type === "serverDown"
        ? `${event.name.slice(0, 4)} ${event.type}`
        : [],
    );
    expect(events).to.eql(ROLLOUT_ORDER.flatMap((name) => [`${name} snapshotCompleted`, `${name} serverDown`]));
    const snapshots = sim.snapshots();

    configure({ image: "ubuntu:22.04", restoreFrom: snapshots[0].name, restoreIndex: "1" });
    const { outputs } = await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.eql(ROLLOUT_ORDER);
    // The restored replica needs a boot volume that mounts its new data volume.
    for (const index of [0, 2]) expect(originalBootIds).to.include(fixture.getServer(index).runningVolumeId);
    expect(listVolumeCreates(fixture)).to.have.length(2);
    const [restored] = getDataVolumes(fixture, 1);
    expect([restored.snapshotId, snapshots[0].volumeId]).to.eql([snapshots[0].id, originalData.id]);
    expect(getIds(outputs.keptVolumes)).to.eql([originalData.id]);

    const { output } = await runDestroy(fixture);
    for (const { name } of snapshots) expect(output).to.include(`retained the snapshot ${name}`);
    expect(sim.snapshots()).to.include.deep.members(snapshots);
    expect(sim.volumes().map(({ size }) => size)).to.eql(Array(4).fill(100));
  });

  it("rolls back every updated replica on a breach, and then restarts without the middle replica", async () => {
    const { sim } = fixture;
    const originalBootIds = getRunningVolumeIds(fixture);
    // The second replica's update waits until Prometheus has the breach.
    const stall = sim.inject({ path: /create-snapshot$/, skip: 1, fault: { type: "stall" } });
    const unsubscribe = sim.on("call", () => {
      if (stall.hits === 0) return;
      unsubscribe();
      void prometheus.setSeries({ db_error_ratio: 0.5 }).then(() => stall.release());
    });
    configure({ image: "ubuntu:24.04" });
    const { output } = await runFailingUp(fixture, program);
    expect(output).to.include('the metric "error rate" is 0.5, above its max of 0.01');
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-2", "db-1", "db-2"]);
    expect(getRunningVolumeIds(fixture)).to.eql(originalBootIds);

    await prometheus.setSeries({ db_error_ratio: 0 });
    configure({ image: "ubuntu:22.04", excludedIndexes: "[1]", restart: "2027-01-07" });
    await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.eql(ROLLOUT_ORDER);
    expect(getSortedNames(sim.servers())).to.eql(["db-0-0", "db-2-0"]);
    expect(fixture.runningImages).to.eql([OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
  });
});
