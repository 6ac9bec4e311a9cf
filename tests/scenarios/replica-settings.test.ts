import { expect } from "chai";
import { NEW_IMAGE, OPEN_PORT, PORT, SWAPPED_ZONES } from "../support/args";
import { getGuest, getIds, getNics } from "../support/cloud";
import { expectEmptyPreview, expectPreviewRejected, runDestroy, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

describe("replicaOverrides", () => {
  afterEach(closeFixtures);

  it("change only the replica that they name, and restart or rebuild it once for each new value", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const buildArgs = (replicaOverrides: object) => ({
      replicas: 3,
      server: { labels: { team: "db" } },
      replicaOverrides,
    });
    await runUp(fixture, buildArgs({ 0: { restart: "from the start" } }));
    expect(sim.servers().map(({ boots }) => boots)).to.eql([1, 1, 1]);

    const lastReplicaOverrides = {
      server: { cores: 4, availabilityZone: "ZONE_2", labels: { role: "backup" } },
      bootVolume: { size: 30, userData: "#cloud-config\nbackup: true\n" },
    };
    await runUp(fixture, buildArgs({ 2: lastReplicaOverrides }));
    expect(fixture.downtimeOrder).to.eql(["db-2"]);
    expect(fixture.getServer(2).properties).to.include({ cores: 4, availabilityZone: "ZONE_2" });
    expect(fixture.getServer(2).labels).to.include({ team: "db", role: "backup" });
    expect(fixture.getServer(2).volumes.map(({ size }) => size)).to.eql([30]);
    expect([1, 2].map((index) => getGuest(fixture, index).userDataText.includes("backup"))).to.eql([false, true]);

    await expectPreviewRejected(
      fixture,
      buildArgs({ 2: { ...lastReplicaOverrides, bootVolume: { ...lastReplicaOverrides.bootVolume, size: 25 } } }),
      "replicaOverrides[2].bootVolume.size: IONOS cannot shrink a volume",
    );

    const getBootVolumeIds = () => [0, 1].map((index) => fixture.getServer(index).runningVolumeId);
    const before = getBootVolumeIds();
    const forcedActions = buildArgs({ 0: { restart: "kernel" }, 1: { rebuild: "corrupt" }, 2: lastReplicaOverrides });
    await runUp(fixture, forcedActions);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);
    expect(getBootVolumeIds().map((id, index) => id === before[index])).to.eql([true, false]);
    await expectEmptyPreview(fixture, forcedActions);

    const { role, ...shared } = lastReplicaOverrides.server.labels;
    await runUp(
      fixture,
      buildArgs({ 2: { ...lastReplicaOverrides, server: { ...lastReplicaOverrides.server, labels: shared } } }),
    );
    expect(sim.downtime).to.eql([]);
    expect(fixture.getServer(2).labels).to.include({ team: "db" }).and.not.include({ role });
  });
});

describe("placement groups and security groups", () => {
  afterEach(closeFixtures);

  function createSecurityGroup(fixture: InProcessFixture, name: string): string {
    const body = { properties: { name }, entities: { rules: { items: [{ properties: OPEN_PORT }] } } };
    return fixture.sim.byHand("POST", `/datacenters/${fixture.datacenterId}/securitygroups`, body).id;
  }

  it("are set before the first boot, are repaired, and apply to a replacement server", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const [serverGroup, firstNicGroup, secondNicGroup, unmanagedGroup] = ["server", "nic", "next", "unmanaged"].map(
      (name) => createSecurityGroup(fixture, name),
    );
    const [groupA, groupB, vnet] = ["a", "b", "c"].map((digit) => `00000000-0000-4000-8000-${digit.repeat(12)}`);
    const buildArgs = (placementGroupId: string, nicGroup: string) => ({
      replicas: 3,
      zones: ["ZONE_2", "ZONE_2", "ZONE_1"],
      server: { placementGroupId, securityGroupIds: [serverGroup] },
      nics: [{ name: "data", lan: 2, vnet, securityGroupIds: [nicGroup] }],
    });
    let groupsAtBoot: string[][] = [];
    sim.guests.healthy = ({ serverId, nics }) => {
      const server = sim.servers().find(({ id }) => id === serverId);
      return groupsAtBoot.push([...(server?.securityGroupIds ?? []), ...nics[0].securityGroupIds]) > 0;
    };
    const getProperties = (field: "availabilityZone" | "placementGroupId") =>
      [0, 1, 2].map((index) => fixture.getServer(index).properties[field]);

    await runUp(fixture, buildArgs(groupA, firstNicGroup));
    expect(groupsAtBoot).to.eql(Array(3).fill([serverGroup, firstNicGroup]));
    expect(getProperties("availabilityZone")).to.eql(["ZONE_2", "ZONE_2", "ZONE_1"]);
    expect(getProperties("placementGroupId")).to.eql(Array(3).fill(groupA));
    expect(getNics(fixture, "data")[2]).to.include({ vnet, firewallActive: true });

    sim.byHand("PUT", `${fixture.getServer(1).path}/securitygroups`, { ids: [unmanagedGroup] });
    await runUp(fixture, buildArgs(groupA, secondNicGroup));
    expect(fixture.getServer(1).securityGroupIds).to.have.members([serverGroup, unmanagedGroup]);
    expect(getNics(fixture, "data").map((nic) => nic.securityGroupIds)).to.eql(Array(3).fill([secondNicGroup]));
    expect(sim.downtime).to.eql([]);

    groupsAtBoot = [];
    const { output } = await runUp(fixture, buildArgs(groupB, secondNicGroup));
    expect(output).to.include(`new server (placement group ${groupA} → ${groupB})`);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-2", "db-0"]);
    expect(getProperties("placementGroupId")).to.eql(Array(3).fill(groupB));
    expect(groupsAtBoot).to.have.length(3);
    for (const groups of groupsAtBoot) expect(groups).to.include.members([serverGroup, secondNicGroup]);
    await expectEmptyPreview(fixture, buildArgs(groupB, secondNicGroup));
  });
});

describe("the state argument", () => {
  afterEach(closeFixtures);

  const getVmStates = (fixture: InProcessFixture) => [0, 1, 2].map((index) => fixture.getServer(index).vmState);

  it("stops ACTIVE last, keeps replicas stopped through changes and drift, and starts them again", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const args = { replicas: 3, activeReplica: 1 };
    await runUp(fixture, args);

    const stopped = { ...args, state: "stopped" };
    const { outputs } = await runUp(fixture, stopped);
    expect(fixture.downtimeOrder).to.have.length(3);
    expect(fixture.downtimeOrder[2]).to.equal("db-1");
    expect(outputs.replicas.map(({ status }: any) => status)).to.eql(Array(3).fill("STOPPED"));
    expect(outputs).to.include({ isStable: true, isUpdated: true });

    sim.byHand("POST", `${fixture.getServer(0).path}/start`);
    const changed = { ...args, ...NEW_IMAGE, zones: ["ZONE_1", "ZONE_2", "ZONE_2"] };
    await runUp(fixture, { ...changed, state: "stopped" });
    expect(getVmStates(fixture)).to.eql(Array(3).fill("SHUTOFF"));
    expect(sim.events.filter(({ type }) => type === "serverBooted")).to.eql([]);
    await expectEmptyPreview(fixture, { ...changed, state: "stopped" });

    await runUp(fixture, { ...changed, replicaOverrides: { 0: { state: "stopped" } } });
    expect(getVmStates(fixture)).to.eql(["SHUTOFF", "RUNNING", "RUNNING"]);
    expect(fixture.runningImages).to.eql([undefined, "ubuntu-24.04", "ubuntu-24.04"]);

    await expectPreviewRejected(
      fixture,
      { ...changed, server: { ram: 2048 }, replicaOverrides: { 0: { state: "stopped" } } },
      "updatePolicy.maxUnavailable: is 1, and the 1 stopped replicas use it up",
    );

    sim.byHand("POST", `${fixture.getServer(2).path}/stop`);
    await runUp(fixture, changed);
    expect(fixture.runningImages).to.eql(Array(3).fill("ubuntu-24.04"));
    expect(sim.downtime).to.eql([]);
  });

  it("never boots a set that is created stopped, and destroy deletes that set", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const args = { replicas: 3, state: "stopped", beforeStop: { port: PORT }, ...SWAPPED_ZONES };
    await runUp(fixture, args);
    expect(getVmStates(fixture)).to.eql(Array(3).fill("SHUTOFF"));
    // A stop during cloud-init would leave the guest partly configured permanently.
    expect(sim.servers().map(({ boots }) => boots)).to.eql([0, 0, 0]);
    await expectEmptyPreview(fixture, args);

    await runDestroy(fixture);
    expect(getIds([...sim.servers(), ...sim.volumes()])).to.eql([]);
    expect(sim.guests.requests).to.eql([]);
  });
});
