import { expect } from "chai";
import { type SimulatorOptions, templateIds } from "../../../simulator";
import { BAD_IMAGE, DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../../support/args";
import { expectConverged, expectDestroyed } from "../../support/assertions";
import { getDataVolumeIds, getIds, getPrimaryIp } from "../../support/cloud";
import {
  expectNoOpUp,
  expectPreviewRejected,
  runDestroy,
  runFailingUp,
  runPreviewAndUp,
  runUp,
} from "../../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";

const CUBE = { type: "CUBE", templateUuid: templateIds.basicS, cores: undefined, ram: undefined };
const OLD_IMAGES = [OLD_IMAGE_NAME, OLD_IMAGE_NAME];
const NEW_IMAGES = [NEW_IMAGE_NAME, NEW_IMAGE_NAME];

function buildArgs(overrides: any = {}) {
  return {
    ...overrides,
    server: { ...CUBE, ...overrides.server },
    bootVolume: { type: "DAS", size: undefined, ...overrides.bootVolume },
  };
}

describe("a set of Cubes", () => {
  let fixture: InProcessFixture;
  const deploy = (overrides = {}, options: SimulatorOptions = {}) => {
    fixture = createInProcessFixture(options);
    return runPreviewAndUp(fixture, buildArgs(overrides));
  };
  const listPowerCalls = () =>
    fixture.sim.writes.flatMap(({ path }) => path.match(/\/(start|stop|suspend|resume)$/)?.[1] ?? []);
  const listRejectedWrites = () => fixture.sim.writes.filter(({ status }) => Number(status) >= 400);
  afterEach(closeFixtures);

  it("creates each Cube with one boot, scales in and destroys, and deletes no DAS volume by itself", async () => {
    const { outputs } = await deploy({ replicas: 3 });
    expect(outputs.replicas[0]).to.include({ cores: 2, ram: 4096, zone: "AUTO" });
    expect(fixture.sim.servers().map(({ boots, volumes }) => [boots, volumes[0].type])).to.deep.equal(
      Array(3).fill([1, "DAS"]),
    );
    await expectNoOpUp(fixture, buildArgs({ replicas: 3 }));
    expect(fixture.sim.reads.map(({ path }) => path)).to.not.include("/templates");
    await runPreviewAndUp(fixture, buildArgs());
    expect([listPowerCalls(), listRejectedWrites()]).to.deep.equal([["suspend"], []]);
    expectConverged(fixture, OLD_IMAGES);
    await runDestroy(fixture);
    expect(listRejectedWrites()).to.deep.equal([]);
    expectDestroyed(fixture);
  });

  for (const disklessVmState of ["RUNNING", "SHUTOFF", "NOSTATE"] as const) {
    it(`takes a new image on new servers, with its data and addresses, if a new one is ${disklessVmState}`, async () => {
      await deploy(DATA_VOLUME, { unknowns: { disklessVmState, mixedNestedCreate: "refused" } });
      const getPreserved = () => [getDataVolumeIds(fixture), [0, 1].map((i) => getPrimaryIp(fixture.getServer(i)))];
      const [preserved, oldIds] = [getPreserved(), getIds(fixture.sim.servers())];
      const { output } = await runPreviewAndUp(fixture, buildArgs({ ...DATA_VOLUME, ...NEW_IMAGE }));
      expect(output).to.include("new server (a Cube's boot volume comes with its server)");
      expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
      expectConverged(fixture, NEW_IMAGES, { dataVolumeCount: 2 });
      expect(getPreserved()).to.deep.equal(preserved);
      expect(fixture.sim.servers().map(({ id, boots }) => [oldIds.includes(id), boots])).to.deep.equal(
        Array(2).fill([false, 1]),
      );
      expect(listRejectedWrites()).to.deep.equal([]);
      await expectNoOpUp(fixture, buildArgs({ ...DATA_VOLUME, ...NEW_IMAGE }));
    });
  }

  it("does not boot a new Cube early while its power state lags", async () => {
    const overrides = { ...DATA_VOLUME, timeouts: { readySeconds: 200 } };
    await deploy(overrides, { timeScale: 1, unknowns: { vmStateLagSeconds: 3 } });
    await runUp(fixture, buildArgs({ ...overrides, ...NEW_IMAGE }));
    expect(fixture.sim.servers().map(({ boots }) => boots)).to.deep.equal([1, 1]);
  });

  it("rolls back to the old Cube, and discards the unused ones when the image is corrected", async () => {
    await deploy(DATA_VOLUME);
    const oldIds = getIds(fixture.sim.servers());
    const { output } = await runFailingUp(fixture, buildArgs({ ...DATA_VOLUME, ...BAD_IMAGE }));
    expect(output).to.match(/rolled back .* and is ready/);
    const serving = fixture.sim.servers().filter(({ healthy, volumes }) => healthy && volumes.length === 2);
    expect(getIds(serving)).to.have.members(oldIds);
    await runPreviewAndUp(fixture, buildArgs({ ...DATA_VOLUME, ...NEW_IMAGE }));
    expectConverged(fixture, NEW_IMAGES, { dataVolumeCount: 2 });
  });

  it("keeps the replaced Cube until a later run finds its replacement ready", async () => {
    await deploy();
    const { id: oldId } = fixture.getServer(1);
    fixture.sim.guests.healthy = ({ imageName, hostname }) => imageName === OLD_IMAGE_NAME || hostname === "db-1";
    await runFailingUp(fixture, buildArgs(NEW_IMAGE));
    const replacement = fixture.sim.servers().find(({ name }) => name === "db-1-1");
    fixture.sim.guests.setHealthy(String(replacement?.id), false);
    await fixture.stack.up(fixture.buildProgram(buildArgs(NEW_IMAGE)));
    expect(getIds(fixture.sim.servers())).to.include(oldId);
    fixture.sim.guests.healthy = () => true;
    fixture.sim.guests.setHealthy(String(replacement?.id), true);
    await runUp(fixture, buildArgs(NEW_IMAGE));
    expectConverged(fixture, NEW_IMAGES);
  });

  it("suspends and resumes for the power state", async () => {
    await deploy();
    await runUp(fixture, buildArgs({ state: "stopped" }));
    expect(fixture.sim.servers().map(({ vmState }) => vmState)).to.deep.equal(["SUSPENDED", "SUSPENDED"]);
    await expectNoOpUp(fixture, buildArgs({ state: "stopped" }));
    await runUp(fixture, buildArgs());
    expect(listPowerCalls()).to.deep.equal(["resume", "resume"]);
    expectConverged(fixture, OLD_IMAGES);
  });

  it("changes the template with surge, and changes to and from dedicated cores", async () => {
    await deploy();
    const updatePolicy = { maxSurge: 1, maxUnavailable: 0 };
    await runUp(fixture, buildArgs({ server: { templateUuid: templateIds.basicM }, updatePolicy }));
    expect(fixture.sim.servers().map(({ properties }) => properties.cores)).to.deep.equal([4, 4]);
    for (const [args, type] of [
      [{}, "ENTERPRISE"],
      [buildArgs(), "CUBE"],
    ]) {
      await runPreviewAndUp(fixture, args);
      expect(fixture.sim.servers().map(({ properties }) => properties.type)).to.deep.equal([type, type]);
      expectConverged(fixture, OLD_IMAGES);
    }
  });

  it("keeps a Cube and its volume when the boot device was unset out of band", async () => {
    await deploy();
    const { id, path, bootVolumeId } = fixture.getServer(1);
    fixture.sim.byHand("PATCH", path, { bootVolume: null });
    await runUp(fixture, buildArgs());
    expect(fixture.getServer(1)).to.include({ id, bootVolumeId, healthy: true });
  });

  it("rejects what a Cube cannot have, with the reason", async () => {
    fixture = createInProcessFixture();
    const cases: [object, ...string[]][] = [
      [
        { server: { cores: 4, availabilityZone: "ZONE_1" } },
        "server.cores: a Cube takes none",
        "server.availabilityZone: IONOS chooses",
      ],
      [{ server: { templateUuid: undefined } }, "server.templateUuid: is required for a Cube"],
      [{ server: { templateUuid: fixture.datacenterId } }, "no such template", `${templateIds.basicS} (Basic Cube S)`],
      [{ bootVolume: { size: 20 } }, "bootVolume.size: a Cube's template fixes"],
      [{ bootVolume: { type: "HDD", size: 20 } }, "bootVolume.type: a Cube boots from its own disk"],
      [{ zones: ["ZONE_1"] }, "zones: IONOS chooses"],
      [{ pciSlots: true }, "before its NICs have PCI slots"],
      [{ server: { type: "VCPU" } }, "server.cores: is required", "server.templateUuid: is only for a Cube"],
    ];
    for (const [overrides, ...reasons] of cases) await expectPreviewRejected(fixture, buildArgs(overrides), ...reasons);
  });

  it("deploys for a user who may not list the templates", async () => {
    fixture = createInProcessFixture();
    const injection = fixture.sim.inject({
      path: /templates/,
      times: Infinity,
      fault: { type: "status", status: 403 },
    });
    await runUp(fixture, buildArgs());
    expect(injection.hits).to.be.above(0);
    expectConverged(fixture, OLD_IMAGES);
  });
});
