import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { ServerSet } from "../../index";
import { buildSetArgs, PORT } from "../support/args";
import { runRejected, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { type Cluster, startCluster } from "../support/kubernetes";
import { expectFailure, expectSuccess, type Result } from "../support/stack";

describe("secrets", () => {
  let cluster: Cluster;
  let fixture: Fixture;
  const buildUserData = (version: number) => `#cloud-config\nruncmd: [echo dataSecret${version}]\n`;
  const buildBootVolume = (version: number) => ({
    userData: buildUserData(version),
    imagePassword: `passwordSecret${version}`,
  });
  const buildProgram = (version: number, overrides: object = {}) =>
    fixture.buildProgram({
      bootVolume: buildBootVolume(version),
      replicaOverrides: { 1: { bootVolume: { imagePassword: "overrideSecret" } } },
      healthCheck: {
        http: { port: PORT, headers: { Authorization: "headerSecret" } },
        intervalSeconds: 0.02,
        timeoutSeconds: 60,
      },
      identityConfigMap: { name: "absent" },
      kubernetes: { kubeconfig: cluster.kubeconfig },
      ...overrides,
    });

  function expectNoLeak(result: Result) {
    const sent = fixture.sim.writes.flatMap(
      ({ body }) => JSON.stringify(body ?? "").match(/(?<="userData":")[^"]+/g) ?? [],
    );
    const secrets = [
      "dataSecret",
      "passwordSecret",
      "overrideSecret",
      "headerSecret",
      cluster.token,
      fixture.sim.auth.token,
    ];
    for (const secret of [...secrets, ...sent]) {
      expect(result.output).not.to.include(secret);
      expect(fixture.stack.stateText().includes(secret), `${secret} in the state`).to.equal(false);
    }
  }

  beforeEach(async () => {
    [cluster, fixture] = await Promise.all([startCluster(), createFixture({ token: "tokenSecret" })]);
  });
  afterEach(closeFixtures);

  it("reach IONOS and the guest, but not the state or the log, although the program marks none as secret", async () => {
    const result = await runUpAsPlanned(fixture, buildProgram(1));
    expect(fixture.sim.volumes().map(({ imagePassword }) => imagePassword)).to.have.members([
      "passwordSecret1",
      "overrideSecret",
    ]);
    expect(fixture.sim.guests.requests[0].headers.authorization).to.equal("headerSecret");
    expectNoLeak(result);
    const stackResource = fixture.stack.resources().find(({ type }) => type === "pulumi:pulumi:Stack");
    expect(stackResource?.outputs.active.hostname, "outputs stay readable").to.equal("db-0");
  });

  it("stay out of a detailed preview, an error in which IONOS quotes them, and the state of the failed run", async () => {
    await runUp(fixture, buildProgram(1));
    const text = expectSuccess(await fixture.stack.preview(buildProgram(2), { diff: true }));
    expect(text.output).to.include("user data");
    expectNoLeak(text);
    expectNoLeak(expectSuccess(await fixture.stack.preview(buildProgram(2), { json: true })));

    const fault = { type: "fail", message: "bad password passwordSecret2" } as const;
    fixture.sim.inject({
      method: "POST",
      path: /volumes$/,
      match: ({ body }) => JSON.stringify(body).includes("passwordSecret2"),
      fault,
    });
    const result = expectFailure(await fixture.stack.up(buildProgram(2)));
    expect(result.output).to.match(/db-\d: .*request [\da-f-]{36} failed: .*bad password \[secret\]/);
    expectNoLeak(result);
  });

  it("stay secret through a refresh, and inside an object that is an Output", async () => {
    await runUp(fixture, buildProgram(1));
    expectNoLeak(expectSuccess(await fixture.stack.refresh({ diff: true })));
    const program = () => {
      const args = buildSetArgs(fixture.datacenterId, { bootVolume: buildBootVolume(3) });
      return { replicas: new ServerSet("db", { ...args, bootVolume: pulumi.output(args.bootVolume) }).replicas };
    };
    expectNoLeak(expectSuccess(await fixture.stack.up(program, { diff: true })));
    expect(fixture.sim.volumes().map(({ imagePassword }) => imagePassword)).to.deep.equal(
      Array(2).fill("passwordSecret3"),
    );
    expectNoLeak(expectSuccess(await fixture.stack.destroy({ diff: true })));
  });
});

describe("credentials", () => {
  afterEach(closeFixtures);

  it("are read from the environment in each command, so rotating them updates nothing and never blocks destroy", async () => {
    const [cluster, fixture] = await Promise.all([startCluster(), createFixture()]);
    const buildProgram = (kubeconfig: string) =>
      fixture.buildProgram({ identityConfigMap: { name: "absent" }, kubernetes: { kubeconfig } });
    const rotateToken = () => {
      fixture.sim.auth.rotate();
      Object.assign(fixture.stack.env, fixture.sim.env);
    };
    await runUpAsPlanned(fixture, buildProgram(cluster.kubeconfig));
    rotateToken();
    await runUpAsPlanned(fixture, buildProgram(cluster.buildKubeconfig("revoked")));
    expect(fixture.sim.writes).to.deep.equal([]);
    rotateToken();
    expectSuccess(await fixture.stack.destroy());
    expect([fixture.sim.servers(), fixture.sim.volumes()]).to.deep.equal([[], []]);
  });

  it("are read from the stack's config first, and a destroy with expired ones names the fix", async () => {
    const fixture = await createFixture();
    const setConfig = () => {
      fixture.stack.config = {
        "ionoscloud:endpoint": fixture.sim.url,
        "ionoscloud:token": { secret: fixture.sim.auth.token },
      };
    };
    fixture.stack.env = { IONOS_TOKEN: "wrong" };
    setConfig();
    await runUpAsPlanned(fixture, {});
    expect(fixture.stack.stateText().includes(fixture.sim.auth.token)).to.equal(false);

    fixture.sim.auth.rotate();
    setConfig();
    expect(expectFailure(await fixture.stack.destroy()).output)
      .to.include("401")
      .and.include("--run-program");
    expect(fixture.sim.servers()).to.have.length(2);
    expectSuccess(await fixture.stack.destroy({ runProgram: true }));
    expect([fixture.sim.servers(), fixture.sim.volumes()]).to.deep.equal([[], []]);
  });

  it("that are missing give an error that names the fix, without a stack trace", async () => {
    const fixture = await createFixture({}, { env: { IONOS_TOKEN: "" } });
    const output = await runRejected(fixture, {});
    expect(output)
      .to.include("No IONOS credentials. Export IONOS_TOKEN")
      .and.not.match(/^\s+at /m);
  });
});
