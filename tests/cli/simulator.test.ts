import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { expect } from "chai";
import { ServerSet } from "../../index";
import { buildSetArgs } from "../support/args";
import { createStack, expectFailure, expectSuccess } from "../support/stack";
import { waitUntil } from "../support/wait";
import { runServerset, startServerset } from "./run";

describe("serverset simulator", () => {
  const runs: ReturnType<typeof startServerset>[] = [];
  async function start(...args: string[]) {
    const run = startServerset(["simulator", "--time-scale", "0", ...args]);
    runs.push(run);
    await waitUntil("the variables", () => run.stdout.endsWith("\n") || run.child.exitCode !== null);
    return run;
  }
  afterEach(() => {
    for (const { child } of runs.splice(0)) child.kill();
  });

  it("serves a stack's failing rollout with only the printed variables", async () => {
    const run = await start("--location", "gb/lhr", "--image", "v1", "--image", "v2", "--bad-image", "v2");
    const script = `${run.stdout}echo $IONOS_API_URL $IONOS_TOKEN $IONOS_DATACENTER_ID`;
    const [IONOS_API_URL, IONOS_TOKEN, id] = execFileSync("sh", ["-c", script], { encoding: "utf8" }).trim().split(" ");
    expect(IONOS_API_URL).to.match(/^http:\/\/127\.0\.0\.1:/);
    const stack = await createStack({ env: { IONOS_API_URL, IONOS_TOKEN } });
    const program = (image: string) => () => void new ServerSet("db", buildSetArgs(id, { bootVolume: { image } }));

    expectSuccess(await stack.up(program("v1")));
    expectFailure(await stack.up(program("v2")));
    stack.dispose();
    run.child.kill("SIGINT");
    expect(await run.ended).to.equal(0);
    expect(run.stderr).to.match(/db-1-0 goes down.*db-1-0 has booted, and does not answer.*db-1-0 is up/s);
    expect(run.stderr).not.to.include("db-0-0 goes down");
  });

  it("serves a privileged port that a firewall rule opens, or says how to allow it", async () => {
    const port = 922;
    const probe = createServer().listen(port, "127.0.0.1");
    const listenError = await once(probe, "listening").then(
      () => undefined,
      (error) => error,
    );
    probe.close();
    if (listenError) expect(listenError.code).to.equal("EACCES");
    const run = await start("--json");
    const { IONOS_DATACENTER_ID, ...env } = JSON.parse(run.stdout);
    const stack = await createStack({ env });
    const firewallRules = [{ name: "ssh", protocol: "TCP", portRangeStart: port, portRangeEnd: port }];
    const args = buildSetArgs(IONOS_DATACENTER_ID, {
      nics: [{ name: "data", lan: 1, firewallRules }],
      healthCheck: { tcp: { port } },
    });

    const { ok, output } = await stack.up(() => void new ServerSet("db", args));
    stack.dispose();
    expect(ok, output).to.equal(!listenError);
    expect(run.stderr.includes(`ip_unprivileged_port_start=${port}`)).to.equal(Boolean(listenError));
  });

  it("prints JSON, serves private images, and refuses a port that is taken", async () => {
    const id = "11111111-2222-4333-8444-555555555555";
    const { IONOS_API_URL, IONOS_TOKEN } = JSON.parse((await start("--json", "--private-image", id)).stdout);
    const reply = await fetch(`${IONOS_API_URL}/images/${id}`, { headers: { authorization: `Bearer ${IONOS_TOKEN}` } });
    expect(((await reply.json()) as any).properties).to.include({ public: false, location: "de/fra" });

    const { port } = new URL(IONOS_API_URL);
    const { code, stderr } = await runServerset(["simulator", "--port", port]);
    expect(code).to.equal(2);
    expect(stderr).to.include(`--port ${port} cannot be used`);
  });

  it("writes the variables for PowerShell", async () => {
    expect((await start("--shell", "powershell")).stdout).to.match(/^(\$env:IONOS_\w+ = '.+'\n){3}$/);
  });
});
