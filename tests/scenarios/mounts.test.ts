// What the guest is told about its data volumes. tests/system/vm runs the boothook in a real guest.
import { expect } from "chai";
import { templateIds } from "../../simulator";
import { BAD_IMAGE, NEW_IMAGE, SWAPPED_ZONES } from "../support/args";
import { getRunningVolumeIds } from "../support/cloud";
import { expectNoOpUp, expectPreviewRejected, runFailingUp, runPreviewAndUp, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const DATA = { name: "data", size: 10, mount: { path: "/data" } };
const WAL = { name: "wal", size: 10, mount: { path: "/wal", filesystem: "xfs" } };
const PAIR = { dataVolumes: [DATA, WAL] };
const CUBE = {
  server: { type: "CUBE", templateUuid: Object.values(templateIds)[0], cores: undefined, ram: undefined },
  bootVolume: { type: "DAS", size: undefined },
};

function parseMounts(userDataText: string) {
  return [...userDataText.matchAll(/^ {2}"\$1" '(.*)'$/gm)].map(([, fields]) => {
    const [volumeId, path, filesystem, pattern, isNew] = fields.split("' '");
    const slot = pattern.match(/0000:00:(\w\w)/)?.[1];
    return { volumeId, path, filesystem, pciSlot: slot && Number.parseInt(slot, 16), isNew: isNew === "true" };
  });
}

describe("dataVolumes[].mount", () => {
  let fixture: InProcessFixture;
  let misidentifiedPaths: string[];

  beforeEach(() => {
    fixture = createInProcessFixture({ unknowns: { pciSlots: "outOfOrder" } });
    misidentifiedPaths = [];
    const bootedIds = new Set<string>();
    fixture.sim.on("event", (event) => {
      if (event.type !== "serverBooted" || bootedIds.has(event.volumeId)) return;
      bootedIds.add(event.volumeId);
      const { disks, userDataText } = fixture.sim.guests.get(event.serverId);
      for (const { volumeId, path, pciSlot } of parseMounts(userDataText)) {
        const matches = disks.filter((disk) => (pciSlot ? disk.pciSlot === pciSlot : disk.id !== event.volumeId));
        const isIdentified = matches.length === 1 && matches[0].id === volumeId;
        if (!isIdentified || !matches[0].name.includes(`-${path.slice(1)}-`)) misidentifiedPaths.push(path);
      }
    });
  });
  afterEach(async () => {
    await closeFixtures();
    expect(misidentifiedPaths, "paths whose disk a first boot could not identify").to.deep.equal([]);
  });

  const getMounts = (index = 0) => parseMounts(fixture.sim.guests.get(fixture.getServer(index).id).userDataText);
  const getPaths = () => getMounts().map(({ path }) => path);

  it("creates a replica with one data volume in one request, and needs no slot for it", async () => {
    await runUp(fixture, { dataVolumes: [DATA] });
    expect(getMounts()).to.have.length(1);
    expect(getMounts()[0]).to.include({ path: "/data", filesystem: "ext4", pciSlot: undefined, isNew: true });
    expect(fixture.sim.writes.filter(({ path }) => /servers\/.*\/(volumes|start)$/.test(path))).to.deep.equal([]);
    await expectNoOpUp(fixture, { dataVolumes: [DATA] });
  });

  for (const [title, dataVolumes] of Object.entries({ "one volume": [DATA], "two of one size": [DATA, WAL] })) {
    for (const [change, overrides] of Object.entries({ "boot volume": NEW_IMAGE, server: SWAPPED_ZONES })) {
      it(`identifies ${title} on a new ${change}, with one reboot`, async () => {
        await runUp(fixture, { dataVolumes });
        expect(fixture.getServer(0).boots).to.equal(1);
        await runPreviewAndUp(fixture, { dataVolumes, ...overrides });
        expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
        expect(getMounts().map(({ isNew }) => isNew)).to.deep.equal(dataVolumes.map(() => false));
        await expectNoOpUp(fixture, { dataVolumes, ...overrides });
      });
    }
  }

  it("returns to the old boot volume in a rollback, and a revert reboots nothing", async () => {
    await runUp(fixture, PAIR);
    const bootVolumeIds = getRunningVolumeIds(fixture);
    await runFailingUp(fixture, { ...PAIR, ...BAD_IMAGE });
    await runUp(fixture, PAIR);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expect(getRunningVolumeIds(fixture)).to.deep.equal(bootVolumeIds);
  });

  it("rolls back a new server, and then completes the change", async () => {
    await runUp(fixture, PAIR);
    const bootVolumeIds = getRunningVolumeIds(fixture);
    await runFailingUp(fixture, { ...PAIR, ...SWAPPED_ZONES, ...BAD_IMAGE });
    expect(fixture.sim.servers().flatMap(({ runningVolumeId }) => runningVolumeId ?? [])).to.have.members(
      bootVolumeIds,
    );
    await runUp(fixture, { ...PAIR, ...SWAPPED_ZONES, ...NEW_IMAGE });
    await expectNoOpUp(fixture, { ...PAIR, ...SWAPPED_ZONES, ...NEW_IMAGE });
  });

  it("brings one new boot volume when a mounted volume is added, renamed or removed", async () => {
    await runUp(fixture, { dataVolumes: [{ ...DATA, mount: undefined }] });
    for (const dataVolumes of [[DATA], [DATA, WAL], [DATA], [WAL], []]) {
      await runPreviewAndUp(fixture, { dataVolumes });
      expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
      expect(getPaths()).to.have.members(dataVolumes.map(({ mount }) => mount.path));
      await expectNoOpUp(fixture, { dataVolumes });
    }
  });

  it("reboots nothing for growth, a volume without mount, or another spelling of the same mount", async () => {
    await runUp(fixture, { dataVolumes: [DATA] });
    const grown = { ...DATA, size: 20, mount: { path: "/data/", filesystem: "ext4" } };
    for (const dataVolumes of [[grown], [{ name: "raw", size: 20 }, grown]]) {
      await runUp(fixture, { dataVolumes });
      expect(fixture.downtimeOrder).to.deep.equal([]);
    }
  });

  it("gives the replica of a recreated volume a new boot volume", async () => {
    await runUp(fixture, { dataVolumes: [DATA] });
    const [{ volumeId }] = getMounts(1);
    fixture.sim.byHand("DELETE", `/datacenters/${fixture.datacenterId}/volumes/${volumeId}`);
    await runPreviewAndUp(fixture, { dataVolumes: [DATA], replaceLostVolumes: [volumeId] });
    expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
    expect(getMounts(1)[0]).to.include({ isNew: true }).and.not.include({ volumeId });
  });

  for (const dataVolumes of [[DATA], [DATA, WAL]]) {
    it(`restores one of ${dataVolumes.length} volumes with a new boot volume, in one reboot`, async () => {
      await runUp(fixture, { dataVolumes });
      const [{ volumeId }] = getMounts(1).filter(({ path }) => path === "/data");
      fixture.sim.addSnapshot({ name: "nightly", size: 10 });
      const args = { dataVolumes, replicaOverrides: { 1: { dataVolumes: { data: { restoreFrom: "nightly" } } } } };
      await runPreviewAndUp(fixture, args);
      expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
      expect(getMounts(1).map((mount) => mount.volumeId)).not.to.include(volumeId);
      await expectNoOpUp(fixture, args);
    });
  }

  it("swaps back to a retained boot volume", async () => {
    const args = { ...PAIR, updatePolicy: { revisionHistoryLimit: 1 } };
    await runUp(fixture, args);
    const bootVolumeIds = getRunningVolumeIds(fixture);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    await runPreviewAndUp(fixture, args);
    expect(getRunningVolumeIds(fixture)).to.deep.equal(bootVolumeIds);
  });

  it("replaces a boot volume that has not booted when another data volume is added", async () => {
    await runUp(fixture, { dataVolumes: [DATA] });
    const stop = fixture.sim.inject({ method: "POST", path: /\/stop$/, times: Infinity, fault: { type: "fail" } });
    await runFailingUp(fixture, { dataVolumes: [DATA], ...NEW_IMAGE });
    stop.remove();
    await runUp(fixture, { dataVolumes: [DATA, { name: "raw", size: 10 }], ...NEW_IMAGE });
    expect(getMounts()[0].pciSlot).to.be.a("number");
  });

  it("warns of a snapshot that may repeat the UUID of a mounted filesystem", async () => {
    await runUp(fixture, { dataVolumes: [DATA] });
    fixture.sim.addSnapshot({ name: "nightly", size: 10 });
    const { output } = await runUp(fixture, { dataVolumes: [DATA, { name: "copy", size: 10, snapshot: "nightly" }] });
    expect(output).to.include("The data volume copy gets the filesystem UUID of nightly");
  });

  it("does not treat a volume from a snapshot as new", async () => {
    fixture.sim.addSnapshot({ name: "nightly", size: 10 });
    await runUp(fixture, { dataVolumes: [{ ...DATA, snapshot: "nightly" }] });
    expect(getMounts()[0].isNew).to.equal(false);
  });

  it("mounts one data volume of a Cube, and refuses two", async () => {
    await expectPreviewRejected(fixture, { ...CUBE, ...PAIR }, "dataVolumes[0].mount", "use one data volume");
    await runUp(fixture, { ...CUBE, dataVolumes: [DATA] });
    await runUp(fixture, { ...CUBE, bootVolume: { ...CUBE.bootVolume, ...NEW_IMAGE.bootVolume }, dataVolumes: [DATA] });
    expect(getPaths()).to.deep.equal(["/data"]);
  });

  it("refuses a guest that would not run the boothook", async () => {
    fixture.sim.addImage({ name: "bare", cloudInit: "NONE", public: false });
    fixture.sim.addImage({ name: "win", licenceType: "WINDOWS2022", public: false });
    fixture.sim.addSnapshot({ name: "golden", size: 10 });
    for (const [bootVolume, reason] of [
      [{ image: "bare", sshKeys: undefined }, "which the image bare lacks"],
      [{ image: "win", sshKeys: undefined }, "win is Windows"],
      [{ image: "golden", sshKeys: undefined }, "set bootVolume.userData"],
      [{ userData: '{"ignition": {}}' }, "the user data is for Ignition"],
    ] as const)
      await expectPreviewRejected(fixture, { ...PAIR, bootVolume }, "dataVolumes[0].mount", reason);
  });

  for (const [path, reason] of [
    ["data", "is not an absolute path"],
    ["C:\\data", "is not an absolute path"],
    ["/data\n", "control character"],
    ["/data ", "trailing white space"],
    ["/data/../etc", '".." component'],
    ["//", "would hide files"],
    ["/var/lib/", "would hide files"],
    ["/etc/postgresql", "would hide files"],
    ["/data/", "the data volume data is mounted there"],
  ]) {
    it(`refuses the path ${JSON.stringify(path)}`, async () => {
      const dataVolumes = [DATA, { ...WAL, mount: { path } }];
      await expectPreviewRejected(fixture, { dataVolumes }, "dataVolumes[1].mount.path", reason);
    });
  }

  it("refuses two volumes from one snapshot", async () => {
    const dataVolumes = [DATA, WAL].map((volume) => ({ ...volume, snapshot: "nightly" }));
    await expectPreviewRejected(fixture, { dataVolumes }, "the same filesystem UUID");
  });
});
