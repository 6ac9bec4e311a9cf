import { expect } from "chai";
import { sleep } from "../../provider/wait";
import type { Fault, SimulatorOptions } from "../../simulator";
import { BAD_IMAGE, NEW_IMAGE, OLD_IMAGE_NAME, SWAPPED_ZONES } from "../support/args";
import { getDataVolumeIds, getIds } from "../support/cloud";
import {
  expectEmptyPreview,
  parsePlanSteps,
  runDestroy,
  runFailingUp,
  runPreview,
  runPreviewAndUp,
  runUp,
  startUp,
  waitDuringRun,
} from "../support/commands";
import { runOnFakeClock } from "../support/fake-clock";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

const CREATE_SNAPSHOT = /create-snapshot$/;
const SCRATCH = { name: "scratch", size: 5 };

function buildArgs(retainCount = 2, overrides: object = {}) {
  const pgdata = { name: "pgdata", size: 10, snapshotPolicy: { beforeUpdate: true, retainCount } };
  return { dataVolumes: [pgdata, SCRATCH], ...overrides };
}

function withRevision(revision: number) {
  return { bootVolume: { userData: `#!/bin/sh\necho ${revision}` } };
}

async function deploy(options: SimulatorOptions = {}, args: object = buildArgs()): Promise<InProcessFixture> {
  const fixture = createInProcessFixture(options);
  await runUp(fixture, args);
  return fixture;
}

/** Each snapshot event, stop and boot since the record was cleared, such as "db-1 snapshotStarted". */
function listEvents({ sim }: InProcessFixture, replica: string): string[] {
  return sim.events.flatMap((event) =>
    /^(snapshot|serverDown|serverBooted)/.test(event.type) && "name" in event && event.name.startsWith(`${replica}-`)
      ? event.type
      : [],
  );
}

function listSnapshots({ sim }: InProcessFixture, replica: string) {
  return sim.snapshots().filter(({ name }) => name.startsWith(`${replica}-`));
}

const SNAPSHOT_THEN_REBOOT = ["snapshotStarted", "snapshotCompleted", "serverDown", "serverBooted"];

describe("snapshotPolicy", () => {
  afterEach(closeFixtures);

  for (const [subject, change] of Object.entries({ "boot volume": NEW_IMAGE, server: SWAPPED_ZONES })) {
    it(`completes a snapshot of each such volume while its replica serves, before a new ${subject}`, async () => {
      const fixture = await deploy({ unknowns: { snapshotBusySeconds: 120 } });
      const { sim } = fixture;
      expect(sim.snapshots()).to.eql([]);
      sim.timeScale = 1;

      const result = await runPreviewAndUp(fixture, buildArgs(2, change));
      expect(parsePlanSteps(result)[0]).to.include("db-1 (PASSIVE): snapshot of data volume pgdata, new");
      for (const replica of ["db-0", "db-1"]) expect(listEvents(fixture, replica)).to.eql(SNAPSHOT_THEN_REBOOT);
      expect(sim.snapshots().map(({ volumeId }) => volumeId)).to.eql(getDataVolumeIds(fixture).reverse());
      expect(sim.snapshots()[0].name).to.match(/^db-1-pgdata-\d{8}-\d{6}-\w{11}$/);
      await expectEmptyPreview(fixture, buildArgs(2, change));
    });
  }

  it("takes none for a reboot, a new replica, or with beforeUpdate false", async () => {
    const fixture = await deploy();
    await runUp(fixture, buildArgs(2, { replicas: 3, server: { ram: 2048 } }));
    const dataVolumes = [{ name: "pgdata", size: 10, snapshotPolicy: { beforeUpdate: false, retainCount: 1 } }];
    await runUp(fixture, { dataVolumes, ...NEW_IMAGE });
    expect(fixture.sim.snapshots()).to.eql([]);
  });

  it("takes none for a revert to a retained boot volume, and one for the return to the newer", async () => {
    const args = buildArgs(2, { updatePolicy: { revisionHistoryLimit: 1 } });
    const fixture = await deploy({}, args);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    await runUp(fixture, args);
    expect(listEvents(fixture, "db-1")).to.eql(["serverDown", "serverBooted"]);
    await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(listEvents(fixture, "db-1")).to.eql(SNAPSHOT_THEN_REBOOT);
  });

  it("takes one of the volume that a restore replaces, and spares the snapshot in restoreFrom", async () => {
    const fixture = await deploy();
    await runUp(fixture, buildArgs(1, NEW_IMAGE));
    const [source] = listSnapshots(fixture, "db-1");
    const replicaOverrides = { 1: { dataVolumes: { pgdata: { restoreFrom: source.name } } } };
    await runUp(fixture, buildArgs(1, { replicaOverrides }));
    expect(listSnapshots(fixture, "db-1").map(({ volumeId }) => volumeId)).to.eql([source.volumeId, source.volumeId]);
    await runUp(fixture, buildArgs(1));
    expect(getIds(listSnapshots(fixture, "db-1")))
      .to.have.length(1)
      .and.not.include(source.id);
    await expectEmptyPreview(fixture, buildArgs(1));
  });

  it("rolls back the updated replicas with autoRollback if a later snapshot fails", async () => {
    const args = buildArgs(2, { updatePolicy: { autoRollback: true } });
    const fixture = await deploy({}, args);
    fixture.sim.inject({ path: CREATE_SNAPSHOT, skip: 1, fault: { type: "fail" } });
    await runFailingUp(fixture, { ...args, ...NEW_IMAGE });
    expect(fixture.downtimeOrder).to.eql(["db-1", "db-1"]);
    expect(fixture.runningImages).to.eql([OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
  });

  it("costs an idle preview one read, and none without the policy", async () => {
    const fixture = await deploy();
    const countReads = () => fixture.sim.reads.filter(({ path }) => path.startsWith("/snapshots")).length;
    await expectEmptyPreview(fixture, buildArgs());
    expect(countReads()).to.equal(1);
    await runPreview(fixture, { dataVolumes: [{ name: "pgdata", size: 10 }, SCRATCH] });
    expect(countReads()).to.equal(0);
  });

  it("takes one before a replica with retained data is created again", async () => {
    const fixture = await deploy();
    await runDestroy(fixture);
    const result = await runUp(fixture, buildArgs(2, NEW_IMAGE));
    expect(parsePlanSteps(result)[0]).to.include("snapshot of data volume pgdata, create in");
    for (const replica of ["db-0", "db-1"])
      expect(listEvents(fixture, replica)).to.eql(["snapshotStarted", "snapshotCompleted", "serverBooted"]);
  });

  it("takes one for a deleted server only if its boot volume is replaced too", async () => {
    const fixture = await deploy();
    fixture.sim.byHand("DELETE", fixture.getServer(1).path);
    await runUp(fixture, buildArgs());
    expect(listEvents(fixture, "db-1")).to.eql(["serverBooted"]);
    fixture.sim.byHand("DELETE", fixture.getServer(1).path);
    await runUp(fixture, buildArgs(2, NEW_IMAGE));
    expect(listEvents(fixture, "db-1")).to.eql(["snapshotStarted", "snapshotCompleted", "serverBooted"]);
  });

  const failures: Record<string, [cause: (fixture: InProcessFixture) => unknown, reason: string]> = {
    "its request fails": [({ sim }) => sim.inject({ path: CREATE_SNAPSHOT, fault: { type: "fail" } }), "VDC-5-0"],
    "the user lacks the privilege": [
      ({ sim }) => sim.inject({ path: CREATE_SNAPSHOT, fault: { type: "status", status: 403 } }),
      "403",
    ],
    "the HDD quota is too small": [
      ({ sim }) => Object.assign(sim.settings.quota, { hddLimitPerContract: 1024 }),
      "it needs 20 GB of HDD",
    ],
    "it fails after its request": [
      ({ sim }) =>
        sim.on("event", (event) => {
          if (event.type === "requestDone" && CREATE_SNAPSHOT.test(event.path)) sim.failSnapshot(sim.snapshots()[0].id);
        }),
      "no usable snapshot",
    ],
  };
  for (const [condition, [cause, reason]] of Object.entries(failures)) {
    it(`stops the update before any downtime if ${condition}`, async () => {
      const fixture = await deploy({ unknowns: { snapshotBusySeconds: 120 } });
      cause(fixture);
      const { output } = await runFailingUp(fixture, buildArgs(2, NEW_IMAGE));
      expect(output).to.include(reason).and.include("db-1: snapshot of data volume pgdata");
      expect(output).to.include("The replica was not updated");
      expect(fixture.sim.downtime).to.eql([]);
    });
  }

  it("stops the update if the snapshot is still BUSY after timeouts.createSeconds", async () => {
    const fixture = await deploy({ unknowns: { snapshotBusySeconds: 5000 } });
    fixture.sim.timeScale = 1;
    const { output } = await runFailingUp(fixture, buildArgs(2, { ...NEW_IMAGE, timeouts: { createSeconds: 600 } }));
    expect(output).to.include("is not complete after 600 s");
    expect(fixture.sim.downtime).to.eql([]);
  });

  const lostReplies: [Fault, SimulatorOptions["unknowns"]][] = [
    [{ type: "drop", accept: true }, { requestList: "forbidden" }],
    [{ type: "drop", accept: true }, { snapshotList: "forbidden" }],
    [
      { type: "status", status: 502, accept: true },
      { requestList: "lagging", listedWhilePending: false },
    ],
    [{ type: "drop" }, {}],
  ];
  for (const [fault, unknowns] of lostReplies) {
    it(`takes exactly one after the fault ${JSON.stringify(fault)} with ${JSON.stringify(unknowns)}`, async () => {
      const fixture = await deploy({ unknowns });
      fixture.sim.timeScale = 1;
      fixture.sim.inject({ path: CREATE_SNAPSHOT, fault });
      await runUp(fixture, buildArgs(2, NEW_IMAGE));
      expect(listEvents(fixture, "db-1")).to.eql(SNAPSHOT_THEN_REBOOT);
    });
  }

  it("is interrupted by Ctrl-C without downtime, and the next run takes a new snapshot", async () => {
    const fixture = await deploy();
    const { sim } = fixture;
    sim.timeScale = 1;
    const run = await startUp(fixture, buildArgs(1, NEW_IMAGE));
    await waitDuringRun(run, () => sim.snapshots().length > 0);
    run.kill("SIGINT");
    expect((await run.result).output).to.include("cancelled while waiting for the snapshot");
    expect(sim.downtime).to.eql([]);
    await runOnFakeClock(sleep(3_600_000));

    await runUp(fixture, buildArgs(1, NEW_IMAGE));
    expect(listEvents(fixture, "db-1")).to.eql([...SNAPSHOT_THEN_REBOOT, "snapshotDeleted"]);
  });

  it("replaces the snapshot of a postponed update", async () => {
    const args = buildArgs(2, { replicas: 3, timeouts: { blockedSeconds: 600 } });
    const fixture = await deploy({}, args);
    const { sim } = fixture;
    const { id } = fixture.getServer(0);
    const unsubscribe = sim.on("event", ({ type }) => {
      if (type !== "snapshotCompleted") return;
      unsubscribe();
      sim.guests.setHealthy(id, false);
      setTimeout(() => sim.guests.setHealthy(id, true), 60_000);
    });
    const { output } = await runUp(fixture, { ...args, ...NEW_IMAGE });
    expect(output).to.include("postponed");
    const replica = output.match(/(db-\d): postponed/)?.[1] as string;
    expect(listEvents(fixture, replica)).to.eql([
      ...["snapshotStarted", "snapshotCompleted", "snapshotStarted", "snapshotCompleted", "snapshotDeleted"],
      ...["serverDown", "serverBooted"],
    ]);
  });

  describe("retainCount", () => {
    it("prunes each replica's oldest snapshots after the rollout, as the plan says", async () => {
      const fixture = await deploy();
      const { sim } = fixture;
      for (const revision of [1, 2]) await runUp(fixture, buildArgs(2, withRevision(revision)));
      const [oldest1, oldest0, ...newer] = sim.snapshots();

      const result = await runPreviewAndUp(fixture, buildArgs(2, withRevision(3)));
      expect(parsePlanSteps(result).at(-1)).to.equal(
        `db: delete the snapshot ${oldest1.name}, delete the snapshot ${oldest0.name}`,
      );
      const report: any = fixture.stack.state.get("plan")?.outputs.report;
      expect(report.steps.at(-1).losses).to.eql(
        [oldest1, oldest0].map(({ name }) => ({ kind: "snapshot", resource: name })),
      );
      expect(getIds(sim.snapshots())).to.have.length(4).and.include.members(getIds(newer));
      const types = sim.events.map(({ type }) => type);
      expect(types.indexOf("snapshotDeleted")).to.be.above(types.lastIndexOf("guestReady"));

      const newest = sim.snapshots().slice(2);
      await runPreviewAndUp(fixture, buildArgs(1, withRevision(3)));
      expect(sim.snapshots()).to.eql(newest);
      await expectEmptyPreview(fixture, buildArgs(1, withRevision(3)));
    });

    it("prunes nothing in a failed run, and counts no failed snapshot", async () => {
      const fixture = await deploy();
      const { sim } = fixture;
      for (let attempt = 0; attempt < 2; attempt++) await runFailingUp(fixture, buildArgs(1, BAD_IMAGE));
      expect(fixture.runningImages).to.eql([OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
      const [older, newer] = sim.snapshots();
      sim.failSnapshot(newer.id);
      await runUp(fixture, buildArgs(1));
      expect(sim.snapshots()).to.eql([older]);
    });

    it("spares snapshots that are not the set's, that the program names, or that another set uses", async () => {
      const fixture = await deploy();
      const { sim, datacenterId } = fixture;
      for (const revision of [1, 2, 3, 4, 5]) await runUp(fixture, buildArgs(5, withRevision(revision)));
      const [byId, byName, cloned, expired, newest] = listSnapshots(fixture, "db-1");
      const lookalike = sim.addSnapshot({ name: expired.name.replace(/\w{11}$/, "00000000000") });
      sim.byHand("POST", `/datacenters/${datacenterId}/volumes`, { properties: { size: 10, image: cloned.id } });
      const args = buildArgs(1, withRevision(5));
      const copies = [byId.id, byName.name].map((snapshot, i) => ({ name: `copy${i}`, size: 10, snapshot }));

      await runUp(fixture, { ...args, dataVolumes: [...args.dataVolumes, ...copies] });
      expect(getIds(listSnapshots(fixture, "db-1"))).to.eql([...getIds([byId, byName, cloned, newest]), lookalike]);
    });

    it("decides on reads by id, so it retains the last snapshot if the newer one is gone", async () => {
      const fixture = await deploy({}, buildArgs(2, { replicas: 1 }));
      const { sim } = fixture;
      for (const revision of [1, 2]) await runUp(fixture, buildArgs(2, { replicas: 1, ...withRevision(revision) }));
      const [older, newer] = sim.snapshots();
      sim.inject({ method: "GET", path: new RegExp(newer.id), fault: { type: "status", status: 404 } });
      await runUp(fixture, buildArgs(1, { replicas: 1, ...withRevision(2) }));
      expect(sim.snapshots()).to.eql([older, newer]);
    });

    it("says that it cannot prune a snapshot that IONOS does not list", async () => {
      const fixture = await deploy({ unknowns: { snapshotList: "empty" } });
      const { output } = await runUp(fixture, buildArgs(1, NEW_IMAGE));
      expect(output).to.include(`IONOS does not list the snapshot ${fixture.sim.snapshots()[0].name}`);
    });

    it("does not apply at scale-in or destroy, which lists the snapshots", async () => {
      const fixture = await deploy();
      await runUp(fixture, buildArgs(1, NEW_IMAGE));
      const snapshots = fixture.sim.snapshots();
      await runUp(fixture, buildArgs(1, { ...NEW_IMAGE, replicas: 1 }));
      const { output } = await runDestroy(fixture);
      expect(fixture.sim.snapshots()).to.have.length(2).and.eql(snapshots);
      for (const { name, id } of snapshots) expect(output).to.include(`retained the snapshot ${name} (10 GB, ${id})`);
    });
  });
});
