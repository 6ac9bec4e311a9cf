import { expect } from "chai";
import { imageIds } from "../../simulator";
import { OPEN_PORT } from "../support/args";
import { getHardwareSnapshot, getSortedNames } from "../support/cloud";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { expectFailure, expectSuccess } from "../support/stack";
import { createAdoptableServer } from "../support/unmanaged";

function createTwoServers(fixture: InProcessFixture, settings = {}): string[] {
  return [0, 1].map((i) => createAdoptableServer(fixture, `db-${i}`, { zone: `ZONE_${i + 1}`, ...settings }));
}

describe("adopting unmanaged servers", () => {
  afterEach(closeFixtures);

  it("lists every difference, defers the disruptive ones, and applies them in the next run", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    const rules = [
      { ...OPEN_PORT, name: "postgres" },
      { name: "unmanaged", protocol: "ICMP" },
    ];
    const settings = { nics: [{ name: "", lan: 2, rules }], dataVolumes: { volume: 50 } };
    const left = createAdoptableServer(fixture, "left", { ...settings, dataVolumes: { volume: 50, scratch: 5 } });
    fixture.sim.guests.healthy = undefined;
    createAdoptableServer(fixture, "Right", { ...settings, zone: "ZONE_2", ram: 8192, image: imageIds.debian12 });
    const program = fixture.buildProgram({ adopt: [left, "Right"], dataVolumes: [{ name: "pgdata", size: 50 }] });
    const before = getHardwareSnapshot(sim);
    sim.clearRecord();

    const { output } = expectSuccess(await stack.up(program));
    expect(output)
      .to.include(`adopt server left (${left})`)
      .and.include('"volume" (50 GB) as data volume pgdata')
      .and.match(/left also has "scratch"/)
      .and.include('"unmanaged"')
      .and.match(
        /Deferred, as the run that adopts.*\n.*db-1 \(PASSIVE\): new boot volume .*RAM 8192 → 4096 MB.*one reboot/,
      )
      .and.include(`db-1 runs the image ${imageIds.debian12}`);
    expect(getHardwareSnapshot(sim)).to.deep.equal(before);
    expect(getSortedNames(sim.servers())).to.deep.equal(["Right", "left"]);

    // A server gets the set's name only while it is stopped.
    expectSuccess(await stack.up(program));
    expect(sim.downtime.map(({ serverId }) => serverId)).to.deep.equal([fixture.getServer(1).id]);
    expect(getSortedNames(sim.servers())).to.deep.equal(["db-1-0", "left"]);
    expect(sim.servers().map(({ volumes }) => volumes.find(({ imageName }) => imageName)?.imageName)).to.deep.equal([
      "ubuntu-22.04",
      "ubuntu-22.04",
    ]);
    expect(fixture.getServer(1).properties.ram).to.equal(4096);

    // The list may stay in the program after one of its servers is deleted.
    sim.byHand("DELETE", sim.servers().filter(({ id }) => id === left)[0].path);
    const { outputs } = expectSuccess(await stack.up(program));
    expect(outputs.replicas.map(({ status }) => status)).to.deep.equal(["READY", "READY"]);

    expectSuccess(await stack.destroy());
    expect(sim.servers()).to.deep.equal([]);
    expect(sim.volumes().map(({ size }) => size)).to.have.members([5, 50, 50]);
  });

  it("rejects ambiguous matches, and writes nothing", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    const [first] = createTwoServers(fixture, {
      dataVolumes: { a: 10 },
      nics: [
        { name: "x", lan: 2 },
        { name: "y", lan: 2 },
      ],
    });
    const duplicateId = createAdoptableServer(fixture, "db-1-1");
    const before = getHardwareSnapshot(sim);
    sim.clearRecord();
    const getRejection = async (args: any) => expectFailure(await stack.up(fixture.buildProgram(args))).output;

    expect(await getRejection({ adopt: true, dataVolumes: ["one", "two"].map((name) => ({ name, size: 10 })) }))
      .to.match(new RegExp(`db-1 could be any of "db-1" .*"db-1-1" \\(${duplicateId}\\)`))
      .and.match(/the NIC data of db-0 could be "x" .*, "y"/)
      .and.include('the data volume one or two of db-0 could be "a"');
    expect(await getRejection({ replicas: 3, adopt: [first, "db-0", "db-9"], nics: [{ name: "x", lan: 2 }] }))
      .to.include("the server db-0 cannot be db-1")
      .and.include('no server with the id or name "db-9"');
    expect(await getRejection({ adopt: true, name: "bd" })).to.include("no server named bd-<index>");
    expect(sim.writes).to.deep.equal([]);
    expect(getHardwareSnapshot(sim)).to.deep.equal(before);
  });

  it("matches by name before LAN or size, and reports unmatched replicas and servers", async () => {
    const fixture = createInProcessFixture();
    for (const i of [0, 2])
      createAdoptableServer(fixture, `db-${i}`, { nics: [{ name: "data-0", lan: 2 }], dataVolumes: { "old-0": 10 } });
    const { output } = expectSuccess(
      await fixture.stack.preview(
        fixture.buildProgram({
          adopt: true,
          nics: ["extra", "data"].map((name) => ({ name, lan: 2 })),
          dataVolumes: ["new", "old"].map((name) => ({ name, size: 10 })),
        }),
      ),
    );
    expect(output)
      .to.match(/"data-0" \(\S+\) as NIC data, "old-0" \(10 GB\) as data volume old\./)
      .and.include("add NIC extra")
      .and.include("no server to adopt for db-1")
      .and.match(/"db-2" \(\S+\) is not adopted, as replicas is 2/);
  });

  it("follows a program that was corrected after a run with observeOnly", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    const [wrong, right] = ["wrong", "right"].map((name) => createAdoptableServer(fixture, name));
    const buildArgs = (id: string, userData: string) => ({ replicas: 1, adopt: [id], bootVolume: { userData } });
    sim.clearRecord();
    expectSuccess(
      await stack.up(fixture.buildProgram({ ...buildArgs(wrong, "#cloud-config\na: 1"), observeOnly: true })),
    );
    expect(sim.writes).to.deep.equal([]);

    const { outputs } = expectSuccess(await stack.up(fixture.buildProgram(buildArgs(right, "#cloud-config\na: 2"))));
    expect(outputs.replicas[0]).to.include({ serverId: right, isUpdated: true });
    expect(sim.servers().find(({ id }) => id === wrong)).to.deep.include({ name: "wrong", labels: {} });
    expect(sim.downtime).to.deep.equal([]);
  });

  it("deletes nothing at destroy after a partial adoption, and completes it in a later run", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    createTwoServers(fixture, { dataVolumes: { volume: 50 } });
    const before = getHardwareSnapshot(sim);
    const program = fixture.buildProgram({
      adopt: true,
      dataVolumes: [{ name: "pgdata", size: 50, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" }],
    });
    // The server's ownership tag is written last, so only its volumes and NICs are tagged.
    sim.inject({
      path: /servers\/[^/]+\/labels/,
      match: ({ body }: any) => body?.properties?.key === "serverset",
      times: 100,
      fault: { type: "status", status: 403 },
    });
    sim.clearRecord();

    expectFailure(await stack.up(program));
    expect(getSortedNames(sim.volumes())).not.to.include("volume");
    expectSuccess(await stack.destroy());
    expect(getHardwareSnapshot(sim)).to.deep.equal(before);

    expectFailure(await stack.up(program));
    sim.clearFaults();
    const { outputs } = expectSuccess(await stack.up(program));
    expect(outputs).to.include({ isUpdated: true, isStable: true });
    expect(getHardwareSnapshot(sim)).to.deep.equal(before);
    expect(getSortedNames(sim.servers())).to.deep.equal(["db-0", "db-1"]);
    expect(sim.downtime).to.deep.equal([]);
  });
});

describe("adopting after the state was lost", () => {
  afterEach(closeFixtures);

  it("requires adopt, causes no reboot, and detects later changes", async () => {
    const fixture = createInProcessFixture();
    const { sim, stack } = fixture;
    const args = {
      replicas: 3,
      bootVolume: { userData: "#cloud-config\nslot: nic_pcislot_data\n" },
      lans: [{ name: "sync" }],
      nics: [
        { name: "data", lan: "sync", firewallRules: [OPEN_PORT] },
        { name: "front", lan: 1, reservePublicIp: true },
      ],
      dataVolumes: [{ name: "pgdata", size: 10 }],
    };
    const { outputs: original } = expectSuccess(await stack.up(fixture.buildProgram(args)));
    stack.state = new Map();
    const before = getHardwareSnapshot(sim);
    sim.clearRecord();

    expect(expectFailure(await stack.up(fixture.buildProgram(args))).output).to.include("set adopt: true");
    expect(
      expectFailure(await stack.up(fixture.buildProgram({ ...args, adopt: true, replicas: 2 }))).output,
    ).to.include("Set replicas to 3");
    expect(
      expectFailure(await stack.up(fixture.buildProgram({ ...args, adopt: true, name: "db" }, {}, "renamed"))).output,
    ).to.include(`add ownershipId: "${original.ownershipId}"`);
    expect(sim.writes).to.deep.equal([]);

    const { outputs, output } = expectSuccess(await stack.up(fixture.buildProgram({ ...args, adopt: true })));
    expect(output).to.include(`adopt server db-2-0 (${fixture.getServer(2).id})`);
    expect(outputs).to.deep.equal(original);
    expectSuccess(await stack.up(fixture.buildProgram(args)));
    expect(getHardwareSnapshot(sim)).to.deep.equal(before);
    expect(sim.downtime).to.deep.equal([]);

    expectSuccess(await stack.up(fixture.buildProgram({ ...args, bootVolume: { userData: "#cloud-config\n" } })));
    expect(fixture.downtimeOrder).to.have.members(["db-0", "db-1", "db-2"]);
    expect(fixture.downtimeOrder.at(-1)).to.equal("db-0");
    expectSuccess(await stack.destroy());
    expect([sim.servers(), sim.ipBlocks(), getSortedNames(sim.lans())]).to.deep.equal([[], [], ["private", "public"]]);
    expect(sim.volumes().map(({ size }) => size)).to.deep.equal([10, 10, 10]);
  });
});
