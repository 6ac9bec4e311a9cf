import { expect } from "chai";
import { closeClusters } from "./support/cluster";
import { deployPatroni } from "./support/patroni";
import { startPooler } from "./support/pooler";
import { expectSafeRollout } from "./support/rollout-tests";

describe("the Patroni example behind its PgBouncer", () => {
  afterEach(closeClusters);

  it("fails no write during the rollout of a new image", async () => {
    const cluster = await startPooler(await deployPatroni());
    const { errors } = await expectSafeRollout(cluster, await cluster.startWriter());
    expect(errors).to.eql([]);
  });
});
