import { closeClusters } from "./support/cluster";
import { deployEtcd } from "./support/etcd";
import {
  testBrokenImage,
  testFailoverDuringRollout,
  testKillDuringSwitchover,
  testNewImage,
} from "./support/rollout-tests";

describe("the etcd example, on real etcd", () => {
  afterEach(closeClusters);

  it("loses no acknowledged write to a new image", async () => {
    await testNewImage(await deployEtcd());
  });

  it("rolls back an image that cannot replicate at the first replica, with no failed write", async () => {
    await testBrokenImage(await deployEtcd());
  });

  it("loses no write when pulumi is killed in the switchover", async () => {
    await testKillDuringSwitchover(await deployEtcd());
  });

  it("loses no write to a failover during the rollout", async () => {
    await testFailoverDuringRollout(await deployEtcd());
  });
});
