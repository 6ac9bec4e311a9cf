import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect } from "chai";
import { DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { expectConverged, expectDestroyed } from "../support/assertions";
import { getDataVolumeIds, getMaxUnavailable, matchSetBootVolume } from "../support/cloud";
import { runFailingUp, runRefresh, runUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { withHttpStub } from "../support/http-stub";
import { type Cluster, startCluster } from "../support/kubernetes";
import { expectFailure, expectSuccess, type Program, type Result } from "../support/stack";
import { waitUntil } from "../support/wait";

describe("a role change during a rollout", () => {
  let cluster: Cluster;
  let namespace: string;
  let kubeconfigFile: string;
  let fixture: InProcessFixture;
  beforeEach(async () => {
    cluster = await startCluster();
    namespace = await cluster.createNamespace();
    fixture = createInProcessFixture();
    kubeconfigFile = join(mkdtempSync(join(tmpdir(), "serverset-kubeconfig-")), "kubeconfig");
    writeFileSync(kubeconfigFile, cluster.kubeconfig);
    await setActiveReplica("db-0");
  });
  afterEach(() => {
    rmSync(dirname(kubeconfigFile), { recursive: true });
    return closeFixtures();
  });

  const setActiveReplica = (identity: string) => cluster.setConfigMap(namespace, "config-lease", { identity });
  const buildProgram = (overrides: any = {}) =>
    fixture.buildProgram({
      replicas: 3,
      identityConfigMap: { namespace },
      kubernetes: { kubeconfig: kubeconfigFile },
      ...overrides,
    });

  /** Runs `up`, and runs `action` in the middle of the update of replica `index`. */
  async function runUpWithAction(program: Program, index: number, action: () => Promise<unknown>): Promise<Result> {
    fixture.sim.clearRecord();
    const stall = fixture.sim.inject({ ...matchSetBootVolume(fixture, index), fault: { type: "stall" } });
    const run = await fixture.stack.startUp(program);
    await waitDuringRun(run, () => stall.hits);
    await action();
    stall.release();
    return run.result;
  }

  it("reorders the remaining replicas, and an empty or deleted ConfigMap stops the rollout", async () => {
    await runUp(fixture, buildProgram());
    const moved = expectSuccess(await runUpWithAction(buildProgram(NEW_IMAGE), 1, () => setActiveReplica("db-2")));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0", "db-2"]);
    expect(getMaxUnavailable(fixture.sim)).to.equal(1);
    expect(moved.outputs.active.index).to.equal(2);

    const emptied = expectFailure(await runUpWithAction(buildProgram(), 0, () => setActiveReplica("")));
    expect(emptied.output).to.include('has no value for the key "identity"').and.include("activeReplica");
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME]);

    await setActiveReplica("db-2");
    const deleted = expectFailure(
      await runUpWithAction(buildProgram(), 1, () => cluster.deleteConfigMap(namespace, "config-lease")),
    );
    expect(deleted.output).to.include("does not exist, although this set has read an identity ConfigMap before");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);

    await setActiveReplica("db-2");
    await runUp(fixture, buildProgram());
    expect(fixture.downtimeOrder).to.deep.equal(["db-2"]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
  });

  it("that cannot be read stops the rollout, while repairs and live changes still apply", async () => {
    const { sim } = fixture;
    const binding = `/apis/rbac.authorization.k8s.io/v1/namespaces/${namespace}/rolebindings/reader`;
    await cluster.apply(
      JSON.stringify({
        apiVersion: "rbac.authorization.k8s.io/v1",
        kind: "RoleBinding",
        metadata: { name: "reader", namespace },
        roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
        subjects: [{ kind: "User", name: "unprivileged" }],
      }),
    );
    // The authorizer learns of a binding a moment after it is stored.
    const waitForAccess = (allowed: boolean) =>
      waitUntil("the binding to take effect", async () => {
        const spec = { user: "unprivileged", resourceAttributes: { namespace, verb: "get", resource: "configmaps" } };
        const review = await cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", { spec });
        return review.status.allowed === allowed;
      });
    const revokeAccess = () => cluster.request("DELETE", binding).then(() => waitForAccess(false));
    await waitForAccess(true);
    const kubernetes = { kubeconfig: cluster.forbiddenKubeconfig };
    await runUp(fixture, buildProgram({ kubernetes }));

    const { output } = expectFailure(
      await runUpWithAction(buildProgram({ kubernetes, ...NEW_IMAGE }), 1, revokeAccess),
    );
    expect(output).to.include("was not disrupted: it is unknown which replica is ACTIVE").and.include("cannot be read");
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);

    sim.byHand("DELETE", fixture.getServer(2).path);
    const nics = [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, { name: "ping", protocol: "ICMP" }] }];
    await runFailingUp(fixture, buildProgram({ kubernetes, ...NEW_IMAGE, nics }));
    expect([fixture.downtimeOrder, fixture.runningImages]).to.deep.equal([
      [],
      [OLD_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME],
    ]);
    expect(sim.servers().map(({ nics }) => nics[0].rules.length)).to.deep.equal([2, 2, 2]);

    await runUp(fixture, buildProgram({ kubernetes, ...NEW_IMAGE, nics, activeReplica: 1 }));
    expect(fixture.downtimeOrder).to.deep.equal(["db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  it("cannot select a terminating replica, because that replica stops before any update", async () => {
    await runUp(fixture, buildProgram());
    await runUp(fixture, buildProgram({ replicas: 2, ...NEW_IMAGE }));
    expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-1", "db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  it("blocks neither refresh nor destroy of an unhealthy set when Kubernetes is unreachable", async () => {
    const { sim, stack } = fixture;
    await runUp(
      fixture,
      buildProgram({ ...DATA_VOLUME, replicas: 4, timeouts: { readySeconds: 3600, blockedSeconds: 3600 } }),
    );
    const dataVolumeIds = getDataVolumeIds(fixture);
    sim.byHand("DELETE", fixture.getServer(0).nics[0].path);
    sim.byHand("DELETE", `/datacenters/${fixture.datacenterId}/volumes/${fixture.getServer(1).bootVolumeId}`);
    sim.guests.setHealthy(fixture.getServer(2).id, false);
    sim.byHand("DELETE", fixture.getServer(3).path);
    await makeClusterUnreachable();

    const startMs = Date.now();
    const { outputs } = await runRefresh(fixture);
    expect(outputs).to.include({ isStable: false, isUpdated: false }).and.not.have.property("active");
    expect(outputs.replicas.map(({ status }: any) => status)).to.deep.equal(["UNKNOWN", "ERROR", "UNKNOWN", "ERROR"]);
    expect(outputs.replicas[2].isUpdated).to.equal(true);

    expectSuccess(await stack.destroy());
    expectDestroyed(fixture, dataVolumeIds);
    expect(Date.now() - startMs, "no wait for readiness").to.be.below(3_600_000);
  });

  async function makeClusterUnreachable(): Promise<void> {
    const closedUrl = await withHttpStub(
      () => {},
      async (url) => url.replace("http:", "https:"),
    );
    writeFileSync(kubeconfigFile, cluster.kubeconfig.replace(cluster.url, closedUrl));
  }
});
