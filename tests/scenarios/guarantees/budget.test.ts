import { expect } from "chai";
import { OLD_IMAGE_NAME } from "../../support/args";
import { expectConverged } from "../../support/assertions";
import { countHealthyReplicas, recordSamples } from "../../support/cloud";
import { createDeployedInProcessFixture, runRejected, runUp } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";
import { startCluster } from "../../support/kubernetes";

describe("The budget of a scale-in", () => {
  afterEach(closeFixtures);

  it("refuses to stop the only working replica while the remaining one reports VM-ERROR", async () => {
    const cluster = await startCluster();
    const namespace = await cluster.createNamespace();
    const fixture = await createDeployedInProcessFixture();
    const timestamp = new Date().toISOString();
    await cluster.setConfigMap(namespace, "states", {
      "db-0-state": "VM-ERROR",
      "db-0-timestamp": timestamp,
      "db-1-state": "VM-RUNNING",
      "db-1-timestamp": timestamp,
    });
    const args = { stateMap: { namespace, name: "states" }, kubernetes: { kubeconfig: cluster.kubeconfig } };
    expect(await runRejected(fixture, { ...args, replicas: 1 }, "up")).to.match(/db-0.*VM-ERROR/);
  });

  it("starts a remaining replica that is off before it stops the only working one", async () => {
    const fixture = await createDeployedInProcessFixture();
    fixture.sim.byHand("POST", `${fixture.getServer(0).path}/stop`);
    const stopSampling = recordSamples(fixture.sim, countHealthyReplicas);
    await runUp(fixture, { replicas: 1 });
    expect(Math.min(...stopSampling()), "healthy replicas").to.equal(1);
    expectConverged(fixture, [OLD_IMAGE_NAME]);
  });

  it("stops at most maxUnavailable replicas at a time", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    const { sim } = fixture;
    // A stop has to take time for two of them to overlap.
    sim.timeScale = 0.04;
    await runUp(fixture, { replicas: 1, updatePolicy: { maxUnavailable: 1 } });
    const stopEvents = sim.events.filter((event) => "path" in event && event.path.endsWith("/stop"));
    const oneStop = ["requestStarted", "requestDone"];
    expect(stopEvents.map(({ type }) => type)).to.deep.equal([...oneStop, ...oneStop]);
    expectConverged(fixture, [OLD_IMAGE_NAME]);
  });
});
