import { expect } from "chai";
import { buildWorkloadArgs, createWorkload, isInCloud, NEW_IMAGE } from "../../bench/workload";
import { defaultDurations, queueModes, type SimulatorOptions } from "../../simulator";
import { runDestroy, runUp } from "../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";

describe("API calls while requests take their full time", () => {
  afterEach(closeFixtures);

  async function applyWorkload(fixture: InProcessFixture, workload: ReturnType<typeof createWorkload>): Promise<void> {
    const declaration = { setName: "web", args: buildWorkloadArgs(workload, fixture) };
    await runUp(
      fixture,
      Object.assign(() => {}, { declaration }),
    );
    expect(isInCloud(fixture.sim, workload)).to.equal(true);
  }

  async function createSet(replicas: number, options?: SimulatorOptions): Promise<InProcessFixture> {
    const fixture = createInProcessFixture({ timeScale: 1, guests: {}, ...options });
    await applyWorkload(fixture, createWorkload(replicas));
    return fixture;
  }

  async function updateImage(fixture: InProcessFixture, replicas: number, ram = 4096): Promise<void> {
    await applyWorkload(fixture, { ...createWorkload(replicas), ...NEW_IMAGE, ram });
  }

  const countPolls = ({ sim }: InProcessFixture) => sim.reads.filter(({ path }) => path.startsWith("/requests")).length;

  it("creates 10 replicas with at most 100 reads and 5 writes for each, plus 12 and 2 for the writer token", async () => {
    const { sim } = await createSet(10);
    const tokenReadCount = sim.reads.filter(({ path }) => path.includes("/labels/serversetwriter")).length;
    expect(sim.reads.length - tokenReadCount).to.be.at.most(100);
    expect(tokenReadCount).to.be.at.most(12);
    expect(sim.writes).to.have.length.at.most(52);
  });

  it("polls no more often for 100 new replicas than for 2", async () => {
    expect(countPolls(await createSet(100))).to.be.at.most(countPolls(await createSet(2)));
  });

  it("gives 10 replicas a new image with at most 500 reads", async () => {
    const fixture = await createSet(10);
    await updateImage(fixture, 10);
    expect(fixture.sim.reads).to.have.length.at.most(500);
  });

  for (const durations of [defaultDurations, { attach: 11.7, other: 4.3, reboot: 33.1 }]) {
    it(`adds under 2 s to the five requests of each swap when an attach takes ${durations.attach} s`, async () => {
      const fixture = await createSet(4, { durations });
      await updateImage(fixture, 4);
      const requestSeconds = 2 * durations.other + 2 * durations.attach + durations.reboot;
      const addedSeconds = fixture.sim.downtime.map(({ from, to = Infinity }) => to - from - requestSeconds);
      expect(addedSeconds).to.have.length(4);
      expect(Math.max(...addedSeconds)).to.be.below(2);
    });
  }

  for (const queue of queueModes) {
    it(`reboots each replica once for a new image and less RAM in a ${queue} queue`, async () => {
      const fixture = await createSet(2, { queue });
      await updateImage(fixture, 2, 2048);
      expect(fixture.sim.downtime.map(({ name }) => name)).to.deep.equal(["web-1-0", "web-0-0"]);
    });
  }

  it("causes no 429 while it creates and destroys more replicas than the burst allows", async () => {
    const fixture = await createSet(60, { rateLimit: true, latencyMs: 30 });
    const statuses = fixture.sim.calls.map(({ status }) => status);
    await runDestroy(fixture);
    expect(fixture.sim.servers()).to.have.length(0);
    expect([...statuses, ...fixture.sim.calls.map(({ status }) => status)]).not.to.include(429);
  });
});
