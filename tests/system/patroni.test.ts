import { closeClusters } from "./support/cluster";
import { deployPatroni } from "./support/patroni";
import {
  testBrokenImage,
  testFailoverDuringRollout,
  testKillDuringSwitchover,
  testNewImage,
} from "./support/rollout-tests";

describe("the Patroni example, on real Patroni and PostgreSQL", () => {
  afterEach(closeClusters);

  it("loses no acknowledged write to a new image, even with asynchronous replication", async () => {
    await testNewImage(await deployPatroni("async"));
  });

  it("rolls back an image that cannot replicate at the first replica, with no failed write", async () => {
    await testBrokenImage(await deployPatroni());
  });

  it("loses no write when pulumi is killed in the switchover, in synchronous_mode", async () => {
    await testKillDuringSwitchover(await deployPatroni("sync"));
  });

  it("loses no write to a failover during the rollout", async () => {
    await testFailoverDuringRollout(await deployPatroni());
  });
});
