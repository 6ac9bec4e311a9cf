import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "chai";
import { downloadOrBuild } from "../../tools/programs/go";

describe("getting a Go program", () => {
  const originalEnv = process.env;
  let directory: string;
  beforeEach(() => {
    directory = mkdtempSync(join(tmpdir(), "serverset-go-"));
  });
  afterEach(() => {
    process.env = originalEnv;
    rmSync(directory, { recursive: true });
  });

  for (const { title, changedSettings, GOPROXY, downloadFails, expected } of [
    { title: "downloads without Go", GOPROXY: "http://127.0.0.1:1", expected: ["download"] },
    { title: "downloads if Go has its default proxy", changedSettings: "", expected: ["download"] },
    { title: "builds if `go env -w` has set GOPROXY", changedSettings: "GOPROXY=off", expected: ["build"] },
    { title: "builds if the environment sets GOPROXY", changedSettings: "", GOPROXY: "off", expected: ["build"] },
    {
      title: "builds after a failed download",
      changedSettings: "",
      downloadFails: true,
      expected: ["download", "build"],
    },
  ]) {
    it(title, async () => {
      if (changedSettings !== undefined)
        writeFileSync(join(directory, "go"), `#!/bin/sh\nprintf '${changedSettings}'`, { mode: 0o755 });
      process.env = { PATH: directory, GOPROXY };
      const calls: string[] = [];
      const download = async () => {
        calls.push("download");
        if (downloadFails) throw new Error("no route");
      };
      await downloadOrBuild(directory, download, async () => void calls.push("build"));
      expect(calls).to.deep.equal(expected);
    });
  }
});
