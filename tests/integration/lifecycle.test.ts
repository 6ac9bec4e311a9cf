import { expect } from "chai";
import { DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { expectConverged, expectDestroyed } from "../support/assertions";
import { getDataVolumeIds } from "../support/cloud";
import { expectNoOpUp, runDestroy, runPreviewAndUp, runRefresh, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";

describe("a set on the real engine", () => {
  afterEach(closeFixtures);

  it("is previewed, created, refreshed, updated, scaled in and destroyed", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const nics = [
      { name: "data", lan: 2, firewallRules: [OPEN_PORT] },
      { name: "front", lan: "public" },
    ];
    const bootVolume = { userData: "#cloud-config\nruncmd: [one]\n", imagePassword: "Passw0rdPassw0rd" };
    // ACTIVE is the middle replica, so that no order by index can pass.
    const args = { replicas: 3, activeReplica: 1, nics, bootVolume, ...DATA_VOLUME };

    const { outputs } = await runPreviewAndUp(fixture, args);
    const countResources = (type: string) =>
      stack.resources().filter((resource) => resource.type.endsWith(`:${type}`)).length;
    const types = ["ServerSet", "Plan", "Server", "BootVolume", "Nic", "DataVolume", "Rollout"];
    expect(types.map(countResources)).to.deep.equal([1, 1, 3, 3, 6, 3, 1]);
    expect(outputs.active).to.include({ serverId: fixture.getServer(1).id, role: "ACTIVE", status: "READY" });

    await runRefresh(fixture, { expectNoChanges: true });
    expect((await expectNoOpUp(fixture, args)).outputs).to.deep.equal(outputs);

    const updated = { ...args, bootVolume: { ...bootVolume, ...NEW_IMAGE.bootVolume } };
    const { output } = await runPreviewAndUp(fixture, updated);
    expect(fixture.downtimeOrder).to.deep.equal(["db-0", "db-2", "db-1"]);
    expect(output).to.match(/db-0: ready.*db-2: ready.*db-1: ready/s);
    expectConverged(fixture, Array(3).fill(NEW_IMAGE_NAME), { dataVolumeCount: 3 });

    const dataVolumeIds = getDataVolumeIds(fixture);
    await runUp(fixture, { ...updated, replicas: 2 });
    expect([fixture.downtimeOrder, sim.servers().length]).to.deep.equal([["db-2"], 2]);

    await runDestroy(fixture);
    expectDestroyed(fixture, dataVolumeIds);
  });
});
