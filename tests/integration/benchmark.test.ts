import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "chai";
import { insertTables } from "../../bench/report";
import { renderChart } from "../../bench/report/chart";
import { Results } from "../../bench/results";
import { checkout } from "../../tools/link";

function runBenchmark(...args: string[]) {
  return promisify(execFile)(process.execPath, ["--require=tsx/cjs", "bench/index.ts", ...args], { cwd: checkout });
}

describe("the benchmark", () => {
  it("runs a job against an instant cloud, and prints what the cloud saw in each step", async () => {
    const { stdout } = await runBenchmark("pair-parallel", "--time-scale=0");
    const results = stdout
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(results.map(({ step }) => step)).to.deep.equal(["create", "new image", "new image, less RAM", "destroy"]);
    expect(results[0].figures).to.include({ writes: 12, mostDown: 0 });
    expect(results[2].figures).to.include({ outages: 1, downSeconds: 65, mostDown: 1 });
  });

  it("rejects --save with a --time-scale other than real time", async () => {
    const error = await runBenchmark("--save", "--time-scale=0", "--list").catch((failure) => failure);
    expect(error.stderr).to.match(/--time-scale.*cannot be used with.*--save/);
  });

  it("has its saved results, and no others, in the tables and the chart of the docs", () => {
    const results = new Results(join(checkout, "bench/results.jsonl"));
    const [page, chart] = ["md", "svg"].map((type) => readFileSync(join(checkout, `docs/benchmarks.${type}`), "utf8"));
    expect(page).to.equal(insertTables(page, results));
    expect(chart).to.equal(renderChart(results));
  });
});
