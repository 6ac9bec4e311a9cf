import { join } from "node:path";
import * as k8s from "@pulumi/kubernetes";
import { expect } from "chai";
import { ServerSet } from "../../index";
import { buildSetArgs, NEW_IMAGE } from "../support/args";
import { expectPreviewRejected, runDestroy, runPreview, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";
import { type Cluster, startCluster } from "../support/kubernetes";

describe("the cluster of an identity ConfigMap", () => {
  let cluster: Cluster;
  let namespace: string;
  beforeEach(async () => {
    cluster = await startCluster();
    namespace = await cluster.createNamespace();
  });
  afterEach(closeFixtures);

  it("comes from KUBECONFIG or preferably kubernetes:kubeconfig, and destroy does not need it", async () => {
    const fixture = await createFixture({}, { env: { KUBECONFIG: cluster.kubeconfigFile } });
    const { sim, stack } = fixture;
    await cluster.setConfigMap("default", "config-lease", { identity: "db-1" });
    const { outputs } = await runUp(fixture, { identityConfigMap: {} }).finally(() =>
      cluster.deleteConfigMap("default", "config-lease"),
    );
    expect(outputs.active.hostname).to.equal("db-1");

    stack.config["kubernetes:kubeconfig"] = { secret: cluster.forbiddenKubeconfig };
    await expectPreviewRejected(fixture, { identityConfigMap: {}, ...NEW_IMAGE }, "(403)");

    stack.env.KUBECONFIG = join(stack.directory, "missing-kubeconfig");
    await runDestroy(fixture);
    expect([sim.servers(), sim.volumes()]).to.deep.equal([[], []]);
  });

  it("comes from a ConfigMap resource in the same program, whose kubeconfig stays secret", async () => {
    const fixture = await createFixture({}, { kubernetesPlugin: true });
    const program = () => {
      const provider = new k8s.Provider("cluster", { kubeconfig: cluster.kubeconfig, namespace });
      const identityConfigMap = new k8s.core.v1.ConfigMap("lease", { data: { identity: "db-1" } }, { provider });
      return fixture.buildProgram({ identityConfigMap })();
    };
    await runPreview(fixture, program);
    expect((await runUp(fixture, program)).outputs.active.hostname).to.equal("db-1");

    const setResources = fixture.stack.resources().filter(({ type }) => type.includes("ionos-serverset"));
    expect(JSON.stringify(setResources)).to.include("kubeconfig").and.not.include(cluster.token);
    await runDestroy(fixture);
    expect(fixture.sim.servers()).to.deep.equal([]);
  });

  it("comes from a ConfigMap resource with keyName, a Provider argument, or the providers option", async () => {
    const fixture = await createFixture({}, { kubernetesPlugin: true });
    const data = { identity: "key-0", other: "key-1" };
    await cluster.setConfigMap(namespace, "plain", { argument: "argument-1", option: "option-1" });
    const { outputs } = await runUp(fixture, () => {
      const provider = new k8s.Provider("cluster", { kubeconfig: cluster.kubeconfig, namespace });
      const configMap = new k8s.core.v1.ConfigMap("lease", { data }, { provider });
      const getActiveIndex = (name: string, overrides: object, options = {}) =>
        new ServerSet(name, buildSetArgs(fixture.datacenterId, overrides), options).active.apply(
          (active) => active?.index,
        );
      return {
        key: getActiveIndex("key", { identityConfigMap: { configMap, keyName: "other" } }),
        argument: getActiveIndex("argument", {
          identityConfigMap: { name: "plain", namespace, keyName: "argument" },
          kubernetes: provider,
        }),
        option: getActiveIndex(
          "option",
          { identityConfigMap: { name: "plain", namespace, keyName: "option" } },
          { providers: [provider] },
        ),
      };
    });
    expect(outputs).to.deep.equal({ key: 1, argument: 1, option: 1 });
  });
});
