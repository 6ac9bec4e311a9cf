import { expect } from "chai";
import { DATA_VOLUME, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../support/args";
import { expectConverged } from "../support/assertions";
import { getRunningVolumeIds } from "../support/cloud";
import { runFailingUp, runUp } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";

describe("a failed rollout", () => {
  let fixture: Fixture;
  beforeEach(async () => {
    fixture = await createFixture();
  });
  afterEach(closeFixtures);

  it("saves partial state without secrets, and does not resize later replicas, so the revert reboots only one", async () => {
    const { sim, stack } = fixture;
    const secrets = { userData: "#cloud-config\nruncmd: [echo hush-hush]\n", imagePassword: "HushHush123" };
    const before = { replicas: 3, ...DATA_VOLUME, bootVolume: secrets };
    await runUp(fixture, before);
    const bootVolumeIds = getRunningVolumeIds(fixture);

    sim.guests.healthy = ({ name, imageName }) => imageName === OLD_IMAGE_NAME || name !== "db-2-0";
    const bigger = { replicas: 3, server: { ram: 8192 }, dataVolumes: [{ name: "pgdata", size: 50 }] };
    const { output } = await runFailingUp(fixture, { ...bigger, bootVolume: { ...secrets, image: "ubuntu:24.04" } });
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect([0, 1, 2].map((index) => fixture.getServer(index).properties.ram)).to.deep.equal([4096, 8192, 4096]);
    expect(sim.volumes().filter(({ size }) => size === 50)).to.deep.equal([]);
    const rollout = stack.resources().find(({ type }) => type.endsWith(":Rollout"));
    expect(rollout?.initErrors?.[0]).to.include("db-2 did not become ready");
    expect(rollout?.outputs.__provider).to.be.a("string");
    expect(rollout?.outputs.replicas.map(({ ram }: any) => ram)).to.deep.equal([4096, 8192, 4096]);

    await runUp(fixture, before);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(getRunningVolumeIds(fixture)).to.deep.equal(bootVolumeIds);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 3 });
    for (const secret of ["hush-hush", "HushHush123", sim.auth.token]) {
      expect(output + stack.stateText()).to.not.include(secret);
    }
  });
});
