import { expect } from "chai";
import { OPEN_PORT } from "../support/args";
import { parsePlanSteps, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

describe("firewall rules", () => {
  let fixture: InProcessFixture;
  const dns = { name: "dns", protocol: "TCP", portRangeStart: 53, portRangeEnd: 53, sourceIp: "10.0.0.0/8" };
  const buildProgram = (...firewallRules: object[]) =>
    fixture.buildProgram({ nics: [{ name: "data", lan: 2, firewallRules }] });
  const getDnsRules = () =>
    fixture.sim.servers().flatMap(({ nics }) => nics[0].rules.filter(({ name }) => /^dns/.test(name)));
  beforeEach(async () => {
    fixture = createInProcessFixture({ unknowns: { ruleNulls: "ignored" } });
    await runUpAsPlanned(fixture, buildProgram(OPEN_PORT, dns));
  });
  afterEach(closeFixtures);

  it("treats a different order as no change", async () => {
    expect(parsePlanSteps(await runUpAsPlanned(fixture, buildProgram(dns, OPEN_PORT)))).to.deep.equal([]);
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("creates the rule with the new protocol before it deletes the old one, without a reboot", async () => {
    await runUpAsPlanned(fixture, buildProgram(OPEN_PORT, { ...dns, protocol: "UDP" }));
    expect(getDnsRules().map(({ protocol }) => protocol)).to.deep.equal(["UDP", "UDP"]);
    expect(fixture.sim.downtime).to.deep.equal([]);
    for (const { nics } of fixture.sim.servers()) {
      const steps = fixture.sim.events.flatMap((event) =>
        "path" in event && event.path.startsWith(nics[0].path) ? `${event.method} ${event.type}` : [],
      );
      expect(steps).to.deep.equal([
        "POST requestStarted",
        "POST requestDone",
        "DELETE requestStarted",
        "DELETE requestDone",
      ]);
    }
  });

  it("gives a new server the rules and security groups that others added to the old one", async () => {
    const { sim, datacenterId } = fixture;
    const old = fixture.getServer(1);
    const group = sim.byHand("POST", `/datacenters/${datacenterId}/securitygroups`, { properties: { name: "ops" } });
    const rule = { name: "ops", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 };
    sim.byHand("POST", `${old.nics[0].path}/firewallrules`, { properties: rule });
    sim.byHand("PUT", `${old.nics[0].path}/securitygroups`, { ids: [group.id] });
    const nics = [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, dns] }];
    await runUpAsPlanned(fixture, fixture.buildProgram({ nics, zones: ["ZONE_1"] }));
    const [nic] = fixture.getServer(1).nics;
    expect(nic.id).to.not.equal(old.nics[0].id);
    expect(nic.rules.filter(({ name }) => name === "ops")).to.have.length(1);
    expect(nic.rules.find(({ name }) => name === "ops")).to.include(rule);
    expect(nic.securityGroupIds).to.include(group.id);
  });

  it("clears a sourceIp that the program removes, and accepts port 65535", async () => {
    await runUpAsPlanned(fixture, buildProgram(OPEN_PORT, { ...dns, sourceIp: undefined, portRangeEnd: 65535 }));
    const rules = getDnsRules().map(({ sourceIp, portRangeEnd }) => [sourceIp ?? "any", portRangeEnd]);
    expect(rules).to.deep.equal(Array(2).fill(["any", 65535]));
  });
});
