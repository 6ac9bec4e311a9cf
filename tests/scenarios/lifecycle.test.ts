import { expect } from "chai";
import type { Call } from "../../simulator";
import { NEW_IMAGE, OPEN_PORT, SSH_KEY } from "../support/args";
import {
  expectNoOpUp,
  parsePlanSteps,
  runDestroy,
  runPreview,
  runPreviewAndUp,
  runRefresh,
  runRejected,
  runUp,
  runUpAsPlanned,
} from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { findRequestViolations } from "../support/openapi";
import { requireShared } from "../support/shared";

const USER_DATA = "#cloud-config\nruncmd:\n  - echo one\n";
const SSH = { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 };

describe("a set with three replicas", () => {
  let fixture: InProcessFixture;
  let calls: Call[];
  let args: any;
  // ACTIVE is the middle replica, so that no order by index can pass.
  const initialArgs = {
    replicas: 3,
    activeReplica: 1,
    server: { labels: { tier: "db", old: "yes" } },
    bootVolume: { userData: USER_DATA, imagePassword: "Passw0rdPassw0rd" },
    nics: [
      { name: "data", lan: 2, firewallRules: [OPEN_PORT] },
      { name: "front", lan: "public", firewallActive: false, firewallRules: [SSH] },
      { name: "plain", lan: 2 },
    ],
    dataVolumes: [
      { name: "wal", size: 10 },
      { name: "base", size: 40 },
    ],
  };
  const getServers = () => Array.from({ length: args.replicas }, (_, index) => fixture.getServer(index));
  const getNic = (index: number, name: string) =>
    fixture.getServer(index).nics.find((nic) => nic.name.startsWith(name));

  function expectOutputsMatchCloud({ replicas, active, isStable, isUpdated }: any) {
    const expected = getServers().map((server, index) => ({
      index,
      name: server.name,
      hostname: fixture.sim.guests.get(server.id)?.hostname,
      role: index === 1 ? "ACTIVE" : "PASSIVE",
      status: "READY",
      serverId: server.id,
      bootVolumeId: server.runningVolumeId,
      zone: server.properties.availabilityZone,
      cores: server.properties.cores,
      ram: server.properties.ram,
      nics: args.nics.map(({ name }) => {
        const { id, lan, ips, mac, pciSlot } = getNic(index, name) as any;
        return { name, id, lan, ips, ipv6Ips: [], mac, pciSlot };
      }),
      dataVolumes: args.dataVolumes.map(({ name, size }) => {
        const { id, pciSlot } = server.volumes.find((volume) => volume.size === size) as any;
        return { name, id, size, pciSlot };
      }),
    }));
    expect(replicas).to.have.length(expected.length);
    for (const replica of expected) expect(replicas[replica.index]).to.deep.include(replica);
    expect({ active, isStable, isUpdated }).to.deep.equal({ active: replicas[1], isStable: true, isUpdated: true });
  }

  beforeEach(() => {
    fixture = createInProcessFixture({ unknowns: { pciSlots: "outOfOrder" } });
    args = structuredClone(initialArgs);
    calls = [];
    fixture.sim.on("call", (call) => calls.push(call));
  });
  afterEach(closeFixtures);

  it("reports all validation errors in one preview, before any API call", async () => {
    const output = await runRejected(fixture, { replica: 3, server: { ram: 1000 }, nics: [{ name: "data" }] });
    expect(output).to.include('replica: is not an argument. Did you mean "replicas"?');
    expect(output).to.include("server.ram: must be a multiple of 256").and.include("nics[0].lan: is required");
    expect(fixture.sim.calls).to.deep.equal([]);
  });

  it("is created in alternating zones, with outputs that match the cloud", async () => {
    const result = await runPreviewAndUp(fixture, args);
    expect(parsePlanSteps(result).filter((step) => step.includes("create in ZONE_"))).to.have.length(3);
    expect(getServers().map(({ name, properties, boots }) => [name, properties.availabilityZone, boots])).to.deep.equal(
      [
        ["db-0-0", "ZONE_1", 1],
        ["db-1-0", "ZONE_2", 1],
        ["db-2-0", "ZONE_1", 1],
      ],
    );
    expectOutputsMatchCloud(result.outputs);
    expect(result.outputs.replicas.map(({ hostname }) => hostname)).to.deep.equal(["db-0", "db-1", "db-2"]);
    expect(fixture.getServer(2).labels).to.include({ tier: "db" });
    expect(fixture.getServer(2).volumes.find(({ imageName }) => imageName)).to.deep.include({
      sshKeys: [SSH_KEY],
      imagePassword: "Passw0rdPassw0rd",
    });
  });

  it("has a firewall on each NIC with rules, unless firewallActive is false", async () => {
    await runUp(fixture, args);
    const active = ["data", "front", "plain"].map((name) => getNic(0, name)?.firewallActive);
    expect(active).to.deep.equal([true, false, false]);
  });

  it("has no changes after a refresh, although IONOS returns no user data, SSH keys or password", async () => {
    await runUp(fixture, args);
    expectOutputsMatchCloud((await runRefresh(fixture)).outputs);
    expectOutputsMatchCloud((await expectNoOpUp(fixture, args)).outputs);
  });

  it("grows cores, RAM and volumes, and changes rules and labels, without a reboot", async () => {
    await runUp(fixture, args);
    args.server = { cores: 4, ram: 8192, labels: { tier: "main" } };
    args.bootVolume.size = 30;
    args.dataVolumes[0].size = 15;
    args.nics[0].firewallRules.push(SSH);
    const result = await runPreviewAndUp(fixture, args);

    expect(fixture.sim.downtime).to.deep.equal([]);
    expect(parsePlanSteps(result).filter((step) => step.endsWith("no reboot"))).to.have.length(3);
    for (const [index, server] of getServers().entries()) {
      expect(server.properties).to.include({ cores: 4, ram: 8192 });
      expect(server.volumes.map(({ size }) => size)).to.have.members([30, 15, 40]);
      expect(server.labels).to.include({ tier: "main" }).and.not.have.property("old");
      expect(getNic(index, "data")?.rules.map((rule) => rule.portRangeStart)).to.have.members([5432, 22]);
    }
    expectOutputsMatchCloud(result.outputs);
  });

  it("applies several disruptive changes in one reboot per replica, PASSIVE first, and logs its progress", async () => {
    await runUp(fixture, args);
    const before = getServers();
    Object.assign(args.server, { cores: 6, ram: 2048, cpuFamily: "AMD_EPYC", nicMultiQueue: true });
    Object.assign(args.bootVolume, { image: "ubuntu:24.04", userData: USER_DATA.replace("one", "two") });
    Object.assign(args.nics[2], { lan: 1, dhcp: false });
    const result = await runPreviewAndUp(fixture, args);

    expect(fixture.downtimeOrder).to.deep.equal(["db-0", "db-2", "db-1"]);
    expect(parsePlanSteps(result)[2])
      .to.match(
        /^db-1 \(ACTIVE\): new boot volume \(ubuntu:22.04 → ubuntu:24.04, user data\), .*one reboot, the old boot volume's contents are lost$/,
      )
      .and.include("RAM 4096 → 2048 MB");
    expect(result.output).to.match(/db-0: new boot.*db-0: ready.*db-2: new boot.*db-2: ready.*db-1: new boot/s);
    expect(fixture.runningImages).to.deep.equal(Array(3).fill("ubuntu-24.04"));
    for (const [index, server] of getServers().entries()) {
      expect(server).to.include({ id: before[index].id, boots: 2 });
      expect(server.properties).to.include({ cores: 6, ram: 2048, cpuFamily: "AMD_EPYC", nicMultiQueue: true });
      expect(getNic(index, "plain")).to.include({ lan: 1, dhcp: false });
    }
    expect(fixture.sim.volumes()).to.have.length(9);
    expectOutputsMatchCloud(result.outputs);
    await expectNoOpUp(fixture, args);
  });

  it("detects drift without a refresh, and repairs it", async () => {
    await runUp(fixture, args);
    fixture.sim.byHand("PATCH", fixture.getServer(2).path, { ram: 8192 });
    fixture.sim.byHand("DELETE", String(getNic(0, "front")?.rules[0].path));
    await fixture.sim.idle();
    expect(parsePlanSteps(await runPreview(fixture, args))).to.deep.equal([
      "db-0 (PASSIVE): firewall of NIC front (add rule ssh: TCP 22 from anywhere), no reboot",
      "db-2 (PASSIVE): RAM 8192 → 4096 MB, one reboot",
    ]);
    await runUpAsPlanned(fixture, args);
    expect([fixture.getServer(2).properties.ram, getNic(0, "front")?.rules.length]).to.deep.equal([4096, 1]);
  });

  it("scales out and in without disrupting the remaining replicas", async () => {
    await runUp(fixture, args);
    args.replicas = 4;
    expectOutputsMatchCloud((await runUpAsPlanned(fixture, args)).outputs);
    expect(fixture.sim.downtime).to.deep.equal([]);
    args.replicas = 2;
    expectOutputsMatchCloud((await runUpAsPlanned(fixture, args)).outputs);
    expect(fixture.downtimeOrder).to.have.members(["db-2", "db-3"]);
    expect(fixture.sim.servers()).to.have.length(2);
  });

  it("starts a replica that is off, then scales in, then updates, in the order that the plan shows", async () => {
    await runUp(fixture, { ...args, replicas: 4 });
    fixture.sim.byHand("POST", `${fixture.getServer(2).path}/stop`);
    args.server.ram = 2048;
    const result = await runPreviewAndUp(fixture, args);
    expect(parsePlanSteps(result).map((step) => step.slice(0, 4))).to.deep.equal(["db-2", "db-3", "db-0", "db-1"]);
    const types = fixture.sim.events.map(({ type }) => type);
    expect(types.indexOf("guestReady")).to.be.within(0, types.indexOf("serverDown"));
  });

  it("retains only its data volumes at destroy, also those of removed replicas", async () => {
    await runUp(fixture, args);
    args.replicas = 2;
    await runUp(fixture, args);
    await runDestroy(fixture);
    expect([fixture.sim.servers(), fixture.stack.resources()]).to.deep.equal([[], []]);
    expect(fixture.sim.volumes().map(({ size }) => size)).to.have.members([10, 10, 10, 40, 40, 40]);
  });

  async function runEveryOperation() {
    await runUp(fixture, args);
    args.server = { cores: 4, ram: 8192, labels: { tier: "main" } };
    args.bootVolume.size = 30;
    args.dataVolumes[0].size = 15;
    args.nics[0].firewallRules.push(SSH);
    await runUp(fixture, args);
    Object.assign(args.server, { cores: 6, ram: 2048, cpuFamily: "AMD_EPYC", nicMultiQueue: true });
    Object.assign(args.bootVolume, NEW_IMAGE.bootVolume);
    Object.assign(args.nics[2], { lan: 1, dhcp: false });
    for (const replicas of [3, 4, 2]) await runUp(fixture, { ...args, replicas });
    await runRefresh(fixture);
    await runDestroy(fixture);
    expect(new Set(calls.map(({ method }) => method))).to.include.keys("GET", "POST", "PATCH", "DELETE");
  }

  it("sends no request that IONOS rejects", async () => {
    await runEveryOperation();
    expect(calls.filter(({ status }) => status >= 400 && status !== 404)).to.deep.equal([]);
  });

  it("sends only requests that the OpenAPI file allows", async function () {
    requireShared(this);
    await runEveryOperation();
    expect(findRequestViolations(calls)).to.deep.equal([]);
  });
});
