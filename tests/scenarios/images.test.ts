import { expect } from "chai";
import { imageIds } from "../../simulator";
import { expectNoOpUp, runRejected, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

describe("images", () => {
  let fixture: InProcessFixture;
  const buildProgram = (image: string, replicas = 2, bootVolume = {}) =>
    fixture.buildProgram({ replicas, bootVolume: { image, ...bootVolume } });
  beforeEach(async () => {
    fixture = createInProcessFixture();
    await runUpAsPlanned(fixture, buildProgram("ubuntu:latest"));
  });
  afterEach(closeFixtures);

  it("updates nothing when an alias moves, and gives a new replica the image of the others", async () => {
    fixture.sim.addImage({ name: "ubuntu-26.04", imageAliases: ["ubuntu:latest"] });
    await expectNoOpUp(fixture, buildProgram("ubuntu:latest"));
    await runUpAsPlanned(fixture, buildProgram("ubuntu:latest", 3));
    expect(fixture.runningImages).to.deep.equal(Array(3).fill("ubuntu-24.04"));
  });

  it("updates nothing for another name of the same image", async () => {
    await runUpAsPlanned(fixture, buildProgram(imageIds.ubuntu2404));
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("rejects a partial name, an image of another location and an ambiguous name in one preview", async () => {
    for (const _ of [1, 2]) fixture.sim.addImage({ name: "twin" });
    const otherLocationImage = fixture.sim.addImage({ name: "berlin", location: "de/txl" });
    const replicaOverrides = { 0: { bootVolume: { image: otherLocationImage } }, 1: { bootVolume: { image: "twin" } } };
    const output = await runRejected(fixture, { replicas: 3, bootVolume: { image: "debian" }, replicaOverrides });
    expect(output).to.match(/bootVolume.image: no image or snapshot in de\/fra .* Did you mean "debian.12"\?/);
    expect(output).to.include("is in de/txl, and the datacenter is in de/fra").and.include('"twin" names 2 images');
  });

  it("fails before any disruption when the image in use was removed and a new volume is needed", async () => {
    fixture.sim.removeImage(imageIds.ubuntu2404);
    const output = await runRejected(fixture, buildProgram("ubuntu:latest", 3, { userData: "#!/bin/sh\n" }), "up");
    expect(output).to.include("which IONOS no longer has");
  });

  it("updates to a private image by its name", async () => {
    await runUp(fixture, buildProgram("ubuntu:latest", 3));
    fixture.sim.addImage({ name: "golden 7", public: false });
    await runUpAsPlanned(fixture, buildProgram("golden 7", 3, { sshKeys: undefined }));
    expect(fixture.runningImages).to.deep.equal(Array(3).fill("golden 7"));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-0"]);
  });
});
