import { expect } from "chai";
import { NEW_IMAGE, PORT } from "../support/args";
import { parsePlanSteps, runFailingUp, runPreview, runRejected, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { type Cluster, startCluster } from "../support/kubernetes";

const getRoles = ({ outputs }: any): string[] => outputs.replicas.map(({ role }) => role);

describe("the ACTIVE replica, from an identity ConfigMap", () => {
  let cluster: Cluster;
  let fixture: InProcessFixture;
  let namespace: string;
  const setActiveReplica = (identity: string) => cluster.setConfigMap(namespace, "lease", { leader: identity });
  const buildProgram = (overrides: any = {}) =>
    fixture.buildProgram({
      replicas: 3,
      identityConfigMap: { name: "lease", namespace, keyName: "leader" },
      kubernetes: { kubeconfig: cluster.kubeconfig },
      healthCheck: { http: { port: PORT }, intervalSeconds: 0.02, timeoutSeconds: 60 },
      ...overrides,
    });
  const buildUpdateProgram = (overrides: any = {}) => buildProgram({ ...NEW_IMAGE, ...overrides });
  const buildForbiddenArgs = () => ({ kubernetes: { kubeconfig: cluster.forbiddenKubeconfig } });

  /** Runs `action` while the rollout waits for the first replica that it rebooted. */
  function runDuringFirstUpdate(action: () => Promise<void>) {
    let actionResult: Promise<void> | undefined;
    fixture.sim.guests.onRequest = async ({ serverId }) => {
      if (fixture.sim.downtime[0]?.serverId === serverId) actionResult ??= action();
      await actionResult;
      return 200;
    };
  }

  beforeEach(async () => {
    cluster = await startCluster();
    namespace = await cluster.createNamespace();
    fixture = createInProcessFixture();
  });
  afterEach(closeFixtures);

  it("is unknown at creation while the ConfigMap is unreadable", async () => {
    const result = await runUpAsPlanned(fixture, buildProgram(buildForbiddenArgs()));
    expect(getRoles(result)).to.deep.equal(["UNKNOWN", "UNKNOWN", "UNKNOWN"]);
    expect(result.outputs).to.include({ isStable: true }).and.not.have.property("active");
  });

  it("is replica 0 while the ConfigMap does not exist, and the plan gives the reason", async () => {
    await runUp(fixture, buildProgram());
    const { output } = await runPreview(fixture, buildUpdateProgram());
    expect(output).to.match(
      new RegExp(`ACTIVE is db-0 \\(ConfigMap ${namespace}/lease in cluster .+ does not exist\\)`),
    );
  });

  it("is the replica whose server the value names, and is updated last", async () => {
    await runUp(fixture, buildProgram());
    await setActiveReplica("db-1-0");
    const result = await runUpAsPlanned(fixture, buildUpdateProgram());
    expect(fixture.downtimeOrder).to.deep.equal(["db-0", "db-2", "db-1"]);
    expect(getRoles(result)).to.deep.equal(["PASSIVE", "ACTIVE", "PASSIVE"]);
    expect(result.outputs.active.serverId).to.equal(fixture.getServer(1).id);
  });

  it("follows a role change in the outputs, with no write", async () => {
    await runUp(fixture, buildProgram());
    await setActiveReplica("db-1");
    await runUp(fixture, buildProgram());
    await setActiveReplica("db-0-7\n");
    expect(getRoles(await runUpAsPlanned(fixture, buildProgram()))).to.deep.equal(["ACTIVE", "PASSIVE", "PASSIVE"]);
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("is read before each replica update, so a replica that becomes ACTIVE during the rollout is last", async () => {
    await runUp(fixture, buildProgram());
    await setActiveReplica("db-0");
    runDuringFirstUpdate(() => setActiveReplica("db-2"));
    const result = await runUp(fixture, buildUpdateProgram());
    expect(parsePlanSteps(result).map((step) => step.slice(0, 4))).to.deep.equal(["db-1", "db-2", "db-0"]);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0", "db-2"]);
    expect(result.outputs.active.hostname).to.equal("db-2");
  });

  const unknownRoleCases: [reason: string, value: string, message: string, isForbidden?: boolean][] = [
    ["Kubernetes answers 403", "db-1", 'Kubernetes denied access (403); grant "get"', true],
    ["the value is empty", "", 'has no value for the key "leader"'],
    ["the value names no replica", "db-3", 'names "db-3", which is no replica of db'],
  ];
  for (const [reason, value, message, isForbidden] of unknownRoleCases) {
    it(`is unknown, so nothing is disrupted, when ${reason}`, async () => {
      await runUp(fixture, buildProgram());
      await setActiveReplica(value);
      const output = await runRejected(fixture, buildUpdateProgram(isForbidden ? buildForbiddenArgs() : {}), "up");
      expect(output).to.include(message).and.include("activeReplica");
    });
  }

  it("is not needed for live changes and repairs", async () => {
    await runUp(fixture, buildProgram());
    await setActiveReplica("");
    fixture.sim.byHand("DELETE", fixture.getServer(1).path);
    await runUpAsPlanned(fixture, buildProgram({ server: { cores: 4 } }));
    expect(fixture.sim.downtime).to.deep.equal([]);
    expect(fixture.sim.servers().map(({ healthy, properties }) => [healthy, properties.cores])).to.deep.equal(
      Array(3).fill([true, 4]),
    );
  });

  it("is unknown after the ConfigMap is deleted, which stops the rollout, and activeReplica completes it", async () => {
    await runUp(fixture, buildProgram());
    await setActiveReplica("db-2");
    runDuringFirstUpdate(() => cluster.deleteConfigMap(namespace, "lease"));
    const { output } = await runFailingUp(fixture, buildUpdateProgram());
    expect(output).to.match(
      /db-\d was not disrupted: it is unknown which replica is ACTIVE: .* does not exist, although this set has read an identity ConfigMap before/,
    );
    expect(fixture.downtimeOrder).to.deep.equal(["db-0"]);

    await runUpAsPlanned(fixture, buildUpdateProgram({ ...buildForbiddenArgs(), activeReplica: 1 }));
    expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-1"]);
  });
});
