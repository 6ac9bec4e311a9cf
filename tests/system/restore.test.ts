import { expect } from "chai";
import { getIds } from "../support/cloud";
import { runUp } from "../support/commands";
import { closeClusters, NEW_IMAGE } from "./support/cluster";
import { deployPatroni } from "./support/patroni";

describe("a restore of the Patroni example", () => {
  afterEach(closeClusters);

  it("brings back the rows that were deleted after an update's snapshot, on every replica", async () => {
    const cluster = await deployPatroni();
    const { fixture, program } = cluster;
    const { sim, stack } = fixture;
    await cluster.runSql("INSERT INTO writes SELECT generate_series(1, 1000)");
    stack.config.image = NEW_IMAGE;
    await runUp(fixture, program);
    const snapshots = sim.snapshots();
    expect(snapshots).to.have.length(3);
    await cluster.runSql("DELETE FROM writes");

    Object.assign(stack.config, { stopped: "true", scope: "restored", restoreFrom: snapshots[2].name });
    await runUp(fixture, program);
    stack.config.stopped = undefined;
    await runUp(fixture, program);

    for (const address of cluster.addresses) {
      const rows = await cluster.runSql("SELECT count(*) FROM writes", cluster.buildUrl(address));
      expect(rows, address).to.eql(["1000"]);
    }
    await cluster.runSql("INSERT INTO writes VALUES (1001)");
    const detachedVolumes = sim.volumes().filter(({ serverId }) => !serverId);
    expect(getIds(detachedVolumes)).to.have.members(snapshots.map(({ volumeId }) => volumeId));
  });
});
