import { expect } from "chai";
import { NEW_IMAGE } from "../../support/args";
import { expectPreviewRejected, runPreview, runUp } from "../../support/commands";
import { pauseClockDuring } from "../../support/fake-clock";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";
import { type Cluster, startCluster } from "../../support/kubernetes";

const CLIENT_GO_KEY = "control-plane.alpha.kubernetes.io/leader";
const HOLDER = "db-1_0f8fad5b-d9cb-469f-a165-70867728950e";

describe("the ACTIVE replica, from a leader election in Kubernetes", () => {
  let cluster: Cluster;
  let namespace: string;
  let fixture: InProcessFixture;
  const formatTime = (ageSeconds: number) =>
    new Date(Date.now() - ageSeconds * 1000).toISOString().replace("Z", "000Z");
  const buildRecord = (holderIdentity: string, ageSeconds = 0) => ({
    holderIdentity,
    renewTime: formatTime(ageSeconds),
    leaseDurationSeconds: 3600,
  });
  const setLease = (spec: object) =>
    cluster.apply(
      JSON.stringify({
        apiVersion: "coordination.k8s.io/v1",
        kind: "Lease",
        metadata: { namespace, name: "db" },
        spec,
      }),
    );
  const setAnnotations = (annotations: object) =>
    cluster.apply(
      JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { namespace, name: "db", annotations } }),
    );
  const buildArgs = (overrides: object) => ({
    kubernetes: { kubeconfig: cluster.kubeconfig },
    ...NEW_IMAGE,
    ...overrides,
  });

  beforeEach(async () => {
    cluster = await startCluster();
    namespace = await pauseClockDuring(cluster.createNamespace());
    fixture = createInProcessFixture();
    await runUp(fixture);
  });
  afterEach(closeFixtures);

  it("is the holder of a Lease, without its suffix", async () => {
    await setLease(buildRecord(HOLDER));
    const { output } = await runUp(fixture, buildArgs({ identityLease: { namespace, name: "db" } }));
    expect(output).to.include(`ACTIVE is db-1 (by Lease ${namespace}/db`);
    expect(fixture.downtimeOrder).to.eql(["db-0", "db-1"]);
  });

  it("is unknown if the Lease is absent, released, expired, of another holder, or forbidden", async () => {
    const args = buildArgs({ identityLease: { namespace, name: "db" } });
    await expectPreviewRejected(fixture, args, "identityLease: no healthy replica is disrupted", "does not exist");
    await setLease(buildRecord(""));
    await expectPreviewRejected(fixture, args, "has no holder");
    await setLease(buildRecord(HOLDER, 3601));
    await expectPreviewRejected(fixture, args, "expired at");
    await setLease(buildRecord("web-1_db-1"));
    await expectPreviewRejected(fixture, args, "which is no replica of db");
    const forbidden = { ...args, kubernetes: { kubeconfig: cluster.forbiddenKubeconfig } };
    await expectPreviewRejected(fixture, forbidden, `grant "get" on the Lease ${namespace}/db`);
  });

  it("is in client-go's record in an annotation, until that expires", async () => {
    const args = buildArgs({ identityConfigMap: { namespace, name: "db", keyName: CLIENT_GO_KEY } });
    await setAnnotations({ [CLIENT_GO_KEY]: JSON.stringify(buildRecord(HOLDER)) });
    expect((await runPreview(fixture, args)).output).to.include("ACTIVE is db-1");
    await setAnnotations({ [CLIENT_GO_KEY]: JSON.stringify(buildRecord(HOLDER, 3601)) });
    await expectPreviewRejected(fixture, args, "expired at");
    await setAnnotations({ [CLIENT_GO_KEY]: '{"holderIdentity":"db-1' });
    await expectPreviewRejected(fixture, args, "which is no replica of db");
  });

  it("is in Patroni's annotation, until its ttl has passed", async () => {
    const args = buildArgs({ identityConfigMap: { namespace, name: "db", keyName: "leader" } });
    await setAnnotations({ leader: "db-1", renewTime: formatTime(0), ttl: "30" });
    expect((await runPreview(fixture, args)).output).to.include("ACTIVE is db-1");
    await setAnnotations({ leader: "db-1", renewTime: formatTime(31), ttl: "30" });
    await expectPreviewRejected(fixture, args, "expired at");
  });
});
