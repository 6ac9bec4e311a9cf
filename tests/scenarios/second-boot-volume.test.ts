// Format 1 attached a new boot volume to the running server, and detached the old one only after the update.
import { expect } from "chai";
import { serializeCheckpoint } from "../../provider/state/checkpoint";
import { getShortId } from "../../provider/state/tags";
import type { SimulatorOptions } from "../../simulator";
import { NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { expectConverged } from "../support/assertions";
import { getIds } from "../support/cloud";
import { runFailingUp, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const RESTART = { replicaOverrides: { 1: { restart: "1" } } };

/** Leaves db-1 running from its old boot volume, with the one for NEW_IMAGE attached too. */
async function attachSecondBootVolume(options?: SimulatorOptions) {
  const fixture = createInProcessFixture(options);
  const { sim } = fixture;
  await runUp(fixture);
  sim.inject({ method: "POST", path: /\/stop$/, fault: { type: "status", status: 403 } });
  await runFailingUp(fixture, NEW_IMAGE);
  const { path, bootVolumeId: oldId } = fixture.getServer(1);
  const newVolume = sim.volumes().find(({ name, serverId }) => name.startsWith("db-1-boot") && !serverId);
  sim.byHand("POST", `${path}/volumes`, { id: newVolume.id });
  const setBootDevice = (id: string) => sim.byHand("PATCH", path, { bootVolume: { id } });
  return { fixture, sim, path, oldId, newVolume, setBootDevice };
}

function listLiveDetaches({ sim }: InProcessFixture): string[] {
  return sim.events.flatMap((event) => (event.type === "volumeDetached" && event.inUse ? event.volumeId : []));
}

describe("a second boot volume that format 1 left attached", () => {
  afterEach(closeFixtures);

  it("stays through a revert until a restart, because any reboot may have mounted it", async () => {
    const { fixture } = await attachSecondBootVolume();
    await expectDetachOnlyAtRestart(fixture, {}, OLD_IMAGE_NAME);
  });

  it("becomes the boot volume when the update continues", async () => {
    const { fixture, newVolume } = await attachSecondBootVolume();
    await runUpAsPlanned(fixture, NEW_IMAGE);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(fixture.getServer(1).runningVolumeId).to.equal(newVolume.id);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  /** Asserts that `up` leaves both volumes attached and says so, and that a restart removes one while db-1 is off. */
  async function expectDetachOnlyAtRestart(fixture: InProcessFixture, args: object, imageName: string) {
    const volumeIds = getIds(fixture.getServer(1).volumes);
    const { output } = await runUp(fixture, args);
    expect(listLiveDetaches(fixture)).to.deep.equal([]);
    expect(fixture.downtimeOrder).to.not.include("db-1");
    expect(getIds(fixture.getServer(1).volumes))
      .to.have.members(volumeIds)
      .and.have.length(2);
    expect(output).to.include("db-1: a second boot volume is attached");

    await runUpAsPlanned(fixture, { ...args, ...RESTART });
    expect(listLiveDetaches(fixture)).to.deep.equal([]);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expectConverged(fixture, [imageName, imageName]);
  }

  it("stays until a restart if it is the previous one", async () => {
    const { fixture, newVolume, setBootDevice } = await attachSecondBootVolume();
    setBootDevice(newVolume.id);
    await expectDetachOnlyAtRestart(fixture, NEW_IMAGE, NEW_IMAGE_NAME);
  });

  it("stays until a restart if it was rolled back after a failed check", async () => {
    const { fixture, sim, oldId, newVolume, setBootDevice } = await attachSecondBootVolume();
    setBootDevice(newVolume.id);
    sim.byHand("POST", `${newVolume.path}/labels`, { properties: { key: "serversetfailed", value: "1" } });
    setBootDevice(oldId);
    await expectDetachOnlyAtRestart(fixture, {}, OLD_IMAGE_NAME);
  });

  it("is detached in a stop if a rollback was interrupted before its reboot", async () => {
    const { fixture, sim, path, oldId, newVolume, setBootDevice } = await attachSecondBootVolume({
      unknowns: { bootVolumeSwitch: "nextBoot" },
    });
    const checkpoint = { minReportTimestamp: 0, bootVolumeShortId: getShortId(oldId), cores: 2, ram: 4096 };
    for (const [key, value] of Object.entries(serializeCheckpoint(checkpoint)))
      sim.byHand("POST", `${path}/labels`, { properties: { key, value } });
    setBootDevice(newVolume.id);
    sim.byHand("POST", `${path}/reboot`);
    setBootDevice(oldId);
    expect(fixture.getServer(1)).to.include({ bootVolumeId: oldId, runningVolumeId: newVolume.id });

    await runUpAsPlanned(fixture, {});
    expect([fixture.downtimeOrder, listLiveDetaches(fixture)]).to.deep.equal([["db-1"], []]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
  });
});
