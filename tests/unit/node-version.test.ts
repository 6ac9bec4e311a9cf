import { spawnSync } from "node:child_process";
import { expect } from "chai";
import { bin, engines, exports as entries } from "../../package.json";
import { checkout } from "../../tools/link";

describe("a Node that is older than `engines` allows", () => {
  const oldest = Number(engines.node.replace(">=", ""));
  const files = [entries["."], entries["./provider"], entries["./simulator"]].map((entry) => entry.default);

  for (const file of [...files, `./${bin.serverset}`]) {
    it(`is refused by ${file}`, () => {
      const script = `Object.defineProperty(process.versions, "node", { value: "${oldest - 1}.9.0" }); require("${file}")`;
      const { status, stderr } = spawnSync(process.execPath, ["-e", script], { cwd: checkout, encoding: "utf8" });
      expect(stderr).to.include(`needs Node ${oldest} or later, and this is Node ${oldest - 1}.9.0`);
      expect(status).to.equal(1);
    });
  }
});
