import { expect } from "chai";
import { NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { countHealthyReplicas, recordSamples } from "../support/cloud";
import { createDeployedInProcessFixture, runUp } from "../support/commands";
import { setFakeTime } from "../support/fake-clock";
import { closeFixtures, type InProcessFixture } from "../support/fixture";
import { expectFailure } from "../support/stack";

const autoHealing = { initialDelaySeconds: 0 };

function setHealthy(fixture: InProcessFixture, healthy: boolean, ...indexes: number[]) {
  for (const index of indexes) fixture.sim.guests.setHealthy(fixture.getServer(index).id, healthy);
}

/** Makes a replica unhealthy for as long as it runs from its current boot volume, and returns that volume's id. */
function corruptBootVolume(fixture: InProcessFixture, index: number) {
  const { runningVolumeId } = fixture.getServer(index);
  fixture.sim.guests.healthy = ({ volumeId }) => volumeId !== runningVolumeId;
  setHealthy(fixture, false, index);
  return runningVolumeId;
}

describe("auto-healing", () => {
  afterEach(closeFixtures);

  it("is off by default, waits for initialDelaySeconds, and then restarts one replica at a time", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 4 });
    const { sim } = fixture;
    setHealthy(fixture, false, 0, 2);
    await runUp(fixture, { replicas: 4 });
    expect(sim.writes).to.deep.equal([]);

    const withinDelay = await runUp(fixture, { replicas: 4, autoHealing: { initialDelaySeconds: 3600 } });
    expect(withinDelay.output).to.include("Not healed yet, within autoHealing.initialDelaySeconds: db-0, db-2.");
    expect(sim.writes).to.deep.equal([]);

    const volumes = sim.volumes().map(({ id }) => id);
    const getRunningCounts = recordSamples(sim, (servers) => servers.filter((server) => server.up).length);
    const { output, outputs } = await runUp(fixture, { replicas: 4, autoHealing });
    expect(output).to.include("1. db-2 (PASSIVE): restart (healing), a new boot volume and a second reboot if");
    expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-0"]);
    expect(Math.min(...getRunningCounts())).to.equal(3);
    expect(sim.volumes().map(({ id }) => id)).to.have.members(volumes);
    expect(outputs.isStable).to.equal(true);
  });

  it("rebuilds the boot volume when a restart does not help, and preserves the data volume", async () => {
    const args = { autoHealing, dataVolumes: [{ name: "disk", size: 10 }] };
    const fixture = await createDeployedInProcessFixture(args);
    const corruptVolumeId = corruptBootVolume(fixture, 1);
    const dataVolumeId = fixture.getServer(1).volumes.find(({ id }) => id !== corruptVolumeId)?.id;

    const capped = fixture.buildProgram({ ...args, updatePolicy: { mostDisruptiveAllowedAction: "RESTART" } });
    expect(expectFailure(await fixture.stack.up(capped)).output).to.include("allows no rebuild");
    expect(fixture.getServer(1).runningVolumeId).to.equal(corruptVolumeId);

    const { outputs } = await runUp(fixture, args);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-1"]);
    expect(fixture.getServer(1).healthy).to.equal(true);
    expect(fixture.getServer(1).volumes.map(({ id }) => id)).to.have.members([
      fixture.getServer(1).runningVolumeId,
      dataVolumeId,
    ]);
    expect(fixture.sim.volumes().map(({ id }) => id)).to.not.include(corruptVolumeId);
    expect(outputs).to.include({ isStable: true, isUpdated: true });
    await runUp(fixture, args, { expectNoChanges: true });
  });

  it("rebuilds on a new server with maxSurge, and fails if that server is not ready either", async () => {
    const args = { replicas: 3, autoHealing, updatePolicy: { maxUnavailable: 0, maxSurge: 1 } };
    const fixture = await createDeployedInProcessFixture(args);
    corruptBootVolume(fixture, 2);
    await runUp(fixture, args);
    expect(fixture.getServer(2)).to.include({ name: "db-2-1", healthy: true });
    expect(fixture.sim.volumes()).to.have.length(3);

    const before = fixture.getServer(1).runningVolumeId;
    fixture.sim.guests.healthy = () => false;
    setHealthy(fixture, false, 1);
    const getHealthyCounts = recordSamples(fixture.sim, countHealthyReplicas);
    expect(expectFailure(await fixture.stack.up(fixture.buildProgram(args))).output).to.include(
      "db-1 did not become ready",
    );
    expect(Math.min(...getHealthyCounts())).to.equal(2);
    expect(fixture.sim.servers().map(({ runningVolumeId }) => runningVolumeId)).to.include(before);
  });

  it("repairs nothing, and logs the reason, when all or most replicas fail their probe", async () => {
    const buildProgram = (fixture: InProcessFixture) => fixture.buildProgram({ replicas: 3, autoHealing });
    const fixture = await createDeployedInProcessFixture({ replicas: 3, autoHealing });
    setHealthy(fixture, false, 0, 1, 2);
    const allFailing = await runUp(fixture, buildProgram(fixture));
    expect(allFailing.output).to.include("Nothing is healed: no replica passes its check, so this machine may");
    expect(allFailing.outputs.isStable).to.equal(false);
    expect(fixture.sim.writes).to.deep.equal([]);

    setHealthy(fixture, true, 0);
    expect((await runUp(fixture, buildProgram(fixture))).output).to.include(
      "Nothing is healed: 2 of 3 replicas fail at once",
    );
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("waits for the maintenance window, unless outsideWindows is set", async () => {
    const updatePolicy = { maintenanceWindows: [{ start: "02:00", durationMinutes: 60 }] };
    const fixture = await createDeployedInProcessFixture({ updatePolicy });
    setHealthy(fixture, false, 1);
    setFakeTime("2040-01-09T12:00Z");
    const { output } = await runUp(fixture, { updatePolicy, autoHealing: {} });
    expect(output)
      .to.include("Deferred, as the next maintenance window")
      .and.include("- db-1 (PASSIVE): restart (healing)");
    expect(fixture.sim.writes).to.deep.equal([]);

    await runUp(fixture, { updatePolicy, autoHealing: { outsideWindows: true } });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
  });

  it("skips a replica that recovers while it is queued, and applies deferred changes to the repaired one", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 4 });
    setHealthy(fixture, false, 0, 3);
    const { id } = fixture.getServer(0);
    fixture.sim.on("event", ({ type }) => type === "serverDown" && fixture.sim.guests.setHealthy(id, true));

    await runUp(fixture, { replicas: 4, autoHealing, ...NEW_IMAGE, updatePolicy: { type: "OPPORTUNISTIC" } });
    expect(fixture.downtimeOrder).to.deep.equal(["db-3"]);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME, NEW_IMAGE_NAME]);
  });
});
