// Mocha adds the files on its command line to `spec`, so the whole suite is listed only when none is named.
const wholeSuite = !process.argv.slice(2).some((argument) => /\.ts$|(^|\/)tests\//.test(argument));

module.exports = {
  require: ["tsx/cjs"],
  extension: ["test.ts"],
  spec: wholeSuite ? ["tests/**/*.test.ts"] : [],
  ignore: wholeSuite ? ["tests/system/**"] : [],
  parallel: wholeSuite,
  jobs: 3,
  // Only there to end a hung test: one test may run a dozen engine commands on a busy machine.
  timeout: 300_000,
  slow: 30_000,
  exit: true,
};
