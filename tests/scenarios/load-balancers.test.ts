import { expect } from "chai";
import { BAD_IMAGE, NEW_IMAGE, PORT } from "../support/args";
import { Balancer, buildBalancerArgs, expectTargets, UNMANAGED_TARGET, watchActiveTargets } from "../support/balancer";
import { getPrimaryIp } from "../support/cloud";
import { runRefresh, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { expectFailure, expectSuccess } from "../support/stack";

describe("load balancer targets", () => {
  afterEach(closeFixtures);

  for (const kind of ["createForwardingRule", "createTargetGroup"] as const) {
    it(`from ${kind} exclude a replica only during its rebuild, and unmanaged targets are preserved`, async () => {
      const fixture = createInProcessFixture();
      const { sim } = fixture;
      const balancer = Balancer[kind](fixture, [UNMANAGED_TARGET]);
      const args = {
        ...buildBalancerArgs([balancer], { drainSeconds: 0.5 }),
        updateStrategy: "createAllBeforeDestroy",
      };
      const created = await runUp(fixture, args);
      expect(created.output).to.include("join the load balancers when ready");
      expect(created.outputs.replicas[1].loadBalancers).to.deep.equal([balancer.id]);
      expectTargets(fixture, balancer);

      const ip = getPrimaryIp(fixture.getServer(1));
      const timeline: { step: string; at: number }[] = [];
      sim.on("event", (event) => {
        const weight = event.type === "targetsChanged" && `weight ${event.targets.find((t) => t.ip === ip)?.weight}`;
        const isGuestEvent =
          (event.type === "serverDown" || event.type === "guestReady") && event.name.startsWith("db-1");
        const step = weight || (isGuestEvent && event.type);
        if (step && step !== timeline.at(-1)?.step) timeline.push({ step, at: Date.now() });
      });
      const getMinActiveCount = watchActiveTargets(fixture, balancer);
      const { output } = await runUp(fixture, { ...args, ...NEW_IMAGE });
      expect(output).to.match(/1\. db-1 \(PASSIVE\): drain for 0.5 s, new server .*join the load balancers when ready/);
      const steps = timeline.map(({ step }) => step);
      expect(steps).to.deep.equal(["weight 0", "weight undefined", "serverDown", "guestReady", "weight 1"]);
      expect(timeline[1].at - timeline[0].at).to.be.at.least(490);
      expect(getMinActiveCount()).to.equal(1);
      expectTargets(fixture, balancer);

      expectSuccess(await fixture.stack.destroy());
      expect(balancer.targets).to.deep.equal([UNMANAGED_TARGET]);
    });
  }

  it("that drifted are shown by refresh, and restored before another replica drains", async () => {
    const fixture = createInProcessFixture();
    const balancer = Balancer.createForwardingRule(fixture, [UNMANAGED_TARGET]);
    await runUp(fixture, buildBalancerArgs([balancer]));
    const [removed, edited] = [0, 1].map((index) => getPrimaryIp(fixture.getServer(index)));
    balancer.targets = [UNMANAGED_TARGET, { ip: edited, port: PORT, weight: 1, proxyProtocol: "v1" }];

    const { replicas, isUpdated } = (await runRefresh(fixture)).outputs;
    expect(replicas.map(({ loadBalancers }: any) => loadBalancers)).to.deep.equal([[], [balancer.id]]);
    expect(isUpdated).to.equal(false);

    const getMinActiveCount = watchActiveTargets(fixture, balancer);
    const { output } = await runUp(fixture, { ...buildBalancerArgs([balancer]), ...NEW_IMAGE });
    expect(output).to.include(`1. db: add db-0:${PORT} to ${balancer.name}`);
    expect(getMinActiveCount()).to.equal(1);
    expect(balancer.targets).to.have.deep.members([
      UNMANAGED_TARGET,
      { ip: removed, port: PORT, weight: 1 },
      { ip: edited, port: PORT, weight: 1, proxyProtocol: "v1" },
    ]);

    balancer.targets = balancer.targets.map((target) => (target.ip === removed ? { ...target, weight: 0 } : target));
    const getMinActiveCountOnRevert = watchActiveTargets(fixture, balancer);
    await runUp(fixture, buildBalancerArgs([balancer]));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(getMinActiveCountOnRevert()).to.equal(1);
  });

  it("of a server or NIC that was deleted out of band are deregistered, also after a refresh", async () => {
    const fixture = createInProcessFixture();
    const balancer = Balancer.createTargetGroup(fixture, [UNMANAGED_TARGET]);
    const program = fixture.buildProgram({ replicas: 3, ...buildBalancerArgs([balancer]) });
    await runUp(fixture, program);
    fixture.sim.byHand("DELETE", fixture.getServer(1).path);
    fixture.sim.byHand("DELETE", fixture.getServer(2).nics[0].path);

    await runUp(fixture, program, { refresh: true });
    expect(fixture.sim.servers()).to.have.length(3);
    expectTargets(fixture, balancer);
    await runUp(fixture, program, { refresh: true, expectNoChanges: true });

    fixture.sim.byHand("DELETE", balancer.path);
    expect(expectFailure(await fixture.stack.preview(program)).output).to.include(
      `the ${balancer.name} does not exist`,
    );
    expectSuccess(await fixture.stack.destroy());
  });

  it("follow replicas, weight, port and loadBalancers without a reboot", async () => {
    const fixture = createInProcessFixture();
    const [rule, group] = [
      Balancer.createForwardingRule(fixture, [UNMANAGED_TARGET]),
      Balancer.createTargetGroup(fixture, [UNMANAGED_TARGET]),
    ];
    await runUp(fixture, { replicas: 3, ...buildBalancerArgs([rule]) });

    const getMinActiveCount = watchActiveTargets(fixture, rule);
    const { output } = await runUp(fixture, buildBalancerArgs([rule, group], { weight: 5 }));
    expect(output).to.include(`set the weight of db-0:${PORT} db-1:${PORT} in ${rule.name}`);
    expect(output).to.include(`remove db-2:${PORT} from ${rule.name}`);
    expect(getMinActiveCount()).to.equal(2);
    const buildTargets = (port: number, weight: number) =>
      [0, 1].map((i) => ({ ip: getPrimaryIp(fixture.getServer(i)), port, weight }));
    for (const { targets } of [rule, group])
      expect(targets).to.have.deep.members([UNMANAGED_TARGET, ...buildTargets(PORT, 5)]);

    await runUp(fixture, { ...buildBalancerArgs([group]), namedPorts: { pg: 6432 } });
    expect(rule.targets).to.deep.equal([UNMANAGED_TARGET]);
    expect(group.targets).to.have.deep.members([UNMANAGED_TARGET, ...buildTargets(6432, 1)]);
    expect(fixture.downtimeOrder).to.deep.equal([]);
  });

  it("exclude a failed replica until it is rolled back, and keep their count during a surge", async () => {
    const fixture = createInProcessFixture();
    const balancer = Balancer.createTargetGroup(fixture, [UNMANAGED_TARGET]);
    await runUp(fixture, buildBalancerArgs([balancer]));

    const getMinCountDuringFailure = watchActiveTargets(fixture, balancer);
    expectFailure(await fixture.stack.up(fixture.buildProgram({ ...buildBalancerArgs([balancer]), ...BAD_IMAGE })));
    expect(getMinCountDuringFailure()).to.equal(1);
    expectTargets(fixture, balancer);

    const getMinCountDuringSurge = watchActiveTargets(fixture, balancer);
    await runUp(fixture, { ...buildBalancerArgs([balancer]), ...NEW_IMAGE, updatePolicy: { maxSurge: 1 } });
    expect(getMinCountDuringSurge()).to.equal(2);
    expectTargets(fixture, balancer);
  });

  it("are registered again when another process overwrites the target list", async () => {
    const fixture = createInProcessFixture();
    const balancer = Balancer.createTargetGroup(fixture);
    let isOverwritten = false;
    fixture.sim.on("call", ({ method, path }) => {
      if (isOverwritten || method !== "GET" || !path.startsWith("/requests") || balancer.targets.length === 0) return;
      isOverwritten = true;
      balancer.targets = [UNMANAGED_TARGET];
    });
    await runUp(fixture, { replicas: 1, ...buildBalancerArgs([balancer]) });
    expect(isOverwritten).to.equal(true);
    expectTargets(fixture, balancer);
  });
});
