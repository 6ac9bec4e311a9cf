import { expect } from "chai";
import { Simulator, type Unknowns, unknownValues } from "../../simulator";
import { blankDisk, createSimulatorFixture, serverBody, sshRule, systemDisk, toCollection } from "./fixture";

type Fixture = ReturnType<typeof createSimulatorFixture>;

/** Returns the request's final status if the call is accepted, and otherwise the HTTP status code. */
async function getOutcome({ sim, callApi, getRequestStatus }: Fixture, method: string, url: string, body?: unknown) {
  const response = await callApi(method, url, body);
  await sim.idle();
  return response.headers.location ? (await getRequestStatus(response)).status : response.status;
}

async function countItems({ callApi }: Fixture, url: string) {
  const { status, body } = await callApi("GET", url);
  return body.items?.length ?? status;
}

function createVolume(fixture: Fixture, properties: object) {
  return getOutcome(fixture, "POST", `${fixture.dc}/volumes`, { properties });
}

function createLabel(fixture: Fixture, key: string, path = fixture.dc) {
  return getOutcome(fixture, "POST", `${path}/labels`, { properties: { key, value: "a" } });
}

async function countBootsAfterPatch({ addServer, writeAndWait, getServerView }: Fixture, changes: object) {
  const { id, path } = addServer();
  await writeAndWait("PATCH", path, changes);
  return getServerView(id).boots;
}

function patchTargets({ sim, callApi }: Fixture, weights: number[]) {
  const properties = { name: "web", algorithm: "RANDOM", protocol: "HTTP" };
  const { id } = sim.byHand("POST", "/targetgroups", { properties });
  const targets = weights.map((weight) => ({ ip: "127.0.1.1", port: 80, weight }));
  return callApi("PATCH", `/targetgroups/${id}`, { targets });
}

/** For each unknown: the expected results, in the order of `unknownValues`, and the experiment that observes them. */
const experiments: { [Name in keyof Unknowns]?: [unknown[], (fixture: Fixture) => Promise<unknown>] } = {
  contractList: [[1, 0, 403], (fixture) => countItems(fixture, "/contracts")],
  snapshotList: [
    [1, 0, 403],
    (fixture) => {
      fixture.sim.addSnapshot({ name: "backup" });
      return countItems(fixture, "/snapshots");
    },
  ],
  imageList: [
    [1, 0],
    (fixture) => {
      fixture.sim.addImage({ name: "custom", public: false });
      return countItems(fixture, "/images?filter.name=custom");
    },
  ],
  requestFilterUtcOffsetHours: [
    [
      [1, 0],
      [1, 1],
      [0, 0],
    ],
    async (fixture) => {
      await fixture.writeAndWait("PATCH", fixture.dc, { name: "x" });
      const countAfter = (hours: number) => {
        const time = new Date(Date.now() + hours * 3_600_000).toISOString().slice(0, 19).replace("T", " ");
        return countItems(fixture, `/requests?filter.createdAfter=${time}`);
      };
      return [await countAfter(-1), await countAfter(1)];
    },
  ],
  labelWhileBusy: [
    [201, 422],
    async (fixture) => {
      const { path } = fixture.addServer();
      await fixture.callApi("POST", `${path}/reboot`);
      return createLabel(fixture, "a", path);
    },
  ],
  duplicateLabel: [
    [422, 409, 201],
    async (fixture) => {
      await createLabel(fixture, "a");
      return createLabel(fixture, "a");
    },
  ],
  labelPutWithKey: [
    [200, 422],
    async (fixture) => {
      await createLabel(fixture, "a");
      return getOutcome(fixture, "PUT", `${fixture.dc}/labels/a`, { properties: { key: "a", value: "b" } });
    },
  ],
  labelCharset: [[422, 201], (fixture) => createLabel(fixture, "a-B")],
  labelLengthLimit: [[422, 201], (fixture) => createLabel(fixture, "a".repeat(64))],
  labelCountLimit: [
    [33, 32],
    async (fixture) => {
      for (let index = 0; index < 33; index++) await createLabel(fixture, `key${index}`);
      return countItems(fixture, `${fixture.dc}/labels`);
    },
  ],
  nameLengthLimit: [
    ["DONE", 422],
    (fixture) => getOutcome(fixture, "POST", `${fixture.dc}/servers`, serverBody({}, { name: "n".repeat(256) })),
  ],
  mixedNestedCreate: [
    [
      ["DONE", true],
      ["DONE", false],
      [422, undefined],
    ],
    async (fixture) => {
      const { id } = fixture.sim.byHand("POST", `${fixture.dc}/volumes`, { properties: blankDisk });
      const volumes = { items: [{ properties: { ...systemDisk, bootOrder: "PRIMARY" } }, { id }] };
      const body = { ...serverBody(), entities: { volumes } };
      return [await getOutcome(fixture, "POST", `${fixture.dc}/servers`, body), fixture.sim.servers()[0]?.up];
    },
  ],
  implicitNic: [
    [0, 1],
    async ({ dc, writeAndWait, getServerView }) => {
      const { id } = await writeAndWait("POST", `${dc}/servers`, { properties: { cores: 1, ram: 1024 } });
      return getServerView(id).nics.length;
    },
  ],
  ssdZones: [
    ["DONE", "DONE", 422, 422],
    (fixture) => createVolume(fixture, { ...systemDisk, availabilityZone: "ZONE_2" }),
  ],
  ssdZoneRefusal: [
    [422, "FAILED"],
    (fixture) => {
      fixture.sim.settings.unknowns.ssdZones = ["ZONE_1"];
      return createVolume(fixture, { ...systemDisk, availabilityZone: "ZONE_2" });
    },
  ],
  renameReboots: [[1, 2], (fixture) => countBootsAfterPatch(fixture, { name: "renamed" })],
  bootVolumeRemoval: [
    [false, true],
    async ({ addServer, writeAndWait, getServerView }) => {
      const { id, path } = addServer();
      await writeAndWait("PATCH", path, { bootVolume: null });
      return getServerView(id).up;
    },
  ],
  multiQueueFeature: [
    ["DONE", 422],
    (fixture) => getOutcome(fixture, "PATCH", fixture.addServer().path, { nicMultiQueue: false }),
  ],
  duplicateMac: [
    ["DONE", 422],
    (fixture) => {
      const [{ mac }] = fixture.addServer().nics;
      return getOutcome(fixture, "POST", `${fixture.dc}/servers`, serverBody({}, { mac }));
    },
  ],
  groupsFilterWithoutFirewall: [
    [[22, 80], [22]],
    async ({ sim, dc, addServer }) => {
      const group = { properties: { name: "ssh" }, entities: { rules: toCollection(sshRule) } };
      const { path, nics } = addServer();
      sim.byHand("PUT", `${path}/securitygroups`, { ids: [sim.byHand("POST", `${dc}/securitygroups`, group).id] });
      sim.guests.ports = [22, 80];
      return sim.guests.ports.filter((port) => sim.guests.answers(nics[0].ips[0], port));
    },
  ],
  ruleAddresses: [
    [
      ["192.0.2.7/24", "0.0.0.0/0", "::/0"],
      ["192.0.2.0/24", null, null],
    ],
    async ({ addServer, callApi }) => {
      const rules = ["192.0.2.7/24", "0.0.0.0/0", "::/0"].map((sourceIp) => ({ ...sshRule, sourceIp }));
      const responses = await Promise.all(
        addServer({}, {}, rules).nics[0].rules.map(({ path }) => callApi("GET", path)),
      );
      return responses.map(({ body }: any) => body.properties.sourceIp);
    },
  ],
  snapshotUserData: [
    [
      ["DONE", "YQ=="],
      ["DONE", undefined],
      [422, undefined],
    ],
    async (fixture) => {
      const image = fixture.sim.addSnapshot({ name: "backup" });
      return [await createVolume(fixture, { size: 9, image, userData: "YQ==" }), fixture.sim.volumes()[0]?.userData];
    },
  ],
  snapshotLocksVolume: [
    ["BUSY", "AVAILABLE"],
    async ({ addServer, callApi }) => {
      const [{ path }] = addServer().volumes;
      await callApi("POST", `${path}/create-snapshot`, { properties: { name: "backup" } });
      return (await callApi("GET", path)).body.metadata.state;
    },
  ],
  snapshotBusySeconds: [
    ["AVAILABLE", "BUSY"],
    async ({ sim, addServer, callApi }) => {
      const [{ path }] = addServer().volumes;
      await callApi("POST", `${path}/create-snapshot`, { properties: { name: "backup" } });
      return new Promise((resolve) =>
        sim.on("event", ({ type }) => {
          if (type === "requestDone") resolve(sim.byHand<any>("GET", sim.snapshots()[0].path).metadata.state);
        }),
      );
    },
  ],
  zeroTargetWeight: [[202, 422], async (fixture) => (await patchTargets(fixture, [0])).status],
  emptyTargetList: [[202, 422], async (fixture) => (await patchTargets(fixture, [])).status],
  targetUpdateHasLocation: [[true, false], async (fixture) => "location" in (await patchTargets(fixture, [1])).headers],
};

describe("The simulator's unknowns", () => {
  for (const [name, [expected, runExperiment]] of Object.entries(experiments)) {
    it(`implement each value of ${name}`, async () => {
      const results: unknown[] = [];
      for (const value of unknownValues[name]) {
        results.push(await runExperiment(createSimulatorFixture({ unknowns: { [name]: value } })));
      }
      expect(results).to.deep.equal(expected);
    });
  }

  it("reject an invalid value, and list the valid ones", () => {
    expect(() => new Simulator({ unknowns: { labelList: "stale" as any } })).to.throw(
      'unknowns.labelList must be one of "current", "lagging", "empty", not "stale".',
    );
  });
});
