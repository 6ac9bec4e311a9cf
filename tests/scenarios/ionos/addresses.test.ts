import { expect } from "chai";
import { NEW_IMAGE, OPEN_PORT } from "../../support/args";
import { getNics } from "../../support/cloud";
import {
  expectNoOpUp,
  expectPreviewRejected,
  runDestroy,
  runFailingUp,
  runPreviewAndUp,
  runUp,
} from "../../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";
import { deployStandaloneStack } from "../standalone/stack";

describe("chosen MAC addresses", () => {
  let fixture: InProcessFixture;
  const MACS = ["02:00:00:00:00:0a", "02:00:00:00:00:0b"];
  const OTHER_MACS = ["02:00:00:00:01:0a", "02:00:00:00:01:0b"];
  const DATA_NIC = { name: "data", lan: 2, firewallRules: [OPEN_PORT] };
  const buildArgs = (macs?: string[], overrides = {}) => ({ nics: [{ ...DATA_NIC, macs }], ...overrides });
  const getMacs = (name = "data") => getNics(fixture, name).map(({ mac }) => mac);
  beforeEach(() => {
    fixture = createInProcessFixture({ unknowns: { duplicateMac: "refused" } });
  });
  afterEach(closeFixtures);

  it("gives each replica its address, keeps it through a new image, and restores a deleted NIC with it", async () => {
    await runUp(fixture, buildArgs(MACS.map((mac) => mac.toUpperCase())));
    await runPreviewAndUp(fixture, buildArgs(MACS, NEW_IMAGE));
    fixture.sim.byHand("DELETE", getNics(fixture, "data")[1].path);
    await runUp(fixture, buildArgs(MACS, NEW_IMAGE));
    expect(getMacs()).to.deep.equal(MACS);
    await runUp(fixture, buildArgs(undefined, NEW_IMAGE));
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("rejects another address for an existing NIC, and the same address for a new server", async () => {
    await runUp(fixture, buildArgs(MACS));
    const newServer = { server: { type: "VCPU" } };
    await expectPreviewRejected(fixture, buildArgs(OTHER_MACS), `nics[0].macs[1]: the NIC has ${MACS[1]}`);
    await expectPreviewRejected(fixture, buildArgs(MACS, newServer), `${MACS[1]} is still held by a NIC of db-1-0`);
    await runPreviewAndUp(fixture, buildArgs(OTHER_MACS, newServer));
    expect(getMacs()).to.deep.equal(OTHER_MACS);
  });

  it("rejects too few, duplicate and multicast addresses", async () => {
    await expectPreviewRejected(fixture, buildArgs([MACS[0]]), "nics[0].macs: has addresses for 1 of 2 replicas");
    await expectPreviewRejected(fixture, buildArgs([MACS[0], MACS[0].toUpperCase()]), "is used twice");
    await expectPreviewRejected(fixture, buildArgs([MACS[0], "01:00:5e:00:00:01"]), "must be a unicast MAC");
  });

  it("restores the address of a removed NIC in a rollback", async () => {
    const bootVolume = { nicHotUnplug: false };
    await runUp(fixture, { bootVolume, nics: [DATA_NIC, { name: "sync", lan: 2, macs: MACS }] });
    fixture.sim.guests.healthy = ({ nics }) => nics.length === 2;
    expect((await runFailingUp(fixture, { bootVolume })).output).to.include("It was rolled back");
    expect(fixture.sim.writes.filter(({ method, path }) => method === "POST" && path.endsWith("/nics"))).to.have.length(
      1,
    );
    expect(getMacs("sync")).to.deep.equal(MACS);
  });
});

describe("a standalone Nic's MAC address", () => {
  afterEach(closeFixtures);

  it("is set at the create, and a change recreates the NIC", async () => {
    const stack = await deployStandaloneStack({ Nic: { mac: "02:00:00:00:00:0A" } });
    expect(await stack.up({ Nic: { mac: "02:00:00:00:00:0a" } })).to.include({ ok: true, writeCount: 0 });
    expect((await stack.up({ Nic: { mac: "02:00:00:00:00:0b" } })).output).to.include("delete and recreate it");
    expect(stack.server.nics.map(({ mac }) => mac)).to.deep.equal(["02:00:00:00:00:0b"]);
  });
});

describe("several floating addresses on a NIC", () => {
  let fixture: InProcessFixture;
  const buildArgs = (floating: object, overrides = {}) => ({
    nics: [{ name: "wan", lan: 1, reservePublicIp: true, firewallRules: [OPEN_PORT], ...floating }],
    ...overrides,
  });
  const expectGroups = (ips: string[]) => {
    const nics = getNics(fixture, "wan");
    const groups = fixture.sim.lans().find(({ id }) => Number(id) === 1)?.ipFailover ?? [];
    expect(groups.map(({ ip }) => ip)).to.have.members(ips);
    expect(nics.map(({ id }) => id)).to.include.members(groups.map(({ nicUuid }) => nicUuid));
    for (const nic of nics)
      expect(nic.ips)
        .to.include.members(ips)
        .and.have.length(ips.length + 1);
  };
  beforeEach(() => {
    fixture = createInProcessFixture();
  });
  afterEach(closeFixtures);

  it("adds to the address of floatingIp and removes again, without a reboot", async () => {
    const body = { properties: { name: "own", location: "de/fra", size: 1 } };
    const [ownIp] = fixture.sim.byHand<any>("POST", "/ipblocks", body).properties.ips;
    const { wan: firstIp } = (await runUp(fixture, buildArgs({ floatingIp: "AUTO" }))).outputs.floatingIps;
    await runUp(fixture, buildArgs({ floatingIps: ["AUTO"] }));
    expect(fixture.sim.writes).to.deep.equal([]);

    const args = buildArgs({ floatingIps: ["AUTO", ownIp, "AUTO"] });
    const { outputs } = await runPreviewAndUp(fixture, args);
    const { floatingIp, floatingIps, ips } = outputs.replicas[1].nics[0];
    expect([outputs.floatingIps.wan, floatingIp, ...floatingIps.slice(0, 2)]).to.deep.equal([
      firstIp,
      firstIp,
      firstIp,
      ownIp,
    ]);
    expect([ips.length, floatingIps.length, fixture.downtimeOrder.length]).to.deep.equal([1, 3, 0]);
    expectGroups(floatingIps);
    await expectNoOpUp(fixture, args);

    await runPreviewAndUp(fixture, buildArgs({ floatingIps: [ownIp] }));
    expectGroups([ownIp]);
    expect(fixture.sim.ipBlocks()).to.have.length(3);
  });

  it("moves all of them to new servers and replicas, and releases them at destroy", async () => {
    const floating = { floatingIps: ["AUTO", "AUTO"] };
    const { floatingIps } = (await runUp(fixture, buildArgs(floating))).outputs.replicas[0].nics[0];
    for (const replicas of [3, 2]) {
      await runPreviewAndUp(fixture, buildArgs(floating, { replicas, server: { type: "VCPU" } }));
      expectGroups(floatingIps);
    }
    await runDestroy(fixture);
    expect(fixture.sim.ipBlocks()).to.deep.equal([]);
  });

  it("rejects floatingIps beside floatingIp, and on a private LAN", async () => {
    const floatingIps = ["AUTO"];
    await expectPreviewRejected(
      fixture,
      buildArgs({ floatingIps, floatingIp: "AUTO" }),
      "cannot be used with floatingIp",
    );
    await expectPreviewRejected(fixture, buildArgs({ floatingIps, lan: 2 }), "nics[0].floatingIps: a failover group");
  });
});
