import { expect } from "chai";
import { BAD_IMAGE, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { createDeployedInProcessFixture, runUp } from "../support/commands";
import { closeFixtures } from "../support/fixture";
import { startCluster } from "../support/kubernetes";
import { expectFailure } from "../support/stack";

function getCanaryIndexes({ replicas }: any): number[] {
  return replicas.filter(({ canary }: any) => canary).map(({ index }: any) => index);
}

describe("a canary", () => {
  afterEach(closeFixtures);

  it("is selected among PASSIVE replicas, survives a role change, does not spread to a rebuilt replica, and can be aborted", async () => {
    const cluster = await startCluster();
    const namespace = await cluster.createNamespace();
    const setActiveReplica = (identity: string) => cluster.setConfigMap(namespace, "config-lease", { identity });
    const args = { replicas: 3, identityConfigMap: { namespace }, kubernetes: { kubeconfig: cluster.kubeconfigFile } };
    const fixture = await createDeployedInProcessFixture(args);
    const canary = { replicas: 1, ...NEW_IMAGE, server: { ram: 2048 } };
    const getRamSizes = () => [0, 1, 2].map((index) => fixture.getServer(index).properties.ram);

    await setActiveReplica("");
    expect(expectFailure(await fixture.stack.preview(fixture.buildProgram({ ...args, canary }))).output).to.include(
      "a canary has to be PASSIVE",
    );

    await setActiveReplica("db-2");
    const started = await runUp(fixture, { ...args, canary });
    expect(started.output).to.include("1. db-1 (PASSIVE): canary, new boot volume (ubuntu:22.04 → ubuntu:24.04)");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(getRamSizes()).to.deep.equal([4096, 2048, 4096]);
    expect(started.outputs.isUpdated).to.equal(true);

    await setActiveReplica("db-1");
    const replicaOverrides = { 2: { rebuild: "once" } };
    const rebuilt = await runUp(fixture, { ...args, canary, replicaOverrides });
    expect(rebuilt.output).to.include("Canary: db-1.");
    expect(getCanaryIndexes(rebuilt.outputs)).to.deep.equal([1]);
    expect(fixture.downtimeOrder).to.deep.equal(["db-2"]);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);

    const aborted = await runUp(fixture, { ...args, replicaOverrides });
    expect(aborted.output).to.include("No longer a canary, and returning to the set's settings: db-1.");
    expect(getCanaryIndexes(aborted.outputs)).to.deep.equal([]);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(getRamSizes()).to.deep.equal([4096, 4096, 4096]);
    expect(fixture.sim.volumes()).to.have.length(3);
  });

  it("grows by a percentage that rounds up, and is promoted without another reboot", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 4 });
    const overrides = { ...NEW_IMAGE, server: { cores: 4 } };
    await runUp(fixture, { replicas: 4, canary: { replicas: "10%", ...overrides } });
    expect(fixture.downtimeOrder).to.deep.equal(["db-3"]);
    await runUp(fixture, { replicas: 4, canary: { replicas: "30%", ...overrides } });
    expect(fixture.downtimeOrder).to.deep.equal(["db-2"]);

    const canaries = [fixture.getServer(2), fixture.getServer(3)];
    const { output } = await runUp(fixture, { replicas: 4, ...overrides });
    expect(output).to.include("No longer a canary, and already on the set's settings: db-2, db-3.");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect([fixture.getServer(2), fixture.getServer(3)]).to.deep.equal(canaries);
    expect(fixture.runningImages).to.deep.equal(Array(4).fill(NEW_IMAGE_NAME));
  });

  it("that fails is the only one rolled back, and aborting it then reboots nothing", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    const { output } = expectFailure(
      await fixture.stack.up(fixture.buildProgram({ replicas: 3, canary: { replicas: 2, ...BAD_IMAGE } })),
    );
    expect(output).to.include("db-1 did not become ready");
    expect([...new Set(fixture.downtimeOrder)]).to.deep.equal(["db-1"]);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME]);

    const { outputs } = await runUp(fixture, { replicas: 3 });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(fixture.sim.volumes()).to.have.length(3);
    expect(outputs).to.include({ isStable: true, isUpdated: true });
  });
});
