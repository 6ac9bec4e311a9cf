import { expect } from "chai";
import { BAD_IMAGE, NEW_IMAGE, OPEN_PORT, SWAPPED_ZONES } from "../support/args";
import { getDataVolumes, getIds, getNics } from "../support/cloud";
import {
  expectEmptyPreview,
  expectPreviewRejected,
  runDestroy,
  runFailingUp,
  runUp,
  startUp,
  waitDuringRun,
} from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";
import { createUnmanagedServer, reserveIps } from "../support/unmanaged";

const DATA = { name: "data", lan: 2, firewallRules: [OPEN_PORT] };
const WAN = { name: "wan", lan: 1, reservePublicIp: true };

function getLan(fixture: InProcessFixture, id: number) {
  const lan = fixture.sim.lans().find((candidate) => candidate.id === String(id));
  if (!lan) throw new Error(`There is no LAN ${id}`);
  return lan;
}

function getSortedIps(fixture: InProcessFixture, nic: string): string[][] {
  return getNics(fixture, nic).map(({ ips }) => ips.toSorted());
}

describe("LANs", () => {
  afterEach(closeFixtures);

  it("are created, given IPv6, replaced and deleted with the set, and referenced LANs are preserved", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const front = { name: "front", public: true, ipv6CidrBlock: "AUTO" };
    const buildNics = (back: string) => [
      { ...DATA, lan: "private" },
      { name: "wan", lan: "front", dhcpv6: true },
      { name: "sync", lan: back },
    ];
    const { lanIds } = (await runUp(fixture, { lans: [front, { name: "back" }], nics: buildNics("back") })).outputs;
    expect(["data", "wan", "sync"].map((name) => getNics(fixture, name)[1].lan)).to.eql([2, lanIds.front, lanIds.back]);
    expect(getLan(fixture, lanIds.front).public).to.equal(true);
    expect(getNics(fixture, "wan")[0].ipv6Ips).to.have.length(1);
    expect(getLan(fixture, lanIds.back).public).to.equal(false);

    await expectPreviewRejected(
      fixture,
      {
        lans: [{ name: "front" }, { name: "back" }],
        nics: [
          { ...DATA, lan: 9 },
          { name: "wan", lan: "frnot" },
          { name: "sync", lan: "back", dhcpv6: true },
        ],
      },
      "nics[0].lan: the datacenter has no LAN 9. It has 1 (public), 2 (private)",
      "nics[1].lan: the datacenter has no LAN frnot",
      "nics[2].dhcpv6: LAN back has no IPv6",
      "lans[0].public: is true in IONOS",
      "lans[0].ipv6CidrBlock: is ",
    );

    const withIpv6 = { lans: [front, { name: "back", ipv6CidrBlock: "AUTO" }], nics: buildNics("back") };
    const { outputs } = await runUp(fixture, withIpv6);
    expect(outputs.replicas.map((replica: any) => replica.nics[2].ipv6Ips.length)).to.eql([1, 1]);
    expect(sim.downtime).to.eql([]);

    const replaced = { lans: [front, { name: "other" }], nics: buildNics("other") };
    const moved = await runUp(fixture, replaced);
    const movedServers = sim.events.flatMap((event) => (event.type === "nicMoved" ? [event.serverId] : []));
    expect(movedServers).to.eql([fixture.getServer(1).id, fixture.getServer(0).id]);
    expect(moved.outputs.lanIds).to.have.keys("front", "other");
    expect(sim.lans()).to.have.length(4);

    for (const nic of getNics(fixture, "sync")) sim.byHand("DELETE", nic.path);
    sim.byHand("DELETE", getLan(fixture, moved.outputs.lanIds.other).path);
    const repaired = await runUp(fixture, replaced);
    expect(getLan(fixture, repaired.outputs.lanIds.other).nicIds).to.have.members(getIds(getNics(fixture, "sync")));
    expect(sim.downtime).to.eql([]);
    await expectEmptyPreview(fixture, replaced);

    await runDestroy(fixture);
    expect(sim.lans().map(({ name }) => name)).to.have.members(["public", "private"]);
  });

  it("are retained and reported at destroy while an unmanaged NIC uses them, and a temporary 403 is retried", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const nics = [DATA, { name: "a", lan: "shared" }, { name: "b", lan: "guarded" }];
    const { lanIds } = (await runUp(fixture, { lans: [{ name: "shared" }, { name: "guarded" }], nics })).outputs;
    const unmanaged = createUnmanagedServer(fixture, { lan: lanIds.shared });
    const removeProtection = sim.protectLan(fixture.datacenterId, lanIds.guarded);
    sim.on("call", ({ status }) => status === 403 && removeProtection());

    const { output } = await runDestroy(fixture);
    expect(output).to.match(new RegExp(`left LAN ${lanIds.shared} .* NIC "unmanaged" \\(${unmanaged.nic.id}\\)`));
    expect(sim.writes.filter(({ path }) => path.includes("/lans/")).map(({ status }) => status)).to.eql([403, 202]);
    expect(sim.lans().map(({ id }) => Number(id))).to.have.members([1, 2, lanIds.shared]);
    expect(getIds(sim.servers())).to.eql([unmanaged.server.id]);
  });
});

describe("addresses", () => {
  afterEach(closeFixtures);

  it("stay with their replica through a new boot volume, a new server, a failed server and an out-of-band deletion", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const [a, b, c] = [11, 12, 13].map((host) => `${sim.addressPrefix}.1.${host}`);
    const nics = [{ ...DATA, ips: [a, [b, c]] }, WAN, { name: "auto", lan: 2 }];
    const args = { nics, dataVolumes: [{ name: "pgdata", size: 10 }] };
    await runUp(fixture, args);
    const getAssignments = () => ({
      addresses: nics.map(({ name }) => getSortedIps(fixture, name)),
      dataVolumes: [0, 1].map((index) => getIds(getDataVolumes(fixture, index))),
    });
    const before = getAssignments();
    expect(before.addresses[0]).to.eql([[a], [b, c]]);
    expect(before.addresses[1]).to.have.deep.members(sim.ipBlocks().map(({ ips }) => ips));

    const firstServers = getIds([fixture.getServer(0), fixture.getServer(1)]);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(getIds([fixture.getServer(0), fixture.getServer(1)])).to.eql(firstServers);
    expect(getAssignments()).to.eql(before);

    const rebuilding = { ...args, updateStrategy: "createAllBeforeDestroy" };
    const { output } = await runFailingUp(fixture, { ...rebuilding, ...BAD_IMAGE });
    expect(output).to.include("It was rolled back to its old boot volume, size and NICs, and is ready.");
    const running = sim.servers().filter((server) => server.up);
    expect(getIds(running)).to.have.members(firstServers);
    const second = running.find(({ id }) => id === firstServers[1]);
    expect(second?.nics.flatMap(({ ips }) => ips)).to.have.members(before.addresses.flatMap((nic) => nic[1]));
    expect(getIds(second?.volumes ?? [])).to.include.members(before.dataVolumes[1]);
    expect(fixture.downtimeOrder).to.not.include("db-0");

    await runUp(fixture, rebuilding);
    expect([fixture.getServer(0).name, fixture.getServer(1).name]).to.eql(["db-0-1", "db-1-1"]);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);
    expect(fixture.runningImages).to.eql(["ubuntu-22.04", "ubuntu-22.04"]);
    expect(getAssignments()).to.eql(before);
    expect(sim.volumes()).to.have.length(4);

    sim.byHand("DELETE", fixture.getServer(1).path);
    sim.byHand("PATCH", getNics(fixture, "wan")[0].path, { ips: [] });
    await runUp(fixture, rebuilding);
    expect(getAssignments().addresses.slice(0, 2)).to.eql(before.addresses.slice(0, 2));

    await runUp(fixture, { ...rebuilding, replicas: 1 });
    expect(sim.ipBlocks().map(({ ips }) => ips)).to.eql([before.addresses[1][0]]);
    await runDestroy(fixture);
    expect(sim.ipBlocks()).to.eql([]);
  });

  it("stay reserved when their IP block is renamed out of band, and are still released with their replica", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const args = { nics: [DATA, { ...WAN, floatingIp: "AUTO" }] };
    await runUp(fixture, args);
    const [blockIds, addresses] = [getIds(sim.ipBlocks()), getSortedIps(fixture, "wan")];
    for (const { path } of sim.ipBlocks()) sim.byHand("PATCH", path, { name: "renamed" });

    await runUp(fixture, { ...args, ...SWAPPED_ZONES });
    expect([getIds(sim.ipBlocks()), getSortedIps(fixture, "wan")]).to.eql([blockIds, addresses]);
    await expectEmptyPreview(fixture, { ...args, ...SWAPPED_ZONES });

    await runUp(fixture, { ...args, ...SWAPPED_ZONES, replicas: 1 });
    expect(sim.ipBlocks().flatMap(({ ips }) => ips)).to.have.members(addresses[0]);
    await runDestroy(fixture);
    expect(sim.ipBlocks()).to.eql([]);
  });

  it("are rejected in preview when IONOS would reject them during an update, or when they are in use", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const [a, b] = [11, 12].map((host) => `${sim.addressPrefix}.1.${host}`);
    const [usedIp, freeIp, ...others] = reserveIps(fixture, 4);
    const otherLocationIps = reserveIps(fixture, 2, "de/txl");
    createUnmanagedServer(fixture, { lan: 1, ips: [usedIp] });
    await runUp(fixture, { nics: [{ ...DATA, ips: [a, b] }] });

    await expectPreviewRejected(
      fixture,
      {
        nics: [
          { ...DATA, ips: [b, a], floatingIp: freeIp },
          { name: "unreserved", lan: 1, ips: [`${sim.addressPrefix}.2.1`, `${sim.addressPrefix}.2.2`] },
          { name: "far", lan: 1, ips: otherLocationIps },
          { ...WAN, floatingIp: usedIp },
          { name: "inside", lan: 2, ips: others },
          { ...WAN, name: "hidden", lan: 2 },
        ],
      },
      `nics[0].ips[0]: ${b} is still held by NIC data of db-1`,
      "nics[0].floatingIp: a failover group holds a reserved public address, and LAN 2 is private",
      `nics[1].ips: ${sim.addressPrefix}.2.1 is in none of the contract's IP blocks`,
      `nics[2].ips: ${otherLocationIps[0]} is reserved in de/txl, and the datacenter is in de/fra`,
      `nics[3].floatingIp: ${usedIp} is in use by unmanaged`,
      `nics[4].ips: ${others[0]} is a reserved public address, and LAN 2 is private`,
      "nics[5].reservePublicIp: LAN 2 is private",
    );
  });
});

describe("private addresses that a stop loses", () => {
  const args = { nics: [DATA, { name: "sync", lan: 2 }] };
  let fixture: InProcessFixture;
  let originalAddresses: string[][][];
  const getAddresses = () => args.nics.map(({ name }) => getSortedIps(fixture, name));

  beforeEach(async () => {
    fixture = createInProcessFixture({ unknowns: { privateAddressAtStop: "lost" } });
    // The set's addresses are then not the lowest free ones, which a start might get again by chance.
    const placeholder = createUnmanagedServer(fixture, { lan: 2 });
    await runUp(fixture, args);
    fixture.sim.byHand("DELETE", placeholder.server.path);
    originalAddresses = getAddresses();
  });
  afterEach(closeFixtures);

  it("are restored in a boot volume swap", async () => {
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect([fixture.downtimeOrder, getAddresses()]).to.eql([["db-1", "db-0"], originalAddresses]);
  });

  it("are restored in a rollback that precedes the first start", async () => {
    fixture.sim.inject({ method: "DELETE", path: /servers\/.*\/volumes\//, fault: { type: "fail" } });
    await runFailingUp(fixture, { ...args, ...NEW_IMAGE });
    expect([fixture.downtimeOrder, getAddresses()]).to.eql([["db-1"], originalAddresses]);
    expect(fixture.getServer(1).healthy).to.equal(true);
  });

  it("are restored by the next up after an update that ended with the server off", async () => {
    const { sim } = fixture;
    sim.inject({ method: "POST", path: /\/stop$/, fault: { type: "stall" } });
    await runFailingUp(fixture, { ...args, ...NEW_IMAGE, timeouts: { updateSeconds: 1 } });
    sim.clearFaults();
    await sim.idle();
    expect(fixture.getServer(1).nics.flatMap(({ ips }) => ips)).to.eql([]);

    await runUp(fixture, args);
    expect(getAddresses()).to.eql(originalAddresses);
  });

  it("are replaced, with a message, if another NIC has taken them", async () => {
    const { sim } = fixture;
    const [takenIp] = originalAddresses[0][1];
    const stall = sim.inject({ method: "DELETE", path: /servers\/.*\/volumes\//, fault: { type: "stall" } });
    const run = await startUp(fixture, { ...args, ...NEW_IMAGE });
    await waitDuringRun(run, () => stall.hits);
    createUnmanagedServer(fixture, { lan: 2, ips: [takenIp] });
    stall.release();

    const { output, outputs } = expectSuccess(await run.result);
    expect(output).to.match(/db-1: restore its private address: .* The NIC gets a new address/);
    expect(getNics(fixture, "data")[1].ips)
      .to.eql(outputs.replicas[1].nics[0].ips)
      .and.have.length(1)
      .and.not.include(takenIp);
    expect(getAddresses()[1]).to.eql(originalAddresses[1]);
  });
});

describe("a floating address", () => {
  afterEach(closeFixtures);

  function getFailoverGroups(fixture: InProcessFixture): Record<string, string> {
    return Object.fromEntries(getLan(fixture, 1).ipFailover.map(({ ip, nicUuid }) => [ip, nicUuid]));
  }

  function expectFailoverGroup(fixture: InProcessFixture, ip: string): void {
    const nics = getNics(fixture, "wan");
    for (const nic of nics) expect(nic.ips).to.include(ip).and.have.length(2);
    expect(getFailoverGroups(fixture)[ip]).to.be.oneOf(getIds(nics));
  }

  it("stays reachable during the rebuild of its master, is repaired, and preserves an unmanaged failover group", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const [unmanagedIp] = reserveIps(fixture, 1);
    const unmanaged = createUnmanagedServer(fixture, { lan: 1, ips: [unmanagedIp] });
    sim.byHand("PATCH", getLan(fixture, 1).path, { ipFailover: [{ ip: unmanagedIp, nicUuid: unmanaged.nic.id }] });
    const args = { nics: [DATA, { ...WAN, floatingIp: "AUTO" }] };
    const ip = (await runUp(fixture, args)).outputs.floatingIps.wan;
    expectFailoverGroup(fixture, ip);

    const unreachableEvents: string[] = [];
    const stopWatching = sim.on("event", ({ type }) => {
      const holders = sim.servers().filter((server) => server.up && server.nics.some(({ ips }) => ips.includes(ip)));
      if (holders.length === 0 || !getFailoverGroups(fixture)[ip]) unreachableEvents.push(type);
    });
    const moved = { ...args, ...SWAPPED_ZONES };
    await runUp(fixture, moved);
    stopWatching();
    expect(unreachableEvents).to.eql([]);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);
    expect(sim.writes.filter(({ status }) => status >= 400)).to.eql([]);
    expectFailoverGroup(fixture, ip);

    const isMaster = ({ id }: { id: string }) => Number(id === getFailoverGroups(fixture)[ip]);
    const [master, member] = getNics(fixture, "wan").sort((a, b) => isMaster(b) - isMaster(a));
    sim.byHand("DELETE", member.path);
    sim.byHand("PATCH", getLan(fixture, 1).path, { ipFailover: [{ ip: unmanagedIp, nicUuid: unmanaged.nic.id }] });
    sim.byHand("PATCH", master.path, { ips: master.ips.filter((other) => other !== ip) });
    await runUp(fixture, moved);
    expectFailoverGroup(fixture, ip);
    expect(sim.downtime).to.eql([]);
    await expectEmptyPreview(fixture, moved);

    await expectPreviewRejected(
      fixture,
      { ...moved, lans: [{ name: "front", public: true }], nics: [DATA, { ...args.nics[1], lan: "front" }] },
      `nics[1].lan: the floating address ${ip} is on LAN 1`,
    );

    await runDestroy(fixture);
    expect(getFailoverGroups(fixture)).to.eql({ [unmanagedIp]: unmanaged.nic.id });
    expect(sim.ipBlocks().map(({ ips }) => ips)).to.eql([[unmanagedIp]]);
  });

  it("is added, replaced and assigned to new replicas live, and is left to an unmanaged member at destroy", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const [reservedIp] = reserveIps(fixture, 1);
    const buildArgs = (floatingIp?: string, replicas = 2) => ({ replicas, nics: [DATA, { ...WAN, floatingIp }] });
    await runUp(fixture, buildArgs());

    const automatic = (await runUp(fixture, buildArgs("AUTO"))).outputs.floatingIps.wan;
    expectFailoverGroup(fixture, automatic);
    expect(sim.downtime).to.eql([]);

    expect((await runUp(fixture, buildArgs(reservedIp, 3))).outputs.floatingIps).to.eql({ wan: reservedIp });
    expectFailoverGroup(fixture, reservedIp);
    expect(getFailoverGroups(fixture)).to.have.keys(reservedIp);
    expect(sim.ipBlocks().flatMap(({ ips }) => ips)).to.not.include(automatic);
    expect(sim.downtime).to.eql([]);

    const unmanaged = createUnmanagedServer(fixture, { lan: 1, ips: [reservedIp] });
    await runDestroy(fixture);
    expect(getFailoverGroups(fixture)).to.eql({ [reservedIp]: unmanaged.nic.id });
    expect(sim.ipBlocks().map(({ ips }) => ips)).to.eql([[reservedIp]]);
  });

  it("is restored with the reserved address after a single replica gets a new server", async () => {
    const fixture = createInProcessFixture({ unknowns: { privateAddressAtStop: "lost", disklessVmState: "SHUTOFF" } });
    const args = { replicas: 1, nics: [DATA, { ...WAN, floatingIp: "AUTO" }] };
    const ip = (await runUp(fixture, args)).outputs.floatingIps.wan;
    const before = [getSortedIps(fixture, "data"), getSortedIps(fixture, "wan")];

    await runUp(fixture, { ...args, ...SWAPPED_ZONES });
    expect(fixture.getServer(0).name).to.equal("db-0-1");
    expect([getSortedIps(fixture, "data"), getSortedIps(fixture, "wan")]).to.eql(before);
    expectFailoverGroup(fixture, ip);
  });
});
