// A dynamic provider that records every call in the stack's directory, and whose inputs select its behaviour.
const { appendFileSync, existsSync } = require("node:fs");
const { randomUUID } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { cancelSignal, watchEngine } = require("../../dist/provider/clients/engine-monitor");

watchEngine();
watchEngine();

function recordCall(call, details) {
  appendFileSync("calls.jsonl", `${JSON.stringify({ call, pid: process.pid, ...details })}\n`);
}

module.exports = {
  async configure({ config }) {
    recordCall("configure", { token: config.get("probe:token"), env: process.env });
  },
  async check(olds, news) {
    recordCall("check", { olds, news });
    return { inputs: { ...news, added: "by check" }, failures: news.failures };
  },
  async diff(id, olds, news) {
    recordCall("diff", { id, olds, news });
    return { changes: !news.hasNoDiff && olds.value !== news.value };
  },
  async create(news) {
    const id = randomUUID();
    recordCall("create", { id, news });
    while (news.blocks && !existsSync("release") && !cancelSignal.aborted) await sleep(10);
    if (cancelSignal.aborted) throw new Error("Stopped on request.");
    if (news.failsAfterCreate)
      throw Object.assign(new Error("Partially created."), { id, properties: news, reasons: ["partially created"] });
    return { id, outs: { ...news, computed: "by create" } };
  },
  async read(id, props) {
    recordCall("read", { id });
    return { id, props };
  },
  async update(id, olds, news) {
    recordCall("update", { id, olds, news });
    return { outs: { ...news, computed: "by update" } };
  },
  async delete(id, olds) {
    recordCall("delete", { id, olds });
  },
};
