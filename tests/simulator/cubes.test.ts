import { expect } from "chai";
import { templateIds } from "../../simulator";
import { blankDisk, buildCubeBody, createSimulatorFixture, systemDisk } from "./fixture";

async function createCubeFixture() {
  const fixture = createSimulatorFixture();
  const { id } = await fixture.writeAndWait("POST", `${fixture.dc}/servers`, buildCubeBody());
  return { ...fixture, cube: fixture.getServerView(id) };
}

describe("A simulated Cube", () => {
  it("has the size of its template, and boots from its DAS volume", async () => {
    const { cube, callApi } = await createCubeFixture();
    const { cores, ram, storageSize } = (await callApi("GET", `/templates/${templateIds.basicS}`)).body.properties;
    expect(cube.properties).to.include({ type: "CUBE", cores, ram });
    expect(cube.volumes[0]).to.include({ type: "DAS", size: storageSize, id: cube.runningVolumeId });
  });

  it("is suspended and resumed, and retains its public address", async () => {
    const { cube, writeAndWait, getServerView } = await createCubeFixture();
    await writeAndWait("POST", `${cube.path}/suspend`);
    expect(getServerView(cube.id)).to.include({ vmState: "SUSPENDED", up: false });
    await writeAndWait("POST", `${cube.path}/resume`);
    expect(getServerView(cube.id)).to.include({ vmState: "RUNNING", up: true });
    expect(getServerView(cube.id).nics[0].ips).to.deep.equal(cube.nics[0].ips);
  });

  it("is deleted with its DAS volume, but not with its other volumes", async () => {
    const { sim, cube, writeAndWait } = await createCubeFixture();
    await writeAndWait("POST", `${cube.path}/volumes`, { properties: blankDisk });
    await writeAndWait("DELETE", cube.path);
    expect(sim.volumes().map(({ type }) => type)).to.deep.equal(["HDD"]);
  });

  it("rejects the operations that its template rules out", async () => {
    const { dc, cube, addServer, getErrorText } = await createCubeFixture();
    const [das] = cube.volumes;
    const cases: [string, string, unknown, RegExp][] = [
      ["POST", `${dc}/servers`, buildCubeBody({ cores: 2 }), /cores.*must not be set/],
      ["POST", `${dc}/servers`, buildCubeBody({ availabilityZone: "ZONE_1" }), /must be AUTO/],
      ["POST", `${dc}/servers`, buildCubeBody({ templateUuid: "missing" }), /templateUuid/],
      ["POST", `${dc}/servers`, buildCubeBody({}, { size: 20 }), /size.*must not be set/],
      ["POST", `${dc}/servers`, buildCubeBody({}, systemDisk), /exactly one DAS volume/],
      ["POST", `${dc}/volumes`, { properties: { ...blankDisk, type: "DAS" } }, /only in the create request of a Cube/],
      ["POST", `${cube.path}/stop`, undefined, /Use suspend/],
      ["POST", `${addServer().path}/suspend`, undefined, /Use stop/],
      ["PATCH", cube.path, { ram: 8192 }, /ram.*must not be set/],
      ["PATCH", cube.path, { templateUuid: templateIds.basicM }, /immutable/],
      ["PATCH", das.path, { size: 200 }, /cannot be resized/],
      ["DELETE", das.path, undefined, /cannot be deleted/],
      ["DELETE", `${cube.path}/volumes/${das.id}`, undefined, /cannot be detached/],
    ];
    for (const [method, url, body, expected] of cases) expect(await getErrorText(method, url, body)).to.match(expected);
  });
});
