import { expect } from "chai";
import { BootVolume } from "../../../index";
import { SSH_KEY } from "../../support/args";
import { closeFixtures, createFixture, type Fixture } from "../../support/fixture";
import { expectFailure, expectSuccess } from "../../support/stack";
import { waitUntil } from "../../support/wait";
import { runStatusCommand } from "../guarantees/commands";
import { buildMachineProgram, getOnlyServer, listRunningVolumeRemovals } from "./programs";

const NEW_IMAGE = { boot: { image: "ubuntu:24.04" } };

/** Kills `up` once IONOS has accepted a write, before it replies. */
async function killAtWrite({ sim, stack }: Fixture, program: any, method: string, path: RegExp) {
  const fault = sim.inject({ method, path, fault: { type: "hang", accept: true } });
  const run = await stack.startUp(program);
  await waitUntil(`${method} ${path}`, () => fault.hits > 0);
  run.kill("SIGKILL");
  await run.result;
  await stack.cancel();
}

describe("Standalone resources after a failure", () => {
  afterEach(closeFixtures);

  it("creates no duplicate after a kill at each create and in mid-swap", async () => {
    const fixture = await createFixture({ unknowns: { listedWhilePending: false, getWhilePending: "404" } });
    const { sim, stack } = fixture;
    const listPosts = (path: RegExp) => sim.writes.filter((call) => call.method === "POST" && path.test(call.path));
    const creates = [/\/servers$/, /\/nics$/, /datacenters\/[^/]+\/volumes$/];
    for (const path of creates) await killAtWrite(fixture, buildMachineProgram(fixture), "POST", path);
    expectSuccess(await stack.up(buildMachineProgram(fixture)));
    expect(creates.map((path) => listPosts(path).length)).to.deep.equal([1, 1, 1]);
    expect(getOnlyServer(fixture)).to.include({ name: "web", up: true, boots: 1 });

    await killAtWrite(fixture, buildMachineProgram(fixture, NEW_IMAGE), "PATCH", /servers\/[^/]+$/);
    const { outputs } = expectSuccess(await stack.up(buildMachineProgram(fixture, NEW_IMAGE)));
    expect(sim.volumes().map(({ id }) => id)).to.deep.equal([outputs.volumeId]);
    expect(getOnlyServer(fixture)).to.include({ runningVolumeId: outputs.volumeId, boots: 2 });

    await killAtWrite(fixture, buildMachineProgram(fixture), "PATCH", /servers\/[^/]+$/);
    await sim.idle();
    expectSuccess(await stack.up(buildMachineProgram(fixture, NEW_IMAGE)));
    expect(
      sim.volumes().map(({ id }) => id),
      "a revert deletes the unfinished one",
    ).to.deep.equal([outputs.volumeId]);
    expect(getOnlyServer(fixture).runningVolumeId).to.equal(outputs.volumeId);
    expect(listRunningVolumeRemovals(fixture)).to.deep.equal([]);
  });

  it("are named by `status` if destroy cannot reach them after a killed create", async () => {
    const fixture = await createFixture();
    await killAtWrite(fixture, buildMachineProgram(fixture), "POST", /\/servers$/);
    await fixture.sim.idle();
    expectSuccess(await fixture.stack.destroy());
    const { id, name } = getOnlyServer(fixture);
    expect((await runStatusCommand(fixture)).stdout).to.include(`${name} (${id}) is not in the state`);
  });

  it("waits for a create that timed out, and does not repeat it", async () => {
    const fixture = await createFixture({ unknowns: { listedWhilePending: false } });
    const { sim, stack } = fixture;
    const stall = sim.inject({ method: "POST", path: /\/servers$/, fault: { type: "stall" } });
    const programWithShortTimeout = buildMachineProgram(fixture, { server: { timeouts: { createSeconds: 0.1 } } });
    expect(expectFailure(await stack.up(programWithShortTimeout)).output).to.include("raise timeouts.createSeconds");
    const onOutput = (text: string) => text.includes("waiting for 1 unfinished") && stall.release();
    expectSuccess(await stack.up(buildMachineProgram(fixture), { onOutput }));
    expect(getOnlyServer(fixture).up).to.equal(true);
  });

  it("never deletes the volume that a server of the program runs from", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const { outputs } = expectSuccess(await stack.up(buildMachineProgram(fixture)));

    const removed = expectFailure(await stack.up(buildMachineProgram(fixture, { boot: false })));
    expect(removed.output).to.include("the server web runs from this volume, so it was not deleted");

    sim.inject({ method: "PATCH", path: /servers\/[^/]+$/, fault: { type: "fail", message: "injected failure" } });
    const refused = expectFailure(await stack.up(buildMachineProgram(fixture, NEW_IMAGE), { continueOnError: true }));
    expect(refused.output).to.match(/BootVolume web-boot: set the boot device: request \S+ failed: .*injected failure/);
    expect(sim.volumes().map(({ id }) => id)).to.deep.equal([outputs.volumeId]);
    expect(getOnlyServer(fixture)).to.include({ runningVolumeId: outputs.volumeId });

    const replace = [stack.urn("BootVolume", "web-boot"), stack.urn("Nic", "web-nic")];
    const replaced = expectSuccess(await stack.up(buildMachineProgram(fixture), { replace }));
    expect(replaced.outputs.volumeId).to.not.equal(outputs.volumeId);
    expect(sim.volumes().map(({ id }) => id)).to.deep.equal([getOnlyServer(fixture).runningVolumeId]);
    expect(getOnlyServer(fixture).nics.map(({ mac }) => mac)).to.deep.equal([replaced.outputs.mac]);
    expect(replaced.outputs.mac).to.not.equal(outputs.mac);

    expectSuccess(await stack.up(() => {}));
    expect([...sim.servers(), ...sim.volumes()]).to.deep.equal([]);
    expect(listRunningVolumeRemovals(fixture)).to.deep.equal([]);
  });

  it("starts the old volume again when a swap fails while the server is stopped", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const boot = { discVirtioHotPlug: false };
    const { outputs } = expectSuccess(await stack.up(buildMachineProgram(fixture, { boot })));
    sim.inject({ method: "POST", path: /servers\/[^/]+\/volumes$/, fault: { type: "fail" } });
    expectFailure(await stack.up(buildMachineProgram(fixture, { boot: { ...boot, ...NEW_IMAGE.boot } })));
    expect(getOnlyServer(fixture).runningVolumeId).to.equal(outputs.volumeId);
    expect(sim.volumes()).to.have.length(1);
  });

  it("adopts a server that is not in the state only with adopt: true, and without a reboot", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const { outputs } = expectSuccess(await stack.up(buildMachineProgram(fixture)));
    const state = await stack.state();
    await stack.importState({ ...state, deployment: { ...state.deployment, resources: [] } });
    sim.clearRecord();
    expect(expectFailure(await stack.up(buildMachineProgram(fixture))).output).to.include("set adopt: true");
    const server = { adopt: true };
    expect(expectSuccess(await stack.up(buildMachineProgram(fixture, { server }))).outputs).to.deep.equal(outputs);
    expect(sim.writes).to.deep.equal([]);

    expectSuccess(await stack.up(buildMachineProgram(fixture, { server, ...NEW_IMAGE })));
    expect(fixture.runningImages[0]).to.match(/24\.04/);
  });

  it("refuses in preview a smaller volume, and a second boot volume for one server", async () => {
    const fixture = await createFixture();
    const { sim, stack, datacenterId } = fixture;
    const { outputs } = expectSuccess(await stack.up(buildMachineProgram(fixture)));
    sim.clearRecord();
    const shrunk = expectFailure(await stack.preview(buildMachineProgram(fixture, { boot: { size: 15 } })));
    expect(shrunk.output).to.include("size: IONOS cannot shrink a volume");
    const programWithTwoVolumes = () => {
      buildMachineProgram(fixture)();
      new BootVolume("second", {
        datacenterId,
        serverId: outputs.serverId,
        image: "ubuntu:22.04",
        size: 20,
        sshKeys: [SSH_KEY],
      });
    };
    expect(expectFailure(await stack.preview(programWithTwoVolumes)).output).to.include("names this server too");
    expect(sim.writes).to.deep.equal([]);
  });
});
