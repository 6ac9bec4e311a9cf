import { expect } from "chai";
import { OPEN_PORT } from "../../support/args";
import { getDataVolumes, getGuest, getHardwareSnapshot, getNics } from "../../support/cloud";
import { expectNoOpUp, runDestroy, runPreviewAndUp, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";
import { deployStandaloneStack } from "../standalone/stack";

const buildRule = (port: number, name?: string) => ({
  name,
  protocol: "TCP",
  portRangeStart: port,
  portRangeEnd: port,
});

describe("names as free text", () => {
  afterEach(closeFixtures);

  for (const name of ["Office card", "web 192.0.2.0/24 #2", `a::b "lan": (.*) $& \\ 'é' 数据 %41`]) {
    it(`creates, updates and destroys a NIC, rule, LAN and data volume named ${name}`, async () => {
      const fixture = createInProcessFixture();
      const { sim } = fixture;
      const buildArgs = (overrides = {}) => ({
        lans: [{ name, public: true }],
        nics: [{ name, lan: name, reservePublicIp: true, firewallRules: [{ ...OPEN_PORT, name }] }],
        dataVolumes: [{ name, size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
        pciSlots: true,
        ...overrides,
      });
      const { outputs } = await runUp(fixture, buildArgs());
      const cloudName = `${name}-${outputs.ownershipId}`;
      const [nic] = getNics(fixture, name);
      expect([nic.name, nic.rules[0].name]).to.deep.equal([cloudName, cloudName]);
      expect(sim.lans().find(({ id }) => Number(id) === outputs.lanIds[name])?.name).to.equal(cloudName);
      expect(getGuest(fixture, 0).userData).to.match(new RegExp(`nic_pcislot_[\\w.]+: "${nic.pciSlot}"`));
      await expectNoOpUp(fixture, buildArgs());

      const volumeId = getDataVolumes(fixture, 0)[0].id;
      await runPreviewAndUp(fixture, buildArgs({ server: { type: "VCPU" } }));
      expect(getDataVolumes(fixture, 0)[0].id).to.equal(volumeId);
      expect(getNics(fixture, name)[0].ips).to.deep.equal(nic.ips);
      await runDestroy(fixture);
      expect([...sim.servers(), ...sim.volumes(), ...sim.ipBlocks()]).to.deep.equal([]);
      expect(sim.lans()).to.have.length(2);
    });
  }

  it("accepts such names and rules for standalone resources", async () => {
    const overrides = {
      Server: { name: "Web server (a/b)" },
      BootVolume: { name: "Root & boot" },
      Nic: { name: "Office card", firewallRules: [buildRule(80, "web"), buildRule(443, "web"), buildRule(22)] },
    };
    const stack = await deployStandaloneStack(overrides);
    const { name, volumes, nics } = stack.server;
    expect([name, volumes[0].name]).to.deep.equal(["Web server (a/b)", "Root & boot"]);
    expect(nics[0].name).to.match(/^Office card-/);
    expect(nics[0].rules.map((rule) => rule.portRangeStart)).to.have.members([80, 443, 22]);
    expect(await stack.up(overrides)).to.include({ ok: true, writeCount: 0 });
  });
});

describe("firewall rules without a unique name", () => {
  let fixture: InProcessFixture;
  const RULES = [buildRule(80, "web"), buildRule(443, "web"), buildRule(22), buildRule(25)];
  const buildArgs = (rules: object[], overrides = {}) => ({
    replicas: 1,
    nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, ...rules] }],
    ...overrides,
  });
  const getPorts = () => fixture.getServer(0).nics[0].rules.map((rule) => rule.portRangeStart);
  const getRuleWrites = () =>
    fixture.sim.writes.flatMap(({ method, path }) => (/firewallrules/.test(path) ? method : []));
  afterEach(closeFixtures);

  it("creates each once, and changes only the one that is edited", async () => {
    fixture = createInProcessFixture();
    await runUp(fixture, buildArgs([...RULES, buildRule(22)]));
    expect(getRuleWrites()).to.deep.equal([]);
    expect(getPorts()).to.have.members([5432, 80, 443, 22, 25]);
    await runUp(fixture, buildArgs(RULES.toReversed()));
    expect(fixture.sim.writes).to.deep.equal([]);

    const { output } = await runPreviewAndUp(fixture, buildArgs([buildRule(8080, "web"), RULES[1], RULES[2]]));
    expect(output).to.include(
      "change rule web: TCP 80 from anywhere → TCP 8080 from anywhere, remove rule TCP 25 from",
    );
    expect(getRuleWrites()).to.deep.equal(["POST", "DELETE", "DELETE"]);
    expect(getPorts()).to.have.members([5432, 8080, 443, 22]);
  });

  it("does not take an equally named rule for one whose create was lost", async () => {
    fixture = createInProcessFixture();
    await runUp(fixture, buildArgs([RULES[0]]));
    fixture.sim.inject({ method: "POST", path: /firewallrules$/, times: 2, fault: { type: "drop", accept: false } });
    await runUp(fixture, buildArgs([RULES[1]]));
    const statuses = fixture.sim.writes.flatMap(({ method, path, status }) =>
      /firewallrules/.test(path) && status === 202 ? method : [],
    );
    expect(statuses).to.deep.equal(["POST", "DELETE"]);
  });

  it("adopts an unnamed rule by its content, and leaves another unnamed rule unmanaged", async () => {
    fixture = createInProcessFixture();
    await runUp(fixture, buildArgs([buildRule(22)], { keepOnDelete: true }));
    const [nic] = fixture.getServer(0).nics;
    fixture.sim.byHand("POST", `${nic.path}/firewallrules`, { properties: buildRule(25) });
    await runDestroy(fixture);
    const before = getHardwareSnapshot(fixture.sim);
    await runUp(fixture, buildArgs([buildRule(22)], { adopt: true }));
    expect(getHardwareSnapshot(fixture.sim)).to.deep.equal(before);
    await runUp(fixture, buildArgs([], { adopt: true }));
    expect(getPorts()).to.have.members([5432, 25]);
  });
});
