import { expect } from "chai";
import { formatTraffic } from "../../provider/report/firewall";
import { UNKNOWN } from "../../spec/unknown";
import { OPEN_PORT, SSH_KEY } from "../support/args";
import { createDeployedInProcessFixture, expectNoOpUp, parsePlanSteps, runPreview, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const SSH_RULE = { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 };
const OFFICE_RULE = { ...SSH_RULE, sourceIp: "192.0.2.0/24" };

describe("the plan of a firewall change", () => {
  let fixture: InProcessFixture;
  const buildArgs = (rules: object[], nic = {}, ...otherNics: object[]) => ({
    nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, ...rules], ...nic }, ...otherNics],
  });
  const previewExposures = async (args: object) =>
    (await runPreview(fixture, args)).output.match(/(?<=Open to everyone: ).*/g) ?? [];
  beforeEach(async () => {
    fixture = await createDeployedInProcessFixture(buildArgs([OFFICE_RULE]));
  });
  afterEach(closeFixtures);

  for (const [rule, text] of [
    [{ protocol: "UDP", portRangeStart: 1, portRangeEnd: 9, sourceIp: "192.0.2.1" }, "UDP 1-9 from 192.0.2.1"],
    [{ protocol: "ANY", ipVersion: "IPv6" }, "IPv6 any protocol on all ports from anywhere"],
    [{ protocol: "ICMP", icmpType: 0 }, "ICMP type 0 from anywhere"],
    [{ protocol: "TCP", type: "EGRESS" }, "outgoing TCP on all ports to anywhere"],
  ] as const)
    it(`describes a rule as "${text}"`, () => expect(formatTraffic(rule)).to.equal(text));

  it("shows the protocol, ports and source before and after", async () => {
    expect(parsePlanSteps(await runPreview(fixture, buildArgs([SSH_RULE])))[0]).to.include(
      "change rule ssh: TCP 22 from 192.0.2.0/24 → TCP 22 from anywhere",
    );
  });

  it("names a port that is opened to any source, however the rule spells that", async () => {
    for (const rule of [SSH_RULE, { ...SSH_RULE, sourceIp: "0.0.0.0/0" }])
      expect(await previewExposures(buildArgs([rule]))).to.deep.equal([
        "TCP 22 from anywhere on NIC data (private LAN) of db-0, db-1",
      ]);
  });

  it("names a firewall that is turned off, a public NIC without one, and a move to a public LAN", async () => {
    expect((await previewExposures(buildArgs([], { firewallActive: false }))).join()).to.match(
      /^all traffic.*NIC data/,
    );
    expect((await previewExposures(buildArgs([], {}, { name: "wan", lan: 1 }))).join()).to.match(
      /^all traffic.*NIC wan \(public/,
    );
    expect(await previewExposures(buildArgs([OFFICE_RULE], { lan: 1 }))).to.deep.equal([
      "TCP 5432 from anywhere on NIC data (public LAN) of db-0, db-1",
    ]);
  });

  it("does not name a restricted source, a renamed rule, a private NIC or a scale-out", async () => {
    for (const args of [
      buildArgs([{ ...OFFICE_RULE, portRangeEnd: 23 }]),
      buildArgs([], { firewallRules: [{ ...OPEN_PORT, name: "postgres" }] }),
      buildArgs([], {}, { name: "back", lan: 2 }),
      { ...buildArgs([OFFICE_RULE]), replicas: 3 },
    ])
      expect(await previewExposures(args)).to.deep.equal([]);
  });
});

describe("the plan of a new set whose datacenter is not known yet", () => {
  afterEach(closeFixtures);

  it("names the ports that it opens to everyone", async () => {
    const nics = [
      { name: "data", lan: UNKNOWN, firewallRules: [SSH_RULE, { ...OPEN_PORT, sourceIp: UNKNOWN }] },
      { name: "back", lan: UNKNOWN, firewallRules: UNKNOWN },
    ];
    const { output } = await runPreview(createInProcessFixture(), { datacenterId: UNKNOWN, nics });
    expect(output.match(/(?<=Open to everyone: ).*/g)).to.deep.equal(["TCP 22 from anywhere on NIC data of db"]);
  });
});

describe("the plan of a new login or user data", () => {
  const NEW_KEYS = { sshKeys: [SSH_KEY.replace("test", "other"), SSH_KEY.replace("Example", "Another")] };
  const PASSWORD = { imagePassword: "Hunter2Hunter2" };
  afterEach(closeFixtures);

  it("says which of them has changed, and shows none", async () => {
    const fixture = await createDeployedInProcessFixture();
    for (const [bootVolume, text] of [
      [NEW_KEYS, "SSH keys"],
      [PASSWORD, "password"],
      [{ ...NEW_KEYS, ...PASSWORD, userData: "#!/bin/sh\nHunter2" }, "user data, SSH keys, password"],
    ] as const) {
      const result = await runPreview(fixture, { bootVolume });
      expect(parsePlanSteps(result)[0]).to.include(`new boot volume (${text})`);
      expect(result.output).not.to.match(/Hunter2|AAAA/);
    }
  });

  it("says so for a deferred update too, which the next run sees as no change", async () => {
    const fixture = await createDeployedInProcessFixture();
    const args = { bootVolume: PASSWORD, updatePolicy: { type: "OPPORTUNISTIC" } };
    expect((await runUp(fixture, args)).output).to.match(/deferred update of db-\d, db-\d changes the password\./);
    await expectNoOpUp(fixture, args);
  });
});
