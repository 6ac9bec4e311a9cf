import { expect } from "chai";
import { imageIds } from "../../simulator";
import { blankDisk, createSimulatorFixture, serverBody, systemDisk } from "./fixture";

describe("A simulated location", () => {
  it("uses the images and IP blocks of its metro region", async () => {
    const { sim, callApi, writeAndWait, getErrorText, getServerView } = createSimulatorFixture();
    const dc = `/datacenters/${sim.createDatacenter({ location: "de/fra/2" }).id}`;
    const location = (await callApi("GET", "/locations/de/fra/2")).body.properties.metroRegion;
    const { ips } = sim.byHand("POST", "/ipblocks", { properties: { location, size: 1 } }).properties;
    const { id } = await writeAndWait("POST", `${dc}/servers`, serverBody({}, { lan: 1, ips }));
    expect(getServerView(id).nics[0].ips).to.deep.equal(ips);
    expect(getServerView(id).volumes[0].image).to.equal(imageIds.ubuntu2404);
    const errorText = await getErrorText("POST", "/ipblocks", { properties: { location: "de/fra/2", size: 1 } });
    expect(errorText).to.match(/^422.*reserved in de\/fra$/);
  });

  it("enforces the CPU families and limits of its cpuArchitecture", async () => {
    const { sim, callApi, writeAndWait, getErrorText } = createSimulatorFixture({ quota: { coresPerServer: 200 } });
    const dc = `/datacenters/${sim.createDatacenter({ location: "gb/lhr" }).id}`;
    const { cpuArchitecture } = (await callApi("GET", dc)).body.properties;
    const buildBody = (overrides: object) => ({ properties: { cores: 1, ram: 1024, ...overrides } });
    expect(cpuArchitecture.map(({ cpuFamily }) => cpuFamily)).to.deep.equal(["INTEL_SKYLAKE", "INTEL_ICELAKE"]);
    expect(await getErrorText("POST", `${dc}/servers`, buildBody({ cpuFamily: "AMD_EPYC" }))).to.include("gb/lhr");
    const request = await writeAndWait("POST", `${dc}/servers`, buildBody({ cores: cpuArchitecture[0].maxCores + 1 }));
    expect(request.message).to.include("at most 62 cores");
  });
});

describe("A simulated image", () => {
  it("is deleted by replaceImage, which moves its aliases and leaves its volumes running", async () => {
    const { sim, dc, addServer, getErrorText, getServerView } = createSimulatorFixture();
    const { id } = addServer();
    const replacementId = sim.replaceImage(imageIds.ubuntu2404);
    const properties = { ...systemDisk, imageAlias: undefined, image: imageIds.ubuntu2404 };
    expect(await getErrorText("GET", `/images/${imageIds.ubuntu2404}`)).to.match(/^404/);
    expect(await getErrorText("POST", `${dc}/volumes`, { properties })).to.match(/^422.*does not exist/);
    expect(addServer().volumes[0].image).to.equal(replacementId);
    expect(getServerView(id).up).to.equal(true);
  });
});

describe("A simulated snapshot", () => {
  const body = { properties: { name: "backup" } };

  it("can be used from the end of its create until it is deleted", async () => {
    const { sim, dc, addServer, callApi, writeAndWait, getErrorText } = createSimulatorFixture();
    const [volume] = addServer({ exposeSerial: true }).volumes;
    const { id } = (await callApi("POST", `${volume.path}/create-snapshot`, body)).body;
    const properties = { image: id, size: 20, imageAlias: undefined, sshKeys: undefined };
    expect(await getErrorText("POST", `${dc}/volumes`, { properties })).to.include("not AVAILABLE");
    await sim.idle();
    const snapshot = (await callApi("GET", `/snapshots/${id}`)).body;
    expect(snapshot.properties).to.include({ name: "backup", location: "de/fra", size: 20, licenceType: "LINUX" });
    const clone = addServer(properties);
    expect([clone.up, clone.volumes[0].exposeSerial]).to.deep.equal([true, true]);
    await writeAndWait("DELETE", `/snapshots/${id}`);
    expect((await callApi("GET", `/snapshots/${id}`)).status).to.equal(404);
  });

  it("has events and views that name its volume, and the volumes created from it", async () => {
    const { sim, dc, writeAndWait } = createSimulatorFixture();
    const volumeId = sim.byHand("POST", `${dc}/volumes`, { properties: blankDisk }).id;
    const { id: snapshotId } = await writeAndWait("POST", `${dc}/volumes/${volumeId}/create-snapshot`, body);
    await writeAndWait("POST", `${dc}/volumes`, { properties: { name: "copy", size: 10, image: snapshotId } });
    expect(sim.snapshots()[0]).to.include({ id: snapshotId, volumeId, complete: true });
    await writeAndWait("DELETE", `/snapshots/${snapshotId}`);
    const copy = sim.volumes()[1];
    expect(copy.snapshotId).to.equal(snapshotId);
    expect(sim.events.flatMap((event) => ("snapshotId" in event ? [[event.type, event.volumeId]] : []))).to.deep.equal([
      ["snapshotStarted", volumeId],
      ["snapshotCompleted", volumeId],
      ["volumeCreatedFromSnapshot", copy.id],
      ["snapshotDeleted", volumeId],
    ]);
  });

  it("does not exist after a failed request, and is unusable in the state FAILED", async () => {
    const { sim, dc, addServer, callApi, writeAndWait, getErrorText } = createSimulatorFixture();
    sim.inject({ path: /create-snapshot$/, fault: { type: "fail" } });
    await writeAndWait("POST", `${addServer().volumes[0].path}/create-snapshot`, body);
    expect(sim.snapshots()).to.deep.equal([]);
    const image = sim.addSnapshot({ name: "broken" });
    sim.failSnapshot(image);
    expect((await callApi("GET", `/snapshots/${image}`)).body.metadata.state).to.equal("FAILED");
    expect(await getErrorText("POST", `${dc}/volumes`, { properties: { image, size: 9 } })).to.include("not AVAILABLE");
  });

  it("of a blank volume does not boot", async () => {
    const { sim, dc, addServer, writeAndWait } = createSimulatorFixture();
    const volume = sim.byHand("POST", `${dc}/volumes`, { properties: blankDisk });
    const { id } = await writeAndWait("POST", `${dc}/volumes/${volume.id}/create-snapshot`, body);
    expect(addServer({ image: id, imageAlias: undefined, sshKeys: undefined }).up).to.equal(false);
  });

  it("counts against the HDD quota", async () => {
    const { addServer, writeAndWait } = createSimulatorFixture({ quota: { hddLimitPerContract: 30 * 1024 } });
    const url = `${addServer().volumes[0].path}/create-snapshot`;
    expect((await writeAndWait("POST", url, body)).status).to.equal("DONE");
    expect((await writeAndWait("POST", url, body)).message).to.include("hddLimitPerContract");
  });
});
