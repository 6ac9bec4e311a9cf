import { expect } from "chai";
import { unknownValues } from "../../simulator";
import { DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { expectConverged, expectDestroyed } from "../support/assertions";
import {
  getDataVolumeIds,
  getMaxUnavailable,
  matchBody,
  matchSetBootVolume,
  SERVERS_PATH,
  VOLUMES_PATH,
} from "../support/cloud";
import { runDestroy, runFailingUp, runUp, runUpAsPlanned, waitDuringRun } from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { expectFailure, expectSuccess } from "../support/stack";

describe("IONOS API faults", () => {
  afterEach(closeFixtures);

  it("cause no duplicate resource and no extra reboot with 429, 5xx and lost replies", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const faults = [
      sim.inject({ method: "GET", path: SERVERS_PATH, times: 2, fault: { type: "status", status: 500 } }),
      sim.inject({ method: "POST", path: VOLUMES_PATH, fault: { type: "drop", accept: true } }),
      sim.inject({ method: "POST", path: VOLUMES_PATH, fault: { type: "status", status: 503 } }),
      sim.inject({ method: "POST", path: SERVERS_PATH, fault: { type: "status", status: 504, accept: true } }),
      sim.inject({ method: "POST", path: SERVERS_PATH, fault: { type: "status", status: 429, retryAfter: 1 } }),
      sim.inject({ method: "POST", path: /\/labels$/, fault: { type: "status", status: 502, accept: true } }),
    ];
    await runUp(fixture, DATA_VOLUME);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });

    faults.push(
      sim.inject({ ...matchSetBootVolume(fixture, 1), fault: { type: "drop", accept: true } }),
      sim.inject({ method: "DELETE", path: /\/volumes\//, fault: { type: "status", status: 504, accept: true } }),
    );
    await runUp(fixture, { ...DATA_VOLUME, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
    expect(faults.map(({ hits }) => hits)).to.not.include(0);
  });

  it("are reported with replica, step, request id and message, and the next up recovers", async () => {
    const fixture = createInProcessFixture({ unknowns: { nestedFailure: "partial" } });
    const { sim } = fixture;
    const fault = { type: "fail", message: "[VDC-5-0] Something broke" } as const;
    const formatFailure = (step: string, text: string) =>
      `${step}: request ${sim.writes.find(matchBody(text))?.requestId} failed: ${fault.message}`;

    sim.inject({ method: "POST", path: VOLUMES_PATH, match: matchBody("db-1-pgdata"), fault });
    expect((await runFailingUp(fixture, DATA_VOLUME)).output).to.include(
      formatFailure("db-1: create data volume pgdata", "db-1-pgdata"),
    );

    // A data volume that was never created does not count as lost.
    sim.inject({ method: "POST", path: SERVERS_PATH, match: matchBody("db-1-0"), fault });
    expect((await runFailingUp(fixture, DATA_VOLUME)).output).to.include(
      formatFailure("db-1: create its server", "db-1-0"),
    );

    await runUp(fixture, DATA_VOLUME);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });

    sim.inject({ ...matchSetBootVolume(fixture, 1), fault });
    const { output } = await runFailingUp(fixture, { ...DATA_VOLUME, ...NEW_IMAGE });
    expect(output).to.include(formatFailure("db-1: set the boot device", '"bootVolume"'));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(sim.servers().map(({ healthy }) => healthy)).to.deep.equal([true, true]);
  });

  it("lose nothing when a request times out, and the next up uses its result", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const getDeletes = () => sim.writes.filter(({ method, path }) => method === "DELETE" && !path.includes("/labels/"));
    const finishRequests = async () => {
      sim.clearFaults();
      await sim.idle();
    };

    sim.inject({ method: "POST", path: VOLUMES_PATH, match: matchBody("db-1-pgdata"), fault: { type: "stall" } });
    const createTimeout = await runFailingUp(fixture, { ...DATA_VOLUME, timeouts: { createSeconds: 1 } });
    expect(createTimeout.output)
      .to.include("db-1: create data volume pgdata")
      .and.include("raise timeouts.createSeconds");
    expect(getDeletes()).to.deep.equal([]);
    const dataVolumeIds = getDataVolumeIds(fixture);
    await finishRequests();
    await runUp(fixture, DATA_VOLUME);
    expect(getDataVolumeIds(fixture)).to.deep.equal(dataVolumeIds);

    const { path: serverPath, bootVolumeId } = fixture.getServer(1);
    sim.inject({ ...matchSetBootVolume(fixture, 1), fault: { type: "stall" } });
    const updateTimeout = await runFailingUp(fixture, { ...DATA_VOLUME, ...NEW_IMAGE, timeouts: { updateSeconds: 1 } });
    expect(updateTimeout.output).to.include("db-1: set the boot device").and.include("raise timeouts.updateSeconds");
    // The only DELETE is the swap's detach.
    expect(getDeletes().map(({ path }) => path)).to.deep.equal([`${serverPath}/volumes/${bootVolumeId}`]);
    await finishRequests();
    await runUp(fixture, { ...DATA_VOLUME, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
  });

  it("fail the command after apiSeconds without a reply, with no write", async () => {
    const fixture = createInProcessFixture();
    fixture.sim.inject({ times: Infinity, fault: { type: "hang" } });
    const { output } = await runFailingUp(fixture, { timeouts: { apiSeconds: 1 } });
    expect(output).to.include(`no answer from ${fixture.sim.url}`);
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("with status 401 never count as a deletion, and the error names the fix", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    const rotateToken = () => {
      stack.env.IONOS_TOKEN = sim.auth.rotate();
    };
    await runUp(fixture);

    const stall = sim.inject({ ...matchSetBootVolume(fixture, 1), fault: { type: "stall" } });
    const run = await stack.startUp(fixture.buildProgram(NEW_IMAGE));
    await waitDuringRun(run, () => stall.hits);
    rotateToken();
    expect(expectFailure(await run.result).output).to.match(
      /db-1: set the boot device: wait for request .* 401 .*Renew IONOS_TOKEN/,
    );
    stall.release();
    await runUp(fixture, NEW_IMAGE);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);

    const resourceCount = stack.resources().length;
    sim.auth.rotate();
    expect(expectFailure(await stack.destroy()).output).to.include("401");
    expect(stack.resources()).to.have.length(resourceCount);
    rotateToken();
    await runDestroy(fixture);
    expectDestroyed(fixture);
  });

  it("create one server for a POST that was accepted and answered with 504, and Retry-After is respected", async () => {
    const fixture = createInProcessFixture();
    fixture.sim.inject({ method: "POST", path: /servers$/, fault: { type: "status", status: 504, accept: true } });
    fixture.sim.inject({ method: "GET", path: /images$/, fault: { type: "status", status: 429, retryAfter: 1 } });
    const requestTimes: number[] = [];
    fixture.sim.on("call", ({ path }) => path === "/images" && requestTimes.push(Date.now()));
    await runUpAsPlanned(fixture, {});
    expect(
      fixture.sim.writes.filter(({ path }) => path.endsWith("/servers")).map(({ status }) => status),
    ).to.have.members([504, 202]);
    expect(fixture.sim.servers()).to.have.length(2);
    expect(requestTimes[1] - requestTimes[0]).to.be.at.least(990);
  });

  it("in a request are reported with the replica, the step, the request id and IONOS's message", async () => {
    const fixture = createInProcessFixture();
    fixture.sim.inject({
      method: "POST",
      path: /servers$/,
      fault: { type: "fail", message: "[VDC-1-2] No host is free" },
    });
    const { output } = expectFailure(await fixture.stack.up(fixture.buildProgram({ replicas: 1 })));
    const requestId = fixture.sim.writes.find(({ path }) => SERVERS_PATH.test(path))?.requestId;
    expect(output).to.match(new RegExp(`db-0: create .*request ${requestId} failed: .*No host is free`));
  });

  it("do not occur with the alternative value of every undocumented behaviour", async () => {
    const alternatives = Object.fromEntries(
      Object.entries(unknownValues).map(([name, values]) => [name, values.at(-1)]),
    );
    // With no status URL, the request list is the only way to see that a request has ended.
    const unknowns = { ...alternatives, requestList: "current" } as const;
    const fixture = createInProcessFixture({ queue: "serial", unknowns });
    const { sim } = fixture;
    const buildNics = (rule: object) => [
      { name: "data", lan: 2, firewallRules: [OPEN_PORT, { name: "web", protocol: "TCP", ...rule }] },
    ];
    await runUp(fixture, { ...DATA_VOLUME, nics: buildNics({ portRangeStart: 80, portRangeEnd: 80 }) });
    const dataVolumeIds = getDataVolumeIds(fixture);

    const program = fixture.buildProgram({ ...DATA_VOLUME, ...NEW_IMAGE, nics: buildNics({}), zones: ["ZONE_1"] });
    await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(getMaxUnavailable(sim)).to.equal(1);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
    expect(fixture.getServer(0).nics[0].rules.map(({ portRangeStart }) => portRangeStart ?? 0)).to.have.members([
      5432, 0,
    ]);

    expectSuccess(await fixture.stack.destroy());
    expectDestroyed(fixture, dataVolumeIds);
  });

  it("in which setting the boot volume does not reboot the server still cause exactly one reboot", async () => {
    const fixture = createInProcessFixture({ unknowns: { bootVolumeSwitch: "nextBoot" } });
    await runUp(fixture);
    await runUp(fixture, NEW_IMAGE);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  it("from an exceeded quota are predicted in preview, counting old and new boot volumes", async () => {
    const quota = { coresPerContract: 5, hddLimitPerContract: 60 * 1024, ssdLimitPerVolume: 50 * 1024 };
    const fixture = createInProcessFixture({ quota });
    const hdd = { bootVolume: { type: "HDD" } };
    expect((await runUp(fixture, hdd)).output).to.not.include("quota");

    const dataVolumes = [{ name: "pgdata", size: 100, type: "SSD" }];
    const larger = { server: { cores: 3 }, bootVolume: { type: "HDD", image: "ubuntu:24.04" }, dataVolumes };
    expect(expectSuccess(await fixture.stack.preview(fixture.buildProgram(larger))).output)
      .to.include("it needs 2 cores, and allows 1")
      .and.include("it needs 40 GB of HDD, and allows 20")
      .and.include("it needs 100 GB in one SSD, and allows 50");
  });
});
