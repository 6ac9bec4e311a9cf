// Builds dist/: the type declarations with the compiler, and the code with the bundler.
const { spawnSync } = require("node:child_process");
const { join } = require("node:path");

require("tsx/cjs");
const { bundlePackage } = require("./bundle");
const { checkout, linkCheckout } = require("./link");
const { writeDist } = require("./write-dist");

// The `typescript` package stays at 6, as Pulumi, the schema generator and the tests need its API.
const tsc = join(require.resolve("@typescript/native/package.json"), "../bin/tsc");
const compiler = [tsc, "-p", "tsconfig.build.json"];
const { status } = spawnSync(process.execPath, compiler, { cwd: checkout, stdio: "inherit" });
if (status !== 0) process.exit(1);

bundlePackage().then(writeDist).then(linkCheckout);
