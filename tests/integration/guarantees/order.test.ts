import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { parse, stringify } from "yaml";
import { NEW_IMAGE } from "../../support/args";
import { createDeployedFixture, runFailingUp, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { createIdentityConfigMap } from "../../support/identity-config-map";
import { type Cluster, startCluster } from "../../support/kubernetes";
import { preparePlanCommand, runStatusCommand } from "./commands";

/** Points KUBECONFIG at `cluster`, through a context with this cluster name and namespace. */
function setKubeconfig({ stack }: Fixture, cluster: Cluster, clusterName: string, namespace?: string): void {
  const kubeconfig = parse(cluster.kubeconfig);
  kubeconfig.clusters[0].name = clusterName;
  Object.assign(kubeconfig.contexts[0].context, { cluster: clusterName, namespace });
  stack.env.KUBECONFIG = join(stack.directory, "kubeconfig");
  writeFileSync(stack.env.KUBECONFIG, stringify(kubeconfig));
}

describe("Order", () => {
  afterEach(closeFixtures);

  it("has an unknown role when KUBECONFIG names a cluster without the ConfigMap that the set has read", async () => {
    const { cluster, namespace } = await createIdentityConfigMap("db-1");
    const fixture = await createFixture();
    const args = { identityConfigMap: { namespace } };
    setKubeconfig(fixture, cluster, "production");
    await runUp(fixture, args);
    await cluster.deleteConfigMap(namespace, "config-lease");
    setKubeconfig(fixture, cluster, "staging");

    const { output } = await runFailingUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(output).to.include(namespace).and.include("config-lease");
    expect(output).to.match(new RegExp(`staging|${RegExp.escape(new URL(cluster.url).host)}`));

    const { code, stdout } = await runStatusCommand(fixture, "--json");
    expect(JSON.parse(stdout).sets[0].replicas.map(({ role }) => role)).to.deep.equal(["UNKNOWN", "UNKNOWN"]);
    expect(code).to.equal(1);
  });

  it("refuses a scale-in when the namespace of the ConfigMap that the set has read is misspelt", async () => {
    const { args, namespace } = await createIdentityConfigMap("db-1");
    const fixture = await createDeployedFixture(args);
    const misspeltArgs = { ...args, replicas: 1, identityConfigMap: { namespace: `${namespace}x` } };

    const runPlanCommand = await preparePlanCommand(fixture, fixture.buildProgram(misspeltArgs));
    const { code, stdout } = await runPlanCommand("--max-action", "DELETE");
    expect(code, stdout).to.equal(1);
    const output = await runRejected(fixture, misspeltArgs, "up");
    expect(output).to.include(`${namespace}x`).and.include("config-lease");
  });

  it("names the context's namespace when only that one has the ConfigMap and no namespace is given", async () => {
    const cluster = await startCluster();
    const namespace = await cluster.createNamespace();
    await cluster.setConfigMap(namespace, "postgres-leader", { identity: "db-1" });
    const fixture = await createFixture();
    setKubeconfig(fixture, cluster, "production", namespace);
    const output = await runRejected(fixture, { identityConfigMap: { name: "postgres-leader" } }, "up");
    expect(output).to.include(namespace).and.include("postgres-leader");
  });
});
