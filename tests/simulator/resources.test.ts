import { gzipSync } from "node:zlib";
import { expect } from "chai";
import { imageIds } from "../../simulator";
import { blankDisk, createSimulatorFixture, serverBody, sshRule, systemDisk, toCollection } from "./fixture";

const noHotPlug = { imageAlias: undefined, image: imageIds.noHotPlug };

describe("A simulated server", () => {
  const changes: [string, object, string, string, object, number][] = [
    ["more cores and RAM", {}, "PATCH", "", { cores: 4, ram: 8192 }, 0],
    ["its own zone and a new name", {}, "PATCH", "", { availabilityZone: "AUTO", name: "x" }, 0],
    ["less RAM", {}, "PATCH", "", { ram: 2048 }, 1],
    ["another CPU family", {}, "PATCH", "", { cpuFamily: "AMD_EPYC" }, 1],
    ["multi-queue NICs", {}, "PATCH", "", { nicMultiQueue: true }, 1],
    ["more RAM on Windows", { imageAlias: "windows:2022" }, "PATCH", "", { ram: 8192 }, 1],
    ["more cores without hot-plug", noHotPlug, "PATCH", "", { cores: 4 }, 1],
    ["a NIC", {}, "POST", "/nics", { properties: { lan: 1, dhcpv6: null } }, 0],
    ["a NIC without hot-plug", noHotPlug, "POST", "/nics", { properties: { lan: 1 } }, 1],
    ["a volume without hot-plug", noHotPlug, "POST", "/volumes", { properties: blankDisk }, 1],
  ];
  for (const [title, disk, method, suffix, body, rebootCount] of changes) {
    it(`${rebootCount ? "reboots" : "stays up"} for ${title}`, async () => {
      const { sim, writeAndWait, getServerView, addServer } = createSimulatorFixture();
      const { id, path } = addServer(disk);
      expect((await writeAndWait(method, path + suffix, body)).status).to.equal("DONE");
      expect(getServerView(id)).to.include({ up: true, boots: 1 + rebootCount });
      expect(sim.downtime).to.have.length(rebootCount);
    });
  }

  it("stays stopped during an update, and releases its public address", async () => {
    const { writeAndWait, getServerView, addServer } = createSimulatorFixture();
    const { id, path, nics } = addServer({}, { lan: 1 });
    await writeAndWait("POST", `${path}/stop`);
    await writeAndWait("PATCH", path, { ram: 1024 });
    expect(getServerView(id)).to.include({ vmState: "SHUTOFF", up: false });
    await writeAndWait("POST", `${path}/start`);
    expect(getServerView(id).up).to.equal(true);
    expect(getServerView(id).nics[0].ips).to.have.length(1).and.not.deep.equal(nics[0].ips);
  });

  it("can keep running from its old volume after a switch, and records that volume's deletion", async () => {
    const { sim, writeAndWait, getServerView, addServer } = createSimulatorFixture({
      unknowns: { bootVolumeSwitch: "nextBoot" },
    });
    const { id, path, volumes } = addServer();
    const next = await writeAndWait("POST", `${path}/volumes`, { properties: systemDisk });
    await writeAndWait("PATCH", path, { bootVolume: { id: next.id } });
    expect(getServerView(id)).to.include({ bootVolumeId: next.id, runningVolumeId: volumes[0].id });
    await writeAndWait("DELETE", volumes[0].path);
    expect(sim.events.find(({ type }) => type === "volumeDeleted")).to.include({ runningFrom: true });
    expect(getServerView(id).runningVolumeId).to.equal(next.id);
  });

  it("boots with two volumes only if one is PRIMARY, and deletes both with deleteVolumes", async () => {
    const { sim, dc, writeAndWait, getServerView } = createSimulatorFixture();
    const createServer = async (bootOrder: string) => {
      const { id } = sim.byHand("POST", `${dc}/volumes`, { properties: blankDisk });
      const volumes = { items: [{ id }, { properties: { ...systemDisk, bootOrder } }] };
      return getServerView(
        (await writeAndWait("POST", `${dc}/servers`, { ...serverBody(), entities: { volumes } })).id,
      );
    };
    const [automatic, primary] = [await createServer("AUTO"), await createServer("PRIMARY")];
    expect([automatic.up, primary.up]).to.deep.equal([false, true]);
    await writeAndWait("DELETE", automatic.path);
    await writeAndWait("DELETE", `${primary.path}?deleteVolumes=true`);
    expect(sim.volumes().map(({ id }) => id)).to.have.members(automatic.volumes.map(({ id }) => id));
  });

  for (const [nestedFailure, expectedCounts] of [
    ["rolledBack", [0, 0]],
    ["partial", [1, 1]],
    ["volumesOnly", [0, 1]],
  ] as const) {
    it(`leaves ${expectedCounts[0]} servers and ${expectedCounts[1]} volumes when a create fails as ${nestedFailure}`, async () => {
      const { sim, dc, writeAndWait } = createSimulatorFixture({ unknowns: { nestedFailure } });
      sim.inject({ fault: { type: "fail" } });
      expect((await writeAndWait("POST", `${dc}/servers`, serverBody())).status).to.equal("FAILED");
      expect([sim.servers().length, sim.volumes().length]).to.deep.equal(expectedCounts);
    });
  }

  it("passes the user data to its guest, and enforces the firewall", async () => {
    const { sim, writeAndWait, addServer } = createSimulatorFixture({
      guests: { ports: [22, 80], healthy: ({ hostname }) => hostname === "db-0" },
    });
    const userData = gzipSync("#cloud-config\nhostname: db-0\n").toString("base64");
    const [nic] = addServer({ userData }, { firewallActive: true }, [sshRule]).nics;
    const getOpenPorts = () => [22, 80].filter((port) => sim.guests.answers(nic.ips[0], port));
    expect(getOpenPorts()).to.deep.equal([22]);
    await writeAndWait("PATCH", nic.rules[0].path, { portRangeStart: null, portRangeEnd: null });
    expect(getOpenPorts()).to.deep.equal([22, 80]);
    expect(addServer().healthy).to.equal(false);
  });
});

describe("The simulated API", () => {
  it("rejects invalid calls without changing state", async () => {
    const { sim, dc, getErrorText, addServer } = createSimulatorFixture();
    const { path, volumes, nics } = addServer();
    const before = [sim.servers(), sim.volumes()];
    const fiveSsds = { ...serverBody(), entities: { volumes: toCollection(...Array(5).fill(systemDisk)) } };
    const manyNics = { ...serverBody(), entities: { nics: toCollection(...Array(25).fill({ lan: 2 })) } };
    const cases: [string, string, unknown, RegExp][] = [
      ["GET", `${dc}/servers/db`, undefined, /^404\/309/],
      ["POST", `${dc}/servers`, fiveSsds, /^422\/200 .*4 SSD Premium/],
      ["POST", `${dc}/servers`, manyNics, /at most 24/],
      ["POST", `${dc}/servers`, serverBody({ sshKeys: [] }), /imagePassword/],
      ["POST", `${dc}/servers`, serverBody({}, { ips: nics[0].ips }), /already used/],
      ["POST", `${path}/nics`, { properties: { lan: 1, ips: ["127.9.9.9"] } }, /not from an IP block/],
      ["POST", `${path}/volumes`, sim.byHand("GET", volumes[0].path), /^422\/105/],
      ["POST", `${path}/labels`, { properties: { key: "a-b", value: "c" } }, /^422\/100/],
      ["POST", `${dc}/lans`, { properties: { _public: true } }, /_public/],
      ["PATCH", path, { availabilityZone: "ZONE_2" }, /immutable/],
      ["PATCH", path, { ram: 1000 }, /multiple of 256/],
      ["PATCH", volumes[0].path, { size: 10 }, /cannot shrink/],
      ["PATCH", volumes[0].path, { bus: "" }, /^422\/109 .*Expected one of \[IDE, VIRTIO\]/],
      ["DELETE", `${dc}/lans/2`, undefined, /while NIC/],
    ];
    for (const [method, url, body, expected] of cases) expect(await getErrorText(method, url, body)).to.match(expected);
    expect([sim.servers(), sim.volumes()]).to.deep.equal(before);
  });

  it("fails a request that exceeds the quota, or uses an image of another location", async () => {
    const { sim, dc, writeAndWait, addServer } = createSimulatorFixture({ quota: { coresPerContract: 3 } });
    addServer();
    expect((await writeAndWait("POST", `${dc}/servers`, serverBody())).message).to.contain("[VDC-5-1051]");
    const image = sim.addSnapshot({ name: "remote", location: "us/las" });
    expect((await writeAndWait("POST", `${dc}/volumes`, { properties: { size: 9, image } })).message).to.contain(
      "[VDC-5-622]",
    );
  });

  it("shares an address only through a failover group, which then cannot be deleted", async () => {
    const { sim, dc, writeAndWait, getErrorText, addServer } = createSimulatorFixture();
    const block = sim.byHand<any>("POST", "/ipblocks", { properties: { location: "de/fra", size: 1 } });
    const { ips } = block.properties;
    const [master, other] = [addServer({}, { lan: 1, ips }), addServer({}, { lan: 1 })];
    expect(await getErrorText("PATCH", other.nics[0].path, { ips })).to.contain("already used");
    await writeAndWait("PATCH", `${dc}/lans/1`, { ipFailover: [{ ip: ips[0], nicUuid: master.nics[0].id }] });
    await writeAndWait("PATCH", other.nics[0].path, { ips });
    expect(await getErrorText("PATCH", `${dc}/lans/1`, { ipFailover: [] })).to.match(/^422\/184/);
    expect(await getErrorText("DELETE", master.path)).to.contain("master of failover");
    expect(await getErrorText("DELETE", `/ipblocks/${block.id}`)).to.contain("in use");
  });

  it("accepts free-text names, and rules with a duplicate name or none", async () => {
    const { dc, writeAndWait, getServerView } = createSimulatorFixture();
    const names = ["web 192.0.2.0/24", "web 192.0.2.0/24", undefined];
    const rules = names.map((name) => ({ ...sshRule, name }));
    const { id } = await writeAndWait("POST", `${dc}/servers`, serverBody({}, { name: "Office card" }, rules));
    const [nic] = getServerView(id).nics;
    expect([nic.name, ...nic.rules.map(({ name }) => name)]).to.deep.equal(["Office card", names[0], names[1], ""]);
  });

  it("accepts a MAC and a backup unit at create only, and a backup unit only with a public image", async () => {
    const { dc, addServer, getErrorText } = createSimulatorFixture();
    const { nics, volumes } = addServer(
      { backupunitId: "unit", requireLegacyBios: false },
      { mac: "02:00:00:00:00:01" },
    );
    expect(nics[0].mac).to.equal("02:00:00:00:00:01");
    expect(volumes[0]).to.include({ backupunitId: "unit", requireLegacyBios: false });
    expect(await getErrorText("PATCH", nics[0].path, { mac: "02:00:00:00:00:02" })).to.include("immutable");
    expect(await getErrorText("PATCH", volumes[0].path, { backupunitId: "other" })).to.include("immutable");
    const properties = { ...blankDisk, backupunitId: "unit" };
    expect(await getErrorText("POST", `${dc}/volumes`, { properties })).to.include("only with a public image");
  });

  it("shares several failover addresses between the same NICs", async () => {
    const { sim, dc, writeAndWait, addServer } = createSimulatorFixture();
    const { ips } = sim.byHand<any>("POST", "/ipblocks", { properties: { location: "de/fra", size: 2 } }).properties;
    const [master, standby] = [addServer({}, { lan: 1, ips }), addServer({}, { lan: 1 })].map(({ nics }) => nics[0]);
    await writeAndWait("PATCH", `${dc}/lans/1`, { ipFailover: ips.map((ip) => ({ ip, nicUuid: master.id })) });
    await writeAndWait("PATCH", standby.path, { ips });
    expect(sim.ipBlocks()[0].usedBy).to.have.members([master.id, master.id, standby.id, standby.id]);
  });

  it("returns the attached server as bootServer of a data volume", async () => {
    const { dc, callApi, writeAndWait, addServer } = createSimulatorFixture();
    const server = addServer();
    const { id } = await writeAndWait("POST", `${server.path}/volumes`, { properties: blankDisk });
    expect((await callApi("GET", `${dc}/volumes/${id}`)).body.properties.bootServer).to.equal(server.id);
  });

  it("adds a new server to the default security group, and limits a group's rules", async () => {
    const { sim, dc, writeAndWait, addServer } = createSimulatorFixture({ quota: { rulesPerSecurityGroup: 1 } });
    const { id } = sim.byHand("POST", `${dc}/securitygroups`, { properties: { name: "default" } });
    await writeAndWait("PATCH", dc, { defaultSecurityGroupId: id });
    expect(addServer().securityGroupIds).to.deep.equal([id]);
    const group = { properties: { name: "large" }, entities: { rules: toCollection(sshRule, sshRule) } };
    expect((await writeAndWait("POST", `${dc}/securitygroups`, group)).message).to.include("rulesPerSecurityGroup");
  });

  it("rejects a node pool PUT with a name or zero autoscaling, and removes the taints that a PUT omits", async () => {
    const { sim, dc, getErrorText } = createSimulatorFixture();
    const poolsPath = `/k8s/${sim.byHand("POST", "/k8s", { properties: { name: "k" } }).id}/nodepools`;
    const hardware = { coresCount: 2, ramSize: 2048, availabilityZone: "AUTO", storageType: "SSD", storageSize: 20 };
    const properties = { ...hardware, name: "p", datacenterId: dc.split("/")[2], nodeCount: 1, taints: [{ key: "a" }] };
    const pool = sim.byHand("POST", poolsPath, { properties });
    const path = `${poolsPath}/${pool.id}`;
    const { autoScaling } = pool.properties;
    expect(autoScaling).to.deep.equal({ minNodeCount: 0, maxNodeCount: 0 });
    expect(await getErrorText("PUT", path, { properties: { nodeCount: 2, autoScaling } })).to.match(
      /^422.*autoScaling/,
    );
    expect(await getErrorText("PUT", path, { properties: { nodeCount: 2, name: "p" } })).to.match(/^422.*name/);
    expect(sim.byHand("PUT", path, { properties: { nodeCount: 2 } }).properties).not.to.have.property("taints");
  });

  it("creates an unknown LAN, and assigns IPv6 to its NICs once it is enabled", async () => {
    const { dc, writeAndWait, getServerView, addServer } = createSimulatorFixture();
    const { id } = addServer({}, { lan: 7 });
    await writeAndWait("PATCH", `${dc}/lans/7`, { ipv6CidrBlock: "AUTO" });
    expect(getServerView(id).nics[0].ipv6CidrBlock).to.match(/^2001:db8:.*\/80$/);
  });

  it("pages through a shuffled list without omissions, deterministically per seed", async () => {
    const listAllPages = async (options) => {
      const { dc, callApi, addServer } = createSimulatorFixture(options);
      for (let count = 0; count < 12; count++) addServer();
      const ids: string[] = [];
      for (let next = `${dc}/servers?limit=5`; next; ) {
        const { body } = await callApi("GET", next);
        ids.push(...body.items.map(({ id }) => id));
        next = body._links.next;
      }
      return ids;
    };
    const [shuffled, ordered] = [await listAllPages({}), await listAllPages({ shuffle: false })];
    expect(shuffled).to.have.length(12).and.have.members(ordered).but.not.have.ordered.members(ordered);
    expect(await listAllPages({})).to.deep.equal(shuffled);
  });
});
