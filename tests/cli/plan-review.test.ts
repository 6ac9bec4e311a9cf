import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { OPEN_PORT } from "../support/args";
import { runPreview, runUp } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { capturePreview, parseTables, renderHtml, runPlan, runPlanAsJson } from "./previews";

const SECRET_SOURCE = "198.51.100.7";
const MARKUP = "# ``` </pre><img src=x> @octocat";
const buildScript = (line: string) => `#!/bin/sh\necho start\n${line}\necho end\n`;

describe("what a reviewer sees of a change", () => {
  let fixture: Fixture;
  let digest: string;
  const buildProgram = (userData: unknown, secretUserData: unknown, rule: object, showUserDataDiff = true) =>
    fixture.buildProgram({
      replicas: 3,
      showUserDataDiff,
      bootVolume: { userData },
      replicaOverrides: { 2: { bootVolume: { userData: secretUserData } } },
      nics: [
        {
          name: "data",
          lan: 2,
          firewallRules: [OPEN_PORT, { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22, ...rule }],
        },
      ],
    });

  before(async () => {
    fixture = await createFixture();
    const rule = { sourceIp: pulumi.secret(`${SECRET_SOURCE}/32`) };
    for (const line of ["echo first", "echo second"])
      await runUp(fixture, buildProgram(buildScript(line), pulumi.secret(buildScript("Hunter2")), rule, false));
    const preview = await capturePreview(
      fixture.stack,
      buildProgram(pulumi.output(buildScript(MARKUP)), buildScript("Hunter3"), {}),
    );
    expect(preview.ok, preview.output).to.equal(true);
    digest = preview.digest;
  });
  after(closeFixtures);

  it("has a port that is opened to everyone in an alert above the sets", async () => {
    const { stdout } = await runPlan(digest);
    expect(stdout.slice(0, stdout.indexOf("###"))).to.match(
      /> \[!WARNING\]\n> \*\*Open to everyone\*\*.*\n> - TCP 22 from anywhere on NIC data \(private LAN\) of db-0, db-1, db-2\n/,
    );
    expect(stdout).to.include("change rule ssh: TCP 22 from `[secret]` → TCP 22 from anywhere");
  });

  it("has the diff of user data as text", async () => {
    const lines = ["@@ line 1 @@", " #!/bin/sh", " echo start", "-echo second", `+${MARKUP}`, " echo end"];
    expect((await runPlanAsJson(digest)).sets[0].userDataDiffs).to.deep.equal([{ replicas: "db-0, db-1", lines }]);
    const page = renderHtml((await runPlan(digest)).stdout);
    expect(page.match(/<pre>.*<\/pre>/s)[0]).to.include("&lt;img src=x&gt; @octocat\n echo end");
  });

  it("has no user data or address that was a secret before the change", async () => {
    expect(digest).not.to.include("Hunter").and.not.include(SECRET_SOURCE);
    expect((await runPlan(digest)).stdout).to.include("The user data of db-2 is not shown");
  });

  it("has no user data that becomes a secret, and none without showUserDataDiff", async () => {
    for (const [userData, isShown] of [
      [pulumi.secret(buildScript("Hunter4")), true],
      [buildScript("Hunter4"), false],
    ] as const) {
      const { output } = await runPreview(fixture, buildProgram(userData, undefined, {}, isShown), { diff: true });
      expect(output)
        .to.include("new boot volume (user data)")
        .and.not.match(/Hunter|echo/);
    }
  });

  it("has the duration and each replica's downtime, estimated from the earlier run", async () => {
    const { stdout } = await runPlan(digest);
    expect(stdout).to.match(/\*\*Estimate:\*\* about .*, from 1 similar earlier run of this set\./);
    for (const row of parseTables(stdout)[0]) expect(row[5]).to.match(/^yes<br>down about \d+ s$/);
  });
});
