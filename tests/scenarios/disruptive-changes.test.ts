import { expect } from "chai";
import type { ServerView } from "../../simulator";
import { OPEN_PORT, SSH_KEY } from "../support/args";
import { parsePlanSteps, runRejected, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const getBootVolume = (server: ServerView): any => server.volumes.find(({ id }) => id === server.runningVolumeId);
const getUserData = (server: ServerView) => Buffer.from(getBootVolume(server).userData, "base64").toString();

describe("a single disruptive change", () => {
  let fixture: InProcessFixture;
  let args: any;
  beforeEach(async () => {
    args = {
      server: {},
      bootVolume: { userData: "#cloud-config\nruncmd: [one]\n" },
      nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT] }],
    };
    fixture = createInProcessFixture();
    await runUpAsPlanned(fixture, args);
  });
  afterEach(closeFixtures);

  const otherKey = SSH_KEY.replace("Example", "Another");
  const changes: [
    planText: string,
    argumentName: string,
    change: object,
    isApplied: (server: ServerView) => boolean,
  ][] = [
    ["RAM 4096 → 2048 MB", "server", { ram: 2048 }, (server) => server.properties.ram === 2048],
    ["CPU family", "server", { cpuFamily: "AMD_EPYC" }, (server) => server.properties.cpuFamily === "AMD_EPYC"],
    [
      "new boot volume (user data)",
      "bootVolume",
      { userData: "#cloud-config\nruncmd: [two]\n" },
      (server) => getUserData(server).includes("[two]"),
    ],
    [
      "new boot volume (SSH keys",
      "bootVolume",
      { sshKeys: [otherKey] },
      (server) => getBootVolume(server).sshKeys[0] === otherKey,
    ],
    ["new boot volume (type", "bootVolume", { type: "HDD" }, (server) => getBootVolume(server).type === "HDD"],
    ["cpuHotPlug true → false", "bootVolume", { cpuHotPlug: false }, (server) => !getBootVolume(server).cpuHotPlug],

    ["new server (type", "server", { type: "VCPU" }, (server) => server.properties.type === "VCPU"],
  ];
  for (const [planText, argumentName, change, isApplied] of changes) {
    it(`reboots PASSIVE and then ACTIVE, once each, for "${planText}"`, async () => {
      Object.assign(args[argumentName], change);
      const plan = parsePlanSteps(await runUpAsPlanned(fixture, args));
      expect(
        plan.filter((step) => step.includes(planText)),
        plan.join("\n"),
      ).to.have.length(2);
      expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
      expect(fixture.sim.servers().map(isApplied)).to.deep.equal([true, true]);
    });
  }

  it("that adds cores without cpuHotPlug reboots PASSIVE and then ACTIVE", async () => {
    args.bootVolume.cpuHotPlug = false;
    await runUp(fixture, args);
    const plan = parsePlanSteps(await runUpAsPlanned(fixture, { ...args, server: { cores: 3 } }));
    expect(plan.filter((step) => step.includes("cores 2 → 3"))).to.have.length(2);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(fixture.sim.servers().map(({ properties }) => properties.cores)).to.deep.equal([3, 3]);
  });

  it("that turns DHCP off is applied PASSIVE first, without a reboot", async () => {
    args.nics[0].dhcp = false;
    const plan = parsePlanSteps(await runUpAsPlanned(fixture, args));
    expect(plan[0]).to.equal("db-1 (PASSIVE): NIC data (dhcp true → false), no reboot");
    const patched = fixture.sim.writes.filter(({ body }) => (body as any)?.dhcp === false).map(({ path }) => path);
    expect(patched).to.deep.equal([1, 0].map((index) => fixture.getServer(index).nics[0].path));
  });

  it("that IONOS cannot apply is rejected in preview", async () => {
    const nics = [{ ...args.nics[0], lan: 9 }];
    const output = await runRejected(fixture, { ...args, nics, bootVolume: { ...args.bootVolume, size: 10 } });
    expect(output).to.include("bootVolume.size: IONOS cannot shrink a volume, and this one has 20 GB");
    expect(output).to.include("nics[0].lan: the datacenter has no LAN 9. It has 1 (public), 2 (private).");
  });
});
