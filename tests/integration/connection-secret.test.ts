import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as k8s from "@pulumi/kubernetes";
import { expect } from "chai";
import { OPEN_PORT } from "../support/args";
import { getNics } from "../support/cloud";
import { expectEmptyPreview, runDestroy, runPreview, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";
import { withHttpStub } from "../support/http-stub";
import { createIdentityConfigMap } from "../support/identity-config-map";
import { startCluster } from "../support/kubernetes";
import { expectFailure } from "../support/stack";

describe("the connection Secret", () => {
  afterEach(closeFixtures);

  it("has the replicas' addresses, follows a role change and a rename, is repaired, and is deleted with the set", async () => {
    const fixture = await createFixture({}, { kubernetesPlugin: true });
    const identityConfigMap = await createIdentityConfigMap("db-1");
    const { cluster, namespace } = identityConfigMap;
    const args = {
      ...identityConfigMap.args,
      lans: [{ name: "front", public: true, ipv6CidrBlock: "AUTO" }],
      nics: [{ name: "wan", lan: "front", reservePublicIp: true, floatingIp: "AUTO", firewallRules: [OPEN_PORT] }],
      connectionSecret: { name: "db", namespace, labels: { app: "db" }, annotations: { note: "a: b" } },
    };
    await runPreview(fixture, args);
    const floatingIp = (await runUp(fixture, args)).outputs.floatingIps.wan;
    const getExpectedEntries = (prefix: string, index: number) => ({
      [`${prefix}.hostname`]: `db-${index}`,
      [`${prefix}.serverId`]: fixture.getServer(index).id,
      [`${prefix}.wan.ip`]: getNics(fixture, "wan")[index].ips.find((ip) => ip !== floatingIp),
      [`${prefix}.wan.ipv6`]: getNics(fixture, "wan")[index].ipv6Ips?.[0],
    });
    const expectActive = async (index: number) =>
      expect(await cluster.getSecret(namespace, "db")).to.eql({
        ...getExpectedEntries("replica.0", 0),
        ...getExpectedEntries("replica.1", 1),
        ...getExpectedEntries("active", index),
        "wan.floatingIp": floatingIp,
      });
    await expectActive(1);
    const { metadata } = await cluster.core.readNamespacedSecret({ namespace, name: "db" });
    expect(metadata).to.deep.nested.include({ "labels.app": "db", "annotations.note": "a: b" });
    expect(fixture.stack.stateText()).to.not.include(cluster.token);
    await expectEmptyPreview(fixture, args);

    await identityConfigMap.setActiveReplica("db-0");
    const renamed = fixture.buildProgram(args, { aliases: [{ name: "db" }] }, "postgres");
    await runUp(fixture, renamed);
    await expectActive(0);
    expect(fixture.sim.writes).to.eql([]);

    await identityConfigMap.setActiveReplica("nobody");
    await cluster.core.deleteNamespacedSecret({ namespace, name: "db" });
    await runUp(fixture, renamed, { refresh: true });
    expect(await cluster.getSecret(namespace, "db")).to.include({
      ...getExpectedEntries("replica.0", 0),
      "active.wan.ip": "",
    });

    await runDestroy(fixture);
    expect(await cluster.getSecret(namespace, "db")).to.equal(undefined);
  });

  it("uses the cluster of a ConfigMap resource or an inherited provider, and can be removed from a protected set", async () => {
    const fixture = await createFixture({}, { kubernetesPlugin: true });
    const cluster = await startCluster();
    const namespace = await cluster.createNamespace();
    const buildProgram = (hasSecrets: boolean) => async () => {
      const provider = new k8s.Provider("cluster", { kubeconfig: cluster.kubeconfig, namespace });
      const configMap = new k8s.core.v1.ConfigMap("lease", { data: { leader: "db-1" } }, { provider });
      const buildSecretArgs = (name: string) => (hasSecrets ? { connectionSecret: { name } } : {});
      await fixture.buildProgram({ replicas: 1, ...buildSecretArgs("web") }, { providers: [provider] }, "web")();
      return fixture.buildProgram(
        { identityConfigMap: { configMap, keyName: "leader" }, ...buildSecretArgs("db") },
        { protect: true },
      )();
    };
    await runUp(fixture, buildProgram(true), { skipPreview: false });
    expect(await cluster.getSecret(namespace, "db")).to.include({ "active.hostname": "db-1" });
    expect(await cluster.getSecret(namespace, "web")).to.include({ "active.hostname": "web-0" });

    await runUp(fixture, buildProgram(false));
    expect(await cluster.getSecret(namespace, "db")).to.equal(undefined);
    expect(fixture.sim.writes).to.eql([]);
  });

  it("is dropped from the state with PULUMI_K8S_DELETE_UNREACHABLE when its cluster is unreachable", async () => {
    const fixture = await createFixture({}, { kubernetesPlugin: true });
    const cluster = await startCluster();
    const file = join(fixture.stack.directory, "kubeconfig");
    writeFileSync(file, cluster.kubeconfig);
    fixture.stack.env.KUBECONFIG = file;
    const namespace = await cluster.createNamespace();
    await runUp(fixture, { replicas: 1, connectionSecret: { name: "db", namespace } });
    expect(await cluster.getSecret(namespace, "db")).to.include({ "active.hostname": "db-0" });

    await withHttpStub(
      (_request, response) => response.writeHead(503).end(),
      async (url) => {
        writeFileSync(file, cluster.kubeconfig.replace(cluster.url, url));
        expect(expectFailure(await fixture.stack.destroy()).output).to.include("PULUMI_K8S_DELETE_UNREACHABLE");
        fixture.stack.env.PULUMI_K8S_DELETE_UNREACHABLE = "true";
        await runDestroy(fixture);
      },
    );
    expect(fixture.sim.servers()).to.eql([]);
  });
});
