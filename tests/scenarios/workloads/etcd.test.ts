import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../../support/args";
import { expectPreviewRejected, runFailingUp, runUp, runUpAsPlanned } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";
import { buildWorkloadArgs, EtcdStub } from "./cluster-stub";

const buildArgs = (overrides?: object) => buildWorkloadArgs({ etcd: {} }, overrides);
const NO_LIMITS = { updatePolicy: { maxUnavailable: "100%", ignoreFailingProbes: true } };

async function deployEtcd(replicas: number, overrides?: object): Promise<EtcdStub> {
  const cluster = new EtcdStub(replicas);
  await runUp(cluster.fixture, buildArgs({ replicas, ...overrides }));
  return cluster;
}

describe("the etcd workload", () => {
  afterEach(closeFixtures);

  it("moves the leader before its update, as the given user", async () => {
    const cluster = await deployEtcd(3);
    await runUpAsPlanned(cluster.fixture, buildWorkloadArgs({ etcd: { username: "root", password: "pw" } }, NEW_IMAGE));
    expect(cluster.takeEvents()).to.eql(["down db-1", "down db-2", "switchover to db-1", "down db-0"]);
    const transfer = cluster.requests.find(({ http }) => http.path.endsWith("transfer-leadership"));
    expect(transfer?.http.headers).to.eql({ Authorization: "token-of-root" });
  });

  for (const [replicas, majority] of [
    [3, 2],
    [5, 3],
  ])
    it(`keeps ${majority} of ${replicas} members running whatever the budget`, async () => {
      const cluster = await deployEtcd(replicas);
      cluster.fixture.sim.guests.bootSeconds = 10;
      await runUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, ...NO_LIMITS, replicas }));
      expect(cluster.minRunningVoterCount).to.equal(majority);
      expect(cluster.fixture.runningImages).to.eql(Array(replicas).fill(NEW_IMAGE_NAME));
    });

  for (const override of [{}, { activeReplica: 0 }])
    it(`disrupts no healthy member while another is down, with ignoreFailingProbes and ${JSON.stringify(override)}`, async () => {
      const cluster = await deployEtcd(3);
      cluster.isIsolated = ({ index }) => index === 2;
      const args = buildArgs({ ...NO_LIMITS, ...override, replicaOverrides: { 1: { restart: "now" } } });
      const { output } = await runFailingUp(cluster.fixture, args);
      expect(output).to.match(/db-1 was not disrupted: etcd needs 2 of its 3 voting members/);
      expect(cluster.takeEvents()).to.eql([]);
    });

  it("restarts the member that is down, but not one that may be voting unseen", async () => {
    const cluster = await deployEtcd(3);
    cluster.isIsolated = ({ index }) => index === 2;
    cluster.isUnreachable = ({ index }) => index === 1;
    await runFailingUp(cluster.fixture, buildArgs({ ...NO_LIMITS, replicaOverrides: { 1: { restart: "now" } } }));
    expect(cluster.takeEvents()).to.eql([]);

    cluster.isUnreachable = () => false;
    cluster.onEvent = () => {
      cluster.isIsolated = () => false;
    };
    await runUp(cluster.fixture, buildArgs({ replicaOverrides: { 2: { restart: "now" } } }));
    expect(cluster.takeEvents()).to.eql(["down db-2"]);
  });

  it("does not roll back a voting member while another is down", async () => {
    const healthCheck = { http: { port: 2379, path: "/extra" } };
    const cluster = await deployEtcd(3, { healthCheck });
    cluster.fixture.sim.guests.onRequest = ({ imageName }) => {
      if (imageName !== NEW_IMAGE_NAME) return 200;
      cluster.isIsolated = ({ index }) => index === 2;
      return 500;
    };
    const { output } = await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, healthCheck }));
    expect(output).to.match(/not rolled back.*quorum/);
    expect(cluster.takeEvents()).to.eql(["down db-1"]);
  });

  for (const fault of ["isIsolated", "isSecondLeader"] as const)
    it(`rolls back the first member if its new image ${fault}`, async () => {
      const cluster = await deployEtcd(3);
      cluster[fault] = ({ imageName }) => imageName === NEW_IMAGE_NAME;
      await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, ...NO_LIMITS }));
      expect(cluster.takeEvents()).to.eql(["down db-1", "down db-1"]);
      expect(cluster.fixture.runningImages).to.eql(Array(3).fill(OLD_IMAGE_NAME));
    });

  it("refuses a scale-in or a stop below the majority, until the members are removed", async () => {
    const cluster = await deployEtcd(3);
    const { fixture } = cluster;
    const reason = "etcd needs 2 of its 3 voting members, and this change would leave 1 running";
    await expectPreviewRejected(fixture, buildArgs({ ...NO_LIMITS, replicas: 1 }), reason, "etcdctl member remove");
    const replicaOverrides = { 1: { state: "stopped" }, 2: { state: "stopped" } };
    await expectPreviewRejected(fixture, buildArgs({ ...NO_LIMITS, replicaOverrides }), reason);

    cluster.voterIndexes = [0];
    await runUp(fixture, buildArgs({ replicas: 1 }));
    expect(cluster.takeEvents()).to.eql(["down db-1", "down db-2"]);
  });

  it("stops a scale-in where a failing member makes it break the quorum", async () => {
    const cluster = await deployEtcd(5);
    cluster.isIsolated = ({ index }) => index === 1;
    await runFailingUp(cluster.fixture, buildArgs({ ...NO_LIMITS, replicas: 3 }));
    expect(cluster.takeEvents()).to.eql(["down db-3"]);
  });

  it("refuses to update a cluster of two, and updates a cluster of one", async () => {
    const pair = await deployEtcd(2);
    await expectPreviewRejected(pair.fixture, buildArgs({ ...NEW_IMAGE, replicas: 2 }), "2 of its 2 voting members");
    const single = await deployEtcd(1);
    await runUp(single.fixture, buildArgs({ ...NEW_IMAGE, replicas: 1 }));
    expect(single.fixture.runningImages).to.eql([NEW_IMAGE_NAME]);
  });

  it("stops a whole set, which loses its leader on the way, and starts it again", async () => {
    const cluster = await deployEtcd(5);
    await runUp(cluster.fixture, buildArgs({ replicas: 5, state: "stopped" }));
    expect(cluster.listMembers()).to.eql([]);
    expect(cluster.fixture.downtimeOrder.at(-1)).to.equal("db-0");
    const { outputs } = await runUp(cluster.fixture, buildArgs({ replicas: 5 }));
    expect(outputs.replicas.map(({ status }: any) => status)).to.eql(Array(5).fill("READY"));
  });
});
