import { mkdtempDisposableSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "chai";
import { GUEST_PORT } from "../../cli/conformance/guest";
import { applyProfile, readProfile } from "../../cli/profile";
import { Simulator, type SimulatorOptions } from "../../simulator";
import { waitUntil } from "../support/wait";
import { runServerset, startServerset } from "./run";

const ARGS = ["conformance", "--location", "de/fra"];

describe("serverset conformance and --profile", () => {
  let resources: AsyncDisposableStack;
  beforeEach(() => {
    resources = new AsyncDisposableStack();
  });
  afterEach(() => resources.disposeAsync());

  async function startSimulator(options: SimulatorOptions = {}): Promise<Simulator> {
    return resources.adopt(await new Simulator(options).start(), (sim) => sim.stop());
  }
  function writeProfile(text: string | Buffer): string {
    const file = join(resources.use(mkdtempDisposableSync(join(tmpdir(), "profile-"))).path, "profile.json");
    writeFileSync(file, text);
    return file;
  }
  const countDatacenters = (sim: Simulator) => sim.byHand<any>("GET", "/datacenters").items.length;

  it("says what is billed, and makes no call without a confirmation", async () => {
    const sim = await startSimulator();
    const { code, stderr } = await runServerset(ARGS, { env: sim.env });
    expect(code).to.equal(2);
    expect(stderr).to.include("IONOS bills").and.include(sim.url).and.include("--yes");
    expect(sim.calls).to.deep.equal([]);
  });

  it("refuses a location or an image that IONOS lacks before it creates anything", async () => {
    const sim = await startSimulator();
    const cases = {
      "--location must be one of de/fra,": ["--location", "fra"],
      'Did you mean "ubuntu:latest"': ["--image", "ubuntu:lates"],
      "--private-image must be": ["--private-image", "mine"],
    };
    for (const [message, args] of Object.entries(cases)) {
      const { code, stderr } = await runServerset([...ARGS, "--yes", ...args], { env: sim.env });
      expect({ code, hasMessage: stderr.includes(message) }, stderr).to.deep.equal({ code: 2, hasMessage: true });
    }
    expect(sim.writes).to.deep.equal([]);
  });

  it("deletes its datacenter after Ctrl-C", async () => {
    const sim = await startSimulator();
    const stall = sim.inject({ method: "POST", path: /\/servers$/, fault: { type: "stall" } });
    const run = startServerset([...ARGS, "--yes"], { env: sim.env });
    await waitUntil("the first server create", () => stall.hits > 0);
    run.child.kill("SIGINT");
    expect(await run.ended).to.equal(3);
    expect(run.stderr).to.include("error: The run was interrupted.");
    expect(countDatacenters(sim)).to.equal(0);
  });

  it("prints a report that `serverset simulator` loads, and does not guess what is too fast to observe", async () => {
    const unknowns = { contractList: "forbidden", bootVolumeSwitch: "reboots", snapshotUserData: "ignored" } as const;
    const sim = await startSimulator({ unknowns, guests: { ports: [GUEST_PORT] } });
    const { code, stdout, stderr } = await runServerset([...ARGS, "--yes", "--json"], { env: sim.env });
    expect(code, stderr).to.equal(0);
    const report = JSON.parse(stdout);
    expect(sim.settings.unknowns).to.deep.include(report.unknowns);
    expect(report.unknowns).to.include.keys("contractList").and.not.include.keys("bootVolumeSwitch");
    expect(report.lifecycle.probesGuests).to.equal(true);
    expect(countDatacenters(sim)).to.equal(0);

    const run = startServerset(["simulator", "--json", "--profile", writeProfile(stdout)]);
    resources.defer(() => void run.child.kill());
    await waitUntil("the variables", () => run.stdout.endsWith("\n") || run.child.exitCode !== null);
    const { IONOS_API_URL, IONOS_TOKEN } = JSON.parse(run.stdout);
    const reply = await fetch(`${IONOS_API_URL}/contracts`, { headers: { authorization: `Bearer ${IONOS_TOKEN}` } });
    expect(reply.status).to.equal(403);
  });

  it("applies a profile that PowerShell wrote below explicit options", async () => {
    const read = { perMinute: 5, burst: 2 };
    const profile = { queue: "serial", rateLimit: { read }, durations: { reboot: 41.5 }, unknowns: { pageLimit: 7 } };
    const loaded = await readProfile(writeProfile(Buffer.from(`\ufeff${JSON.stringify(profile)}\r\n`, "utf16le")));
    const { settings } = new Simulator(applyProfile(loaded));
    expect(settings).to.nested.include({ queue: "serial", "durations.reboot": 41.5, "unknowns.pageLimit": 7 });
    expect(settings.rateLimit).to.deep.include({ read, enforce: false });
    const explicit = new Simulator(applyProfile(loaded, { queue: "batched", rateLimit: true })).settings;
    expect(explicit).to.deep.nested.include({ queue: "batched", "rateLimit.enforce": true, "rateLimit.read": read });
  });

  const badProfiles = {
    "as assumed  What does": "it is not JSON",
    "[]": "the content must be object",
    '{"name":"my-package"}': "durations is missing",
    '{"durations":{"reboot":"30"},"unknowns":{}}': 'durations.reboot must be number, not "30"',
    '{"durations":{"reboot":-1},"unknowns":{}}': "durations.reboot must be >= 0, not -1",
    '{"durations":{},"unknowns":{"zonechange":"refused"}}': "unknowns.zonechange is not a known field",
    '{"durations":{},"unknowns":{"zoneChange":"live"}}': 'unknowns.zoneChange must be one of ["refused","reboots"]',
    '{"durations":{},"unknowns":{"pageLimit":0}}': "unknowns.pageLimit must be >= 1",
  };
  for (const [text, problem] of Object.entries(badProfiles)) {
    it(`rejects a profile with "${problem}"`, async () => {
      const file = writeProfile(text);
      const error = await readProfile(file).catch((caught) => caught);
      expect(error.message).to.include(`--profile ${file}: ${problem}`).and.include("serverset conformance --json");
    });
  }
});
