import { expect } from "chai";
import { BAD_IMAGE, NEW_IMAGE } from "../support/args";
import { expectDestroyed } from "../support/assertions";
import { getIds, getRunningVolumeIds, VOLUMES_PATH } from "../support/cloud";
import {
  createDeployedInProcessFixture,
  expectNoOpUp,
  runDestroy,
  runFailingUp,
  runPreviewAndUp,
  runUp,
} from "../support/commands";
import { closeFixtures } from "../support/fixture";

const OTHER_USER_DATA = { bootVolume: { userData: "#cloud-config\nruncmd: [date]\n" } };

describe("updatePolicy.revisionHistoryLimit", () => {
  afterEach(closeFixtures);

  for (const updateStrategy of ["createBeforeDestroyBootVolume", "createAllBeforeDestroy"]) {
    it(`swaps the retained boot volumes back on a revert, with ${updateStrategy}`, async () => {
      const args = { updateStrategy, updatePolicy: { revisionHistoryLimit: 1 } };
      const fixture = await createDeployedInProcessFixture(args);
      const { sim } = fixture;
      const originalIds = getRunningVolumeIds(fixture);

      const { output } = await runPreviewAndUp(fixture, { ...args, ...NEW_IMAGE });
      expect(output).to.include("retain the old boot volume").and.not.include("contents are lost");
      expect(sim.servers().map(({ volumes }) => volumes.length)).to.deep.equal([1, 1]);
      const volumeIds = getIds(sim.volumes());
      expect(volumeIds).to.have.length(4);
      await expectNoOpUp(fixture, { ...args, ...NEW_IMAGE });

      const revert = await runPreviewAndUp(fixture, args);
      expect(revert.output).to.include("retained boot volume (ubuntu:24.04 → ubuntu:22.04)");
      expect(getRunningVolumeIds(fixture)).to.have.members(originalIds);
      expect(sim.writes.filter(({ path }) => VOLUMES_PATH.test(path))).to.deep.equal([]);
      expect(getIds(sim.volumes())).to.have.members(volumeIds);
      await expectNoOpUp(fixture, args);
    });
  }

  it("retains the most recently used, and names the one that it deletes", async () => {
    const args = { replicas: 1, updatePolicy: { revisionHistoryLimit: 1 } };
    const fixture = await createDeployedInProcessFixture(args);
    const [originalId] = getRunningVolumeIds(fixture);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    await runUp(fixture, args);

    const { output } = await runUp(fixture, { ...args, ...OTHER_USER_DATA });
    expect(output).to.match(/retained boot volume db-0-boot-\w+b0v1r.* is deleted/);
    expect(getIds(fixture.sim.volumes())).to.have.members([originalId, ...getRunningVolumeIds(fixture)]);
  });

  it("retains no volume whose guest failed, and gives a rebuild a new one", async () => {
    const args = { replicas: 1, updatePolicy: { revisionHistoryLimit: 2 } };
    const fixture = await createDeployedInProcessFixture(args);
    await runFailingUp(fixture, { ...args, ...BAD_IMAGE });
    await runUp(fixture, args);
    expect(fixture.sim.volumes()).to.have.length(1);

    for (const rebuild of ["a", "b"]) await runUp(fixture, { ...args, replicaOverrides: { 0: { rebuild } } });
    expect(fixture.sim.volumes()).to.have.length(3);
  });

  it("deletes them when the limit is lowered, at scale-in and at destroy", async () => {
    const args = { replicas: 3, updatePolicy: { revisionHistoryLimit: 2 } };
    const fixture = await createDeployedInProcessFixture(args);
    await runUp(fixture, { ...args, ...OTHER_USER_DATA });
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.sim.volumes()).to.have.length(9);

    await runUp(fixture, { ...args, ...NEW_IMAGE, replicas: 2 });
    expect(fixture.sim.volumes()).to.have.length(6);
    await runUp(fixture, { ...NEW_IMAGE, updatePolicy: { revisionHistoryLimit: 1 } });
    expect(fixture.sim.volumes()).to.have.length(4);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    await runDestroy(fixture);
    expectDestroyed(fixture);
  });
});
