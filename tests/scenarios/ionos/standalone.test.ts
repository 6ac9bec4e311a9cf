import { expect } from "chai";
import { imageIds, templateIds } from "../../../simulator";
import { UNKNOWN } from "../../../spec/unknown";
import { closeFixtures } from "../../support/fixture";
import {
  createStandaloneStack,
  deployStandaloneStack,
  type Overrides,
  type StandaloneStack,
} from "../standalone/stack";

const CUBE = { type: "CUBE", templateUuid: templateIds.basicS, cores: undefined, ram: undefined };

async function expectRejected(stack: StandaloneStack, overrides: Overrides, reason: string): Promise<void> {
  const { ok, output } = await stack.up(overrides, { preview: true });
  expect(ok, output).to.equal(false);
  expect(output).to.include(reason);
}

describe("standalone resources and what IONOS provides", () => {
  afterEach(closeFixtures);

  it("rejects in preview what the location or the contract lacks, for new and existing resources", async () => {
    for (const createStack of [createStandaloneStack, deployStandaloneStack]) {
      const stack = await createStack();
      const securityGroupIds = Array.from({ length: 11 }, () => crypto.randomUUID());
      await expectRejected(stack, { Server: { cpuFamily: "AMD_OPTERON" } }, "location has no AMD_OPTERON");
      await expectRejected(stack, { Server: { cores: 100 } }, "cores: each CPU family allows at most 62");
      await expectRejected(stack, { Server: { securityGroupIds } }, "allows 10 security groups");
      await expectRejected(stack, { Nic: { securityGroupIds } }, "allows 10 security groups");
      await expectRejected(stack, { Server: { ...CUBE, templateUuid: stack.datacenterId } }, "no such template");
      await closeFixtures();
    }
  });

  it("does not read the contract in an idle preview, and deploys without it", async () => {
    const stack = await deployStandaloneStack({}, { unknowns: { contractList: "forbidden" } });
    expect(await stack.up({}, { preview: true })).to.include({ ok: true });
    expect(stack.sim.reads.map(({ path }) => path)).to.not.include("/contracts");
  });

  it("requires cores and size, unless they are not known yet", async () => {
    const stack = createStandaloneStack();
    await expectRejected(stack, { Server: { cores: undefined } }, "cores: is required");
    await expectRejected(stack, { BootVolume: { size: undefined } }, "size: is required");
    const overrides = { Server: { cores: UNKNOWN }, BootVolume: { size: UNKNOWN } };
    expect(await stack.up(overrides, { preview: true })).to.include({ ok: true });
  });

  it("keeps a volume whose image was deleted, and gives its replacement the alias's current image", async () => {
    const stack = await deployStandaloneStack();
    const newId = stack.sim.replaceImage(imageIds.ubuntu2204);
    expect(await stack.up()).to.include({ ok: true, writeCount: 0 });
    const overrides = { BootVolume: { userData: "#!/bin/sh\n" } };
    expect((await stack.up(overrides)).output).to.include("IONOS has deleted ubuntu-22.04");
    expect(stack.server.volumes.map(({ image }) => image)).to.deep.equal([newId]);
    expect(await stack.up(overrides)).to.include({ ok: true, writeCount: 0 });
  });

  it("warns of user data on a snapshot", async () => {
    const stack = createStandaloneStack();
    const BootVolume = {
      image: stack.sim.addSnapshot({ name: "golden" }),
      sshKeys: undefined,
      userData: "#!/bin/sh\n",
    };
    expect((await stack.up({ BootVolume }, { preview: true })).output).to.include("may refuse or ignore it");
  });

  it("boots a Cube from a BootVolume, and swaps that while the Cube is suspended", async () => {
    const stack = await deployStandaloneStack({ Server: CUBE });
    const { id, volumes } = stack.server;
    const das = volumes.find(({ type }) => type === "DAS");
    const overrides = { Server: CUBE, BootVolume: { image: "ubuntu:24.04" } };
    expect(await stack.up({ Server: CUBE })).to.include({ ok: true, writeCount: 0 });
    expect(await stack.up(overrides)).to.include({ ok: true });
    const powerCalls = stack.sim.writes.flatMap(({ path }) => path.match(/\/(start|stop|suspend|resume)$/)?.[1] ?? []);
    expect(powerCalls).to.deep.equal(["suspend", "resume"]);
    expect(stack.server).to.include({ id, up: true });
    expect(stack.server.volumes.map((volume) => volume.imageName ?? volume.id)).to.have.members([
      das?.id,
      "ubuntu-24.04",
    ]);

    const { bootVolumeId } = stack.server;
    const resized = { ...overrides, Server: { ...CUBE, templateUuid: templateIds.basicM } };
    expect((await stack.up(resized)).output).to.include("its DAS volume is deleted with its data");
    expect(stack.server).to.include({ runningVolumeId: bootVolumeId }).and.nested.include({ "properties.cores": 4 });
    expect(await stack.destroy()).to.include({ ok: true });
    expect([...stack.sim.servers(), ...stack.sim.volumes()]).to.deep.equal([]);
  });

  it("rejects a BootVolume of type DAS, with the alternatives", async () => {
    const overrides = { Server: CUBE, BootVolume: { type: "DAS", size: undefined } };
    await expectRejected(createStandaloneStack(), overrides, "use a ServerSet with one replica");
  });
});
