import { execFileSync } from "node:child_process";
import { statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { bin, version } from "../../package.json";
import { checkout } from "../../tools/link";
import { runServerset } from "./run";

describe("serverset", () => {
  it("prints its version, and help that lists every command", async () => {
    expect(await runServerset(["--version"])).to.deep.equal({ code: 0, stdout: `${version}\n`, stderr: "" });
    const { code, stdout } = await runServerset(["--help"]);
    expect(code).to.equal(0);
    for (const command of ["convert", "plan", "status", "simulator"]) expect(stdout).to.include(`\n  ${command} `);
  });

  it("loads less than 200 KB of code until a command runs", () => {
    const script = `process.on("exit", () => console.log(Object.keys(require.cache).join("\\n")));
      require(${JSON.stringify(join(checkout, bin.serverset))})`;
    const loaded = execFileSync(process.execPath, ["-e", script, "--", "--version"], { encoding: "utf8" });
    const files = loaded.split("\n").filter((line) => line.startsWith(checkout));
    expect(files).to.include(join(checkout, bin.serverset));
    expect(files.reduce((byteCount, file) => byteCount + statSync(file).size, 0)).to.be.below(200_000);
  });

  for (const [args, message] of [
    [[], "Usage: serverset"],
    [["plna"], "Did you mean plan?"],
    [["plan", "--max-action", "reboot"], "Give one of NONE, REFRESH, RESTART, REPLACE, DELETE."],
    [["plan", "missing.json"], "Cannot read missing.json"],
    [["plan", "."], "directory"],
    [["plan", "a.json", "b.json"], "too many arguments"],
    [["status", "--watch", "db"], "Give a number from 1 to 3600."],
    [["status", "--cwd", "missing"], "--cwd missing cannot be entered"],
    [["simulator", "--port", "70000"], "Give a whole number from 1 to 65535."],
    [["simulator", "--bad-image", "ubuntu:99"], "Add it with --image"],
  ] as [string[], string][]) {
    it(`exits with 2 and no stack trace for "${["serverset", ...args].join(" ")}"`, async () => {
      const { code, stdout, stderr } = await runServerset(args);
      expect({ code, stdout }).to.deep.equal({ code: 2, stdout: "" });
      expect(stderr)
        .to.include(message)
        .and.not.match(/^\s+at /m);
    });
  }
});
