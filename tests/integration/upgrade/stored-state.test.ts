import { existsSync } from "node:fs";
import { expect } from "chai";
import { FORMAT_VERSION } from "../../../provider/state/pulumi-state";
import { getRecordingPath, SCENARIO_NAMES, SCENARIOS, type ScenarioName } from "../../fixtures/state/scenarios";
import { NEW_IMAGE_NAME } from "../../support/args";
import { expectConverged, expectDestroyed } from "../../support/assertions";
import { getDataVolumeIds, getHardwareSnapshot, getIds, getMaxUnavailable, getPrimaryIp } from "../../support/cloud";
import { expectNoOpUp, expectNoWrites, runDestroy, runRefresh, runUp } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";
import { startCluster } from "../../support/kubernetes";
import { expectFailure, type Result } from "../../support/stack";
import { restoreStack, type StoredStack } from "./stored-stack";

function expectNoReplacement({ steps }: Result): void {
  expect(steps.filter(({ op }) => !["same", "update", "refresh"].includes(op))).to.deep.equal([]);
}

async function expectUpKeepsCloud({ fixture, program }: StoredStack): Promise<void> {
  const hardware = getHardwareSnapshot(fixture.sim);
  expectNoReplacement(await runUp(fixture, program));
  expectNoWrites(fixture);
  expect(getHardwareSnapshot(fixture.sim)).to.deep.equal(hardware);
}

/** Format 1 left the firewall of a NIC without rules off, although its server had security groups. */
async function expectUpActivatesFirewalls({ fixture, program }: StoredStack): Promise<void> {
  const { sim } = fixture;
  const inactiveNics = sim.servers().flatMap(({ nics }) => nics.filter(({ firewallActive }) => !firewallActive));
  expectNoReplacement(await runUp(fixture, program));
  const writes = sim.writes.filter((write) => !JSON.stringify(write).includes("serversetwriter"));
  expect(writes.map(({ method, path, body }) => [method, path, body])).to.have.deep.members(
    inactiveNics.map(({ path }) => ["PATCH", path, { firewallActive: true }]),
  );
  expect(sim.downtime).to.deep.equal([]);
}

/** Format 1 booted db-1 and db-2 with both boot volumes attached, so either may be the root until the next stop. */
async function expectRestartRemovesSecondBootVolume({ fixture, args }: StoredStack, output: string): Promise<void> {
  expect(output).to.match(/db-1.*db-2: a second boot volume is attached/);
  expect([0, 1, 2, 3].map((index) => fixture.getServer(index).volumes.length)).to.deep.equal([2, 3, 3, 2]);
  args.replicaOverrides = { 1: { restart: "once" }, 2: { restart: "once" } };
  await runUp(fixture, SCENARIOS.set.createProgram(args));
  expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-2"]);
}

async function expectUpFinishesUpdate(stored: StoredStack): Promise<void> {
  const { fixture, program, format } = stored;
  const { sim } = fixture;
  const getStableIds = () => [getIds(sim.servers()), getDataVolumeIds(fixture), sim.servers().map(getPrimaryIp)];
  const stableIds = getStableIds();
  const result = await runUp(fixture, program);
  expectNoReplacement(result);
  expect(fixture.downtimeOrder).to.deep.equal(["db-3", "db-0"]);
  expect(getMaxUnavailable(sim)).to.equal(1);
  if (format === 1) await expectRestartRemovesSecondBootVolume(stored, result.output);
  expectConverged(fixture, Array(4).fill(NEW_IMAGE_NAME), { dataVolumeCount: 4 });
  expect(getStableIds()).to.deep.equal(stableIds);
}

async function expectUpRemovesStaleTarget({ fixture, program }: StoredStack): Promise<void> {
  const { sim } = fixture;
  const getTargetIps = () => sim.targets()[0].targets.map(({ ip }) => ip);
  const staleIps = getTargetIps().filter((ip) => ip !== getPrimaryIp(fixture.getServer(0)));
  await runUp(fixture, program);
  expect(sim.downtime).to.deep.equal([]);
  expect(staleIps).to.have.length(1);
  expect(getTargetIps()).to.have.members(sim.servers().map(getPrimaryIp)).and.have.length(2);
  expect(getTargetIps()).to.not.include(staleIps[0]);
}

const FIRST_UP_ASSERTIONS: Record<ScenarioName, typeof expectUpKeepsCloud> = {
  set: (stored) => (stored.format === 1 ? expectUpActivatesFirewalls : expectUpKeepsCloud)(stored),
  standalone: expectUpKeepsCloud,
  "interrupted-update": expectUpFinishesUpdate,
  "stale-targets": expectUpRemovesStaleTarget,
  adopted: expectUpKeepsCloud,
  "identity-config-map": expectUpKeepsCloud,
};

describe("A stored stack", () => {
  afterEach(closeFixtures);

  it("is recorded for each scenario in the current format", () => {
    const missingNames = SCENARIO_NAMES.filter((name) => !existsSync(getRecordingPath(FORMAT_VERSION, name)));
    expect(missingNames, "run npx tsx tools/record-state.ts").to.deep.equal([]);
  });

  for (let format = 1; format <= FORMAT_VERSION; format++) {
    for (const name of SCENARIO_NAMES) {
      describe(`of format ${format}, scenario ${name}`, () => {
        it("opens with up, and a second up changes nothing", async () => {
          const stored = await restoreStack(format, name);
          await FIRST_UP_ASSERTIONS[name](stored);
          await expectNoOpUp(stored.fixture, stored.program);
        });

        it("opens with refresh, and up continues from the refreshed state", async () => {
          const stored = await restoreStack(format, name);
          await runRefresh(stored.fixture);
          await FIRST_UP_ASSERTIONS[name](stored);
        });

        it("opens with destroy, which leaves only the retained data volumes", async () => {
          const { fixture } = await restoreStack(format, name);
          const { sim } = fixture;
          const retainedVolumeIds = getDataVolumeIds(fixture);
          await runDestroy(fixture);
          expectDestroyed(fixture, retainedVolumeIds);
          expect(sim.targets().flatMap(({ targets }) => targets)).to.deep.equal([]);
          expect(sim.byHand<any>("GET", "/k8s").items).to.deep.equal([]);
        });
      });
    }
  }

  it("of format 1 has an unknown role when its identity ConfigMap is absent", async () => {
    const { fixture, args, configMap } = await restoreStack(1, "identity-config-map");
    await (await startCluster()).deleteConfigMap(configMap.namespace, configMap.name);
    const bootVolume = { ...args.bootVolume, image: "ubuntu:24.04" };
    const { output } = expectFailure(await fixture.stack.up(SCENARIOS.set.createProgram({ ...args, bootVolume })));
    expect(output).to.include(configMap.namespace).and.include(configMap.name);
    expect(fixture.downtimeOrder).to.deep.equal([]);
  });

  it("of format 1 is scaled in by the up that upgrades it", async () => {
    const { fixture, args } = await restoreStack(1, "set");
    const { sim } = fixture;
    const removedServer = fixture.getServer(2);
    const dataVolumeIds = getDataVolumeIds(fixture);
    const ipBlockCount = sim.ipBlocks().length;
    const program = SCENARIOS.set.createProgram({ ...args, replicas: 2, canary: undefined });
    await runUp(fixture, program);
    // The user data of the others lists their peers.
    expect(fixture.downtimeOrder).to.deep.equal(["db-2", "db-1", "db-0"]);
    expect(getIds(sim.servers())).to.have.length(2).and.not.include(removedServer.id);
    const detachedVolumes = sim.volumes().filter(({ serverId }) => !serverId);
    expect(getIds(detachedVolumes)).to.have.members(dataVolumeIds.slice(2));
    expect(getDataVolumeIds(fixture)).to.deep.equal(dataVolumeIds);
    expect(sim.ipBlocks()).to.have.length(ipBlockCount - 1);
    expect(sim.targets()[0].targets).to.have.length(2);
    await expectNoOpUp(fixture, program);
  });

  it("of format 1 retains a child with retainOnDelete in a destroy", async () => {
    const { fixture, state } = await restoreStack(1, "set");
    const { sim, stack } = fixture;
    state.deployment.resources.find(({ urn }) => urn.endsWith("::db-1-scratch")).retainOnDelete = true;
    await stack.importState(state);
    const retainedVolumes = sim.volumes().filter(({ name }) => /-pgdata|^db-1-scratch/.test(name));
    await runDestroy(fixture);
    expectDestroyed(fixture, getIds(retainedVolumes));
  });

  it("of a newer format is refused by up, refresh and destroy, before any call to IONOS", async () => {
    const { fixture, state, program } = await restoreStack(1, "set");
    const { sim, stack } = fixture;
    const newerFormat = FORMAT_VERSION + 1;
    await stack.importState(
      JSON.parse(JSON.stringify(state).replaceAll('"formatVersion":1', `"formatVersion":${newerFormat}`)),
    );
    for (const result of [await stack.up(program), await stack.refresh(), await stack.destroy()]) {
      expect(expectFailure(result).output)
        .to.include(`This stack's state has format ${newerFormat}`)
        .and.include("Upgrade the package.");
    }
    expect(sim.calls).to.deep.equal([]);
    expect(stack.resources()).to.have.length(state.deployment.resources.length);
  });
});
