// Preloaded into the provider. The engine may kill it without warning, so it reports as it goes.
const { writeFileSync, renameSync } = require("node:fs");

const file = process.env.BENCH_USAGE_FILE;

function report() {
  writeFileSync(`${file}.new`, JSON.stringify(process.resourceUsage()));
  renameSync(`${file}.new`, file);
}

setInterval(report, 100).unref();
process.on("exit", report);
