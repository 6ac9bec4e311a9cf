import { expect } from "chai";
import { imageIds } from "../../../simulator";
import { expectNoOpUp, runPreview, runPreviewAndUp, runRefresh, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";

const ALIAS = "ubuntu:latest";
const OLD_ID = imageIds.ubuntu2404;

describe("an image that IONOS has deleted", () => {
  let fixture: InProcessFixture;
  const buildArgs = (replicas: number, overrides = {}, image = ALIAS) => ({
    replicas,
    bootVolume: { image, setHotPlugsFromImage: true },
    ...overrides,
  });
  const getImageIds = () => fixture.sim.servers().map((_, index) => fixture.getServer(index).volumes[0].image);
  beforeEach(async () => {
    fixture = createInProcessFixture();
    await runUp(fixture, buildArgs(2));
  });
  afterEach(closeFixtures);

  it("gives a new replica the alias's current image, and updates no other, also after a second deletion", async () => {
    const secondId = fixture.sim.replaceImage(OLD_ID);
    await expectNoOpUp(fixture, buildArgs(2));
    expect(fixture.sim.reads.filter(({ path }) => path.startsWith("/images"))).to.deep.equal([]);
    expect((await runPreview(fixture, buildArgs(3))).output).to.include("New volumes get its current image");
    const { outputs } = await runPreviewAndUp(fixture, buildArgs(3));
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(outputs.replicas.map(({ image }: any) => image)).to.deep.equal(Array(3).fill(ALIAS));
    await expectNoOpUp(fixture, buildArgs(3));

    const thirdId = fixture.sim.replaceImage(secondId);
    await runPreviewAndUp(fixture, buildArgs(4));
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(getImageIds()).to.deep.equal([OLD_ID, OLD_ID, secondId, thirdId]);
    expect((await runRefresh(fixture)).outputs.isUpdated).to.equal(true);
    await expectNoOpUp(fixture, buildArgs(4));
  });

  it("rebuilds only the requested replica, although the current image has other hot-plug flags", async () => {
    fixture.sim.removeImage(OLD_ID);
    const newId = fixture.sim.addImage({ name: "ubuntu-26.04", imageAliases: [ALIAS], cpuHotPlug: false });
    const args = buildArgs(2, { replicaOverrides: { 1: { rebuild: "1" } } });
    await runPreviewAndUp(fixture, args);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(getImageIds()).to.deep.equal([OLD_ID, newId]);
    await expectNoOpUp(fixture, args);
  });

  it("updates only the replicas on the deleted image when the program names the current one", async () => {
    const newId = fixture.sim.replaceImage(OLD_ID);
    await runUp(fixture, buildArgs(3));
    await runPreviewAndUp(fixture, buildArgs(3, {}, newId));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(getImageIds()).to.deep.equal(Array(3).fill(newId));
  });

  it("rejects a scale-out if the program names the deleted image by id", async () => {
    await runUp(fixture, buildArgs(2, {}, OLD_ID));
    fixture.sim.replaceImage(OLD_ID);
    expect(await runRejected(fixture, buildArgs(3, {}, OLD_ID))).to.include("which IONOS no longer has");
  });
});

describe("a boot volume from a private source", () => {
  const WARNING = "may refuse or ignore it";
  const buildArgs = (image: string, settings = {}) => ({ bootVolume: { image, sshKeys: undefined, ...settings } });
  afterEach(closeFixtures);

  it("warns in preview that IONOS may refuse user data on a snapshot, and only then", async () => {
    const fixture = createInProcessFixture();
    const id = fixture.sim.addSnapshot({ name: "golden" });
    expect((await runPreview(fixture, buildArgs(id, { userData: "#!/bin/sh\n" }))).output).to.include(WARNING);
    expect((await runPreview(fixture, buildArgs(id))).output).to.not.include(WARNING);
    expect((await runPreview(fixture, { bootVolume: { userData: "#!/bin/sh\n" } })).output).to.not.include(WARNING);
  });

  it("does not recommend user data for the logins of a snapshot", async () => {
    const fixture = createInProcessFixture();
    const output = await runRejected(fixture, { bootVolume: { image: fixture.sim.addSnapshot({ name: "golden" }) } });
    expect(output).to.include("bootVolume.sshKeys").and.not.include("userData");
  });

  it("creates and scales out from an image that IONOS does not list", async () => {
    const fixture = createInProcessFixture({ unknowns: { imageList: "publicOnly" } });
    const args = buildArgs(fixture.sim.addImage({ name: "golden", public: false }));
    await runUp(fixture, args);
    await runUp(fixture, { ...args, replicas: 3 });
    expect(fixture.runningImages).to.deep.equal(Array(3).fill("golden"));
  });
});
