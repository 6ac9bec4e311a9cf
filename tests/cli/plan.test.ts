import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";
import { capturePreview, editReport, parseTables, renderHtml, runPlan, runPlanAsJson } from "./previews";
import { runServerset } from "./run";

const PASSWORD = "Hunter2Hunter2";
const DATA_VOLUMES = [
  { name: "pgdata", size: 10 },
  { name: "scratch", size: 5, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" },
];
const NEW_IMAGE = { bootVolume: { image: "ubuntu:24.04" } };

const createUnknown = () => pulumi.output((pulumi as any).unknown);

describe("serverset plan", () => {
  let fixture: Fixture;
  let rollout: Awaited<ReturnType<typeof capturePreview>>;

  /** The sets "db" and "web". `null` leaves db out. */
  const buildProgram =
    (db: any = {}, web: any = {}) =>
    async () => {
      const bootVolume = { imagePassword: PASSWORD, ...db?.bootVolume };
      if (db) await fixture.buildProgram({ replicas: 3, dataVolumes: DATA_VOLUMES, ...db, bootVolume })();
      await fixture.buildProgram(web, {}, "web")();
    };

  /** Previews once, and checks that the digest and the event log give the same review. */
  async function previewAndReview(run: () => unknown, maxAction: string, flags: any = {}) {
    const preview = await capturePreview(fixture.stack, run, flags);
    const result = await runPlanAsJson(preview.digest, "--max-action", maxAction);
    expect(await runPlanAsJson(preview.events, "--max-action", maxAction)).to.deep.equal(result);
    return { ...result, ...preview, db: result.sets.find(({ set }) => set === "db") };
  }

  before(async () => {
    fixture = await createFixture();
    expectSuccess(await fixture.stack.up(buildProgram()));
    rollout = await capturePreview(fixture.stack, async () => {
      const bootVolume = { image: "ubuntu:24.04", imagePassword: `${PASSWORD}b`, userData: `#!/bin/sh\n${PASSWORD}` };
      await buildProgram({ bootVolume, activeReplica: 1 }, { server: { ram: 8192 } })();
      new pulumi.ComponentResource("example:index:Bucket", "backups");
    });
    expect(rollout.ok, rollout.output).to.equal(true);
  });
  after(closeFixtures);

  describe("of a rollout", () => {
    it("lists each replica's order, role, changes, action and losses, and then the totals", async () => {
      const { code, stdout } = await runPlan(rollout.digest);
      const [db, web] = parseTables(stdout);
      expect(code).to.equal(0);
      expect(db.map(([order, , role, , ...rest]) => [order, role, ...rest])).to.deep.equal([
        ["1", "PASSIVE", "REPLACE", "yes", "boot volume"],
        ["2", "PASSIVE", "REPLACE", "yes", "boot volume"],
        ["3", "**ACTIVE**", "REPLACE", "yes", "boot volume"],
      ]);
      expect(db[2][1]).to.equal("db-1");
      expect(db[2][3]).to.include("`ubuntu:22.04` → `ubuntu:24.04`");
      expect(web.map((row) => row.slice(3))).to.deep.equal(
        Array(2).fill(["RAM 4096 → 8192 MB", "REFRESH", "no", "none"]),
      );
      expect(stdout).to.include("**Totals:** 3 reboots, 3 boot volumes lost, 6 data volumes retained.");
      expect(stdout).to.include("- create backups (`example:index:Bucket`)");
    });

    it("shows no secret in either format", async () => {
      for (const format of [[], ["--json"]]) {
        const { stdout, stderr } = await runPlan(rollout.events, ...format);
        expect(stdout).to.include("user data");
        expect(stdout + stderr).not.to.include(PASSWORD);
      }
    });

    it("fails the job only when an action is worse than the given one, and prints the plan all the same", async () => {
      const strict = await runPlan(rollout.digest, "--max-action", "restart");
      expect(strict.code).to.equal(1);
      expect(strict.stdout).to.include("The gate failed");
      expect(parseTables(strict.stdout)).to.have.length(2);
      expect(strict.stderr).to.match(/^gate failed: REPLACE for db-\d, db-\d, db-1\.\n$/);
      const { code, worstAction, gate } = await runPlanAsJson(rollout.digest, "--max-action", "REPLACE");
      expect({ code, worstAction, gate }).to.deep.equal({
        code: 0,
        worstAction: "REPLACE",
        gate: { maxAction: "REPLACE", passed: true, reasons: [] },
      });
    });

    it("is the same from the event log, a file, PowerShell's encodings and with other output around it", async () => {
      const { digest, events } = rollout;
      const expected = (await runPlan(digest)).stdout;
      const windows = `\ufeff${digest.replaceAll("\n", "\r\n")}`;
      const noise = '\n> infra@1.0.0 preview\n{"level":"info"}\n{ not JSON\n{\n\u001b[33mwarning:\u001b[0m outdated\n';
      const forms = {
        events,
        "events in an array": `[${events.trim().split("\n").join(",")}]`,
        compact: JSON.stringify(JSON.parse(digest)),
        "UTF-8 with a BOM": windows,
        "UTF-16": Buffer.from(windows, "utf16le"),
        "big-endian UTF-16": Buffer.from(`\ufeff${events}`, "utf16le").swap16(),
        "noise around the digest": `${noise}${digest}Done in 3s.\n`,
        "noise around the events": `${noise}${events}Done in 3s.\n`,
      };
      for (const [name, form] of Object.entries(forms)) expect((await runPlan(form)).stdout, name).to.equal(expected);
      const file = join(fixture.stack.directory, "preview.json");
      writeFileSync(file, digest);
      expect((await runServerset(["plan", file])).stdout).to.equal(expected);
    });

    it("rejects input that is not one complete preview, and names the cause", async () => {
      const { digest, events } = rollout;
      const cases: [string, string][] = [
        ["", "is empty"],
        ["Previewing update (test):\n    pulumi:pulumi:Stack\n", "holds no preview"],
        [JSON.stringify({ version: 3, deployment: {} }), "holds no preview"],
        [JSON.stringify({ steps: [{ run: "make" }], changeSummary: {} }), 'a step without "op" or "urn"'],
        [digest.slice(0, digest.length / 2), "truncated or malformed"],
        [digest + digest.slice(0, digest.length / 2), "truncated or malformed"],
        [events.replace('db-plan"', "db-plan"), "truncated or malformed"],
        [digest + digest, "holds 2 runs"],
        ["\n".repeat(50_000_000), "is empty"],
        [JSON.stringify({ steps: 1, changeSummary: {} }), "not a list"],
        [events.replace('"isPreview":true', '"isPreview":false'), "the log of an update"],
      ];
      for (const [input, cause] of cases) {
        const { code, stdout, stderr } = await runPlan(input, "--max-action", "DELETE");
        expect({ code, stdout }, cause).to.deep.equal({ code: 2, stdout: "" });
        expect(stderr).to.include(cause).and.include("pulumi preview --json");
      }
    });

    it("rejects JSON that is too deep or has too many elements", async () => {
      for (const [input, cause] of [
        [`{"steps":${"[".repeat(50_000)}${"]".repeat(50_000)}}`, "over 200 levels deep"],
        [`[${"0,".repeat(20_000_000)}0]`, "over 20000000 JSON elements"],
        ["{}\n".repeat(200_001), "over 200000 lines"],
      ]) {
        const { code, stderr } = await runPlan(input);
        expect(code, cause).to.equal(2);
        expect(stderr)
          .to.include(cause)
          .and.not.match(/^\s+at /m);
      }
    });

    for (const [kind, severity, total] of [
      ["detachedDataVolume", "REPLACE", "detachedDataDisks"],
      ["address", "REPLACE", "lostAddresses"],
      ["deletedDataVolume", "DELETE", "lostDataDisks"],
    ]) {
      it(`names a loss of kind ${kind} and gates it as ${severity}, whatever the step's text says`, async () => {
        const losses = [{ kind, resource: "lost-resource" }];
        const digest = editReport(rollout.digest, (report) => {
          report.steps = [
            { ...report.steps[0], action: "RESTART", changes: ["any text"], losesBootDisk: false, losses },
          ];
        });
        const { code, worstAction, gate, totals } = await runPlanAsJson(digest, "--max-action", "RESTART");
        expect({ code, worstAction }).to.deep.equal({ code: 1, worstAction: severity });
        expect(gate.reasons.join()).to.include("lost-resource");
        expect(totals[total]).to.equal(1);
        expect(parseTables((await runPlan(digest)).stdout)[0][0].at(-1)).to.include("lost-resource");
      });
    }

    it("treats a truncated event log as a failed preview", async () => {
      const start = rollout.events.split("\n").slice(0, 2).join("\n");
      expect(await runPlanAsJson(start, "--max-action", "DELETE")).to.include({ code: 1, previewFailed: true });
    });

    it("passes no gate with a plan from a release that it cannot read", async () => {
      for (const change of [
        { action: "MIGRATE" },
        { reboots: "1" },
        { losses: [{ kind: "certificate", resource: "a" }] },
      ]) {
        const newer = editReport(rollout.digest, ({ steps }) => Object.assign(steps[0], change));
        const { code, worstAction, gate } = await runPlanAsJson(newer, "--max-action", "DELETE");
        expect({ code, worstAction }).to.deep.equal({ code: 1, worstAction: null });
        expect(gate.reasons[0]).to.include("cannot be read");
      }
    });

    it("keeps users' text as text", async () => {
      const texts = [
        "a|b \\| `c ``d",
        "<img src=x> </table> <!-- &amp;",
        "[x](http://127.0.0.1) ![y](z) www.example.com a@example.com",
        "# **bold** _it_ __init__ ~~gone~~ $x$",
        "1. @octocat #12 GH-3 :smile:",
        "> - [ ] --- ===",
      ];
      const withMarkup = editReport(rollout.digest, (report) => {
        report.steps[0].changes = texts;
        report.warnings = [...texts, "two\n\n# lines\u001b[31m"];
      });
      const { stdout } = await runPlan(withMarkup, "--title", "<b>title</b>");
      const page = renderHtml(stdout);
      const tags = new Set(page.match(/(?<=<)[!\w]+/g));
      expect("h2 h3 p strong code br ul li table thead tbody tr th td".split(" ")).to.include.members([...tags]);
      expect(page.replace(/<code>.*?<\/code>/g, "")).not.to.match(/@octocat|#12\b|GH-3|:smile:|\$x/);
      expect(parseTables(stdout)[0][0].slice(4)).to.deep.equal(["REPLACE", "yes", "boot volume"]);
      const entities = { lt: "<", gt: ">", amp: "&", "#124": "|", "#96": "`", "#92": "\\" };
      const shown = page.replace(/<.*?>/g, "").replace(/&(lt|gt|amp|#\d+);/g, (_, name) => entities[name]);
      for (const text of texts) expect(shown.split(text), text).to.have.length(3);
      expect(shown).to.include("two # lines\n");
    });

    it("fits 1000 replicas with different changes into a comment, with true totals", async () => {
      const large = editReport(rollout.digest, (report) => {
        const [passive, , active] = report.steps;
        report.steps = Array.from({ length: 1000 }, (_, i) => {
          const step = i === 999 ? active : passive;
          return { ...step, replica: `db-${999 - i}`, changes: [...step.changes, `NIC data (address ${i})`] };
        });
      });
      const { stdout } = await runPlan(large);
      expect(stdout.length).to.be.below(5000);
      expect(parseTables(stdout)[0].map((row) => row.slice(0, 3))).to.deep.equal([
        ["1–999", "**999 replicas:** db-1 to db-999", "PASSIVE"],
        ["1000", "db-0", "**ACTIVE**"],
      ]);
      expect(stdout).to.include("1000 reboots, 1000 boot volumes lost");
    });

    it("omits the least severe of too many sets, and still gates them all", async () => {
      const digest = JSON.parse(rollout.digest);
      const web = JSON.stringify(digest.steps.filter(({ urn }) => urn.endsWith("::web-plan")));
      for (let i = 0; i < 300; i++) digest.steps.push(...JSON.parse(web.replace(/\bweb\b/g, `app${i}`)));
      const { code, stdout } = await runPlan(JSON.stringify(digest), "--max-action", "NONE");
      expect(code).to.equal(1);
      expect(stdout.length).to.be.within(50_000, 65_000);
      expect(stdout.match(/^### .*/m)?.[0]).to.equal("### db");
      expect(stdout).to.match(/no room for \d+ more sets/);
      expect((await runPlanAsJson(JSON.stringify(digest), "--max-action", "NONE")).gate.reasons).to.have.length(302);
    });
  });

  it("passes the strictest gate when nothing changes, with or without --show-sames", async () => {
    const { digest, events } = await capturePreview(fixture.stack, buildProgram(), { showSames: false });
    for (const input of [digest, events]) {
      const { code, stdout } = await runPlan(input, "--max-action", "NONE");
      expect(code).to.equal(0);
      expect(stdout).to.include("No ServerSet changes.");
    }
  });

  it("ranks a scale-in above REPLACE, and counts the data volumes that it deletes and retains", async () => {
    const { code, db, digest } = await previewAndReview(buildProgram({ replicas: 2 }), "REPLACE");
    expect(code).to.equal(1);
    expect(db.totals).to.include({ deleted: 1, lostBootDisks: 1, lostDataDisks: 1, keptDataDisks: 5 });
    const allowed = await runPlan(digest, "--max-action", "DELETE");
    expect(allowed.code).to.equal(0);
    expect(parseTables(allowed.stdout)[0][0].at(-1)).to.match(
      /^boot volume<br>\*\*data volume db-2-scratch.* deleted\*\*$/,
    );
    expect(allowed.stdout).to.match(/volumes without a replica:\n\n- db-2-pgdata/);
  });

  it("passes no gate when a set is deleted, and names its losses", async () => {
    const { code, gate, db, digest } = await previewAndReview(buildProgram(null), "DELETE");
    expect(code).to.equal(1);
    expect(gate.reasons).to.deep.equal(["The set db is deleted."]);
    expect(db.totals).to.include({ deleted: 3, lostBootDisks: 3, lostDataDisks: 3, keptDataDisks: 3 });
    for (const { id } of fixture.sim.volumes().filter(({ name }) => name.includes("pgdata")))
      expect(db.kept.join()).to.include(id);
    expect((await runPlan(digest)).stdout).to.include("The whole set is deleted");
  });

  it("names the losses of a set that is renamed without an alias, and suggests one", async () => {
    const { digest, sets } = await previewAndReview(async () => {
      await buildProgram(null)();
      await fixture.buildProgram({}, {}, "database")();
    }, "DELETE");
    expect(sets.filter(({ deleted }) => deleted).map(({ set }) => set)).to.deep.equal(["db"]);
    const { stdout } = await runPlan(digest);
    const lossCells = parseTables(stdout)[0].map((row) => row.at(-1));
    const scratchVolumes = fixture.sim.volumes().filter(({ name }) => name.includes("scratch"));
    expect(scratchVolumes).to.have.length(3);
    for (const { id } of scratchVolumes) expect(lossCells.join()).to.include(id);
    expect(stdout).to.include("`aliases`");
  });

  it("fails when a set refuses the change, even without a gate, and shows the refusal", async () => {
    const shrunk = buildProgram({ dataVolumes: [{ ...DATA_VOLUMES[0], size: 5 }, DATA_VOLUMES[1]] });
    const { code, sets, digest } = await previewAndReview(shrunk, "DELETE", { color: "always" });
    expect({ code, sets }).to.deep.equal({ code: 1, sets: [] });
    const ungated = await runPlan(digest);
    expect(ungated.code).to.equal(1);
    expect(ungated.stdout).to.include("The preview failed").and.include("dataVolumes[0].size");
    expect(ungated.stdout).not.to.include("No ServerSet changes");
  });

  it("fails when the program throws, and keeps its error out of the comment", async () => {
    const { digest, events } = await capturePreview(fixture.stack, () => {
      throw new Error(`no login with ${PASSWORD}`);
    });
    for (const input of [digest, events]) {
      const { code, stdout, stderr } = await runPlan(input, "--max-action", "DELETE");
      expect(code).to.equal(1);
      expect(stdout).to.include("The preview failed").and.not.include(PASSWORD);
      expect(stderr).to.include("no login with");
    }
  });

  it("assumes the worst of a value that is not known yet", async () => {
    const { code, db, digest } = await previewAndReview(
      () => buildProgram({ bootVolume: { image: createUnknown() } })(),
      "RESTART",
    );
    expect(code).to.equal(1);
    expect(db.totals).to.include({ reboots: 0, possibleReboots: 3, lostBootDisks: 0, possiblyLostBootDisks: 3 });
    expect((await runPlan(digest)).stdout).to.include("0 reboots (maybe 3 more), 0 boot volumes lost (maybe 3 more)");
  });

  it("passes no gate when too much is unknown to plan", async () => {
    const withUnknownSize = () =>
      buildProgram({ dataVolumes: [...DATA_VOLUMES, { name: "wal", size: createUnknown() }] })();
    const { code, worstAction, gate } = await previewAndReview(withUnknownSize, "DELETE");
    expect({ code, worstAction }).to.deep.equal({ code: 1, worstAction: null });
    expect(gate.reasons).to.deep.equal(["The plan of db is unknown: it depends on values that are not known yet."]);
  });

  it("counts a deferred change against the gate, but not among this run's reboots", async () => {
    const deferred = buildProgram({ ...NEW_IMAGE, updatePolicy: { type: "OPPORTUNISTIC" } });
    const { code, db, digest } = await previewAndReview(deferred, "RESTART");
    expect(code).to.equal(1);
    expect(db.totals).to.include({ reboots: 0, lostBootDisks: 0, held: 3 });
    const { stdout } = await runPlan(digest);
    expect(parseTables(stdout)[0].map(([order]) => order)).to.deep.equal(["deferred", "deferred", "deferred"]);
    expect(stdout).to.include("OPPORTUNISTIC");
  });

  it("shows a plan with its secret arguments masked", async () => {
    const secret = () => buildProgram({ bootVolume: { image: pulumi.secret("debian:12") } })();
    const { db, sets, digest } = await previewAndReview(secret, "REPLACE");
    const { stdout } = await runPlan(digest);
    expect(stdout + JSON.stringify(sets)).not.to.include("debian");
    expect(stdout).to.include("[secret]");
    expect(db.totals).to.include({ reboots: 3, lostBootDisks: 3 });
  });

  it("sees the rebuild that --replace asks for", async () => {
    const replace = [fixture.stack.urn("BootVolume", "db-2-boot")];
    const { code, db } = await previewAndReview(buildProgram(), "RESTART", { replace });
    expect(code).to.equal(1);
    expect(db.steps.map(({ replica, action }) => [replica, action])).to.deep.equal([["db-2", "REPLACE"]]);
  });

  it("stays short for a new set of 100 whose datacenter is not there yet, and lists every replica on demand", async () => {
    const { code, digest, totals } = await previewAndReview(async () => {
      await buildProgram()();
      await fixture.buildProgram({ replicas: 100, datacenterId: createUnknown() }, {}, "pool")();
    }, "REFRESH");
    expect(code).to.equal(0);
    expect(totals).to.include({ created: 100, reboots: 0 });
    const { stdout } = await runPlan(digest);
    expect(parseTables(stdout).map((rows) => rows.length)).to.deep.equal([1, 100]);
    expect(stdout.slice(0, stdout.indexOf("<details>")).split("\n")).to.have.length.below(25);
  });

  describe("after a server was enlarged out of band", () => {
    before(() => {
      const path = `/datacenters/${fixture.datacenterId}/servers/${fixture.getServer(2).id}`;
      fixture.sim.byHand("PATCH", path, { ram: 8192 });
    });

    for (const [name, flags] of [
      ["--refresh", () => ({ refresh: true })],
      ["a --target that excludes Plan", () => ({ target: [fixture.stack.urn("Rollout", "db-rollout")] })],
    ] as const) {
      it(`sees the reboot that undoes it under ${name}`, async () => {
        const { code, sets, db } = await previewAndReview(buildProgram(), "REFRESH", flags());
        expect(code).to.equal(1);
        expect(sets.flatMap(({ steps }) => steps)).to.have.length(1);
        expect(db.steps[0]).to.include({ replica: "db-2", action: "RESTART", reboots: 1 });
      });
    }
  });
});
