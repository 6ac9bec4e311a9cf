import { expect } from "chai";
import { Nic, ServerSet } from "../../index";
import { buildSetArgs } from "../support/args";
import { closeFixtures, createFixture } from "../support/fixture";
import { expectSuccess } from "../support/stack";
import { buildMachineProgram, getOnlyServer } from "./standalone/programs";

describe("the API call count", () => {
  afterEach(closeFixtures);

  it("is 5 writes per new replica and 2 for the writer token, and at most 8 reads for a preview or a no-op up, and 16 for a refresh", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const program = fixture.buildProgram({ replicas: 12 });
    expectSuccess(await stack.up(program));
    expect(sim.writes).to.have.length.at.most(5 * 12 + 2);

    // In a refresh, the children share one read of the set, and Rollout has another.
    for (const [command, maxReadCount] of [
      [() => stack.preview(program), 8],
      [() => stack.up(program), 8],
      [() => stack.refresh(), 16],
    ] as const) {
      sim.clearRecord();
      expectSuccess(await command());
      expect(sim.reads.length, `${command}`).to.be.within(1, maxReadCount);
      expect(sim.writes).to.deep.equal([]);
    }
  });

  it("has one read of each list for all standalone resources, which still find a LAN created during the run", async () => {
    const fixture = await createFixture();
    const { sim, stack, datacenterId } = fixture;
    expectSuccess(await stack.up(buildMachineProgram(fixture)));
    sim.clearRecord();
    expectSuccess(await stack.preview(buildMachineProgram(fixture), { expectNoChanges: true }));
    const urls = sim.reads.map(({ path }) => path);
    expect(urls).to.deep.equal([...new Set(urls)]);

    expectSuccess(
      await stack.up(() => {
        const { serverId, mac } = buildMachineProgram(fixture)() as any;
        const lan = mac.apply(() =>
          Number(sim.byHand("POST", `/datacenters/${datacenterId}/lans`, { properties: {} }).id),
        );
        new Nic("late", { datacenterId, serverId, lan });
      }),
    );
    expect(getOnlyServer(fixture).nics.map(({ lan }) => lan)).to.have.members([1, 3]);
  });

  it("includes no unfiltered list of servers or volumes", async () => {
    const { sim, stack, datacenterId } = await createFixture();
    expectSuccess(await stack.up(() => void new ServerSet("db", buildSetArgs(datacenterId))));
    const lists = sim.reads.filter(({ path }) => /\/(servers|volumes)$/.test(path));
    expect(lists).not.to.be.empty;
    expect(lists.filter(({ query }) => !query["filter.name"])).to.deep.equal([]);
  });
});
