import { expect } from "chai";
import { SSH_KEY } from "../../support/args";
import { getDataVolumes, getGuest, getIds, getNics } from "../../support/cloud";
import { expectEmptyPreview, runDestroy, runUp } from "../../support/commands";
import { loadExample } from "../../support/examples";
import { closeFixtures, createFixture } from "../../support/fixture";
import { createIdentityConfigMap } from "../../support/identity-config-map";
import { expectFailure } from "../../support/stack";

describe("the stateful examples", () => {
  afterEach(closeFixtures);

  it("database-pair updates its image with a switchover, and preserves its data volumes and floating address", async () => {
    const identityConfigMap = await createIdentityConfigMap("db-0");
    const { cluster, namespace } = identityConfigMap;
    const fixture = await createFixture(
      { guests: { ports: [5432, 8008] } },
      { kubernetesPlugin: true, env: { KUBECONFIG: cluster.kubeconfigFile } },
    );
    const { sim, stack, datacenterId } = fixture;
    for (const name of ["postgres-1", "postgres-2"]) sim.addImage({ name, public: false });
    sim.addSnapshot({ name: "nightly" });
    const cidrs = { clientCidr: "127.0.0.0/8", runnerCidr: "127.0.0.1/32" };
    stack.config = { datacenterId, namespace, image: "postgres-1", seed: "nightly", ...cidrs };
    const program = loadExample("database-pair");

    const { address } = (await runUp(fixture, program)).outputs;
    expect([0, 1].map((index) => fixture.getServer(index).properties.availabilityZone)).to.eql(["ZONE_1", "ZONE_2"]);
    expect(getGuest(fixture, 1).userDataText).to.include("SELF=10.10.0.12").and.include("PEER=10.10.0.11");
    const dataVolumes = [...getDataVolumes(fixture, 0), ...getDataVolumes(fixture, 1)];
    expect(dataVolumes.map(({ imageName }) => imageName)).to.eql(["nightly", "nightly"]);

    const violations: string[] = [];
    sim.guests.onRequest = async (_guest, { path }) => {
      if (path === "/step-down") await identityConfigMap.setActiveReplica("db-1");
      return 200;
    };
    const stopWatching = sim.on("event", (event) => {
      if (event.type === "serverDown" && event.name.startsWith(identityConfigMap.activeReplica))
        violations.push(`${event.name} was ACTIVE`);
      if (!sim.guests.answers(address, 5432)) violations.push(`no answer at ${event.type}`);
    });
    Object.assign(stack.config, { image: "postgres-2", dataSize: "200" });
    const { outputs } = await runUp(fixture, program);
    stopWatching();
    expect(violations).to.eql([]);
    const hooks = sim.guests.requests.filter(({ method }) => method === "POST");
    expect(hooks.map(({ name, path }) => name + path)).to.eql([
      "db-1-0/checkpoint",
      "db-0-0/step-down",
      "db-0-0/checkpoint",
    ]);
    expect(fixture.runningImages).to.eql(["postgres-2", "postgres-2"]);
    expect(outputs).to.include({ address, primary: "db-1" });
    expect(await cluster.getSecret(namespace, "db-connection")).to.include({
      "clients.floatingIp": address,
      "active.sync.ip": "10.10.0.12",
    });

    await runDestroy(fixture);
    expect([...sim.servers(), ...sim.ipBlocks()]).to.eql([]);
    expect(getIds(sim.volumes())).to.have.members(getIds(dataVolumes));
    expect(sim.volumes().map(({ size }) => size)).to.eql([200, 200]);
  });

  it("firewall-pair moves to new servers with the same addresses and their own PCI slots, and is protected", async () => {
    const fixture = await createFixture({ guests: { ports: [22] }, unknowns: { pciSlots: "outOfOrder" } });
    const { sim, stack, datacenterId } = fixture;
    const { id: securityGroupId } = sim.byHand("POST", `/datacenters/${datacenterId}/securitygroups`, {
      properties: { name: "edge" },
      entities: { rules: { items: [{ properties: { protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 } }] } },
    });
    stack.config = { datacenterId, sshKey: SSH_KEY, securityGroupId, insideLan: "private" };
    const program = loadExample("firewall-pair");
    const getAddresses = () =>
      ["outside", "inside"].map((nic) => getNics(fixture, nic, "firewall").map(({ ips }) => ips.toSorted()));

    const { address } = (await runUp(fixture, program)).outputs;
    const before = getAddresses();
    for (const ips of before[0]) expect(ips).to.include(address);

    stack.config.image = "ubuntu:24.04";
    await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.eql(["firewall-1", "firewall-0"]);
    expect(sim.servers().map(({ name }) => name)).to.have.members(["firewall-0-1", "firewall-1-1"]);
    expect(getAddresses()).to.eql(before);
    expect(getGuest(fixture, 1, "firewall").userDataText)
      .to.include(`nic_pcislot_sync: "${getNics(fixture, "sync", "firewall")[1].pciSlot}"`)
      .and.include("SYNC_IPV6=fd00:ffff::b")
      .and.include("PEER_IPV4=192.168.255.1");

    expectFailure(await stack.destroy());
    expect(sim.servers()).to.have.length(2);
  });

  it("per-replica overrides one worker, and restarts, rebuilds and stops another by config", async () => {
    const fixture = await createFixture({ guests: { ports: [22] } });
    const { sim, stack, datacenterId } = fixture;
    stack.config = { datacenterId, sshKey: SSH_KEY };
    const program = loadExample("per-replica");

    await runUp(fixture, program);
    expect([0, 1, 2].map((index) => getGuest(fixture, index, "worker").ram)).to.eql([4096, 4096, 16384]);
    expect(getGuest(fixture, 2, "worker").userDataText).to.include("ROLE=backup ZONE=ZONE_2");

    const { volumeId } = getGuest(fixture, 1, "worker");
    Object.assign(stack.config, { restart: "new kernel", rebuild: "full disk" });
    await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.eql(["worker-1"]);
    expect(getGuest(fixture, 1, "worker").volumeId).to.not.equal(volumeId);

    stack.config.stopOne = "true";
    const { outputs } = await runUp(fixture, program);
    expect(outputs.replicas.map(({ status }: any) => status)).to.eql(["READY", "STOPPED", "READY"]);
    await expectEmptyPreview(fixture, program);

    await runDestroy(fixture);
    expect([...sim.servers(), ...sim.volumes()]).to.eql([]);
  });
});
