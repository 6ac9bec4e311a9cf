import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import type { Injection } from "../../simulator";
import { BAD_IMAGE, DATA_VOLUME, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { expectConverged, expectDestroyed } from "../support/assertions";
import {
  countHealthyReplicas,
  getDataVolumeIds,
  matchBody,
  matchSetBootVolume,
  recordSamples,
  SERVERS_PATH,
  VOLUMES_PATH,
} from "../support/cloud";
import { runFailingUp, runUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";
import { type BackgroundRun, expectFailure, expectSuccess, type Program } from "../support/stack";
import { waitUntil } from "../support/wait";

type CallMatcher = Omit<Injection, "fault">;

const SERVER_DELETE = { method: "DELETE", path: /\/servers\/[^/]+$/ };
const ALL_CHILDREN = {
  ...DATA_VOLUME,
  lans: [{ name: "back" }],
  nics: [
    { name: "data", lan: "back", firewallRules: [OPEN_PORT] },
    { name: "front", lan: 1, reservePublicIp: true },
  ],
};

describe("a command that is interrupted", () => {
  let fixture: Fixture;
  beforeEach(async () => {
    fixture = await createFixture();
    fixture.stack.env.NODE_OPTIONS += ` --require ${JSON.stringify(require.resolve("../support/provider-spy.cjs"))}`;
  });
  afterEach(closeFixtures);

  function isProviderRunning(): boolean {
    const pid = readFileSync(join(fixture.stack.directory, "provider.pid"), "utf8");
    // An orphaned process stays listed as a zombie until it is reaped.
    return /^\s*[^Z\s]/.test(spawnSync("ps", ["-o", "stat=", "-p", pid], { encoding: "utf8" }).stdout);
  }

  /** Kills only the engine. The provider, which is waiting for IONOS, must exit by itself. */
  async function killEngine(run: BackgroundRun<any>): Promise<void> {
    expect(isProviderRunning()).to.equal(true);
    run.kill("SIGKILL");
    expectFailure(await run.result);
    await waitUntil("the provider to exit", () => !isProviderRunning());
    await fixture.stack.cancel();
  }

  /** Kills the engine after IONOS accepts the matching write, before the reply. Without `program`, runs destroy. */
  async function killAtWrite(matcher: CallMatcher, program?: Program): Promise<void> {
    const { sim, stack } = fixture;
    const hang = sim.inject({ ...matcher, fault: { type: "hang", accept: true } });
    const run = await (program ? stack.startUp(program) : stack.startDestroy());
    await waitDuringRun(run, () => hang.hits);
    await killEngine(run);
    sim.clearFaults();
    await sim.idle();
  }

  async function destroyAndVerify(): Promise<void> {
    const dataVolumeIds = getDataVolumeIds(fixture);
    expectSuccess(await fixture.stack.destroy());
    expectDestroyed(fixture, dataVolumeIds);
  }

  describe("by kill -9 during creation", () => {
    it("is completed by the same program, which waits for the pending server request", async () => {
      const { sim, stack } = fixture;
      sim.settings.unknowns.listedWhilePending = false;
      const stall = sim.inject({ method: "POST", path: SERVERS_PATH, fault: { type: "stall" } });
      const first = await stack.startUp(fixture.buildProgram(ALL_CHILDREN));
      await waitDuringRun(first, () => stall.hits);
      await killEngine(first);

      const onOutput = (text: string) => text.includes("waiting for") && stall.release();
      expect((await runUp(fixture, ALL_CHILDREN, { onOutput })).output).to.include("of an earlier run");
      expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
      expect([sim.lans().length, sim.ipBlocks().length]).to.deep.equal([3, 2]);
      expect(sim.servers().map(({ boots }) => boots)).to.deep.equal([1, 1]);
    });

    it("is completed by a program with fewer replicas and another image", async () => {
      await killAtWrite({ method: "POST", path: SERVERS_PATH, skip: 2 }, fixture.buildProgram({ replicas: 3 }));
      await runUp(fixture, NEW_IMAGE);
      expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
    });

    it("is cleaned up by destroy", async () => {
      await killAtWrite({ method: "POST", path: SERVERS_PATH, skip: 1 }, fixture.buildProgram(ALL_CHILDREN));
      expect(fixture.sim.servers().map(({ labels }) => labels)).to.deep.equal([{}, {}]);
      await destroyAndVerify();
    });
  });

  describe("by kill -9 during a rollout", () => {
    it("is reverted by the old program, completed by the same one, and cleaned up by destroy", async () => {
      const threeReplicas = { replicas: 3, ...DATA_VOLUME };
      await runUp(fixture, threeReplicas);
      const dataVolumeIds = getDataVolumeIds(fixture);

      await killAtWrite(matchSetBootVolume(fixture, 2), fixture.buildProgram({ ...threeReplicas, ...NEW_IMAGE }));
      expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, undefined]);
      const stopSampling = recordSamples(fixture.sim, countHealthyReplicas);
      await runUp(fixture, threeReplicas);
      expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
      expect(Math.min(...stopSampling()), "healthy replicas").to.equal(2);
      expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 3 });

      await killAtWrite(matchSetBootVolume(fixture, 1), fixture.buildProgram({ ...threeReplicas, ...NEW_IMAGE }));
      await runUp(fixture, { ...threeReplicas, ...NEW_IMAGE });
      expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-0"]);
      expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME], { dataVolumeCount: 3 });

      await killAtWrite(
        { method: "POST", path: VOLUMES_PATH, match: matchBody("db-1-boot") },
        fixture.buildProgram(threeReplicas),
      );
      expect(getDataVolumeIds(fixture)).to.deep.equal(dataVolumeIds);
      await destroyAndVerify();
    });

    it("rolls an unready replica back to its checkpoint", async () => {
      await runUp(fixture);
      const before = fixture.getServer(1);
      const badProgram = fixture.buildProgram({ ...BAD_IMAGE, server: { ram: 2048 } });
      await killAtWrite(matchSetBootVolume(fixture, 1), badProgram);
      expect(fixture.getServer(1).healthy).to.equal(false);

      expect((await runFailingUp(fixture, badProgram)).output).to.include(
        "It was rolled back to its old boot volume, size and NICs",
      );
      expect(fixture.downtimeOrder).to.deep.equal(["db-1"]);
      expect(fixture.getServer(1)).to.deep.include({
        healthy: true,
        runningVolumeId: before.runningVolumeId,
        properties: before.properties,
      });
    });

    it("reattaches a data volume that was being moved to a replacement server", async () => {
      await runUp(fixture, ALL_CHILDREN);
      const before = fixture.getServer(1);
      const rebuilt = fixture.buildProgram({ ...ALL_CHILDREN, ...NEW_IMAGE, updateStrategy: "createAllBeforeDestroy" });
      await killAtWrite(
        { method: "POST", path: /\/servers\/.*\/volumes$/, match: matchBody(getDataVolumeIds(fixture)[1]) },
        rebuilt,
      );

      await runUp(fixture, ALL_CHILDREN);
      expect(fixture.downtimeOrder).to.deep.equal([]);
      expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
      expect(fixture.getServer(1).id).to.equal(before.id);
      expect(fixture.getServer(1).nics.map(({ ips }) => ips)).to.deep.equal(before.nics.map(({ ips }) => ips));
    });
  });

  it("by kill -9 during scale-in is reverted, completed or cleaned up, and retains the data volumes", async () => {
    const [threeReplicas, twoReplicas] = [
      fixture.buildProgram({ ...ALL_CHILDREN, replicas: 3 }),
      fixture.buildProgram(ALL_CHILDREN),
    ];
    await runUp(fixture, threeReplicas);
    const dataVolumeIds = getDataVolumeIds(fixture);

    await killAtWrite(SERVER_DELETE, twoReplicas);
    await runUp(fixture, threeReplicas);
    expect(fixture.downtimeOrder).to.deep.equal([]);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 3 });

    await killAtWrite({ method: "POST", path: /\/stop$/ }, twoReplicas);
    await runUp(fixture, twoReplicas);
    expect(fixture.downtimeOrder).to.not.include("db-0").and.not.include("db-1");
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 3 });
    expect(fixture.sim.ipBlocks()).to.have.length(2);

    await killAtWrite(SERVER_DELETE, fixture.buildProgram({ ...ALL_CHILDREN, replicas: 1 }));
    expect(getDataVolumeIds(fixture)).to.deep.equal(dataVolumeIds);
    await destroyAndVerify();
  });

  it("by kill -9 during destroy is reverted by up, or completed by destroy", async () => {
    await runUp(fixture, ALL_CHILDREN);
    const dataVolumeIds = getDataVolumeIds(fixture);

    await killAtWrite(SERVER_DELETE);
    await runUp(fixture, ALL_CHILDREN);
    expectConverged(fixture, [OLD_IMAGE_NAME, OLD_IMAGE_NAME], { dataVolumeCount: 2 });
    expect(getDataVolumeIds(fixture)).to.deep.equal(dataVolumeIds);

    await killAtWrite({ method: "DELETE", path: /\/volumes\// });
    await destroyAndVerify();
  });

  it("by Ctrl-C completes the current replica update, starts no other, and resumes in the next up", async () => {
    const { sim, stack } = fixture;
    await runUp(fixture, { replicas: 3 });
    const program = fixture.buildProgram({ replicas: 3, ...NEW_IMAGE });
    const stall = sim.inject({ ...matchSetBootVolume(fixture, 1), fault: { type: "stall" } });
    // The engine also cancels its providers at a normal exit.
    rmSync(join(stack.directory, "provider.cancelled"), { force: true });
    const run = await stack.startUp(program);
    await waitDuringRun(run, () => stall.hits);
    run.kill("SIGINT");
    await waitDuringRun(run, () => existsSync(join(stack.directory, "provider.cancelled")));
    stall.release();
    expect(expectFailure(await run.result).output).to.include(
      "Cancelled between replicas. Not yet updated: db-0, db-2",
    );
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, NEW_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(fixture.getServer(1).labels).to.not.have.property("serversetturn0");

    await runUp(fixture, program);
    expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-0"]);
    expectConverged(fixture, [NEW_IMAGE_NAME, NEW_IMAGE_NAME, NEW_IMAGE_NAME]);
  });
});
