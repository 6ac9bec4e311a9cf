import { expect } from "chai";
import { buildFixedIpArgs, DATA_VOLUME } from "../support/args";
import { expectDestroyed } from "../support/assertions";
import { countHealthyReplicas, getDataVolumes, getIds, getSortedNames, recordSamples } from "../support/cloud";
import {
  createDeployedInProcessFixture,
  expectNoOpUp,
  expectPreviewRejected,
  runDestroy,
  runPreviewAndUp,
  runUp,
} from "../support/commands";
import { closeFixtures } from "../support/fixture";

describe("excludedIndexes", () => {
  afterEach(closeFixtures);

  it("lets a replica in the middle leave, and return to its data volume", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3, ...DATA_VOLUME });
    const volumeIds = getIds(getDataVolumes(fixture, 1));
    const args = { replicas: 2, excludedIndexes: [1], ...DATA_VOLUME };
    const { outputs } = await runPreviewAndUp(fixture, args);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(getSortedNames(fixture.sim.servers())).to.deep.equal(["db-0-0", "db-2-0"]);
    expect(outputs.replicas.map(({ index }) => index)).to.deep.equal([0, 2]);
    await expectNoOpUp(fixture, args);

    await runUp(fixture, { replicas: 3, ...DATA_VOLUME });
    expect(getIds(getDataVolumes(fixture, 1))).to.deep.equal(volumeIds);
  });

  it("adds the next index before the excluded one stops, if the count stays", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    const getHealthyCounts = recordSamples(fixture.sim, countHealthyReplicas);
    await runUp(fixture, { replicas: 3, excludedIndexes: [1, 7] });
    expect(Math.min(...getHealthyCounts())).to.equal(3);
    expect(getSortedNames(fixture.sim.servers())).to.deep.equal(["db-0-0", "db-2-0", "db-3-0"]);
    await runDestroy(fixture);
    expectDestroyed(fixture);
  });

  it("refuses to drop ACTIVE, to shrink a protected set, or to leave an index without its address", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    const args = { replicas: 3, excludedIndexes: [1] };
    await expectPreviewRejected(fixture, { ...args, activeReplica: 1 }, "activeReplica", "without excludedIndexes");
    await expectPreviewRejected(fixture, fixture.buildProgram(args, { protect: true }), "the set is protected");
    await expectPreviewRejected(fixture, { ...args, ...buildFixedIpArgs(fixture, 3) }, "nics[0].ips");
  });
});

describe("restart on the set", () => {
  afterEach(closeFixtures);

  it("reboots every replica once for each new value, ACTIVE last", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3, restart: "a" });
    const override = { replicaOverrides: { 1: { restart: "x" } } };
    await runPreviewAndUp(fixture, { replicas: 3, restart: "b", ...override });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-0"]);
    for (const args of [
      { replicas: 4, restart: "b" },
      { replicas: 4, ...override },
    ]) {
      await runUp(fixture, args);
      expect(fixture.downtimeOrder).to.deep.equal([]);
    }
  });
});
