import { expect } from "chai";
import { BAD_IMAGE, DATA_VOLUME, SWAPPED_ZONES } from "../support/args";
import { getDataVolumes, getIds } from "../support/cloud";
import {
  createDeployedInProcessFixture,
  expectNoOpUp,
  expectPreviewRejected,
  runDestroy,
  runFailingUp,
  runPreviewAndUp,
  runUp,
} from "../support/commands";
import { setFakeTime } from "../support/fake-clock";
import { closeFixtures } from "../support/fixture";

function buildRestore(restoreFrom: string, index = 1, override: object = {}) {
  return { ...DATA_VOLUME, replicaOverrides: { [index]: { dataVolumes: { pgdata: { restoreFrom } }, ...override } } };
}

async function createFixtureWithSnapshots(args: object = DATA_VOLUME) {
  const fixture = await createDeployedInProcessFixture(args);
  const [mondayId, tuesdayId] = ["monday", "tuesday"].map((name) => fixture.sim.addSnapshot({ name, size: 10 }));
  return { fixture, mondayId, tuesdayId, originalId: getDataVolumes(fixture, 1)[0].id };
}

describe("restoreFrom", () => {
  afterEach(closeFixtures);

  it("gives one replica a new volume for each new snapshot, and retains the old ones", async () => {
    const { fixture, mondayId, tuesdayId, originalId } = await createFixtureWithSnapshots();
    const { output, outputs } = await runPreviewAndUp(fixture, buildRestore("monday"));
    expect(output).to.include("restore data volume pgdata from monday");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(getDataVolumes(fixture, 1).map(({ snapshotId }) => snapshotId)).to.deep.equal([mondayId]);
    expect(getIds(outputs.keptVolumes)).to.deep.equal([originalId]);
    await expectNoOpUp(fixture, buildRestore("monday"));

    for (const args of [buildRestore(mondayId), DATA_VOLUME]) {
      await runUp(fixture, args);
      expect(fixture.sim.writes).to.deep.equal([]);
    }
    await runUp(fixture, buildRestore(tuesdayId));
    const last = await runUp(fixture, buildRestore("monday"));
    expect(getDataVolumes(fixture, 1).map(({ snapshotId }) => snapshotId)).to.deep.equal([mondayId]);
    expect(last.outputs.keptVolumes).to.have.length(3);
  });

  for (const [title, args] of [
    ["the same server", {}],
    ["a new server", SWAPPED_ZONES],
  ] as const) {
    it(`returns to the old volume if the guest fails on ${title}, and restores again in the next run`, async () => {
      const { fixture, mondayId, originalId } = await createFixtureWithSnapshots();
      await runFailingUp(fixture, { ...buildRestore("monday", 1, BAD_IMAGE), ...args });
      const running = fixture.sim.servers().filter(({ up }) => up);
      expect(getIds(running.flatMap(({ volumes }) => volumes)))
        .to.include(originalId)
        .and.have.length(4);
      const usedIds = getIds(fixture.sim.volumes());

      await runUp(fixture, { ...buildRestore("monday"), ...args });
      const [restored] = getDataVolumes(fixture, 1);
      expect(restored.snapshotId).to.equal(mondayId);
      expect(usedIds).to.not.include(restored.id);
    });
  }

  it("is reverted by autoRollback", async () => {
    const { fixture, originalId } = await createFixtureWithSnapshots();
    const { replicaOverrides } = buildRestore("monday");
    await runFailingUp(fixture, {
      ...DATA_VOLUME,
      replicaOverrides: { ...replicaOverrides, 0: BAD_IMAGE },
      updatePolicy: { autoRollback: true },
    });
    await runUp(fixture, { ...DATA_VOLUME, replicas: 1 });
    await runUp(fixture, DATA_VOLUME);
    expect(getIds(getDataVolumes(fixture, 1))).to.deep.equal([originalId]);
  });

  it("gives a replica that returns to the set its restored volume", async () => {
    const { fixture } = await createFixtureWithSnapshots();
    await runUp(fixture, buildRestore("monday"));
    const restoredIds = getIds(getDataVolumes(fixture, 1));
    await runUp(fixture, { ...DATA_VOLUME, replicas: 1 });
    await runUp(fixture, DATA_VOLUME);
    expect(getIds(getDataVolumes(fixture, 1))).to.deep.equal(restoredIds);
  });

  it("creates a new replica from the snapshot, with one boot", async () => {
    const { fixture, mondayId } = await createFixtureWithSnapshots();
    await runUp(fixture, { ...buildRestore("monday", 2), replicas: 3 });
    expect(getDataVolumes(fixture, 2)[0].snapshotId).to.equal(mondayId);
    expect(fixture.getServer(2).boots).to.equal(1);
  });

  it("never takes the old volume for a restored one that was deleted", async () => {
    const { fixture } = await createFixtureWithSnapshots();
    await runUp(fixture, buildRestore("monday"));
    fixture.sim.byHand("DELETE", getDataVolumes(fixture, 1)[0].path);
    for (const args of [DATA_VOLUME, buildRestore("monday")])
      await expectPreviewRejected(fixture, args, "replaceLostVolumes");
  });

  it("retains the old volume at destroy, whatever the deleteRule", async () => {
    const dataVolumes = [{ ...DATA_VOLUME.dataVolumes[0], deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }];
    const { fixture, originalId } = await createFixtureWithSnapshots({ dataVolumes });
    await runUp(fixture, { ...buildRestore("monday"), dataVolumes });
    await runDestroy(fixture);
    expect(getIds(fixture.sim.volumes())).to.deep.equal([originalId]);
  });

  it("creates the volume ahead of a maintenance window, and attaches it only in that", async () => {
    const { fixture, originalId } = await createFixtureWithSnapshots();
    const args = {
      ...buildRestore("monday"),
      updatePolicy: { maintenanceWindows: [{ start: "02:00", durationMinutes: 30 }] },
    };
    setFakeTime("2040-01-08T12:00Z");
    expect((await runUp(fixture, args)).output).to.include("create data volume pgdata from monday");
    expect(getIds(getDataVolumes(fixture, 1))).to.deep.equal([originalId]);
    await expectNoOpUp(fixture, args);
    const volumeIds = getIds(fixture.sim.volumes());

    setFakeTime("2040-01-09T02:00Z");
    await runUp(fixture, args);
    expect(getDataVolumes(fixture, 1)[0].id).to.not.equal(originalId);
    expect(getIds(fixture.sim.volumes())).to.deep.equal(volumeIds);
  });

  it("refuses a snapshot that is unknown, too large or failed, and a volume that the set lacks", async () => {
    const { fixture, tuesdayId } = await createFixtureWithSnapshots();
    fixture.sim.addSnapshot({ name: "large", size: 50 });
    fixture.sim.failSnapshot(tuesdayId);
    const path = "replicaOverrides[1].dataVolumes.pgdata";
    await expectPreviewRejected(fixture, buildRestore("sunday"), `${path}.restoreFrom`);
    await expectPreviewRejected(fixture, buildRestore("large"), "dataVolumes[0].size", "at least 50 GB");
    await expectPreviewRejected(fixture, buildRestore("tuesday"), `${path}.restoreFrom`, "is failed");
    await expectPreviewRejected(
      fixture,
      { ...buildRestore("monday"), dataVolumes: [] },
      path,
      "a name from dataVolumes",
    );
  });
});
