import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect } from "chai";
import { checkout } from "../../../tools/link";

describe("the demo", () => {
  it("creates a set, previews a new image, and updates one replica at a time, ACTIVE last", async () => {
    // The test run has built the package, and other tests are loading it.
    const { stdout } = await promisify(execFile)("npm", ["run", "--ignore-scripts", "demo"], { cwd: checkout });
    const [, created, previewed, rolled, timeline] = stdout.split(/^=== \d/m);

    expect(created.match(/READY +ZONE_\d +ubuntu:22.04/g)).to.have.length(3);
    expect(previewed).to.include("3. db-0 (ACTIVE): new boot volume (ubuntu:22.04 → ubuntu:24.04), one reboot");
    expect(rolled.match(/READY +ZONE_\d +ubuntu:24.04/g)).to.have.length(3);
    const rows = [...timeline.matchAll(/^db-\d +(\w+) +[·█]+ +down (\d+) to \d+ s$/gm)];
    const roles = rows.toSorted((a, b) => Number(a[2]) - Number(b[2])).map((row) => row[1]);
    expect(roles).to.deep.equal(["PASSIVE", "PASSIVE", "ACTIVE"]);
    expect(timeline).to.include("3 reboots, with at most 1 of 3 replicas down at a time.");
  });
});
