import { expect } from "chai";
import { parse } from "yaml";
import { KubernetesCluster } from "../../../index";
import { SSH_KEY } from "../../support/args";
import { loadExample } from "../../support/examples";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { startCluster } from "../../support/kubernetes";
import { expectFailure, expectSuccess } from "../../support/stack";
import { waitUntil } from "../../support/wait";

const buildClusterProgram = (args: any) => () => {
  const { id, runningVersion, nodePoolIds } = new KubernetesCluster("control", args);
  return { id, runningVersion, nodePoolIds };
};

function buildPool({ datacenterId }: Fixture, name: string, overrides = {}) {
  return { name, datacenterId, nodeCount: 2, coresCount: 2, ramSize: 4096, storageSize: 100, ...overrides };
}

function listItems({ sim }: Fixture, path: string): any[] {
  return sim.byHand<any>("GET", `${path}?depth=1`).items.map(({ id, properties }) => ({ id, ...properties }));
}

describe("A KubernetesCluster", () => {
  afterEach(closeFixtures);

  it("gives the example's set the kubeconfig from which it reads who is ACTIVE, and keeps that secret", async () => {
    const real = await startCluster();
    const namespace = await real.createNamespace();
    await real.setConfigMap(namespace, "db-lease", { identity: "db-1" });
    const fixture = await createFixture({ guests: { ports: [22] } });
    const { sim, stack, datacenterId } = fixture;
    sim.setKubeconfig(real.kubeconfig);
    stack.config = { datacenterId, sshKey: SSH_KEY, namespace, apiClients: '["127.0.0.0/8"]' };

    const created = expectSuccess(await stack.up(loadExample("kubernetes-cluster"), { skipPreview: false }));
    expect(created.outputs.kubeconfig).to.equal(real.kubeconfig);
    expect(created.outputs.active.hostname).to.equal("db-1");
    expect(listItems(fixture, "/k8s")[0]).to.deep.include({
      name: "control",
      k8sVersion: "1.33.4",
      maintenanceWindow: { dayOfTheWeek: "Sunday", time: "03:00:00Z" },
      apiSubnetAllowList: ["127.0.0.0/8"],
    });

    stack.config.image = "ubuntu:22.04";
    const rolled = expectSuccess(await stack.up(loadExample("kubernetes-cluster"), { refresh: true, diff: true }));
    expect(fixture.downtimeOrder).to.deep.equal(["db-0", "db-1"]);
    const { token } = parse(real.kubeconfig).users[0].user;
    expect(stack.stateText() + created.output + rolled.output).to.not.include(token);

    expectSuccess(await stack.destroy());
    expect([...listItems(fixture, "/k8s"), ...sim.servers()]).to.deep.equal([]);
  });

  it("takes patches and autoscaling for no drift, upgrades the control plane first, and preserves unmanaged settings", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const scaling = buildPool(fixture, "a", {
      autoScaling: { minNodeCount: 1, maxNodeCount: 5 },
      labels: { tier: "web" },
    });
    const args = {
      k8sVersion: "1.32.6",
      apiSubnetAllowList: ["127.0.0.1"],
      nodePools: [scaling, buildPool(fixture, "b")],
    };
    const { outputs } = expectSuccess(await stack.up(buildClusterProgram(args)));
    const path = `/k8s/${outputs.id}`;
    const getPools = () =>
      Object.fromEntries(listItems(fixture, `${path}/nodepools`).map((found) => [found.name, found]));

    expect(sim.upgradeKubernetesPatch(outputs.id)).to.equal("1.32.7");
    const properties = { nodeCount: 4, labels: { tier: "web", team: "ops" } };
    sim.byHand("PUT", `${path}/nodepools/${outputs.nodePoolIds.a}`, { properties });
    const s3Buckets = [{ name: "audit" }];
    sim.byHand("PUT", path, { properties: { name: "control", apiSubnetAllowList: ["127.0.0.1/32"], s3Buckets } });
    sim.clearRecord();
    const unchanged = expectSuccess(await stack.up(buildClusterProgram(args), { refresh: true }));
    expect(unchanged.changes).to.have.all.keys("same");
    expect(unchanged.outputs.runningVersion).to.equal("1.32.7");
    expect(sim.writes).to.deep.equal([]);

    sim.byHand("PUT", path, { properties: { name: "control", s3Buckets } });
    const nodePools = [{ ...scaling, labels: {}, lans: ["2"] }, buildPool(fixture, "c")];
    const upgraded = expectSuccess(await stack.up(buildClusterProgram({ ...args, k8sVersion: "1.33", nodePools })));
    expect(upgraded.output)
      .to.include("apiSubnetAllowList any address → 127.0.0.1")
      .and.include("which rebuilds its nodes");
    expect(sim.writes[0]).to.include({ method: "PUT", path });
    expect(sim.writes.at(-1)).to.include({ method: "DELETE", path: `${path}/nodepools/${outputs.nodePoolIds.b}` });
    expect(listItems(fixture, "/k8s")[0]).to.deep.include({ k8sVersion: "1.33.4", s3Buckets });
    expect(getPools()).to.have.all.keys("a", "c");
    expect(getPools().a).to.deep.include({ k8sVersion: "1.33.4", nodeCount: 4, labels: { team: "ops" } });
    expect(getPools().a.lans.map(({ id }) => id)).to.deep.equal([2]);

    const bigger = [buildPool(fixture, "a", { ramSize: 8192 })];
    const refused = expectFailure(
      await stack.preview(buildClusterProgram({ ...args, k8sVersion: "1.33", nodePools: bigger })),
    );
    expect(refused.output).to.include("nodePools[0].ramSize: is 4096 in IONOS");

    const unmanagedPool = { ...buildPool(fixture, "unmanaged"), availabilityZone: "AUTO", storageType: "SSD" };
    sim.byHand("POST", `${path}/nodepools`, { properties: unmanagedPool });
    expect(expectFailure(await stack.destroy()).output).to.include("unmanaged node pools: unmanaged");
    expect(getPools()).to.have.all.keys("a", "c", "unmanaged");
  });

  it("preserves a node pool's taints in an update, and refuses in preview to disable its autoscaling", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const withPool = (overrides: object) => buildClusterProgram({ nodePools: [buildPool(fixture, "a", overrides)] });
    const { outputs } = expectSuccess(await stack.up(withPool({})));
    const poolsPath = `/k8s/${outputs.id}/nodepools`;
    const taints = [{ key: "dedicated", value: "db", effect: "NoSchedule" }];
    sim.byHand("PUT", `${poolsPath}/${outputs.nodePoolIds.a}`, { properties: { nodeCount: 2, taints } });

    const autoScaling = { minNodeCount: 1, maxNodeCount: 5 };
    expectSuccess(await stack.up(withPool({ autoScaling })));
    expect(listItems(fixture, poolsPath)[0]).to.deep.include({ name: "a", taints, autoScaling });

    const { output } = expectFailure(await stack.preview(withPool({})));
    expect(output).to.include("nodePools[0].autoScaling").and.include("set minNodeCount and maxNodeCount to 2");
  });

  it("creates no second cluster or pool after a kill or a lost reply", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const program = buildClusterProgram({ nodePools: [buildPool(fixture, "a")] });
    const hang = sim.inject({ method: "POST", path: /^\/k8s$/, fault: { type: "hang", accept: true } });
    const run = await stack.startUp(program);
    await waitUntil("the POST", () => hang.hits > 0);
    run.kill("SIGKILL");
    await run.result;
    await stack.cancel();

    sim.inject({ method: "POST", path: /nodepools$/, fault: { type: "status", status: 504, accept: true } });
    const { outputs } = expectSuccess(await stack.up(program));
    expect(listItems(fixture, "/k8s").map(({ id, name }) => [id, name])).to.deep.equal([[outputs.id, "control"]]);
    expect(listItems(fixture, `/k8s/${outputs.id}/nodepools`)).to.have.length(1);
  });

  it("keeps a cluster that it stopped waiting for in the state, and refuses a name that is taken", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const unmanagedId = sim.byHand("POST", "/k8s", { properties: { name: "control" } }).id;
    expect(expectFailure(await stack.up(buildClusterProgram({}))).output).to.include(
      `already has a cluster named control (${unmanagedId})`,
    );

    const stall = sim.inject({ method: "POST", path: /^\/k8s$/, fault: { type: "stall" } });
    const slow = expectFailure(await stack.up(buildClusterProgram({ name: "mine", timeouts: { createSeconds: 0.1 } })));
    expect(slow.output).to.include("raise timeouts.createSeconds");
    stall.release();
    await sim.idle();
    expectSuccess(await stack.refresh());
    expect(stack.stateText()).to.not.include("simulated-");

    expectSuccess(await stack.destroy());
    expect(listItems(fixture, "/k8s").map(({ id }) => id)).to.deep.equal([unmanagedId]);
  });
});
