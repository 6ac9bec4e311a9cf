import { expect } from "chai";
import { BAD_IMAGE, LONG_READY_TIMEOUT, NEW_IMAGE, NEW_IMAGE_NAME, OLD_IMAGE_NAME, OPEN_PORT } from "../support/args";
import { countHealthyReplicas, recordSamples } from "../support/cloud";
import { createDeployedInProcessFixture, runUp, waitDuringRun } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { expectFailure, expectSuccess } from "../support/stack";

/** Runs `up`, in which no new guest becomes ready until `count` of them have booted. */
async function runUpWithConcurrentBoots(count: number, fixture: InProcessFixture, overrides: any) {
  const { sim } = fixture;
  const { healthy } = sim.guests;
  sim.guests.healthy = () => false;
  const run = await fixture.stack.startUp(fixture.buildProgram({ ...overrides, ...LONG_READY_TIMEOUT }));
  const getBootingServers = () => sim.servers().filter((server) => server.up && !server.healthy);
  await waitDuringRun(run, () => getBootingServers().length >= count);
  sim.guests.healthy = healthy;
  for (const { id } of getBootingServers()) sim.guests.setHealthy(id, true);
  return expectSuccess(await run.result);
}

describe("maxUnavailable and maxSurge", () => {
  afterEach(closeFixtures);

  it("round a maxUnavailable percentage down, and update ACTIVE with no concurrent update", async () => {
    const args = { replicas: 5, updatePolicy: { maxUnavailable: "50%" } };
    const fixture = await createDeployedInProcessFixture(args);
    const getHealthyCounts = recordSamples(
      fixture.sim,
      (servers) => [countHealthyReplicas(servers), fixture.getServer(0).healthy] as const,
    );
    const { output } = await runUpWithConcurrentBoots(2, fixture, { ...args, ...NEW_IMAGE });

    expect(output).to.include("Up to 2 replicas are down at a time.");
    expect(Math.min(...getHealthyCounts().map(([count]) => count))).to.equal(3);
    const whileActiveIsDown = getHealthyCounts().flatMap(([count, isActiveHealthy]) =>
      isActiveHealthy ? [] : [count],
    );
    expect([...new Set(whileActiveIsDown)]).to.deep.equal([4]);
    expect(fixture.downtimeOrder).to.have.length(5);
    expect(fixture.downtimeOrder.at(-1)).to.equal("db-0");
    expect(fixture.runningImages).to.deep.equal(Array(5).fill(NEW_IMAGE_NAME));
  });

  it("keep every replica ready during a surge", async () => {
    const args = { replicas: 4, updatePolicy: { maxUnavailable: 0, maxSurge: "30%" } };
    const fixture = await createDeployedInProcessFixture(args);
    const { sim } = fixture;
    const getHealthyCounts = recordSamples(sim, countHealthyReplicas);
    const getRunningCounts = recordSamples(sim, (servers) => servers.filter((server) => server.up).length);
    const { output, outputs } = await runUpWithConcurrentBoots(2, fixture, { ...args, ...NEW_IMAGE });

    expect(output).to.match(/db-1 \(PASSIVE\): new server \(maxSurge\), .*ready before the old server leaves/);
    expect(output).to.include("New servers boot beside the old ones, up to 2 at a time.");
    expect(Math.min(...getHealthyCounts())).to.equal(4);
    expect(Math.max(...getRunningCounts())).to.equal(6);
    expect(fixture.downtimeOrder.at(-1)).to.equal("db-0");
    expect(sim.servers().map(({ name }) => name)).to.have.members(["db-0-1", "db-1-1", "db-2-1", "db-3-1"]);
    expect(fixture.runningImages).to.deep.equal(Array(4).fill(NEW_IMAGE_NAME));
    expect(sim.volumes()).to.have.length(4);
    expect(outputs).to.include({ isStable: true, isUpdated: true });

    await runUp(
      fixture,
      { ...args, ...NEW_IMAGE, ...LONG_READY_TIMEOUT },
      {
        expectNoChanges: true,
      },
    );
    expect(sim.writes).to.deep.equal([]);
  });

  it("leave the old servers untouched when a surge server fails, and delete it on revert", async () => {
    const args = { updatePolicy: { maxUnavailable: 0, maxSurge: 1 } };
    const fixture = await createDeployedInProcessFixture(args);
    const { sim } = fixture;
    const getServerStates = () =>
      [0, 1].map((index) => fixture.getServer(index)).map(({ id, boots, healthy }) => [id, boots, healthy]);
    const before = getServerStates();

    expect(expectFailure(await fixture.stack.up(fixture.buildProgram({ ...args, ...BAD_IMAGE }))).output).to.include(
      "db-1 did not become ready",
    );
    expect(sim.servers().filter((server) => server.up)).to.have.length(2);

    await runUp(fixture, args);
    expect(getServerStates()).to.deep.equal(before);
    expect(fixture.runningImages).to.deep.equal([OLD_IMAGE_NAME, OLD_IMAGE_NAME]);
    expect(sim.volumes()).to.have.length(2);
  });

  it("reject a reboot at maxUnavailable 0, unless minimalAction turns it into a surge", async () => {
    const updatePolicy = { maxUnavailable: 0, maxSurge: 1 };
    const fixture = await createDeployedInProcessFixture({ updatePolicy });
    const server = { ram: 2048 };
    const { output } = expectFailure(await fixture.stack.up(fixture.buildProgram({ server, updatePolicy })));
    expect(output).to.include("is 0, but db-1 has to go down for this change");
    expect(fixture.sim.writes).to.deep.equal([]);

    const getHealthyCounts = recordSamples(fixture.sim, countHealthyReplicas);
    await runUp(fixture, { server, updatePolicy: { ...updatePolicy, minimalAction: "REPLACE" } });
    expect(Math.min(...getHealthyCounts())).to.equal(2);
    expect(fixture.sim.servers().map(({ properties }) => properties.ram)).to.deep.equal([2048, 2048]);
  });

  it("reject a surge with data volumes or fixed addresses", async () => {
    const fixture = createInProcessFixture();
    const program = fixture.buildProgram({
      updatePolicy: { maxSurge: 1 },
      dataVolumes: [{ name: "disk", size: 10 }],
      nics: [{ name: "data", lan: 1, reservePublicIp: true }],
    });
    expect(expectFailure(await fixture.stack.preview(program)).output).to.include(
      "only one can hold dataVolumes and fixed addresses",
    );
  });
});

describe("minimalAction and mostDisruptiveAllowedAction", () => {
  afterEach(closeFixtures);

  const ssh = { name: "ssh", protocol: "TCP", portRangeStart: 22, portRangeEnd: 22 };
  const newRule = { nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, ssh] }] };
  const lessRam = { ...newRule, server: { ram: 2048 } };

  it("fail before the first write when a change exceeds mostDisruptiveAllowedAction, and apply it at that level", async () => {
    const fixture = await createDeployedInProcessFixture();
    const cases = [
      [newRule, "NONE", "REFRESH", []],
      [lessRam, "REFRESH", "RESTART", ["db-1", "db-0"]],
      [{ ...lessRam, ...NEW_IMAGE, replicas: 3 }, "RESTART", "REPLACE", ["db-1", "db-0"]],
    ] as const;
    for (const [change, lowerAction, requiredAction, expectedOrder] of cases) {
      const buildProgram = (maxAction: string) =>
        fixture.buildProgram({ ...change, updatePolicy: { mostDisruptiveAllowedAction: maxAction } });
      fixture.sim.clearRecord();
      const { output } = expectFailure(await fixture.stack.up(buildProgram(lowerAction)));
      expect(output).to.include("updatePolicy.mostDisruptiveAllowedAction");
      expect(output).to.include(`is ${lowerAction}, but db-1 needs ${requiredAction}`);
      expect(fixture.sim.writes).to.deep.equal([]);

      expect((await runUp(fixture, buildProgram(requiredAction))).outputs.isUpdated).to.equal(true);
      expect(fixture.downtimeOrder).to.deep.equal(expectedOrder);
    }
  });

  it("raise a live change to a reboot or a new boot volume, once", async () => {
    const fixture = await createDeployedInProcessFixture();
    const getBootVolumeIds = () => [0, 1].map((index) => fixture.getServer(index).runningVolumeId);
    const before = getBootVolumeIds();

    const restarting = { ...newRule, updatePolicy: { minimalAction: "RESTART" } };
    expect((await runUp(fixture, restarting)).output).to.include("restart (minimalAction is RESTART), one reboot");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(getBootVolumeIds()).to.deep.equal(before);
    expect(fixture.getServer(0).nics[0].rules).to.have.length(2);

    const replacing = fixture.buildProgram({
      ...newRule,
      server: { cores: 4 },
      updatePolicy: { minimalAction: "REPLACE" },
    });
    expect((await runUp(fixture, replacing)).output).to.include("new boot volume (minimalAction is REPLACE)");
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    for (const id of getBootVolumeIds()) expect(before).to.not.include(id);
    expect(fixture.getServer(0).properties.cores).to.equal(4);

    await runUp(fixture, replacing, { expectNoChanges: true });
    expect(fixture.sim.writes).to.deep.equal([]);
  });
});
