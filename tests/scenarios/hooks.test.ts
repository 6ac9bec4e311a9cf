import { expect } from "chai";
import { NEW_IMAGE, PORT } from "../support/args";
import { runDestroy, runFailingUp, runUp, startUp } from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { recordHooksAndStops } from "../support/hooks";
import { createIdentityConfigMap } from "../support/identity-config-map";
import { expectSuccess } from "../support/stack";

describe("the beforeStop hook", () => {
  afterEach(closeFixtures);

  const beforeStop = { port: PORT };

  it("completes before each stop, and is not called for a live change", async () => {
    const fixture = createInProcessFixture();
    const takeEvents = recordHooksAndStops(fixture);
    await runUp(fixture, { beforeStop, replicas: 3 });
    await runUp(fixture, { beforeStop, replicas: 3, server: { ram: 8192 } });
    expect(takeEvents()).to.eql([]);

    const smaller = { beforeStop, server: { ram: 2048 } };
    await runUp(fixture, smaller);
    expect(takeEvents()).to.eql(["db-2", "db-1", "db-0"].flatMap((name) => [`beforeStop ${name}`, `down ${name}`]));

    await runUp(fixture, { ...smaller, replicaOverrides: { 1: { server: { availabilityZone: "ZONE_1" } } } });
    expect(takeEvents()).to.eql(["beforeStop db-1", "down db-1"]);

    await runDestroy(fixture);
    const atDestroy = takeEvents();
    for (const name of ["db-0", "db-1"])
      expect(atDestroy.filter((entry) => entry.endsWith(name))).to.eql([`beforeStop ${name}`, `down ${name}`]);
  });

  it("fails up when a healthy guest returns an error or times out, but never fails destroy", async () => {
    const fixture = createInProcessFixture();
    let response: number | Promise<number> = 500;
    const takeEvents = recordHooksAndStops(fixture, () => response);
    await runUp(fixture, { beforeStop });

    const { output } = await runFailingUp(fixture, { beforeStop, ...NEW_IMAGE });
    expect(output).to.match(/db-1: the beforeStop hook on \S+ failed \(status 500\), so the replica was left running/);
    expect(takeEvents()).to.eql(["beforeStop db-1"]);
    expect(fixture.sim.servers().map(({ volumes }) => volumes.length)).to.eql([1, 1]);

    response = new Promise(() => {});
    const timedOut = await runFailingUp(fixture, {
      beforeStop: { ...beforeStop, timeoutSeconds: 0.2 },
      state: "stopped",
    });
    expect(timedOut.output).to.include("the beforeStop hook").and.include("timeout after 200 ms");
    expect(takeEvents()).to.eql([]);

    expect((await runDestroy(fixture)).output).to.include("continuing without it");
    expect([...fixture.sim.servers(), ...fixture.sim.volumes()]).to.eql([]);
  });
});

describe("a switchover", () => {
  afterEach(closeFixtures);

  it("by hook moves the role before ACTIVE is updated or stopped, and is skipped when all replicas stop", async () => {
    const fixture = createInProcessFixture();
    const identityConfigMap = await createIdentityConfigMap("db-0");
    const takeEvents = recordHooksAndStops(fixture, async (event, replica) => {
      if (event === "switchover") await identityConfigMap.setActiveReplica(replica === "db-0" ? "db-1" : "db-0");
      return 200;
    });
    const args = {
      ...identityConfigMap.args,
      switchover: { type: "hook", hook: { port: PORT } },
      beforeStop: { port: PORT },
    };
    await runUp(fixture, args);

    const { outputs } = await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(takeEvents()).to.eql(["beforeStop db-1", "down db-1", "switchover db-0", "beforeStop db-0", "down db-0"]);
    expect(outputs.active.index).to.equal(1);

    await runUp(fixture, { ...args, ...NEW_IMAGE, state: "stopped" });
    expect(takeEvents()).to.eql(["beforeStop db-0", "down db-0", "beforeStop db-1", "down db-1"]);

    await runUp(fixture, { ...args, ...NEW_IMAGE });
    await runUp(fixture, { ...args, ...NEW_IMAGE, replicaOverrides: { 1: { state: "stopped" } } });
    expect(takeEvents()).to.eql(["switchover db-1", "beforeStop db-1", "down db-1"]);
  });

  it("leaves ACTIVE untouched while its hook fails or the role stays, and continues once the role moves", async () => {
    const fixture = createInProcessFixture();
    const identityConfigMap = await createIdentityConfigMap("db-1");
    const takeEvents = recordHooksAndStops(fixture, () => 503);
    await runUp(fixture, identityConfigMap.args);

    const updating = { ...identityConfigMap.args, ...NEW_IMAGE };
    const hookFailed = await runFailingUp(fixture, { ...updating, switchover: { type: "hook", hook: { port: PORT } } });
    expect(hookFailed.output).to.match(/db-1: the switchover hook on \S+ failed \(status 503\)/);
    expect(takeEvents()).to.eql(["down db-0", "switchover db-1"]);

    const waiting = { ...updating, switchover: { type: "wait" } };
    const { output } = await runFailingUp(fixture, { ...waiting, timeouts: { switchoverSeconds: 0.1 } });
    expect(output).to.include("db-1 is still ACTIVE after 0.1 s, so it was not disrupted");

    const run = await startUp(fixture, waiting);
    await run.waitForOutput("waiting for the role to move");
    expect(takeEvents()).to.eql([]);
    await identityConfigMap.setActiveReplica("db-0");
    expectSuccess(await run.result);
    expect(takeEvents()).to.eql(["down db-1"]);
    expect(fixture.runningImages).to.eql(["ubuntu-24.04", "ubuntu-24.04"]);
  });

  it("is not requested while no failover candidate is ready", async () => {
    const fixture = createInProcessFixture();
    const identityConfigMap = await createIdentityConfigMap("db-0");
    const takeEvents = recordHooksAndStops(fixture);
    const args = { ...identityConfigMap.args, switchover: { type: "hook", hook: { port: PORT } } };
    await runUp(fixture, args);

    fixture.sim.guests.setHealthy(fixture.getServer(1).id, false);
    const { output } = await runFailingUp(fixture, { ...args, replicaOverrides: { 0: { state: "stopped" } } });
    expect(output).to.include("db-0 is ACTIVE, and no other replica is ready to take over");
    expect(takeEvents()).to.eql([]);
  });
});
