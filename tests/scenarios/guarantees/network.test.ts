import { expect } from "chai";
import { getNics } from "../../support/cloud";
import { runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture } from "../../support/fixture";

describe("Network safety", () => {
  afterEach(closeFixtures);

  it("activates the NIC firewalls for server.securityGroupIds, unless firewallActive is false", async () => {
    const fixture = createInProcessFixture();
    const path = `/datacenters/${fixture.datacenterId}/securitygroups`;
    const { id } = fixture.sim.byHand("POST", path, { properties: { name: "admins" } });
    const nics = [
      { name: "front", lan: 1 },
      { name: "data", lan: 2, firewallActive: false },
    ];
    await runUp(fixture, { replicas: 1, server: { securityGroupIds: [id] }, nics, healthCheck: undefined });
    expect(nics.map(({ name }) => getNics(fixture, name)[0].firewallActive)).to.deep.equal([true, false]);
  });
});
