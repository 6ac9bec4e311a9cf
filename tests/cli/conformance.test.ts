import { expect } from "chai";
import { readCatalog } from "../../cli/conformance/catalog";
import { GUEST_PORT } from "../../cli/conformance/guest";
import { formatReport } from "../../cli/conformance/report";
import { getExitCode } from "../../cli/conformance/run";
import { runSession } from "../../cli/conformance/session";
import { sleep } from "../../provider/wait";
import { type Call, imageIds, queueModes, Simulator, type SimulatorOptions, unknownValues } from "../../simulator";
import { installFakeClock, runOnFakeClock, uninstallFakeClock } from "../support/fake-clock";
import { createInProcessRuntime } from "../support/in-process-runtime";

const GUEST_QUESTIONS = [
  "renameReboots",
  "bootVolumeSwitch",
  "bootVolumeRemoval",
  "groupsFilterWithoutFirewall",
  "snapshotUserData",
];
const DURATIONS = {
  createServer: 12,
  createImageVolume: 21,
  createBlankVolume: 4,
  createNic: 6,
  createSnapshot: 13,
  attach: 3,
  resize: 5,
  delete: 7,
  reboot: 9,
  other: 2,
};

function createSimulator(options: SimulatorOptions = {}): Simulator {
  return new Simulator({
    timeScale: 1,
    durations: DURATIONS,
    guests: {
      ports: [GUEST_PORT],
      bootSeconds: 4,
      // The HTTP server that the user data starts.
      onRequest: ({ userDataText }, { path }) => (userDataText.includes(`touch /run/conformance${path}`) ? 200 : 404),
    },
    ...options,
  });
}

function startRun(sim: Simulator, { location = "de/fra", privateImage = undefined as string | undefined } = {}) {
  const controller = new AbortController();
  const lines: string[] = [];
  let isAlive = true;
  const log = (line: string) => void lines.push(line);
  const runtime = createInProcessRuntime(sim, { env: sim.env, log, signal: controller.signal, isAlive: () => isAlive });
  const result = readCatalog(runtime.ionos, { location, image: "ubuntu:latest", privateImage }).then((catalog) =>
    runSession(runtime, location, catalog),
  );
  const kill = () => {
    isAlive = false;
  };
  return { result, lines, kill, interrupt: () => controller.abort(new Error("interrupted")) };
}

function waitForCall(sim: Simulator, matches: (call: Call) => boolean, onMatch = () => {}): Promise<void> {
  return new Promise((resolve) => {
    const unsubscribe = sim.on("call", (call) => {
      if (!matches(call)) return;
      unsubscribe();
      onMatch();
      resolve();
    });
  });
}

function listNames(sim: Simulator): string[] {
  const items = ["/datacenters", "/snapshots", "/ipblocks"].flatMap(
    (path) => sim.byHand<any>("GET", `${path}?depth=1`).items,
  );
  return items.map(({ properties }) => properties.name).sort();
}

function getQuestions({ report }, status: string): Record<string, any> {
  return Object.fromEntries(report.questions.filter((item) => item.status === status).map((item) => [item.name, item]));
}

const isSnapshotCreate = ({ path }: Call) => path.endsWith("/create-snapshot");

/** Four runs rotate through each unknown's values. The others vary them independently of each other. */
function buildCase(runIndex: number) {
  const unknowns: any = Object.fromEntries(
    Object.entries(unknownValues).map(([name, values], position) => {
      const index = runIndex < 4 ? runIndex : (position >> (runIndex - 4)) + runIndex;
      return [name, values[index % values.length]];
    }),
  );
  // The offset shows only in a list that has requests.
  if (runIndex === 2) Object.assign(unknowns, { requestList: "current" });
  if (runIndex === 4) Object.assign(unknowns, { requestList: "empty" });
  const unanswerable = [
    "ssdChurnLimit",
    ...(unknowns.ssdZones.length === 3 ? ["ssdZoneRefusal"] : []),
    ...(["empty", "forbidden"].includes(unknowns.requestList) ? ["requestFilterUtcOffsetHours"] : []),
  ];
  const expected = Object.fromEntries(Object.entries(unknowns).filter(([name]) => !unanswerable.includes(name)));
  return { unknowns, expected, unanswerable, queue: queueModes[runIndex % queueModes.length] };
}

describe("a conformance run", () => {
  beforeEach(installFakeClock);
  afterEach(uninstallFakeClock);

  const cases = Array.from({ length: 8 }, (_, runIndex) => buildCase(runIndex));

  it("is tested with every value of every unknown but the SSD throttle", () => {
    const { ssdChurnLimit, ...answerable } = unknownValues;
    for (const [name, values] of Object.entries(answerable))
      expect(
        cases.map(({ expected }) => expected[name]),
        name,
      ).to.include.deep.members(values);
  });

  for (const [runIndex, { unknowns, expected, unanswerable, queue }] of cases.entries()) {
    it(`reports the simulator's unknowns and passes the lifecycle, in combination ${runIndex}`, async () => {
      const sim = createSimulator({ unknowns, queue, seed: runIndex + 1 });
      const privateImage = sim.addImage({ name: "private", public: false });
      const run = startRun(sim, { privateImage });
      const result = await runOnFakeClock(run.result);
      const { report } = result;

      expect(report.unknowns, run.lines.join("\n")).to.deep.equal(expected);
      expect(report.queue).to.equal(queue);
      expect(Object.keys(getQuestions(result, "notRun"))).to.have.members(unanswerable);
      expect(
        report.lifecycle.steps.map(({ status }) => status),
        run.lines.join("\n"),
      ).to.deep.equal(Array(4).fill("passed"));
      expect(getExitCode(result)).to.equal(0);
      expect(listNames(sim)).to.deep.equal([]);
    });
  }

  it("measures durations and rate limits, stays within its notice, and reports no credential, address or id", async () => {
    const rateLimit = { read: { perMinute: 900, burst: 400 }, write: { perMinute: 150, burst: 60 } };
    const sim = createSimulator({ rateLimit });
    const peak = { servers: 0, hdd: 0, ssd: 0 };
    sim.on("event", ({ type }) => {
      if (type !== "requestDone") return;
      const sumSizes = (prefix: string) =>
        sim.volumes().reduce((sum, volume) => sum + (volume.type.startsWith(prefix) ? volume.size : 0), 0);
      peak.servers = Math.max(peak.servers, sim.servers().length);
      peak.hdd = Math.max(peak.hdd, sumSizes("HDD"));
      peak.ssd = Math.max(peak.ssd, sumSizes("SSD"));
    });
    sim.inject({
      path: /networkloadbalancers$/,
      method: "POST",
      fault: { type: "fail", message: `[VDC-5-0] 127.0.0.9 ${imageIds.debian12}` },
    });
    const result = await runOnFakeClock(startRun(sim).result);

    expect(result.report.rateLimit).to.deep.equal(rateLimit);
    for (const [name, seconds] of Object.entries(DURATIONS))
      expect(result.report.durations[name], name).to.be.closeTo(seconds, 0.3);
    expect(peak).to.include({ servers: 4, ssd: 4 });
    expect(peak.hdd).to.be.within(100, 130);
    expect(getQuestions(result, "failed").emptyTargetList.reason).to.equal("a request failed (VDC-5-0)");
    expect(getQuestions(result, "notRun").imageList.reason).to.include("--private-image");
    expect(getExitCode(result)).to.equal(1);
    expect(JSON.stringify(result.report))
      .not.to.match(/[\da-f]{8}-|\d+\.\d+\.\d+\.\d+|serverset-conformance/)
      .and.not.include(sim.auth.token)
      .and.not.include(String(sim.contractNumber));
    expect(listNames(sim)).to.deep.equal([]);
  });

  it("says where the package assumes otherwise, and which step of the lifecycle fails", async () => {
    const sim = createSimulator({ unknowns: { labelLengthLimit: 30, nicMissingSeconds: 22 } });
    const result = await runOnFakeClock(startRun(sim).result);
    expect(Object.keys(getQuestions(result, "unexpected"))).to.have.members(["labelLengthLimit", "nicMissingSeconds"]);
    expect(formatReport(result.report))
      .to.match(/DIFFERS .*\(labelLengthLimit\)\n +30, but the package assumes at least 63/)
      .and.match(/FAILED +create of a set.*\nnot run +update of a set/);
    expect(getExitCode(result)).to.equal(1);
    expect(listNames(sim)).to.deep.equal([]);
  });

  it("does not wait for guests that cannot be reached, and still tests a rollback", async () => {
    const sim = createSimulator({ guests: {} });
    const result = await runOnFakeClock(startRun(sim, { location: "de/fra/2" }).result);
    const notRun = getQuestions(result, "notRun");
    for (const name of GUEST_QUESTIONS) expect(notRun[name].reason, name).to.match(/guest/);
    expect(result.report.unknowns).to.include({ zoneChange: "refused" });
    expect(result.report.lifecycle.probesGuests).to.equal(false);
    expect(getExitCode(result)).to.equal(0);
    const calls = sim.calls.filter(({ path }) => !path.includes("heartbeat"));
    const lifecycleStart = calls.findIndex(({ path }) => path.includes("serversetwriter"));
    const pauses = calls.slice(1, lifecycleStart).map(({ time }, index) => time - calls[index].time);
    expect(Math.max(...pauses), "simulated seconds without a call").to.be.below(5);
  });

  const interruptions: Record<string, (call: Call) => boolean> = {
    "the create of the datacenter": ({ method, path }) => method === "POST" && path === "/datacenters",
    "the snapshot": isSnapshotCreate,
    "the set's update": ({ method, path, body }) =>
      method === "POST" && path.endsWith("/volumes") && /boot/.test(JSON.stringify(body)),
  };
  for (const [moment, matches] of Object.entries(interruptions)) {
    it(`deletes everything after Ctrl-C during ${moment}`, async () => {
      const sim = createSimulator({ unknowns: { getWhilePending: "404", snapshotList: "forbidden" } });
      const run = startRun(sim);
      void waitForCall(sim, matches, run.interrupt);
      const error = await runOnFakeClock(run.result).catch((caught) => caught);
      expect(error.message).to.equal("interrupted");
      await runOnFakeClock(sim.idle());
      expect(listNames(sim)).to.deep.equal([]);
    });
  }

  it("deletes the second snapshot that a retried create makes", async () => {
    const sim = createSimulator();
    const fault = sim.inject({ path: /create-snapshot$/, fault: { type: "status", status: 504, accept: true } });
    const run = startRun(sim);
    void waitForCall(sim, isSnapshotCreate, run.interrupt);
    await runOnFakeClock(run.result.catch(() => {}));
    expect({ hits: fault.hits, createCount: sim.writes.filter(isSnapshotCreate).length }).to.deep.equal({
      hits: 1,
      createCount: 2,
    });
    expect(listNames(sim)).to.deep.equal([]);
  });

  it("names what it could not delete, and the next run deletes that", async () => {
    const sim = createSimulator();
    sim.inject({ method: "DELETE", path: /^\/snapshots/, times: 3, fault: { type: "fail" } });
    const run = startRun(sim);
    const result = await runOnFakeClock(run.result);
    const [name, ...others] = listNames(sim);
    expect(others).to.deep.equal([]);
    expect(run.lines.at(-1)).to.include(`${name} may still exist and be billed`);
    expect(getExitCode(result)).to.equal(3);

    await runUntilOwnDatacenter(sim);
    expect(listNames(sim)).to.deep.equal([]);
  });

  /** A run that ends once it has dealt with the resources of earlier runs. */
  async function runUntilOwnDatacenter(sim: Simulator): Promise<string[]> {
    const run = startRun(sim);
    void waitForCall(sim, interruptions["the create of the datacenter"], run.interrupt);
    await runOnFakeClock(run.result.catch(() => {}));
    return run.lines;
  }

  const kills: [string, SimulatorOptions["unknowns"], (call: Call) => boolean][] = [
    ["the create of its datacenter", {}, interruptions["the create of the datacenter"]],
    ["its snapshot, which only /requests lists", { snapshotList: "forbidden" }, isSnapshotCreate],
    ["its snapshot, which only /snapshots lists", { requestList: "forbidden" }, isSnapshotCreate],
    [
      "its load balancer's create, with no list of snapshots or requests",
      { snapshotList: "empty", requestList: "empty" },
      ({ method, path }) => method === "POST" && path.endsWith("/networkloadbalancers"),
    ],
  ];
  for (const [moment, unknowns, matches] of kills) {
    it(`deletes what a run left that was killed at ${moment}, and nothing else`, async () => {
      const sim = createSimulator({ unknowns });
      const unmanaged = ["production", "serverset-conformance-0123456789ab"];
      const unmanagedIds = [
        ...unmanaged.map((name) => sim.createDatacenter({ name }).id),
        sim.addSnapshot({ name: unmanaged[1] }),
      ];
      const killed = startRun(sim);
      await runOnFakeClock(waitForCall(sim, matches, killed.kill));

      await runUntilOwnDatacenter(sim);
      expect(listNames(sim)).to.deep.equal([...unmanaged, unmanaged[1]]);
      expect(sim.writes.filter(({ path }) => unmanagedIds.some((id) => path.includes(id)))).to.deep.equal([]);
    });
  }

  it("retains the datacenter of a killed run if it has a resource that no run created", async () => {
    const sim = createSimulator();
    const killed = startRun(sim);
    await runOnFakeClock(waitForCall(sim, ({ path }) => path.endsWith("/servers"), killed.kill));
    const [{ id }] = sim.byHand<any>("GET", "/datacenters").items;
    sim.byHand("POST", `/datacenters/${id}/volumes`, { properties: { name: "pgdata", size: 1, licenceType: "OTHER" } });

    expect((await runUntilOwnDatacenter(sim)).join("\n")).to.include('It contains "pgdata"');
    expect(sim.volumes(id).map(({ name }) => name)).to.include("pgdata");
  });

  it("retains the datacenter and the snapshot of a run that is still going", async () => {
    const sim = createSimulator();
    const first = startRun(sim);
    await runOnFakeClock(waitForCall(sim, isSnapshotCreate).then(() => sleep(1000)));
    expect((await runUntilOwnDatacenter(sim)).join("\n")).to.include("is retained");
    expect(listNames(sim)).to.have.length(2);
    expect(getExitCode(await runOnFakeClock(first.result))).to.equal(0);
  });
});
