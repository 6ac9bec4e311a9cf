import { expect } from "chai";
import { sleep } from "../../provider/wait";
import { NEW_IMAGE, NEW_IMAGE_NAME, SWAPPED_ZONES } from "../support/args";
import { expectEmptyPreview, runUp } from "../support/commands";
import { runOnFakeClock } from "../support/fake-clock";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { InProcessStack } from "../support/in-process-stack";

const ARGS = {
  replicas: 1,
  dataVolumes: [{ name: "pgdata", size: 10, snapshotPolicy: { beforeUpdate: true, retainCount: 1 } }],
};
const DAY_SECONDS = 86_400;

const UPDATES: Record<string, { change: object; prepare?: (fixture: InProcessFixture) => unknown }> = {
  "a new boot volume": { change: NEW_IMAGE },
  "a new server": { change: { ...NEW_IMAGE, ...SWAPPED_ZONES } },
  "a deleted server": {
    change: NEW_IMAGE,
    prepare: (fixture) => fixture.sim.byHand("DELETE", fixture.getServer(0).path),
  },
};

describe("snapshotPolicy after a kill at each write", () => {
  afterEach(closeFixtures);

  for (const [subject, { change, prepare }] of Object.entries(UPDATES)) {
    /** Returns false if the run has fewer writes than `atWrite`. */
    async function killAndResume(atWrite: number): Promise<boolean> {
      const fixture = createInProcessFixture({ unknowns: { snapshotBusySeconds: 120 } });
      const { sim } = fixture;
      const args = { ...ARGS, ...change };
      await runUp(fixture, ARGS);
      prepare?.(fixture);
      sim.timeScale = 1;
      const snapshotTimes: number[] = [];
      const snapshotAges: number[] = [];
      sim.on("event", (event) => {
        if (event.type === "snapshotCompleted") snapshotTimes.push(event.time);
        if (event.type === "serverBooted" && sim.guests.get(event.serverId)?.imageName === NEW_IMAGE_NAME)
          snapshotAges.push(event.time - Math.max(...snapshotTimes));
      });
      let writeCount = 0;
      const killedStack = fixture.stack;
      sim.on("call", ({ method }) => method !== "GET" && ++writeCount === atWrite && killedStack.dispose());
      if ((await killedStack.up(fixture.buildProgram(args))).ok) return false;
      await runOnFakeClock(sleep(DAY_SECONDS * 1000));

      Object.assign(fixture, { stack: Object.assign(new InProcessStack(sim), { state: killedStack.state }) });
      await runUp(fixture, args);
      expect(snapshotAges[0], `the snapshot's age at the first boot, after write ${atWrite}`).to.be.below(3600);
      expect(sim.snapshots().map(({ complete }) => complete)).to.eql([true]);
      await expectEmptyPreview(fixture, args);
      await closeFixtures();
      return true;
    }

    it(`has a recent snapshot at the first boot, in an update with ${subject}`, async () => {
      let killCount = 0;
      while (await killAndResume(killCount + 1)) killCount++;
      expect(killCount).to.be.above(8);
    });
  }
});
