import { expect } from "chai";
import { Engine, type State } from "../../cli/conformance/in-process-engine";
import { createProviders } from "../../provider/resources";
import { buildSetArgs } from "../support/args";
import { runOnFakeClock } from "../support/fake-clock";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../support/fixture";
import { createInProcessRuntime } from "../support/in-process-runtime";

describe("the lists that the sets of one command share", () => {
  let fixture: InProcessFixture;
  let states: Map<string, State>;
  beforeEach(() => {
    fixture = createInProcessFixture();
    states = new Map();
  });
  afterEach(closeFixtures);

  /** Starts a provider process. The result runs one set in it, and returns that set's engine. */
  function startCommand() {
    const provider = { env: fixture.sim.env, log() {}, signal: new AbortController().signal, isAlive: () => true };
    const providers = createProviders(createInProcessRuntime(fixture.sim, provider));
    fixture.sim.clearRecord();
    return async (setName: string, overrides = {}, flags = {}) => {
      const engine = new Engine(providers, states.get(setName) ?? new Map(), (state) => states.set(setName, state));
      await runOnFakeClock(engine.up(buildSetArgs(fixture.datacenterId, overrides) as any, { setName, ...flags }));
      return engine;
    };
  }

  async function createSets(names: string[], overrides = {}) {
    const up = startCommand();
    for (const name of names) await up(name, overrides);
  }

  const getServerPath = (setName: string) =>
    `/datacenters/${fixture.datacenterId}/servers/${fixture.getServer(0, setName).id}`;

  it("let 20 idle sets make at most 30 reads", async () => {
    const names = Array.from({ length: 20 }, (_, i) => `app${i}`);
    await createSets(names, { replicas: 1 });
    const up = startCommand();
    for (const name of names) expect((await up(name, { replicas: 1 })).changedKeys).to.deep.equal([]);
    expect(fixture.sim.writes).to.deep.equal([]);
    expect(fixture.sim.reads.length).to.be.at.most(30);
  });

  it("let a refresh make 9 reads", async () => {
    await fixture.stack.up(fixture.buildProgram());
    fixture.sim.clearRecord();
    expect((await fixture.stack.refresh()).ok).to.equal(true);
    expect(fixture.sim.reads).to.have.length(9);
  });

  it("plan no write for drift that has been reverted since they were read", async () => {
    await createSets(["a", "b", "c"]);
    const { ram } = fixture.getServer(0, "c").properties;
    fixture.sim.byHand("PATCH", getServerPath("c"), { ram: ram * 2 });
    const up = startCommand();
    await up("a");
    await up("b");
    fixture.sim.byHand("PATCH", getServerPath("c"), { ram });
    expect((await up("c", {}, { preview: true })).report?.steps).to.deep.equal([]);
  });

  it("are not used for a set that another command has written to since", async () => {
    await createSets(["a", "b", "c"]);
    const { cores } = fixture.getServer(0, "c").properties;
    const stateBefore = states.get("c") as State;
    const up = startCommand();
    await up("a");
    await up("b");
    await startCommand()("c", { server: { cores: cores + 1 } });
    states.set("c", stateBefore);
    expect((await up("c", {}, { preview: true })).report?.steps).to.have.length(2);
  });

  it("are read again before a --replace writes", async () => {
    await createSets(["a", "b", "c"]);
    const up = startCommand();
    await up("a");
    await up("b");
    fixture.sim.clearRecord();
    await up("c", {}, { replace: "1/boot" });
    const firstPost = fixture.sim.calls.findIndex(({ method, path }) => method === "POST" && path.endsWith("/volumes"));
    const earlierReads = fixture.sim.calls.slice(0, firstPost).filter(({ method }) => method === "GET");
    expect(earlierReads.map(({ path }) => path)).to.include(`/datacenters/${fixture.datacenterId}/servers`);
  });

  it("do not include all servers of a large datacenter", async () => {
    await createSets(["a", "b", "c"]);
    const volume = { properties: { size: 1, type: "HDD", licenceType: "LINUX" } };
    for (let i = 0; i < 200; i++) fixture.sim.byHand("POST", `/datacenters/${fixture.datacenterId}/volumes`, volume);
    const up = startCommand();
    for (const name of ["a", "b", "c"]) await up(name);
    const serverReads = fixture.sim.reads.filter(({ path }) => path.endsWith("/servers"));
    expect(serverReads.map(({ query }) => query["filter.name"])).to.deep.equal(["a-", "b-", "c-"]);
  });
});
