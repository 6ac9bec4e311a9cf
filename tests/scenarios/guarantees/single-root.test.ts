import { expect } from "chai";
import type { ServerView } from "../../../simulator";
import { NEW_IMAGE, NEW_IMAGE_NAME } from "../../support/args";
import { expectConverged } from "../../support/assertions";
import { getGuest, recordSamples } from "../../support/cloud";
import { createDeployedInProcessFixture, runUp } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";

function getMaxBootVolumeCount(servers: ServerView[]): number {
  const runningServers = servers.filter(({ vmState }) => vmState === "RUNNING");
  return Math.max(0, ...runningServers.map(({ volumes }) => volumes.filter(({ imageName }) => imageName).length));
}

describe("Single root", () => {
  afterEach(closeFixtures);

  it("never attaches two boot volumes to a running server when the user data changes", async () => {
    const buildArgs = (word: string) => ({ bootVolume: { userData: `#cloud-config\nruncmd: [echo ${word}]\n` } });
    const fixture = await createDeployedInProcessFixture(buildArgs("first"));
    const stopSampling = recordSamples(fixture.sim, getMaxBootVolumeCount);
    await runUp(fixture, buildArgs("second"));
    expect(Math.max(...stopSampling()), "boot volumes on one running server").to.equal(1);
    for (const index of [0, 1]) expect(getGuest(fixture, index).userDataText).to.include("echo second");
  });

  it("boots the new image without a health check when a boot device switch applies only at the next boot", async () => {
    const args = { healthCheck: undefined, updatePolicy: { minReadySeconds: 0 } };
    const fixture = await createDeployedInProcessFixture(args);
    fixture.sim.settings.unknowns.bootVolumeSwitch = "nextBoot";
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.violations, "volumes removed from running guests").to.deep.equal([]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });
});
