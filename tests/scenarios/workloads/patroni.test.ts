import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME, OPEN_PORT } from "../../support/args";
import {
  expectNoOpUp,
  expectPreviewRejected,
  parsePlanSteps,
  runFailingUp,
  runPreview,
  runUp,
  runUpAsPlanned,
} from "../../support/commands";
import { closeFixtures } from "../../support/fixture";
import { buildWorkloadArgs, type Member, PatroniStub } from "./cluster-stub";

const buildArgs = (overrides?: object) => buildWorkloadArgs({ patroni: {} }, overrides);
const hasNewImage = ({ imageName }: Member) => imageName === NEW_IMAGE_NAME;
const ALL_OLD = [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME];

async function deployPatroni(overrides?: object, version?: string): Promise<PatroniStub> {
  const cluster = new PatroniStub();
  cluster.version = version ?? cluster.version;
  await runUp(cluster.fixture, buildArgs(overrides));
  return cluster;
}

describe("the Patroni workload", () => {
  afterEach(closeFixtures);

  for (const version of ["3.0.2", "4.1.4"]) {
    it(`updates the replicas, switches over, and updates the former leader (${version})`, async () => {
      const cluster = await deployPatroni({}, version);
      cluster.leaderIndex = 1;
      const result = await runUpAsPlanned(cluster.fixture, buildArgs(NEW_IMAGE));
      expect(result.output).to.include("ACTIVE is db-1 (by Patroni)");
      expect(parsePlanSteps(result).map((step) => step.includes("switch over"))).to.eql([false, false, true]);
      expect(cluster.takeEvents()).to.eql(["down db-0", "down db-2", "switchover to db-0", "down db-1"]);
      expect(result.outputs.active).to.include({ index: 0, status: "READY", isChecked: true });
      await expectNoOpUp(cluster.fixture, buildArgs(NEW_IMAGE));
    });

    it(`rolls back the first replica if it does not stream, even while the leader still lists it (${version})`, async () => {
      const cluster = await deployPatroni({}, version);
      cluster.isStreaming = (member) => !hasNewImage(member);
      for (const [isStale, reason] of [
        [false, "the Patroni leader does not list it as streaming"],
        [true, "it does not receive the leader's write-ahead log"],
      ] as const) {
        cluster.hasStaleSender = () => isStale;
        const { output } = await runFailingUp(cluster.fixture, buildArgs(NEW_IMAGE));
        expect(output).to.include(`db-1 did not become ready: ${reason}`);
        expect(cluster.takeEvents()).to.eql(["down db-1", "down db-1"]);
        expect(cluster.fixture.runningImages).to.eql(ALL_OLD);
      }
    });
  }

  const faults: [string, (cluster: PatroniStub) => void, string][] = [
    ["lags", (cluster) => (cluster.getLagBytes = (member) => (hasNewImage(member) ? 2e6 : 0)), "2000000 bytes behind"],
    ["starts a cluster of its own", (cluster) => (cluster.isSecondLeader = hasNewImage), "2 leaders: db-0, db-1"],
    [
      "has the name of another member",
      (cluster) =>
        (cluster.getOverrides = (member) =>
          hasNewImage(member) ? { patroni: { version: "4.1.4", name: "node2" } } : {}),
      "the same Patroni member name",
    ],
    [
      "does not start PostgreSQL",
      (cluster) => (cluster.getOverrides = (member) => (hasNewImage(member) ? { state: "start failed" } : {})),
      'PostgreSQL as "start failed"',
    ],
  ];
  for (const [description, injectFault, reason] of faults)
    it(`rolls back the first replica if it ${description}`, async () => {
      const cluster = await deployPatroni();
      injectFault(cluster);
      expect((await runFailingUp(cluster.fixture, buildArgs(NEW_IMAGE))).output).to.include(reason);
      expect(cluster.takeEvents()).to.eql(["down db-1", "down db-1"]);
      expect(cluster.fixture.runningImages).to.eql(ALL_OLD);
    });

  it("stops neither the new leader nor the former one if nothing can stream from the new image", async () => {
    const cluster = await deployPatroni({ replicas: 2 });
    cluster.isStreaming = (_, leader) => !hasNewImage(leader);
    const { output } = await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, replicas: 2 }));
    expect(output).to.include("after its switchover these are not ready: db-0");
    expect(cluster.takeEvents()).to.eql(["down db-1", "switchover to db-1"]);

    await runFailingUp(cluster.fixture, buildArgs({ replicas: 2, updatePolicy: { ignoreFailingProbes: true } }));
    expect(cluster.takeEvents(), "a revert").to.eql([]);
  });

  it("chooses the synchronous standby, and no member with nofailover", async () => {
    const cluster = await deployPatroni();
    cluster.syncStandbyIndex = 2;
    expect((await runUp(cluster.fixture, buildArgs(NEW_IMAGE))).output).to.not.include("refused");
    expect(cluster.takeEvents()).to.include("switchover to db-2");

    cluster.syncStandbyIndex = undefined;
    cluster.getOverrides = ({ index }) => ({ tags: { nofailover: index === 0 } });
    await runUp(cluster.fixture, buildArgs());
    expect(cluster.takeEvents()).to.include("switchover to db-1");
  });

  it("switches over to an updated replica rather than to one whose update is deferred", async () => {
    const cluster = await deployPatroni();
    const replicaOverrides = { 0: { restart: "now" }, 2: { restart: "now" } };
    await runUp(
      cluster.fixture,
      buildArgs({ ...NEW_IMAGE, replicaOverrides, updatePolicy: { type: "OPPORTUNISTIC" } }),
    );
    expect(cluster.takeEvents()).to.eql(["down db-2", "switchover to db-2", "down db-0"]);
  });

  it("retries a refused switchover, and at the timeout quotes the reason without the credentials", async () => {
    const cluster = await deployPatroni();
    const refusal = { status: 412, text: "no good candidates have been found for s3cret" };
    const args = buildWorkloadArgs({ patroni: { username: "admin", password: "s3cret" } }, NEW_IMAGE);
    cluster.refusals = Array(100).fill(refusal);
    const { output } = await runFailingUp(cluster.fixture, args);
    expect(output).to.match(/db-0 is still ACTIVE after 30 s.*412: no good candidates have been found for \[secret\]/);
    expect(cluster.takeEvents()).to.eql(["down db-1", "down db-2"]);
    expect(cluster.requests.at(-1)?.http.headers).to.eql({ Authorization: `Basic ${btoa("admin:s3cret")}` });

    cluster.refusals = [refusal, refusal];
    await runUp(cluster.fixture, args);
    expect(cluster.takeEvents()).to.eql(["switchover to db-1", "down db-0"]);
  });

  it("switches over again before autoRollback rolls back the new leader", async () => {
    const cluster = await deployPatroni();
    cluster.isStreaming = (member) => member.index !== 0 || !hasNewImage(member);
    await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, updatePolicy: { autoRollback: true } }));
    expect(cluster.takeEvents().slice(2)).to.eql([
      ...["switchover to db-1", "down db-0", "down db-0"],
      ...["down db-2", "switchover to db-0", "down db-1"],
    ]);
    expect(cluster.fixture.runningImages).to.eql(ALL_OLD);
  });

  it("follows a failover in mid-rollout", async () => {
    const cluster = await deployPatroni();
    cluster.onEvent = (event) => {
      if (event === "down db-1") cluster.leaderIndex = 2;
    };
    await runUp(cluster.fixture, buildArgs(NEW_IMAGE));
    expect(cluster.takeEvents()).to.eql(["down db-1", "down db-0", "switchover to db-0", "down db-2"]);
  });

  it("refuses a disruption with no leader, with two, and while Patroni is paused", async () => {
    const cluster = await deployPatroni();
    const { fixture } = cluster;
    cluster.hasLeaderLock = false;
    await expectPreviewRejected(fixture, buildArgs(NEW_IMAGE), "workload.patroni", "Patroni reports no leader");
    cluster.hasLeaderLock = true;
    cluster.isSecondLeader = ({ index }) => index === 2;
    await expectPreviewRejected(fixture, buildArgs(NEW_IMAGE), "Patroni reports 2 leaders: db-0, db-2");
    cluster.isSecondLeader = () => false;
    cluster.getOverrides = () => ({ pause: true });
    expect((await runFailingUp(fixture, buildArgs(NEW_IMAGE))).output).to.include("Patroni is paused");
    expect(cluster.takeEvents()).to.eql([]);
  });

  it("warns in the plan of a replica that fails its check now, and of a closed port", async () => {
    const cluster = await deployPatroni();
    cluster.isStreaming = ({ index }) => index !== 2;
    const nics = [{ name: "data", lan: 2, firewallRules: [OPEN_PORT] }];
    const { output } = await runPreview(cluster.fixture, buildArgs({ ...NEW_IMAGE, nics }));
    expect(output).to.include("db-2 fails its check now: the Patroni leader does not list it as streaming.");
    expect(output).to.include("workload.patroni probes port 8008, which none of the firewallRules");
  });

  describe("with a healthCheck that the new image fails", () => {
    const healthCheck = { http: { port: 8008, path: "/extra" } };

    it("rolls back the first replica, although it streams", async () => {
      const cluster = await deployPatroni({ healthCheck });
      cluster.fixture.sim.guests.onRequest = ({ imageName }) => (imageName === NEW_IMAGE_NAME ? 500 : 200);
      await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, healthCheck }));
      expect(cluster.takeEvents()).to.eql(["down db-1", "down db-1"]);
    });

    it("does not roll back the leader in the final check, and a revert switches over first", async () => {
      const cluster = await deployPatroni({ healthCheck });
      cluster.onEvent = (event) => {
        if (event === "down db-0")
          cluster.fixture.sim.guests.onRequest = ({ hostname, imageName }) =>
            hostname === "db-1" && imageName === NEW_IMAGE_NAME ? 500 : 200;
      };
      const { output } = await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, healthCheck }));
      expect(output).to.include("db-1 failed after its update");
      await runUp(cluster.fixture, buildArgs({ healthCheck, updatePolicy: { ignoreFailingProbes: true } }));
      expect(cluster.takeEvents().filter((event) => event.endsWith("as leader"))).to.eql([]);
      expect(cluster.fixture.runningImages).to.eql(ALL_OLD);
    });

    it("never stops a replica that became the leader in mid-update, in that run or the next", async () => {
      const cluster = await deployPatroni({ healthCheck });
      let hasFailedOver = false;
      cluster.fixture.sim.guests.onRequest = ({ imageName }) => {
        if (imageName !== NEW_IMAGE_NAME) return 200;
        if (!hasFailedOver) cluster.leaderIndex = 1;
        hasFailedOver = true;
        return 500;
      };
      await runFailingUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, healthCheck }));
      expect(cluster.takeEvents()).to.eql(["down db-1"]);

      await runUp(cluster.fixture, buildArgs({ healthCheck }));
      expect(cluster.takeEvents()).to.eql(["switchover to db-0", "down db-1"]);
      expect(cluster.fixture.runningImages).to.eql(ALL_OLD);
    });
  });

  it("stops a whole set with the leader first, so that the replicas have its last write, also if it loses its lock, and starts it again", async () => {
    const cluster = await deployPatroni();
    const { output } = await runUp(cluster.fixture, buildArgs({ state: "stopped" }));
    expect(output).to.include("1. db-0 (ACTIVE): stop").and.not.include("switch over");
    expect(cluster.takeEvents()[0]).to.equal("down db-0 as leader");
    expect((await runUp(cluster.fixture, buildArgs())).outputs.isStable).to.equal(true);

    cluster.onEvent = () => {
      cluster.hasLeaderLock = false;
    };
    await runUp(cluster.fixture, buildArgs({ state: "stopped" }));
    expect(cluster.listMembers()).to.eql([]);
  });

  it("switches over before it stops only the leader", async () => {
    const cluster = await deployPatroni();
    await runUp(cluster.fixture, buildArgs({ replicaOverrides: { 0: { state: "stopped" } } }));
    expect(cluster.takeEvents()).to.eql(["switchover to db-1", "down db-0"]);
  });

  it("updates and rolls back a set of one without a switchover, and warns of the outage", async () => {
    const cluster = await deployPatroni({ replicas: 1 });
    const args = buildArgs({ ...NEW_IMAGE, replicas: 1 });
    cluster.isUnreachable = hasNewImage;
    expect((await runFailingUp(cluster.fixture, args)).output).to.include("rolled back to its old boot volume");
    expect(cluster.fixture.runningImages).to.eql([OLD_IMAGE_NAME]);

    cluster.isUnreachable = () => false;
    expect((await runUp(cluster.fixture, args)).output).to.include("ACTIVE is disrupted without a switchover");
    expect(cluster.fixture.runningImages).to.eql([NEW_IMAGE_NAME]);
  });

  for (const override of [{ switchover: { type: "restart" } }, { activeReplica: 0 }])
    it(`restarts the leader with ${JSON.stringify(override)}, and warns of lost writes`, async () => {
      const cluster = await deployPatroni();
      const { output } = await runUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, ...override }));
      expect(output).to.include("a failover may lose the latest ones");
      expect(cluster.takeEvents()).to.eql(["down db-1", "down db-2", "down db-0 as leader"]);
    });

  it("sends every request through guestProxy", async () => {
    const guestProxy = "socks5://127.0.0.1:1080";
    const cluster = await deployPatroni({ guestProxy });
    await runUp(cluster.fixture, buildArgs({ ...NEW_IMAGE, guestProxy }));
    expect([...new Set(cluster.requests.map(({ proxy }) => proxy))]).to.eql([guestProxy]);
  });
});
