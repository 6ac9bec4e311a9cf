import { expect } from "chai";
import { LONG_READY_TIMEOUT } from "../support/args";
import { startUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { type Cluster, startCluster } from "../support/kubernetes";
import { expectFailure, expectSuccess } from "../support/stack";

describe("a state map", () => {
  let cluster: Cluster;
  let fixture: InProcessFixture;
  let namespace: string;
  let data: Record<string, string>;
  const writeReport = (name: string, state: string, at = new Date(Date.now() + 1000)) =>
    cluster.setConfigMap(
      namespace,
      "state",
      Object.assign(data, { [`${name}-state`]: state, [`${name}-timestamp`]: at.toISOString() }),
    );
  const buildProgram = (image: string) =>
    fixture.buildProgram({
      bootVolume: { image },
      healthCheck: undefined,
      stateMap: { name: "state", namespace },
      kubernetes: { kubeconfig: cluster.kubeconfigFile },
      ...LONG_READY_TIMEOUT,
    });
  const formatStaleMessage = (name: string) =>
    `${name}: the state map ${namespace}/state has no report with a timestamp after its boot`;
  beforeEach(async () => {
    cluster = await startCluster();
    data = {};
    namespace = await cluster.createNamespace();
    fixture = createInProcessFixture();
  });
  afterEach(closeFixtures);

  async function createReadySet() {
    const run = await startUp(fixture, buildProgram("ubuntu:22.04"));
    await waitDuringRun(run, () => fixture.sim.servers().filter(({ up }) => up).length === 2);
    for (const name of ["db-0-0", "db-1"]) await writeReport(name, "VM-RUNNING");
    expectSuccess(await run.result);
  }

  it("is awaited at creation, by server name or hostname", async () => {
    const run = await startUp(fixture, buildProgram("ubuntu:22.04"));
    await run.waitForOutput(`db-1: the state map ${namespace}/state does not exist`);
    await waitDuringRun(run, () => fixture.sim.servers().filter(({ up }) => up).length === 2);
    await writeReport("db-0-0", "VM-RUNNING");
    await writeReport("db-1", "VM-RUNNING");
    expect(expectSuccess(await run.result).outputs.isStable).to.equal(true);
  });

  it("accepts an old report of a replica that has run since, but not of one that has just rebooted", async () => {
    await createReadySet();
    for (const name of ["db-0-0", "db-1"]) await writeReport(name, "VM-RUNNING", new Date(Date.now() - 86_400_000));
    const run = await startUp(fixture, buildProgram("ubuntu:24.04"));
    await run.waitForOutput(formatStaleMessage("db-1"));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    await writeReport("db-1", "VM-RUNNING");
    await run.waitForOutput(formatStaleMessage("db-0"));
    await writeReport("db-0-0", "VM-RUNNING");
    expectSuccess(await run.result);
    expect(fixture.runningImages).to.deep.equal(["ubuntu-24.04", "ubuntu-24.04"]);
  });

  it("stops the rollout on VM-ERROR, and the replica is rolled back", async () => {
    await createReadySet();
    const run = await startUp(fixture, buildProgram("ubuntu:24.04"));
    await run.waitForOutput(formatStaleMessage("db-1"));
    await writeReport("db-1", "VM-ERROR");
    await waitDuringRun(run, () => fixture.downtimeOrder.length === 2 && fixture.getServer(1).up);
    await writeReport("db-1", "VM-RUNNING", new Date(Date.now() + 2000));
    expect(expectFailure(await run.result).output).to.include("db-1 did not become ready: it reports VM-ERROR");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-1"]);
    expect(fixture.runningImages).to.deep.equal(["ubuntu-22.04", "ubuntu-22.04"]);
  });
});
