// Preloaded into the provider process. Writes its pid to one file, and creates another when the engine cancels it.
const { writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { cancelSignal } = require("../../dist/provider/clients/engine-monitor");

writeFileSync(join(process.env.HOME, "provider.pid"), String(process.pid));
setInterval(() => cancelSignal.aborted && writeFileSync(join(process.env.HOME, "provider.cancelled"), ""), 50).unref();
