import { expect } from "chai";
import { NEW_IMAGE } from "../../support/args";
import { getIds, matchSetBootVolume } from "../../support/cloud";
import { createDeployedFixture } from "../../support/commands";
import { closeFixtures, type Fixture } from "../../support/fixture";
import { expectFailure } from "../../support/stack";
import { runUpWithStall } from "../../support/stalls";
import { runStatusCommand } from "./commands";

/** Changes the image, and runs `action` after the update of db-1, during the update of db-0. */
function runImageChange(fixture: Fixture, action: () => unknown) {
  return runUpWithStall(fixture, fixture.buildProgram(NEW_IMAGE), matchSetBootVolume(fixture, 0), action);
}

describe("The final check of a rollout", () => {
  afterEach(closeFixtures);

  it("rolls back a replica that fails after its update, and deletes no previous boot volume", async () => {
    const fixture = await createDeployedFixture();
    const { sim } = fixture;
    const previousVolumeIds = getIds(sim.volumes());
    const { id, runningVolumeId } = fixture.getServer(1);

    const result = await runImageChange(fixture, () => sim.guests.setHealthy(id, false));
    expect(getIds(sim.volumes())).to.include.members(previousVolumeIds);
    expect(fixture.getServer(1)).to.include({ runningVolumeId, healthy: true });
    expect(expectFailure(result).output).to.match(/db-1.*rolled back/i);
  });

  it("keeps a previous boot volume that was booted out of band, and reports the replica as not updated", async () => {
    const fixture = await createDeployedFixture();
    const { sim } = fixture;
    const { path, runningVolumeId } = fixture.getServer(1);

    const result = await runImageChange(fixture, () => {
      sim.byHand("POST", `${path}/stop`);
      for (const id of getIds(fixture.getServer(1).volumes)) sim.byHand("DELETE", `${path}/volumes/${id}`);
      sim.byHand("POST", `${path}/volumes`, { id: runningVolumeId });
      sim.byHand("PATCH", path, { bootVolume: { id: runningVolumeId } });
      sim.byHand("POST", `${path}/start`);
    });
    expect(getIds(sim.volumes())).to.include(runningVolumeId);
    expect(fixture.getServer(1)).to.include({ runningVolumeId, healthy: true });
    expectFailure(result);
    const { stdout } = await runStatusCommand(fixture, "--json");
    expect(JSON.parse(stdout).sets[0].replicas[1].isUpdated).to.equal(false);
  });
});
