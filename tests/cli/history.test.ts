import { delimiter, dirname } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { getPulumi } from "../../tools/programs/pulumi";
import { killRunWhen } from "../integration/guarantees/commands";
import { BAD_IMAGE, LONG_READY_TIMEOUT, NEW_IMAGE, NEW_IMAGE_NAME } from "../support/args";
import { runFailingUp, runUp, startUp } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { runServerset } from "./run";

describe("serverset history", () => {
  let fixture: Fixture;
  let failure: string;
  async function runHistory(...args: string[]) {
    const { environment, directory } = fixture.stack;
    const env = { ...environment, PATH: dirname(await getPulumi()) + delimiter + environment.PATH };
    return runServerset(["history", "--stack", "test", "--cwd", directory, ...args], { env });
  }

  before(async () => {
    fixture = await createFixture();
    const { sim } = fixture;
    await runUp(fixture);
    failure = (await runFailingUp(fixture, { bootVolume: { image: pulumi.secret(BAD_IMAGE.bootVolume.image) } }))
      .output;
    // ACTIVE does not become ready, so the kill comes after the update of db-1, and within that of db-0.
    const run = await startUp(fixture, { ...NEW_IMAGE, ...LONG_READY_TIMEOUT });
    const activeId = fixture.getServer(0).id;
    sim.on("event", (event: any) => {
      if (event.type === "serverBooted" && event.serverId === activeId) sim.guests.setHealthy(activeId, false);
    });
    await killRunWhen(fixture, run, () => fixture.runningImages[0] === NEW_IMAGE_NAME);
    sim.guests.setHealthy(activeId, true);
    await runUp(fixture, NEW_IMAGE);
    sim.clearRecord();
  });
  after(closeFixtures);

  it("lists failed, killed and successful runs as JSON, without calling IONOS", async () => {
    const { code, stdout } = await runHistory("--json");
    const [{ set, runs }] = JSON.parse(stdout).sets;
    expect({ code, set }).to.deep.equal({ code: 0, set: "db" });
    expect(
      runs.map(({ result, replicas }) => [
        result,
        ...replicas.map((entry) => `${entry.replica} ${entry.result}`).sort(),
      ]),
    ).to.deep.equal([
      ["succeeded", "db-0 succeeded", "db-1 succeeded"],
      ["failed", "db-1 rolledBack"],
      ["interrupted", "db-0 interrupted", "db-1 succeeded"],
      ["succeeded", "db succeeded", "db-0 succeeded"],
    ]);
    expect(fixture.sim.calls).to.deep.equal([]);
  });

  it("prints a table for each run, with a secret masked after it has left the program", async () => {
    const { stdout } = await runHistory("db");
    expect(stdout).to.match(/^db, \d{4}-\d\d-\d\d [\d:]{8} UTC: failed after \d+ \w+/m);
    expect(stdout).to.match(/^ {2}db-1 +[\d:]{8} +\d+ s +\d+ s +rolled back +new boot volume \(.* → \[secret\]\)$/m);
    expect(stdout).to.include("Error: db-1 did not become ready").and.not.include("debian");
  });

  it("follows a failure that printed no stack trace and no code excerpt", () => {
    expect(failure)
      .to.include("db-1 did not become ready")
      .and.not.match(/\.[jt]s:\d+/);
  });

  it("names the stack's sets when given another name", async () => {
    const { code, stderr } = await runHistory("web");
    expect({ code, stderr }).to.deep.equal({ code: 2, stderr: 'error: This stack has no set "web". It has: db.\n' });
  });
});
