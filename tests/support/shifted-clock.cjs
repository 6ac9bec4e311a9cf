// Preloaded into the provider process. Adds the milliseconds in CLOCK_SHIFT_FILE to its clock, read at each call.
const { readFileSync } = require("node:fs");

const realNow = Date.now;
Date.now = () => realNow() + Number(readFileSync(process.env.CLOCK_SHIFT_FILE, "utf8"));
