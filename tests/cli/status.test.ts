import { delimiter, dirname } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { getPulumi } from "../../tools/programs/pulumi";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";
import { waitUntil } from "../support/wait";
import { runServerset, startServerset } from "./run";

const PASSWORD = "Hunter2Hunter2";

describe("serverset status", () => {
  let fixture: Fixture;
  let env: Record<string, string>;
  const buildArgs = (...args: string[]) => ["status", "--stack", "test", "--cwd", fixture.stack.directory, ...args];
  const runStatus = (...args: string[]) => runServerset(buildArgs(...args), { env });

  before(async () => {
    fixture = await createFixture();
    const { sim, stack } = fixture;
    // Only the stack's config has the token, so the command has to read it there.
    stack.config = { "ionoscloud:token": { secret: sim.auth.token } };
    const userEnv = stack.environment;
    env = { ...userEnv, PATH: dirname(await getPulumi()) + delimiter + userEnv.PATH, IONOS_API_URL: sim.url };
    const buildProgram = (db: any) => async () => {
      const bootVolume = { imagePassword: PASSWORD, userData: `#!/bin/sh\n${PASSWORD}`, ...db.bootVolume };
      await fixture.buildProgram({
        dataVolumes: [{ name: "pgdata", size: 10 }],
        activeReplica: 1,
        ...db,
        bootVolume,
      })();
      await fixture.buildProgram(
        { replicas: 1, healthCheck: undefined, bootVolume: { image: pulumi.secret("debian:12") } },
        {},
        "web",
      )();
    };
    expectSuccess(await stack.up(buildProgram({ replicas: 3 })));
    const deferred = { bootVolume: { image: "ubuntu:24.04" }, updatePolicy: { type: "OPPORTUNISTIC" } };
    expectSuccess(await stack.up(buildProgram(deferred)));
    sim.clearRecord();
  });
  after(closeFixtures);
  afterEach(async () => {
    const { sim, datacenterId } = fixture;
    for (const { id, up } of sim.servers()) {
      if (up) sim.guests.setHealthy(id, true);
      else sim.byHand("POST", `/datacenters/${datacenterId}/servers/${id}/start`);
    }
    await sim.idle();
    sim.clearFaults();
    sim.clearRecord();
  });

  it("shows role, health, version, zone, addresses, deferred changes and retained volumes, and writes nothing", async () => {
    const { code, stdout, stderr } = await runStatus();
    expect({ code, stderr }).to.deep.equal({ code: 0, stderr: "" });
    const rows = stdout.split("\n").map((line) => line.split(/ {2,}/));
    const formatAddress = (index: number, set?: string) => `data ${fixture.getServer(index, set).nics[0].ips[0]}`;
    expect(rows).to.deep.include.members([
      ["db-0", "db-0-0", "PASSIVE", "READY", "ubuntu:22.04 (outdated)", "ZONE_1", formatAddress(0)],
      ["db-1", "db-1-0", "ACTIVE", "READY", "ubuntu:22.04 (outdated)", "ZONE_2", formatAddress(1)],
      ["web-0", "web-0-0", "ACTIVE", "running, not checked", "[secret]", "ZONE_1", formatAddress(0, "web")],
    ]);
    expect(stdout).to.match(
      /Deferred changes:\n {2}db-0, db-1: new boot volume \(.*24\.04\)\. Deferred, as .*OPPORTUNISTIC/,
    );
    const retained = fixture.sim.volumes().find(({ name }) => name.startsWith("db-2-pgdata"));
    expect(stdout).to.match(new RegExp(`Retained data volumes:\n {2}db-2-pgdata.*, 10 GB, ${retained?.id}`));
    expect(stdout).to.include("db is healthy: 2 of 2 ready").and.include("web is running, not checked: 1 of 1 running");
    expect(stdout).not.to.include(PASSWORD).and.not.include("debian");
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("exits with 0 for a set without a check, but does not report it as healthy", async () => {
    const { code, stdout } = await runStatus("web", "--json");
    const { isHealthy, sets } = JSON.parse(stdout);
    expect({ code, isHealthy }).to.deep.equal({ code: 0, isHealthy: null });
    expect(sets[0].replicas[0]).to.include({ status: "READY", isChecked: false, image: "[secret]" });
  });

  it("lists the stack's sets for an unknown name", async () => {
    const { code, stderr } = await runStatus("dbb");
    expect(code).to.equal(2);
    expect(stderr).to.equal('error: This stack has no set "dbb". It has: db, web.\n');
  });

  it("follows a guest that becomes unhealthy, under --watch", async () => {
    const run = startServerset(buildArgs("db", "--watch", "1", "--json"), { env });
    const getReportLines = () => run.stdout.split("\n").slice(0, -1);
    try {
      await waitUntil("the first report", () => getReportLines().length > 0);
      fixture.sim.guests.setHealthy(fixture.getServer(0).id, false);
      await waitUntil("a report of the unhealthy guest", () =>
        getReportLines().some((line) => !JSON.parse(line).isHealthy),
      );
      expect(JSON.parse(getReportLines()[0]).isHealthy).to.equal(true);
    } finally {
      run.child.kill();
      await run.ended;
    }
  });

  it("exits with 1 for replicas that failed after the last update, and says why in JSON", async () => {
    fixture.sim.guests.setHealthy(fixture.getServer(0).id, false);
    fixture.sim.byHand("POST", `/datacenters/${fixture.datacenterId}/servers/${fixture.getServer(1).id}/stop`);
    const { code, stdout } = await runStatus("db", "--json");
    const { isHealthy, sets } = JSON.parse(stdout);
    expect({ code, isHealthy }).to.deep.equal({ code: 1, isHealthy: false });
    expect(sets.map(({ set }) => set)).to.deep.equal(["db"]);
    expect(sets[0].replicas[0]).to.include({ status: "UNKNOWN", serverId: fixture.getServer(0).id });
    expect(sets[0].replicas[0].message).to.include("TCP health check");
    expect(sets[0].replicas[1]).to.include({ status: "ERROR", message: "its server is off" });
    expect(stdout).not.to.include(PASSWORD).and.not.include(fixture.sim.auth.token);
  });

  it("exits with 3, not as unhealthy, when IONOS rejects the credentials", async () => {
    fixture.sim.inject({ path: /./, times: Infinity, fault: { type: "status", status: 401 } });
    const { code, stdout, stderr } = await runStatus();
    expect({ code, stdout }).to.deep.equal({ code: 3, stdout: "" });
    expect(stderr)
      .to.include("Renew")
      .and.not.match(/^\s+at /m);
  });

  it("reports that pulumi is not installed", async () => {
    const { code, stderr } = await runServerset(buildArgs(), { env: { ...env, PATH: fixture.stack.directory } });
    expect(code).to.equal(3);
    expect(stderr).to.include("`pulumi` is not on PATH");
  });
});
