import { expect } from "chai";
import { DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME } from "../../support/args";
import { expectDestroyed } from "../../support/assertions";
import { getDataVolumeIds } from "../../support/cloud";
import { createDeployedInProcessFixture, runDestroy, runRejected, runUp } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";

describe("Deletion", () => {
  afterEach(closeFixtures);

  it("refuses a new boot volume whose user data would reformat a data volume, unless that is allowed", async () => {
    const userData = "#cloud-config\nfs_setup: [{ device: /dev/vdb, filesystem: ext4, partition: none }]\n";
    const args = { replicas: 1, ...DATA_VOLUME, bootVolume: { userData } };
    const fixture = await createDeployedInProcessFixture(args);
    const newImageArgs = { ...args, bootVolume: { userData, ...NEW_IMAGE.bootVolume } };
    expect(await runRejected(fixture, newImageArgs, "up"))
      .to.include("fs_setup")
      .and.include("allowDataVolumeFormat")
      .and.match(/partition\W+auto/);
    await runUp(fixture, { ...newImageArgs, allowDataVolumeFormat: true });
    expect(fixture.runningImages).to.deep.equal([NEW_IMAGE_NAME]);
  });

  it("applies a changed deleteRule to later removals only", async () => {
    const fixture = await createDeployedInProcessFixture(DATA_VOLUME);
    const volumeIds = getDataVolumeIds(fixture);
    await runUp(fixture, { replicas: 1, ...DATA_VOLUME });
    const dataVolumes = [{ ...DATA_VOLUME.dataVolumes[0], deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }];
    await runUp(fixture, { replicas: 1, dataVolumes });
    expect(getDataVolumeIds(fixture)).to.deep.equal(volumeIds);
    await runDestroy(fixture);
    expectDestroyed(fixture, [volumeIds[1]]);
  });
});
