import { delimiter, dirname } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { diagnoseStack } from "../../cli/doctor/diagnose";
import { imageIds } from "../../simulator";
import { getPulumi } from "../../tools/programs/pulumi";
import { buildWorkloadArgs, EtcdStub } from "../scenarios/workloads/cluster-stub";
import { OPEN_PORT } from "../support/args";
import { Balancer, buildBalancerArgs } from "../support/balancer";
import { createDeployedInProcessFixture, expectNoWrites, runFailingUp, runUp } from "../support/commands";
import { runOnFakeClock } from "../support/fake-clock";
import { closeFixtures, createFixture, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { createIdentityConfigMap } from "../support/identity-config-map";
import { createInProcessRuntime } from "../support/in-process-runtime";
import { runServerset } from "./run";

const DAY_SECONDS = 86_400;
const RESERVED_ADDRESS = { nics: [{ name: "data", lan: 1, reservePublicIp: true, firewallRules: [OPEN_PORT] }] };

function buildToken(validSeconds: number, identity: object = { role: "owner" }): string {
  const claims = { exp: Math.floor(Date.now() / 1000) + validSeconds, identity };
  return `header.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signature`;
}

/** The findings as lines of "status check: message". Asserts that nothing is written, and that each problem has a fix. */
async function diagnose(fixture: InProcessFixture, env: Record<string, string> = fixture.sim.env): Promise<string> {
  const { sim, stack } = fixture;
  sim.clearRecord();
  const runtime = createInProcessRuntime(sim, {
    env,
    log() {},
    signal: new AbortController().signal,
    isAlive: () => true,
  });
  const [plan, rollout] = ["plan", "rollout"].map((key) => stack.state.get(key)?.outputs as any);
  const findings = await runOnFakeClock(
    diagnoseStack(runtime, plan ? [{ resourceName: "db", urn: "", plan, rollout }] : []),
  );
  expectNoWrites(fixture);
  for (const { status, fix, message } of findings) expect(Boolean(fix), message).to.equal(status !== "ok");
  return findings.map(({ status, check, message, fix = "" }) => `${status} ${check}: ${message} ${fix}`).join("\n");
}

function forbidReads({ sim }: InProcessFixture, path: RegExp): void {
  sim.inject({ method: "GET", path, times: Infinity, fault: { type: "status", status: 403 } });
}

describe("serverset doctor", () => {
  afterEach(closeFixtures);

  it("finds nothing wrong with a healthy set and an owner's token", async () => {
    const fixture = await createDeployedInProcessFixture();
    fixture.sim.auth.rotate(buildToken(30 * DAY_SECONDS));
    const lines = (await diagnose(fixture)).split("\n");
    expect(lines.filter((line) => !line.startsWith("ok "))).to.deep.equal([]);
    const checks = new Set(lines.map((line) => line.match(/^ok (\w+)/)?.[1]));
    expect([...checks]).to.have.members(["credentials", "permissions", "role", "health", "quota", "images", "plan"]);
  });

  it("reports a workload that cannot be reached, and a quorum that allows no update", async () => {
    const cluster = new EtcdStub(3);
    await runUp(cluster.fixture, buildWorkloadArgs({ etcd: {} }));
    expect(await diagnose(cluster.fixture))
      .to.include("ok role: ACTIVE is db-0 (by etcd)")
      .and.include("ok health: 3 of etcd's 3 voting members are healthy");
    cluster.isIsolated = ({ index }) => index === 2;
    expect(await diagnose(cluster.fixture))
      .to.include("error health: db-2 is not ready: it does not follow the etcd leader")
      .and.include("error health: 2 of etcd's 3 voting members are healthy");
    cluster.isUnreachable = () => true;
    expect(await diagnose(cluster.fixture)).to.match(/^error role: .*ETIMEDOUT.*or set guestProxy/m);
  });

  it("reports a token that expires soon, one that has expired, and one that is malformed, also without a set", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    sim.auth.rotate(buildToken(DAY_SECONDS));
    expect(await diagnose(fixture))
      .to.match(/^warning credentials: The token expires at .* Renew IONOS_TOKEN/m)
      .and.match(/^unverified stack/m);
    expect(await diagnose(fixture, { ...sim.env, IONOS_TOKEN: buildToken(-60) })).to.match(
      /^error credentials: .*token expired at/,
    );
    expect(await diagnose(fixture, { ...sim.env, IONOS_TOKEN: "Bearer abc" })).to.match(
      /^error credentials: .*IONOS_TOKEN\) must be/,
    );
  });

  it("reports an API that does not answer, and credentials of another contract", async () => {
    const fixture = await createDeployedInProcessFixture();
    const { sim } = fixture;
    expect(await diagnose(fixture, sim.addContract().env)).to.match(
      new RegExp(`^error permissions: IONOS has no datacenter .*contract ${sim.contractNumber}`, "m"),
    );
    sim.inject({ times: Infinity, fault: { type: "drop" } });
    expect(await diagnose(fixture)).to.match(/^error credentials: no answer .*IONOS_API_URL/);
  });

  it("tells the reads that a run needs from those that it can do without", async () => {
    const fixture = createInProcessFixture();
    const balancer = Balancer.createTargetGroup(fixture);
    await runUp(fixture, { ...RESERVED_ADDRESS, ...buildBalancerArgs([balancer]) });
    forbidReads(fixture, /^\/(requests|contracts|images)$/);
    expect(await diagnose(fixture))
      .to.match(/^warning permissions: The user may not read requests/m)
      .and.match(/^warning permissions: The user may not read images/m)
      .and.match(/^unverified quota/m)
      .and.not.match(/^error/m);
    await runUp(fixture, { ...RESERVED_ADDRESS, ...buildBalancerArgs([balancer]) });

    forbidReads(fixture, /^\/(ipblocks|targetgroups)/);
    expect(await diagnose(fixture))
      .to.match(/^error permissions: The user may not read IP blocks.*Reserve IP Blocks/m)
      .and.include(`error permissions: The user may not read ${balancer.name}`);
  });

  it("checks the privileges in a user's token against what the next run creates", async () => {
    const fixture = createInProcessFixture();
    const useToken = (privileges: string[]) =>
      fixture.sim.auth.rotate(buildToken(30 * DAY_SECONDS, { role: "user", privileges }));
    fixture.sim.inject({
      method: "POST",
      path: /^\/ipblocks$/,
      times: Infinity,
      fault: { type: "status", status: 403 },
    });
    await runFailingUp(fixture, RESERVED_ADDRESS);
    useToken(["SNAPSHOT_CREATE"]);
    expect(await diagnose(fixture))
      .to.match(/^error permissions: The next run needs "Reserve IP Blocks"/m)
      .and.match(/^unverified permissions: .*edit the datacenter/m);
    useToken(["IP_BLOCK_RESERVE"]);
    expect(await diagnose(fixture)).not.to.match(/^error/m);
  });

  it("warns of a quota that is too small for a rollout, and fails on one too small for the next run", async () => {
    const fixture = await createDeployedInProcessFixture({ bootVolume: { type: "HDD" } });
    const { sim, datacenterId } = fixture;
    sim.settings.quota.hddLimitPerContract = 70 * 1024;
    expect(await diagnose(fixture)).to.match(/^warning quota: .*needs 40 GB of HDD, and allows 30/m);
    sim.byHand("DELETE", `/datacenters/${datacenterId}/servers/${fixture.getServer(1).id}`);
    sim.settings.quota.coresPerContract = 3;
    expect(await diagnose(fixture)).to.match(/^error quota: .*needs 2 cores, and allows 1/m);
  });

  it("reports a deleted image as an error only if the next run needs it", async () => {
    const fixture = await createDeployedInProcessFixture();
    const { sim, datacenterId } = fixture;
    const successorId = sim.replaceImage(imageIds.ubuntu2204);
    expect(await diagnose(fixture)).to.match(/^warning images: .*was deleted. New volumes get ubuntu-22.04-/m);
    sim.removeImage(successorId);
    expect(await diagnose(fixture))
      .to.match(/^warning images: .*a scale-out or a rebuild would be refused/m)
      .and.not.match(/^error/m);
    sim.byHand("DELETE", `/datacenters/${datacenterId}/servers/${fixture.getServer(1).id}?deleteVolumes=true`);
    expect(await diagnose(fixture)).to.match(/^error images: bootVolume.image "ubuntu:22.04"/m);
  });

  it("names the role's ConfigMap and cluster, and fails if the role is unknown", async () => {
    const configMap = await createIdentityConfigMap("db-1");
    const fixture = await createDeployedInProcessFixture(configMap.args);
    expect(await diagnose(fixture)).to.include(
      `ok role: ACTIVE is db-1 (by ConfigMap ${configMap.namespace}/config-lease in cluster`,
    );
    await configMap.setActiveReplica("web-0");
    expect(await diagnose(fixture)).to.match(/^error role: .*"web-0", which is no replica.*activeReplica/m);
  });

  it("reports each replica's check, and a set without one", async () => {
    const fixture = await createDeployedInProcessFixture({ replicas: 3 });
    const { sim, datacenterId } = fixture;
    sim.guests.setHealthy(fixture.getServer(1).id, false);
    sim.byHand("POST", `/datacenters/${datacenterId}/servers/${fixture.getServer(2).id}/stop`);
    expect(await diagnose(fixture)).to.match(
      /^ok health: db-0 .*\nerror health: db-1 .*TCP health check.*\nunverified health: db-2 .*is off/m,
    );
    await runUp(fixture, { replicas: 3, healthCheck: undefined });
    expect(await diagnose(fixture)).to.match(/^warning health: .*Add a healthCheck/m);
  });

  it("reads a real stack, masks its secrets, and exits with 1 only for an error", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    stack.config = { "ionoscloud:token": { secret: sim.auth.token } };
    const address = `${sim.addressPrefix}.1.77`;
    const nics = [{ name: "data", lan: 2, ips: pulumi.secret([address]), firewallRules: [OPEN_PORT] }];
    await runUp(fixture, () =>
      fixture.buildProgram({ replicas: 1, nics, bootVolume: { image: pulumi.secret("ubuntu:22.04") } })(),
    );
    sim.clearRecord();
    const PATH = dirname(await getPulumi()) + delimiter + stack.environment.PATH;
    const runDoctor = (...args: string[]) =>
      runServerset(["doctor", "--stack", "test", "--cwd", stack.directory, ...args], {
        env: { ...stack.environment, PATH, IONOS_API_URL: sim.url },
      });

    const healthy = await runDoctor();
    expect(healthy).to.include({ code: 0, stderr: "" });
    expect(healthy.stdout).to.include('bootVolume.image "[secret]"').and.not.include("ubuntu");

    sim.guests.setHealthy(fixture.getServer(0).id, false);
    const { code, stdout } = await runDoctor("--json");
    const { canRun, findings } = JSON.parse(stdout);
    expect({ code, canRun }).to.deep.equal({ code: 1, canRun: false });
    expect(findings.find(({ status }) => status === "error")).to.include({ set: "db", check: "health" });
    expect(stdout).to.include("[secret]:5432").and.not.include(address).and.not.include(sim.auth.token);
    expectNoWrites(fixture);
  });
});
