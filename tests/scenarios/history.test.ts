import { expect } from "chai";
import { estimatePlan } from "../../provider/report/estimate";
import { compactHistory, MAX_ENTRIES, MAX_RUNS } from "../../provider/report/history";
import { SecretMasker } from "../../provider/report/secrets";
import { BAD_IMAGE, DATA_VOLUME, NEW_IMAGE, OPEN_PORT, SWAPPED_ZONES } from "../support/args";
import { expectNoOpUp, runFailingUp, runPreview, runRefresh, runUp, startUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const ARGS = { replicas: 3, healthCheck: { tcp: { port: 5432 }, intervalSeconds: 1 }, timeouts: { readySeconds: 20 } };

describe("a set's history", () => {
  let fixture: InProcessFixture;
  const getHistory = (): any[] => fixture.stack.state.get("rollout").outputs.history as any[];
  const listEntries = (...fields: string[]) =>
    getHistory()
      .at(-1)
      .replicas.map((entry) => fields.map((field) => entry[field]));
  const getEstimate = () =>
    estimatePlan(fixture.stack.state.get("plan").inputs.report as any, getHistory().slice(0, -1));

  beforeEach(async () => {
    fixture = createInProcessFixture({ timeScale: 1 });
    await runUp(fixture, ARGS);
  });
  afterEach(closeFixtures);

  it("has each replica's change and result in order, and the downtime that the cloud saw", async () => {
    expect(listEntries("method", "result", "downtimeSeconds")).to.deep.equal(
      Array(3).fill(["create", "succeeded", undefined]),
    );
    await runUp(fixture, { ...ARGS, ...NEW_IMAGE });
    expect(listEntries("replica", "changes", "result")).to.deep.equal(
      fixture.downtimeOrder.map((name) => [name, ["new boot volume (ubuntu:22.04 → ubuntu:24.04)"], "succeeded"]),
    );
    for (const [i, [seconds]] of listEntries("downtimeSeconds").entries()) {
      const { from, to } = fixture.sim.downtime[i];
      expect(seconds).to.be.closeTo(to - from, 8);
    }
    await expectNoOpUp(fixture, { ...ARGS, ...NEW_IMAGE });
    await runRefresh(fixture);
    expect(getHistory().map(({ result }) => result)).to.deep.equal(["succeeded", "succeeded"]);
  });

  it("has a live change and a surge without downtime", async () => {
    await runUp(fixture, { ...ARGS, server: { cores: 4 } });
    expect(listEntries("changes", "downtimeSeconds")).to.deep.equal(Array(3).fill([["cores 2 → 4"], 0]));
    await runUp(fixture, { ...ARGS, ...SWAPPED_ZONES, server: { cores: 4 }, updatePolicy: { maxSurge: 1 } });
    expect(listEntries("method", "downtimeSeconds")).to.deep.equal(Array(3).fill(["surge", 0]));
  });

  it("has a failed run with its error and its rollback, and only the changes that were applied", async () => {
    const firewallRules = [OPEN_PORT, { protocol: "ICMP" }];
    await runFailingUp(fixture, { ...ARGS, ...BAD_IMAGE, nics: [{ name: "data", lan: 2, firewallRules }] });
    expect(getHistory().at(-1).result).to.equal("failed");
    expect(getHistory().at(-1).error).to.include("db-1 did not become ready");
    expect(listEntries("replica", "method", "result")).to.deep.equal([
      ["db-1", "bootVolume", "rolledBack"],
      ["db-0", "live", "succeeded"],
      ["db-2", "live", "succeeded"],
    ]);
    expect(listEntries("changes")[1].join()).to.equal("firewall of NIC data (add rule ICMP from anywhere)");
    expect(listEntries("downtimeSeconds")[0][0]).to.be.above(ARGS.timeouts.readySeconds);
  });

  it("has each replica that autoRollback returned, with both of its downtimes", async () => {
    const updatePolicy = { autoRollback: true };
    await runFailingUp(fixture, { ...ARGS, ...NEW_IMAGE, replicaOverrides: { 0: BAD_IMAGE }, updatePolicy });
    expect(listEntries("result").flat()).to.deep.equal(Array(3).fill("rolledBack"));
    const downtimes = fixture.sim.downtime.filter(({ name }) => name.startsWith("db-1"));
    expect(downtimes).to.have.length(2);
    const totalSeconds = downtimes.reduce((sum, { from, to }) => sum + to - from, 0);
    expect(listEntries("downtimeSeconds")[0][0]).to.be.closeTo(totalSeconds, 16);
  });

  it("has a restart of the set, and a restore", async () => {
    await runUp(fixture, { ...ARGS, ...DATA_VOLUME, restart: "1" });
    expect(listEntries("method").flat()).to.deep.equal(Array(3).fill("reboot"));
    fixture.sim.addSnapshot({ name: "monday", size: 10 });
    const replicaOverrides = { 1: { dataVolumes: { pgdata: { restoreFrom: "monday" } } } };
    await runUp(fixture, { ...ARGS, ...DATA_VOLUME, restart: "1", replicaOverrides });
    expect(listEntries("replica", "changes").join(" ")).to.match(/^db-1,restore data volume pgdata from monday/);
  });

  it("has a cancelled run, and a replica that leaves from the middle", async () => {
    const run = await startUp(fixture, { ...ARGS, ...NEW_IMAGE });
    await run.waitForOutput("[1/3] db-1");
    run.kill("SIGINT");
    await run.result;
    expect(getHistory().at(-1).result).to.equal("cancelled");
    expect(listEntries("replica", "result")).to.deep.equal([["db-1", "succeeded"]]);

    await runUp(fixture, { ...ARGS, replicas: 2, excludedIndexes: [1] });
    expect(listEntries("replica", "method", "result")).to.deep.include(["db-1", "delete", "succeeded"]);
  });

  it("gives an estimate only after a similar run, and the next run is close to it", async () => {
    expect((await runUp(fixture, { ...ARGS, ...NEW_IMAGE })).output).not.to.include("Estimate");
    expect((await runPreview(fixture, ARGS)).output).to.match(
      /Estimate for db: about \d+ min.*from 1 similar earlier run of this set\. Downtime: db-1 \d+ \w+.*, db-2 .*, db-0 /,
    );
    for (const args of [ARGS, { ...ARGS, ...NEW_IMAGE, updatePolicy: { maxUnavailable: 2 } }]) {
      await runUp(fixture, args);
      const { seconds } = getHistory().at(-1);
      expect(getEstimate().seconds).to.be.closeTo(seconds, seconds / 10);
    }
    expect((await runPreview(fixture, { ...ARGS, ...SWAPPED_ZONES })).output).not.to.include("Estimate");
  });

  it("numbers the progress lines, and starts each with the elapsed time", async () => {
    const { output } = await runUp(fixture, { ...ARGS, ...NEW_IMAGE });
    const lines = [...output.matchAll(/^ +(\d+):(\d\d) (.*: ready)$/gm)];
    expect(lines.map((line) => line[3])).to.deep.equal(["[1/3] db-1: ready", "[2/3] db-2: ready", "[3/3] db-0: ready"]);
    const { startedAt, replicas } = getHistory().at(-1);
    const endSeconds = (Date.parse(replicas[2].startedAt) - Date.parse(startedAt)) / 1000 + replicas[2].seconds;
    expect(Number(lines[2][1]) * 60 + Number(lines[2][2])).to.be.closeTo(endSeconds, 1.1);
  });
});

describe("compactHistory", () => {
  const buildRun = (replicaCount: number, changes = ["restart"]): any => ({
    startedAt: "2027-01-01T00:00:00.000Z",
    result: "failed",
    replicas: Array.from({ length: replicaCount }, (_, i) => ({
      replica: `db-${i}`,
      changes,
      result: i === replicaCount - 1 ? "failed" : "succeeded",
    })),
  });

  it("bounds the runs and the entries, and retains the newest run and its failure", () => {
    const small = Array.from({ length: 500 }, () => buildRun(1));
    expect(compactHistory(small, new SecretMasker())).to.have.length(MAX_RUNS);
    const history = compactHistory([...small, ...Array(9).fill(buildRun(1000))], new SecretMasker());
    expect(history.flatMap(({ replicas }) => replicas)).to.have.length(MAX_ENTRIES);
    expect(history.at(-1).replicas.at(-1)).to.include({ replica: "db-999", result: "failed" });
    expect(history.at(-1).omittedCount).to.equal(950);
    expect(compactHistory(history, new SecretMasker())).to.deep.equal(history);
  });

  it("masks a secret before it truncates the text", () => {
    const masker = new SecretMasker();
    const secret = "x".repeat(300);
    masker.addValues(secret);
    const [run] = compactHistory([{ ...buildRun(1, [`image ${secret}`]), error: `no ${secret}` }], masker);
    expect([run.error, ...run.replicas[0].changes]).to.deep.equal(["no [secret]", "image [secret]"]);
  });
});
