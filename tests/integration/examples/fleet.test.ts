import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { AuthenticationV1Api, AuthorizationV1Api, KubeConfig } from "@kubernetes/client-node";
import { expect } from "chai";
import { parseAllDocuments } from "yaml";
import { getActionlint } from "../../../tools/programs/packaged";
import { NEW_IMAGE_NAME, OLD_IMAGE_NAME, SSH_KEY } from "../../support/args";
import { Balancer } from "../../support/balancer";
import { getPrimaryIp, recordSamples } from "../../support/cloud";
import { runUp } from "../../support/commands";
import { loadExample } from "../../support/examples";
import { closeFixtures, createFixture } from "../../support/fixture";
import { type Cluster, startCluster } from "../../support/kubernetes";
import { type Prometheus, startPrometheus } from "../../support/prometheus";
import { setProviderClock } from "../../support/provider-clock";
import { getSharedPath, requireShared } from "../../support/shared";
import { expectFailure } from "../../support/stack";
import { waitUntil } from "../../support/wait";

const guests = { ports: [8080] };

describe("the web-fleet example", () => {
  afterEach(closeFixtures);

  it("tests an image on a canary and promotes it, with four ready targets in both load balancers throughout", async () => {
    const fixture = await createFixture({ guests });
    const { sim, stack } = fixture;
    const balancers = [Balancer.createForwardingRule(fixture), Balancer.createTargetGroup(fixture)];
    const config = { datacenterId: fixture.datacenterId, sshKey: SSH_KEY, drainSeconds: "0.1", image: "ubuntu:22.04" };
    stack.config = Object.assign(config, ...balancers.map(({ ids }) => ids));
    const program = loadExample("web-fleet");
    await runUp(fixture, program);
    const getReadyCounts = recordSamples(sim, (servers) => {
      const addresses = servers.filter(({ healthy }) => healthy).map(getPrimaryIp);
      return balancers.map(({ activeIps }) => activeIps.filter((ip) => addresses.includes(ip)).length);
    });

    Object.assign(stack.config, { canaryImage: "ubuntu:24.04", frozen: "true" });
    expect(expectFailure(await stack.up(program)).output).to.include("is NONE, but web-3 needs REPLACE");
    stack.config.frozen = "false";
    await runUp(fixture, program);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME, NEW_IMAGE_NAME]);

    Object.assign(stack.config, { canaryImage: "", image: "ubuntu:24.04" });
    expect((await runUp(fixture, program)).outputs.images).to.deep.equal(Array(4).fill("ubuntu:24.04"));
    expect(fixture.downtimeOrder).to.have.members(["web-0", "web-1", "web-2"]);
    expect(Math.min(...getReadyCounts().flat())).to.equal(4);
    for (const { activeIps } of balancers) expect(activeIps).to.have.members(sim.servers().map(getPrimaryIp));
  });
});

describe("the unattended example", () => {
  const exampleDirectory = join(__dirname, "../../../examples/unattended");
  const documents = parseAllDocuments(readFileSync(join(exampleDirectory, "operator.yaml"), "utf8"));
  const [stackDocument] = documents.filter((document) => document.get("kind") === "Stack");
  const { spec, metadata } = stackDocument.toJS();
  let cluster: Cluster;
  let prometheus: Prometheus;

  before(async () => {
    [cluster, prometheus] = await Promise.all([startCluster(), startPrometheus()]);
    await cluster.apply(documents.filter((document) => document !== stackDocument).join("\n---\n"));
  });
  after(() => prometheus.stop());
  afterEach(closeFixtures);

  /** The credentials and API clients of a pod with this service account. */
  async function createAccountClient(name: string) {
    const accounts = `/api/v1/namespaces/${metadata.namespace}/serviceaccounts`;
    const { token } = (await cluster.request("POST", `${accounts}/${name}/token`, { spec: {} })).status;
    const kubeconfig = cluster.buildKubeconfig(token);
    const client = new KubeConfig();
    client.loadFromString(kubeconfig);
    const authorization = client.makeApiClient(AuthorizationV1Api);
    const listRules = async () => {
      const body = { spec: { namespace: metadata.namespace } };
      const { status } = await authorization.createSelfSubjectRulesReview({ body });
      return (status?.resourceRules ?? []).map((rule) =>
        [rule.verbs, rule.resources, rule.resourceNames ?? []].flat().join(" "),
      );
    };
    return { token, kubeconfig, listRules, authorization, authentication: client.makeApiClient(AuthenticationV1Api) };
  }

  async function createStackAccountClient() {
    const account = await createAccountClient(spec.serviceAccountName);
    await waitUntil("both bindings to take effect", async () =>
      /(?=.*tokenreviews).*lease/.test(`${await account.listRules()}`),
    );
    return account;
  }

  it("has a Stack that Kubernetes accepts against the operator's CRD, field by field", async function () {
    requireShared(this);
    await cluster.apply(readFileSync(getSharedPath("pulumi", "stacks.crd.yaml"), "utf8"));
    const [stored] = await cluster.apply(String(stackDocument));
    expect(stored.spec).to.deep.include(spec);

    const misspelled = String(stackDocument).replace("resyncFrequencySeconds", "resyncSeconds");
    expect(await cluster.apply(misspelled).catch(String)).to.include("resyncSeconds");
  });

  it("lets the operator's agent review its caller, and otherwise only read the identity ConfigMap", async () => {
    const account = await createStackAccountClient();
    const review = await account.authentication.createTokenReview({ body: { spec: { token: account.token } } });
    expect(review.status?.authenticated).to.equal(true);
    const resourceAttributes = { group: "auto.pulumi.com", resource: "workspaces", subresource: "rpc", verb: "use" };
    const body = { spec: { user: "operator", groups: ["system:masters"], resourceAttributes } };
    expect((await account.authorization.createSubjectAccessReview({ body })).status?.allowed).to.equal(true);

    const { namespace } = metadata;
    await cluster.core.createNamespacedServiceAccount({ namespace, body: { metadata: { name: "bare" } } });
    const defaultRules = await (await createAccountClient("bare")).listRules();
    expect((await account.listRules()).filter((rule) => !defaultRules.includes(rule))).to.have.members([
      "create tokenreviews",
      "create subjectaccessreviews",
      "get configmaps config-lease",
    ]);
  });

  it("is scaled, healed and updated by the operator's cycle of refresh and up, as its service account", async () => {
    const fixture = await createFixture({ guests });
    const { sim, stack } = fixture;
    stack.env.KUBECONFIG = join(stack.directory, "kubeconfig");
    writeFileSync(stack.env.KUBECONFIG, (await createStackAccountClient()).kubeconfig);
    await cluster.setConfigMap(metadata.namespace, "config-lease", { identity: "workers-1" });
    await prometheus.setSeries({ jobs_waiting: 300 });
    const localConfig = { datacenterId: fixture.datacenterId, prometheusUrl: prometheus.url, initialDelaySeconds: "0" };
    stack.config = { ...spec.config, ...localConfig };
    expect(spec).to.include({ refresh: true, continueResyncOnCommitMatch: true });
    const runOperatorCycle = () => runUp(fixture, loadExample("unattended"), { refresh: true, diff: true });

    expect((await runOperatorCycle()).outputs.count).to.equal(2);
    const scaled = await runOperatorCycle();
    expect(scaled.output).to.include("ACTIVE is workers-1 (by ConfigMap workers/config-lease in cluster ");
    expect(scaled.outputs).to.deep.equal({ count: 3, isStable: true, isUpdated: true });
    expect((await runOperatorCycle()).changes).to.not.have.any.keys("create", "update", "delete");
    expect(sim.writes).to.deep.equal([]);

    setProviderClock(fixture, "2040-01-11T12:00+01:00");
    stack.config.image = "ubuntu:24.04";
    sim.guests.setHealthy(fixture.getServer(2, "workers").id, false);
    expect((await runOperatorCycle()).outputs).to.deep.equal({ count: 3, isStable: true, isUpdated: false });
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME, NEW_IMAGE_NAME]);

    setProviderClock(fixture, "2040-01-15T02:05+01:00");
    expect((await runOperatorCycle()).outputs.isUpdated).to.equal(true);
    expect(fixture.downtimeOrder).to.deep.equal(["workers-0", "workers-1"]);
    expect(sim.volumes()).to.have.length(3);
  });

  it("has a workflow that passes actionlint", async () => {
    // actionlint 1.7.12 predates GitHub's `concurrency.queue`.
    const args = ["-ignore", 'unexpected key "queue" for "concurrency"', join(exampleDirectory, "workflow.yml")];
    const { stdout } = await promisify(execFile)(await getActionlint(), args).catch((error) => {
      throw new Error(error.stdout || error.message);
    });
    expect(stdout).to.equal("");
  });
});
