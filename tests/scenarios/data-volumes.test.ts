import { expect } from "chai";
import { NEW_IMAGE, SWAPPED_ZONES } from "../support/args";
import { getDataVolumes, getIds } from "../support/cloud";
import {
  expectEmptyPreview,
  expectPreviewRejected,
  runDestroy,
  runFailingUp,
  runPreview,
  runUp,
} from "../support/commands";
import { closeFixtures, createInProcessFixture } from "../support/fixture";
import { createIdentityConfigMap } from "../support/identity-config-map";
import { createUnmanagedServer } from "../support/unmanaged";

const PGDATA = { name: "pgdata", size: 40 };

describe("data volumes", () => {
  afterEach(closeFixtures);

  it("are attached at the first boot, grow live, never shrink, and survive a new server and destroy", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const snapshotId = sim.addSnapshot({ name: "seed", size: 8 });
    const volumeCountsAtBoot: number[] = [];
    sim.guests.healthy = (guest) => volumeCountsAtBoot.push(guest.disks.length) > 0;
    const seeded = { name: "seeded", size: 10, type: "SSD", snapshot: "seed", labels: { tier: "hot" } };

    const { outputs } = await runUp(fixture, { dataVolumes: [PGDATA, seeded] });
    expect(volumeCountsAtBoot).to.eql([3, 3]);
    const [small, large] = getDataVolumes(fixture, 1);
    expect(small).to.include({ size: 10, image: snapshotId, availabilityZone: "ZONE_2" });
    expect(small.labels).to.include({ tier: "hot" });
    expect(large).to.include({ size: 40, imageName: undefined, licenceType: "UNKNOWN" });
    expect(outputs.replicas[1].dataVolumes).to.eql([
      { name: "pgdata", id: large.id, size: 40, pciSlot: large.pciSlot },
      { name: "seeded", id: small.id, size: 10, pciSlot: small.pciSlot },
    ]);
    const getVolumeIds = () => [0, 1].map((index) => getIds(getDataVolumes(fixture, index)));
    const before = getVolumeIds();

    const grown = { dataVolumes: [seeded, { ...PGDATA, size: 60 }] };
    expect((await runUp(fixture, grown)).output).to.include("db-0 (ACTIVE): data volume pgdata 40 → 60 GB, no reboot");
    expect([0, 1].map((index) => getDataVolumes(fixture, index).map(({ size }) => size))).to.eql([
      [10, 60],
      [10, 60],
    ]);
    expect(sim.downtime).to.eql([]);

    await expectPreviewRejected(
      fixture,
      {
        dataVolumes: [
          { ...seeded, type: "HDD" },
          PGDATA,
          { name: "tiny", size: 4, snapshot: "seed" },
          { name: "system", size: 20, snapshot: "debian:12" },
        ],
      },
      "dataVolumes[0].type: the volume is SSD Premium",
      "dataVolumes[1].size: IONOS cannot shrink a volume, and this one has 60 GB. Set at least that.",
      "dataVolumes[2].size: must be at least 8 GB",
      "dataVolumes[3].snapshot: debian:12 is a public image",
    );

    const oldServers = getIds(sim.servers());
    await runUp(fixture, { ...grown, ...SWAPPED_ZONES });
    expect(getIds(sim.servers()).filter((id) => oldServers.includes(id))).to.eql([]);
    expect(getVolumeIds()).to.eql(before);
    expect(volumeCountsAtBoot).to.eql([3, 3, 3, 3]);
    const attaches = sim.writes.filter(({ method, path }) => method === "POST" && /servers\/.*\/volumes$/.test(path));
    expect(attaches.map(({ body }) => body)).to.deep.include.members(before.flat().map((id) => ({ id })));

    const { output } = await runDestroy(fixture);
    expect(sim.servers()).to.eql([]);
    expect(getIds(sim.volumes())).to.have.members(before.flat());
    for (const id of before.flat()) expect(output).to.match(new RegExp(`retained the data volume .*${id}`));

    expect((await runUp(fixture, grown)).output).to.include("its retained data volume pgdata");
    expect(getVolumeIds()).to.eql(before);
    await expectEmptyPreview(fixture, grown);
  });

  it("are reattached to the same replica after a scale-in, which may not remove ACTIVE, unless deleteRule deletes them", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const identityConfigMap = await createIdentityConfigMap("db-2");
    const scratch = { name: "scratch", size: 10, deleteRule: "ON_PERMANENT_INSTANCE_DELETION" };
    const buildArgs = (replicas: number) => ({ ...identityConfigMap.args, replicas, dataVolumes: [PGDATA, scratch] });
    await runUp(fixture, buildArgs(3));
    const [oldScratch, pgdata] = getDataVolumes(fixture, 2);

    await expectPreviewRejected(fixture, buildArgs(2), "replicas: 2 would drop db-2, which is ACTIVE. Move the role");

    await identityConfigMap.setActiveReplica("db-0");
    const { output, outputs } = await runUp(fixture, buildArgs(2));
    expect(output).to.include(`delete the data volume ${oldScratch.name}`).and.include(`Retained: ${pgdata.name}`);
    expect(outputs.keptVolumes).to.eql([{ id: pgdata.id, name: pgdata.name, size: 40 }]);
    expect(getIds(sim.volumes())).to.include(pgdata.id).and.not.include(oldScratch.id);
    expect(fixture.downtimeOrder).to.eql(["db-2"]);

    expect((await runUp(fixture, buildArgs(3))).outputs.keptVolumes).to.eql([]);
    expect(getDataVolumes(fixture, 2).map(({ id }) => id === pgdata.id)).to.eql([false, true]);
    expect(sim.downtime).to.eql([]);

    await runDestroy(fixture);
    expect(sim.volumes().map(({ size }) => size)).to.eql([40, 40, 40]);
  });

  it("are reattached after drift, and a lost one is recreated only when replaceLostVolumes names it", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    const args = { dataVolumes: [PGDATA] };
    await runUp(fixture, args);
    const [[first], [second]] = [getDataVolumes(fixture, 0), getDataVolumes(fixture, 1)];

    const unmanagedServer = createUnmanagedServer(fixture, { lan: 2 }).server;
    sim.byHand("DELETE", `${fixture.getServer(0).path}/volumes/${first.id}`);
    sim.byHand("POST", `${unmanagedServer.path}/volumes`, { id: first.id });
    await expectPreviewRejected(
      fixture,
      args,
      `dataVolumes[0]: the volume of db-0 is attached to the unmanaged server ${unmanagedServer.id}`,
    );

    sim.byHand("DELETE", unmanagedServer.path);
    sim.byHand("DELETE", fixture.getServer(1).path);
    await runUp(fixture, args);
    expect([getDataVolumes(fixture, 0), getDataVolumes(fixture, 1)].map(getIds)).to.eql([[first.id], [second.id]]);
    expect(sim.downtime).to.eql([]);

    const formatAdvice = (id: string) => `replaceLostVolumes: ["${id.slice(0, 8)}"]`;
    sim.byHand("DELETE", second.path);
    await expectPreviewRejected(fixture, args, "the data volume pgdata of db-1", formatAdvice(second.id));

    // Deleting the server also deletes the label that records the data volume.
    sim.byHand("DELETE", `${fixture.getServer(1).path}?deleteVolumes=true`);
    expect((await runFailingUp(fixture, args)).output).to.include(formatAdvice(second.id));
    expect(sim.writes).to.eql([]);

    await runUp(fixture, { ...args, replaceLostVolumes: [second.id] });
    expect(getDataVolumes(fixture, 1).map(({ size }) => size)).to.eql([40]);
    expect(getIds(getDataVolumes(fixture, 0))).to.eql([first.id]);
  });

  it("are added live, and a removed entry is detached in update order, retained, and can be added again", async () => {
    const fixture = createInProcessFixture();
    const { sim } = fixture;
    await runUp(fixture);
    await runUp(fixture, { dataVolumes: [PGDATA] });
    expect(sim.downtime).to.eql([]);
    const dataVolumes = [getDataVolumes(fixture, 1)[0], getDataVolumes(fixture, 0)[0]];

    const { outputs } = await runUp(fixture);
    const detached = sim.events.flatMap((event) => (event.type === "volumeDetached" ? [event.volumeId] : []));
    expect(detached).to.eql(getIds(dataVolumes));
    expect(getIds(outputs.keptVolumes)).to.have.members(getIds(dataVolumes));

    await runUp(fixture, { dataVolumes: [PGDATA] });
    expect(getIds([...getDataVolumes(fixture, 1), ...getDataVolumes(fixture, 0)])).to.eql(getIds(dataVolumes));
  });

  it("need one reboot for a new image and a larger size at the limit of four SSD Premium volumes", async () => {
    const fixture = createInProcessFixture();
    const buildDataVolumes = (size: number) => ["a", "b", "c"].map((name) => ({ name, size, type: "SSD" }));
    await runUp(fixture, { bootVolume: { type: "SSD" }, dataVolumes: buildDataVolumes(10) });

    const next = { bootVolume: { ...NEW_IMAGE.bootVolume, type: "SSD" }, dataVolumes: buildDataVolumes(20) };
    expect((await runPreview(fixture, next)).output).to.match(
      /db-1 \(PASSIVE\): new boot volume.*data volume c 10 → 20 GB, one reboot/,
    );
    await runUp(fixture, next);
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-0"]);
    expect(fixture.runningImages).to.eql(["ubuntu-24.04", "ubuntu-24.04"]);
    expect(getDataVolumes(fixture, 0).map(({ size }) => size)).to.eql([20, 20, 20]);
  });
});
