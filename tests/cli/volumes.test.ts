import { delimiter, dirname } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { getPulumi } from "../../tools/programs/pulumi";
import { NEW_IMAGE } from "../support/args";
import { getDataVolumeIds, getIds } from "../support/cloud";
import { expectNoWrites, runDestroy, runUp, startUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { createUnmanagedServer } from "../support/unmanaged";
import { runServerset } from "./run";

const PGDATA = { name: "pgdata", size: 10, snapshotPolicy: { beforeUpdate: true, retainCount: 2 } };

async function runVolumes({ sim, stack }: Fixture, ...args: string[]) {
  const userEnv = stack.environment;
  const env = { ...userEnv, PATH: dirname(await getPulumi()) + delimiter + userEnv.PATH };
  const stackArgs = args.includes("--no-stack") ? [] : ["--stack", "test", "--cwd", stack.directory];
  sim.clearRecord();
  return runServerset(["volumes", ...args, ...stackArgs], { env });
}

async function listItems(fixture: Fixture, ...args: string[]): Promise<any[]> {
  const { code, stdout, stderr } = await runVolumes(fixture, "--json", ...args);
  expect(code, stderr).to.equal(0);
  expectNoWrites(fixture);
  return JSON.parse(stdout).items;
}

async function expectRefused(fixture: Fixture, args: string[], reason: string): Promise<void> {
  const { code, stderr } = await runVolumes(fixture, ...args);
  expect(stderr).to.include(reason);
  expect(code).to.equal(2);
  expectNoWrites(fixture);
}

describe("serverset volumes", () => {
  describe("on a set", () => {
    let fixture: Fixture;
    let previousBootId: string;
    let namedSnapshot: { id: string; name: string };
    let buildProgram: (overrides?: object) => () => Promise<unknown>;

    before(async () => {
      fixture = await createFixture();
      const updatePolicy = { revisionHistoryLimit: 1 };
      await runUp(fixture, { dataVolumes: [PGDATA], updatePolicy });
      previousBootId = fixture.getServer(0).bootVolumeId as string;
      await runUp(fixture, { dataVolumes: [PGDATA], updatePolicy, ...NEW_IMAGE });
      namedSnapshot = fixture.sim.snapshots()[1];
      buildProgram = (overrides) => () => {
        const dataVolumes = [PGDATA, { name: "copy", size: 10, snapshot: pulumi.secret(namedSnapshot.name) }];
        return fixture.buildProgram({ replicas: 1, dataVolumes, updatePolicy, ...NEW_IMAGE, ...overrides })();
      };
      await runUp(fixture, buildProgram());
    });
    after(closeFixtures);

    it("lists retained boot volumes, data volumes and snapshots, with secrets masked", async () => {
      const items = await listItems(fixture);
      const boot = items.find(({ id }) => id === previousBootId);
      expect(boot).to.include({ set: "db", kind: "bootVolume", size: 20 }).and.not.have.property("inUse");
      expect(getIds(items.filter(({ kind }) => kind === "dataVolume"))).to.eql([getDataVolumeIds(fixture)[1]]);
      expect(items.find(({ inUse }) => inUse)).to.include({
        name: "[secret]",
        inUse: "named by dataVolumes[1].snapshot of db",
      });
      const { stdout } = await runVolumes(fixture);
      expect(stdout).to.match(new RegExp(`^boot volume +${boot.name} +20 GB +${boot.id} +-$`, "m"));
      expect(stdout).not.to.include(namedSnapshot.name);
    });

    it("prunes nothing without a confirmation, or if one item is in use or not the set's", async () => {
      const { sim } = fixture;
      const prune = ["prune", "--yes", previousBootId];
      await expectRefused(fixture, ["prune", previousBootId], "Add --yes to confirm");
      await expectRefused(fixture, [...prune, namedSnapshot.id], "[secret] cannot be pruned: named by dataVolumes[1]");
      for (const id of [getDataVolumeIds(fixture)[0], sim.addSnapshot({ name: "db-0-pgdata" })])
        await expectRefused(fixture, [...prune, id], "is not a retained volume or snapshot of a set");

      const volumeId = getDataVolumeIds(fixture)[1];
      const rescue = createUnmanagedServer(fixture, { lan: 2 }).server;
      const serverPath = `/datacenters/${fixture.datacenterId}/servers/${rescue.id}`;
      sim.byHand("POST", `${serverPath}/volumes`, { id: volumeId });
      await expectRefused(fixture, [...prune, volumeId], `attached to the server ${rescue.id}`);
      sim.byHand("DELETE", `${serverPath}/volumes/${volumeId}`);
    });

    it("does not prune from outside the stack, or during an `up`", async () => {
      const { sim, datacenterId } = fixture;
      const stall = sim.inject({ method: "PATCH", path: /\/servers\/[^/]+$/, fault: { type: "stall" } });
      const run = await startUp(fixture, buildProgram({ server: { cores: 3 } }));
      await waitDuringRun(run, () => stall.hits > 0);
      await expectRefused(fixture, ["prune", "--yes", previousBootId], "is running or was killed");
      stall.release();
      const { outputs } = await run.result;

      const destroyedSet = ["--no-stack", "--datacenter", datacenterId, "--ownership-id", outputs.ownershipId];
      await expectRefused(fixture, ["prune", "--yes", previousBootId, ...destroyedSet], "managed by another stack");
    });
  });

  describe("prune", () => {
    afterEach(closeFixtures);

    it("deletes the named items of a set, after its destroy, and after its datacenter's", async () => {
      const fixture = await createFixture();
      const { sim, datacenterId } = fixture;
      const args = { dataVolumes: [PGDATA], updatePolicy: { revisionHistoryLimit: 1 } };
      await runUp(fixture, args);
      const bootVolumeId = fixture.getServer(0).bootVolumeId as string;
      await runUp(fixture, { ...args, ...NEW_IMAGE });
      const [first, second] = sim.snapshots();
      const listDeleted = () =>
        sim.writes.flatMap(({ method, path }) =>
          method === "DELETE" && !path.includes("/labels") ? path.slice(-36) : [],
        );

      const { stdout } = await runVolumes(fixture, "prune", first.name, bootVolumeId, first.id, "--yes", "--json");
      expect(listDeleted()).to.eql([first.id, bootVolumeId]);
      expect(getIds(JSON.parse(stdout).deleted)).to.eql([first.id, bootVolumeId]);
      expect(sim.writes[0].path).to.include("/labels/serversetwriter");

      const { output } = await runDestroy(fixture);
      const destroyedSet =
        output.match(/serverset volumes (--datacenter \S+ --ownership-id \w+)/)?.[1].split(" ") ?? [];
      await expectRefused(fixture, [], "For a destroyed set, give the --datacenter and --ownership-id");
      const dataVolumeIds = getDataVolumeIds(fixture);
      expect(getIds(await listItems(fixture, ...destroyedSet))).to.eql([...dataVolumeIds, second.id]);
      await runVolumes(fixture, "prune", dataVolumeIds[0], "--yes", ...destroyedSet);
      expect(listDeleted()).to.eql([dataVolumeIds[0]]);
      expect(sim.byHand<any>("GET", `/datacenters/${datacenterId}/labels`).items).to.eql([]);

      sim.deleteDatacenter(datacenterId);
      await runVolumes(fixture, "prune", second.name, "--yes", "--no-stack", ...destroyedSet);
      expect(sim.snapshots()).to.eql([]);
    });
  });
});
