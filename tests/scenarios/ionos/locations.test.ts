import { expect } from "chai";
import { getMetroRegion } from "../../../provider/model/cloud";
import { OPEN_PORT } from "../../support/args";
import { getNics } from "../../support/cloud";
import { expectNoOpUp, runDestroy, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";

describe("a location within a metro region", () => {
  let fixture: InProcessFixture;
  const buildArgs = (datacenterId: string, addresses: object) => ({
    datacenterId,
    nics: [{ name: "wan", lan: 1, firewallRules: [OPEN_PORT], ...addresses }],
  });
  const createDatacenter = () => fixture.sim.createDatacenter({ location: "de/fra/2" }).id;
  const reserveIps = (location: string): string[] =>
    fixture.sim.byHand<any>("POST", "/ipblocks", { properties: { name: "own", location, size: 2 } }).properties.ips;
  beforeEach(() => {
    fixture = createInProcessFixture();
  });
  afterEach(closeFixtures);

  it("derives the metroRegion that IONOS reports for each location", () => {
    const { items } = fixture.sim.byHand<any>("GET", "/locations?depth=1");
    expect(items.map(({ id }: any) => id)).to.include("de/fra/2");
    for (const { id, properties } of items) expect(getMetroRegion(id)).to.equal(properties.metroRegion ?? id);
  });

  it("reserves its addresses in the metro region, and releases them", async () => {
    const args = buildArgs(createDatacenter(), { reservePublicIp: true, floatingIp: "AUTO" });
    await runUp(fixture, args);
    expect(fixture.sim.ipBlocks().map(({ location }) => location)).to.deep.equal(Array(3).fill("de/fra"));
    await expectNoOpUp(fixture, args);
    await runDestroy(fixture);
    expect(fixture.sim.ipBlocks()).to.deep.equal([]);
  });

  it("accepts addresses of the metro region, and rejects those of another location", async () => {
    const datacenterId = createDatacenter();
    const output = await runRejected(fixture, buildArgs(datacenterId, { ips: reserveIps("de/txl") }));
    expect(output).to.include("is reserved in de/txl").and.include("Reserve one in de/fra.");
    const ips = reserveIps("de/fra");
    await runUp(fixture, buildArgs(datacenterId, { ips }));
    expect(getNics(fixture, "wan").flatMap((nic) => nic.ips)).to.deep.equal(ips);
  });
});
