import { expect } from "chai";
import {
  BAD_IMAGE,
  buildFixedIpArgs,
  DATA_VOLUME,
  NEW_IMAGE,
  NEW_IMAGE_NAME,
  OLD_IMAGE_NAME,
  OPEN_PORT,
} from "../support/args";
import { expectConverged } from "../support/assertions";
import { Balancer, buildBalancerArgs, expectTargets, UNMANAGED_TARGET } from "../support/balancer";
import { getDataVolumeIds, getIds, getMaxUnavailable, getRunningVolumeIds } from "../support/cloud";
import { runFailingUp, runRefresh, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

describe("a failed rollout", () => {
  let fixture: InProcessFixture;
  beforeEach(() => {
    fixture = createInProcessFixture();
  });
  afterEach(closeFixtures);

  const getPrimaryIps = (replicas: number) =>
    Array.from({ length: replicas }, (_, i) => fixture.getServer(i).nics[0].ips[0]);

  it("rolls the replica back, names the fix, and is reverted by one up without a reboot", async () => {
    const { sim } = fixture;
    const args = { replicas: 3, ...DATA_VOLUME, ...buildFixedIpArgs(fixture, 3) };
    await runUp(fixture, args);
    const [bootVolumeIds, dataVolumeIds] = [getRunningVolumeIds(fixture), getDataVolumeIds(fixture)];

    const { output } = await runFailingUp(fixture, { ...args, ...BAD_IMAGE });
    expect(output)
      .to.include(`db-1 did not become ready: the TCP health check on ${args.nics[0].ips[1]}:5432 fails`)
      .and.include("It was rolled back to its old boot volume")
      .and.include("Correct or revert the change");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-1"]);
    expect(getRunningVolumeIds(fixture)).to.deep.equal(bootVolumeIds);

    await runUp(fixture, args);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 3 });

    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2", "db-0"]);
    expect(getMaxUnavailable(sim)).to.equal(1);
    const types = sim.events.map(({ type }) => type);
    expect(types.indexOf("volumeDeleted")).to.be.above(types.lastIndexOf("guestReady"));
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 3 });
    expect([getDataVolumeIds(fixture), getPrimaryIps(3)]).to.deep.equal([dataVolumeIds, args.nics[0].ips]);
  });

  it("restores the data volume and address of the old server, and a later up waits for the replacement", async () => {
    const args = { ...DATA_VOLUME, ...buildFixedIpArgs(fixture, 2), updateStrategy: "createAllBeforeDestroy" };
    await runUp(fixture, args);
    const [oldServer, dataVolumeIds] = [fixture.getServer(1), getDataVolumeIds(fixture)];

    const { output } = await runFailingUp(fixture, { ...args, ...BAD_IMAGE });
    expect(output).to.include("db-1 did not become ready").and.include("and is ready.");
    expect(fixture.downtimeOrder).to.not.include("db-0");
    const restored = fixture.sim.servers().find(({ id }) => id === oldServer.id);
    expect(restored).to.include({ healthy: true, runningVolumeId: oldServer.runningVolumeId });
    expect(restored?.volumes.map(({ id }) => id)).to.include(dataVolumeIds[1]);
    expect(restored?.nics[0].ips).to.deep.equal(oldServer.nics[0].ips);

    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
    expect(fixture.getServer(1).name).to.equal("db-1-1");
    expect([getDataVolumeIds(fixture), getPrimaryIps(2)]).to.deep.equal([dataVolumeIds, args.nics[0].ips]);
  });

  it("returns a replica to its old server when the new one fails after its update, and a later up replaces it", async () => {
    const { sim } = fixture;
    const balancer = Balancer.createTargetGroup(fixture, [UNMANAGED_TARGET]);
    const args = { ...DATA_VOLUME, ...buildBalancerArgs([balancer]), updateStrategy: "createAllBeforeDestroy" };
    await runUp(fixture, args);
    const oldServers = [0, 1].map((index) => fixture.getServer(index));
    const [oldVolumeIds, dataVolumeIds, ips] = [getIds(sim.volumes()), getDataVolumeIds(fixture), getPrimaryIps(2)];
    const findRunning = (index: number) =>
      sim.servers().filter(({ name, up }) => up && name.startsWith(`db-${index}-`));
    const stopWatching = sim.on("event", (event) => {
      if (event.type === "serverDown" && event.serverId === oldServers[0].id)
        sim.guests.setHealthy(findRunning(1)[0].id, false);
    });

    const { output } = await runFailingUp(fixture, { ...args, ...NEW_IMAGE });
    stopWatching();
    expect(output).to.match(/db-1 failed after its update: .* It was rolled back .* and is ready/);
    expect(getIds(findRunning(1))).to.deep.equal([oldServers[1].id]);
    const [restored] = findRunning(1);
    expect(restored).to.include({ healthy: true, runningVolumeId: oldServers[1].runningVolumeId });
    expect(getIds(restored.volumes)).to.have.members(getIds(oldServers[1].volumes));
    expect(restored.nics[0].ips).to.deep.equal([ips[1]]);
    expect(balancer.activeIps).to.have.members([UNMANAGED_TARGET.ip, ...ips]);
    expect(getIds(sim.servers())).to.include.members(getIds(oldServers));
    expect(getIds(sim.volumes())).to.include.members(oldVolumeIds);
    expect((await runRefresh(fixture)).outputs.replicas[1]).to.include({ serverId: restored.id, isUpdated: false });

    await runUpAsPlanned(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 2 });
    expect([getDataVolumeIds(fixture), getPrimaryIps(2)]).to.deep.equal([dataVolumeIds, ips]);
    expectTargets(fixture, balancer);
  });

  it("is resumed at the replica that it left unhealthy, although that replica uses up maxUnavailable", async () => {
    const { sim } = fixture;
    await runUp(fixture, { replicas: 3 });
    sim.guests.healthy = ({ name }) => name !== "db-1-0";
    const { output } = await runFailingUp(fixture, { replicas: 3, ...BAD_IMAGE });
    expect(output).to.include("is not ready there either");

    sim.guests.healthy = undefined;
    await runUp(fixture, { replicas: 3, ...NEW_IMAGE, activeReplica: 2 });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0", "db-2"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });

  it("changes NICs in each replica's update, and deletes a NIC only after the replica is ready", async () => {
    const { sim } = fixture;
    const data = { name: "data", lan: 2, firewallRules: [OPEN_PORT] };
    const noHotPlug = { bootVolume: { nicHotPlug: false } };
    await runUp(fixture, { ...noHotPlug, nics: [data, { name: "sync", lan: 2 }, { name: "spare", lan: 2 }] });
    const getNicLans = (index: number) => fixture.getServer(index).nics.map(({ id, lan }) => [id, lan]);
    const before = [getNicLans(0), getNicLans(1)];
    const changed = fixture.buildProgram({
      ...noHotPlug,
      nics: [data, { name: "sync", lan: 1 }, { name: "extra", lan: 2 }],
    });

    sim.guests.healthy = ({ nics }) => nics.every(({ lan }) => lan === 2);
    await runFailingUp(fixture, changed);
    expect(new Set(fixture.downtimeOrder)).to.deep.equal(new Set(["db-1"]));
    expect([getNicLans(0), getNicLans(1)]).to.deep.equal(before);

    sim.guests.healthy = undefined;
    await runUp(fixture, changed);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(getMaxUnavailable(sim)).to.equal(1);
    expect(fixture.getServer(0).nics.map(({ name, lan }) => `${name.split("-")[0]}@${lan}`)).to.have.members([
      "data@2",
      "sync@1",
      "extra@2",
    ]);
  });

  it("boots once per swap when the server has no slot for a fifth SSD Premium volume", async () => {
    const dataVolumes = ["a", "b", "c"].map((name) => ({ name, size: 10, type: "SSD" }));
    const buildProgram = (image: string) => fixture.buildProgram({ dataVolumes, bootVolume: { image, type: "SSD" } });
    await runUp(fixture, buildProgram("ubuntu:22.04"));
    await runFailingUp(fixture, buildProgram("debian:12"));
    expect([fixture.getServer(0).boots, fixture.getServer(1).boots]).to.deep.equal([1, 3]);
    await runUp(fixture, buildProgram("ubuntu:24.04"));
    expect([fixture.getServer(0).boots, fixture.getServer(1).boots]).to.deep.equal([2, 4]);
    expect(fixture.runningImages).to.deep.equal([NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });
});
