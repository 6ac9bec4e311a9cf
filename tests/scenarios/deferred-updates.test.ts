import { expect } from "chai";
import { LONG_READY_TIMEOUT, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { getIds } from "../support/cloud";
import { createDeployedInProcessFixture, expectNoOpUp, runUp } from "../support/commands";
import { setFakeTime } from "../support/fake-clock";
import { closeFixtures } from "../support/fixture";

describe("the OPPORTUNISTIC update policy", () => {
  afterEach(closeFixtures);

  it("defers a new image until a replica restarts for another reason, and applies live changes", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    const { sim } = fixture;
    const nics = [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, { name: "ping", protocol: "ICMP" }] }];
    const args = { replicas: 3, ...NEW_IMAGE, nics, updatePolicy: { type: "OPPORTUNISTIC" } };

    const { output, outputs } = await runUp(fixture, args);
    expect(output).to.include("Deferred, as the policy is OPPORTUNISTIC");
    expect(output).to.include("- db-1 (PASSIVE): new boot volume (ubuntu:22.04 → ubuntu:24.04), one reboot");
    expect(outputs).to.include({ isStable: true, isUpdated: false });
    expect(outputs.replicas[1].pendingChanges).to.deep.equal(["new boot volume (ubuntu:22.04 → ubuntu:24.04)"]);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(sim.volumes()).to.have.length(3);
    expect(fixture.getServer(0).nics[0].rules).to.have.length(2);

    await runUp(fixture, args, { expectNoChanges: true });
    expect(sim.writes).to.deep.equal([]);

    sim.byHand("POST", `${fixture.getServer(2).path}/stop`);
    await runUp(fixture, { ...args, replicaOverrides: { 1: { restart: "once" } } });
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);

    const last = await runUp(fixture, { ...args, updatePolicy: { type: "PROACTIVE" } });
    expect(fixture.downtimeOrder).to.deep.equal(["db-0"]);
    expect(last.outputs.isUpdated).to.equal(true);
  });
});

describe("maintenance windows", () => {
  afterEach(closeFixtures);

  it("defer updates while closed, start none after they close, and leave the rest to a later run", async () => {
    const window = { days: ["Sunday"], start: "02:00", durationMinutes: 30, timeZone: "Asia/Tokyo" };
    const args = { replicas: 3, updatePolicy: { maintenanceWindows: [window] } };
    const fixture = await createDeployedInProcessFixture(args);
    const { sim } = fixture;
    const program = fixture.buildProgram({ ...args, ...NEW_IMAGE, ...LONG_READY_TIMEOUT });

    setFakeTime("2040-01-08T02:10Z");
    const closed = await runUp(fixture, program);
    expect(closed.output).to.include(
      "Deferred, as the next maintenance window opens Sunday 2040-01-15 02:00 Asia/Tokyo",
    );
    expect(closed.output).to.include("1. db-1 (PASSIVE): create its next boot volume ahead of the window, no reboot");
    expect(closed.outputs.isUpdated).to.equal(false);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    const volumeIds = getIds(sim.volumes());
    expect(volumeIds).to.have.length(6);
    await expectNoOpUp(fixture, program);

    setFakeTime("2040-01-15T02:15+09:00");
    const unsubscribe = sim.on("event", ({ type }) => type === "serverDown" && setFakeTime("2040-01-15T02:31+09:00"));
    const interrupted = await runUp(fixture, program);
    unsubscribe();
    expect(volumeIds).to.include.members(getIds(sim.volumes()));
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(interrupted.outputs).to.include({ isStable: true, isUpdated: false });

    setFakeTime("2040-01-22T02:00+09:00");
    expect((await runUp(fixture, program)).outputs.isUpdated).to.equal(true);
    expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-0"]);
    expect(sim.volumes()).to.have.length(3);
  });

  it("do not start an update that the plan deferred when they open during the run", async () => {
    const fixture = await createDeployedInProcessFixture();
    const updatePolicy = { maintenanceWindows: [{ start: "12:00", durationMinutes: 60 }] };
    setFakeTime("2040-01-09T11:45Z");
    fixture.sim.on("event", ({ type }) => type === "serverCreated" && setFakeTime("2040-01-09T12:01Z"));

    const { output } = await runUp(fixture, { replicas: 3, ...NEW_IMAGE, ...LONG_READY_TIMEOUT, updatePolicy });
    expect(output).to.include("Deferred, as the next maintenance window opens Monday 2040-01-09 12:00 UTC");
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  it("delete the boot volumes that were created ahead when the change is reverted", async () => {
    const args = { updatePolicy: { maintenanceWindows: [{ start: "02:00", durationMinutes: 30 }] } };
    const fixture = await createDeployedInProcessFixture(args);
    const volumeIds = getIds(fixture.sim.volumes());
    setFakeTime("2040-01-08T12:00Z");
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.sim.volumes()).to.have.length(4);

    await runUp(fixture, args);
    expect(getIds(fixture.sim.volumes())).to.deep.equal(volumeIds);
    expect(fixture.downtimeOrder).to.deep.equal([]);
  });
});
