import { expect } from "chai";
import { blankDisk, createSimulatorFixture, serverBody, useFakeTimers } from "./fixture";

const label = { properties: { key: "owner", value: "a" } };
const ipBlock = { properties: { location: "de/fra", size: 1 } };

describe("The simulator's lists", () => {
  const getClock = useFakeTimers();
  const advanceSeconds = (seconds: number) => getClock().tickAsync(seconds * 1000);
  const listItems = async (callApi, url: string) => (await callApi("GET", `${url}?depth=2`)).body.items;

  it("return the labels of 15 s ago if labelList is lagging, while a read by key is current", async () => {
    const { sim, dc, callApi } = createSimulatorFixture({ timeScale: 1, unknowns: { labelList: "lagging" } });
    const listValues = async () => (await listItems(callApi, "/labels")).map(({ properties }) => properties.value);
    await callApi("POST", `${dc}/labels`, label);
    await advanceSeconds(14);
    await callApi("PUT", `${dc}/labels/owner`, { properties: { value: "b" } });
    expect((await callApi("GET", `${dc}/labels/owner`)).body.properties.value).to.equal("b");
    expect(await listValues()).to.deep.equal([]);
    await advanceSeconds(1);
    expect(await listValues()).to.deep.equal(["a"]);
    sim.byHand("DELETE", dc);
    await advanceSeconds(14);
    expect(await listValues()).to.deep.equal(["b"]);
    await advanceSeconds(1);
    expect(await listValues()).to.deep.equal([]);
  });

  it("return no labels if labelList is empty, except a resource's own", async () => {
    const { dc, callApi, addServer } = createSimulatorFixture({ unknowns: { labelList: "empty" } });
    const server = addServer();
    for (const path of [dc, server.path, server.volumes[0].path]) {
      await callApi("POST", `${path}/labels`, label);
      expect((await listItems(callApi, `${path}/labels`))[0].properties).to.deep.equal(label.properties);
    }
    expect(await listItems(callApi, "/labels")).to.deep.equal([]);
  });

  it("return the requests of 15 s ago if requestList is lagging, while status URLs are current", async () => {
    const { dc, callApi, getRequestStatus } = createSimulatorFixture({
      timeScale: 1,
      unknowns: { requestList: "lagging" },
    });
    const listStatuses = async () =>
      (await listItems(callApi, "/requests")).map(({ metadata }) => metadata.requestStatus.metadata.status);
    const response = await callApi("POST", `${dc}/volumes`, { properties: blankDisk });
    await advanceSeconds(14);
    expect([(await getRequestStatus(response)).status, await listStatuses()]).to.deep.equal(["DONE", []]);
    await advanceSeconds(10);
    expect(await listStatuses()).to.deep.equal(["RUNNING"]);
    await advanceSeconds(1);
    expect(await listStatuses()).to.deep.equal(["DONE"]);
  });

  it("return no requests, or 403, as requestList says", async () => {
    const { sim, dc, callApi, getRequestStatus } = createSimulatorFixture({
      timeScale: 1,
      unknowns: { requestList: "empty" },
    });
    const response = await callApi("PATCH", dc, { name: "x" });
    expect(await listItems(callApi, "/requests")).to.deep.equal([]);
    sim.settings.unknowns.requestList = "forbidden";
    expect((await callApi("GET", "/requests")).status).to.equal(403);
    await advanceSeconds(5);
    expect((await getRequestStatus(response)).status).to.equal("DONE");
  });

  for (const [collection, body, createSeconds] of [
    ["servers", serverBody(), 91],
    ["volumes", { properties: blankDisk }, 10],
    ["lans", { properties: {} }, 5],
    ["ipblocks", ipBlock, 5],
  ] as const) {
    it(`omit new ${collection} for listLagSeconds, while a read by id is current`, async () => {
      const { dc, callApi } = createSimulatorFixture({ timeScale: 1, unknowns: { listLagSeconds: 15 } });
      const url = collection === "ipblocks" ? "/ipblocks" : `${dc}/${collection}`;
      const { id } = (await callApi("POST", url, body)).body;
      const listIds = async () => (await listItems(callApi, url)).map((item) => item.id);
      expect(await listIds()).not.to.include(id);
      await advanceSeconds(createSeconds + 14);
      expect(await listIds()).not.to.include(id);
      const resource = (await callApi("GET", `${url}/${id}?depth=2`)).body;
      expect(resource.metadata.state).to.equal("AVAILABLE");
      if (collection === "servers") expect(resource.entities.volumes.items).to.have.length(1);
      await advanceSeconds(1);
      expect(await listIds()).to.include(id);
    });
  }

  it("cap a page at pageLimit, and link the next page", async () => {
    const { dc, callApi, addServer } = createSimulatorFixture({ unknowns: { pageLimit: 2 } });
    const expectedIds = [addServer().id, addServer().id, addServer().id];
    const first = (await callApi("GET", `${dc}/servers?limit=1000`)).body;
    const second = (await callApi("GET", first._links.next)).body;
    expect([first.offset, first.limit, second.offset, second._links.next]).to.deep.equal([0, 2, 2, undefined]);
    expect([...first.items, ...second.items].map(({ id }) => id)).to.have.members(expectedIds);
  });

  it("are empty once under an emptyList fault, which a read by id does not consume", async () => {
    const { sim, dc, callApi } = createSimulatorFixture();
    sim.inject({ path: /lans/, fault: { type: "emptyList" } });
    expect((await callApi("GET", `${dc}/lans/1`)).body.id).to.equal("1");
    expect(await listItems(callApi, `${dc}/lans`)).to.have.length(0);
    expect(await listItems(callApi, `${dc}/lans`)).to.have.length(2);
  });
});

describe("A simulated server's vmState", () => {
  const getClock = useFakeTimers();

  it("reads NOSTATE for vmStateLagSeconds after a create, stop, start or reboot", async () => {
    const { dc, callApi } = createSimulatorFixture({ timeScale: 1, unknowns: { vmStateLagSeconds: 3 } });
    const path = `${dc}/servers/${(await callApi("POST", `${dc}/servers`, serverBody())).body.id}`;
    const getVmState = async () => (await callApi("GET", path)).body.properties.vmState;
    for (const [action, requestSeconds, expected] of [
      [undefined, 91, "RUNNING"],
      ["stop", 5, "SHUTOFF"],
      ["start", 30, "RUNNING"],
      ["reboot", 30, "RUNNING"],
    ] as const) {
      if (action) await callApi("POST", `${path}/${action}`);
      await getClock().tickAsync((requestSeconds + 2) * 1000);
      expect(await getVmState(), action).to.equal("NOSTATE");
      await getClock().tickAsync(1000);
      expect(await getVmState(), action).to.equal(expected);
    }
  });
});

describe("A simulated datacenter", () => {
  it("has labels that can be created, replaced, listed and deleted", async () => {
    const { dc, callApi } = createSimulatorFixture();
    expect((await callApi("POST", `${dc}/labels`, label)).status).to.equal(201);
    expect((await callApi("PUT", `${dc}/labels/owner`, { properties: { value: "b" } })).status).to.equal(200);
    const [listed] = (await callApi("GET", "/labels?depth=1")).body.items;
    expect(listed.properties).to.include({ key: "owner", value: "b", resourceType: "datacenter" });
    await callApi("DELETE", `${dc}/labels/owner`);
    expect((await callApi("GET", `${dc}/labels/owner`)).status).to.equal(404);
  });

  it("is 404 for another contract, and after an out-of-band delete", async () => {
    const { sim, dc, callApi, addServer } = createSimulatorFixture();
    const other = sim.addContract();
    const readAsOther = (url: string): Promise<any> =>
      sim.handle({ method: "GET", url, headers: { authorization: `Bearer ${other.auth.token}` } });
    const responses = [await callApi("GET", "/contracts"), await readAsOther("/contracts")];
    expect(responses.map(({ body }) => body.items[0].properties.contractNumber)).to.deep.equal([31000001, 31000002]);
    expect([(await callApi("GET", dc)).status, (await readAsOther(dc)).status]).to.deep.equal([200, 404]);
    sim.deleteDatacenter(addServer().datacenterId);
    expect([(await callApi("GET", dc)).status, sim.servers(), sim.volumes()]).to.deep.equal([404, [], []]);
  });
});
