import { expect } from "chai";
import { NEW_IMAGE_NAME, OLD_IMAGE_NAME } from "../../support/args";
import { closeFixtures } from "../../support/fixture";
import { expectFailure, expectSuccess } from "../../support/stack";
import { deployStandaloneStack, type StandaloneStack } from "./stack";

const NEW_IMAGE = { BootVolume: { image: "ubuntu:24.04" } };
const FORMATTING_USER_DATA = "#cloud-config\nfs_setup: [{ device: /dev/vdb, filesystem: ext4, partition: none }]\n";

function expectSingleBootVolume({ sim, server, state }: StandaloneStack, imageName: string, message?: string) {
  const volumes = sim.volumes().map((volume) => [volume.id, volume.imageName]);
  expect(volumes, message).to.deep.equal([[state.BootVolume.id, imageName]]);
  expect(server.runningVolumeId, message).to.equal(state.BootVolume.id);
  // A killed command's writer token stays until the next write.
  const { serversetwriter, ...labels } = server.labels;
  expect(labels, message).to.have.all.keys("serverset");
}

describe("A standalone BootVolume", () => {
  afterEach(closeFixtures);

  for (const bootVolumeSwitch of ["reboots", "nextBoot"] as const) {
    it(`is swapped in one stop, and the private address is restored (a switch ${bootVolumeSwitch})`, async () => {
      const unknowns = { bootVolumeSwitch, privateAddressAtStop: "lost", vmStateLagSeconds: 3 } as const;
      const stack = await deployStandaloneStack({}, { unknowns });
      const { ips } = stack.server.nics[0];
      expectSuccess(await stack.up(NEW_IMAGE));
      expect(stack.sim.downtime.map(({ cause }) => cause)).to.deep.equal(["stop"]);
      expectSingleBootVolume(stack, NEW_IMAGE_NAME);
      expect(stack.server.nics[0].ips).to.deep.equal(ips);
    });
  }

  it("names in preview the unreserved public address that its swap releases", async () => {
    const stack = await deployStandaloneStack({ Nic: { lan: 1 } });
    const { output } = expectSuccess(await stack.up({ Nic: { lan: 1 }, ...NEW_IMAGE }, { preview: true }));
    expect(output).to.include("one reboot").and.include(`unreserved public address ${stack.server.nics[0].ips[0]}`);
    expect(stack.sim.writes).to.deep.equal([]);
  });

  for (const [title, program, imageName] of [
    ["finishes", NEW_IMAGE, NEW_IMAGE_NAME],
    ["reverts", {}, OLD_IMAGE_NAME],
  ] as const) {
    it(`${title} a swap that was killed at any write`, async () => {
      const options = { unknowns: { privateAddressAtStop: "lost", labelList: "empty" } } as const;
      const { writeCount } = await (await deployStandaloneStack({}, options)).up(NEW_IMAGE);
      // The writes that commit the new volume and delete its token come before Pulumi's record of it.
      const commitIndex = writeCount - 4;
      for (let killAtWrite = 1; killAtWrite <= writeCount; killAtWrite++) {
        const stack = await deployStandaloneStack({}, options);
        const { ips } = stack.server.nics[0];
        expectFailure(await stack.up(NEW_IMAGE, { killAtWrite }));
        expectSuccess(await stack.up(program));
        expect(stack.server.nics[0].ips, `write ${killAtWrite}`).to.deep.equal(ips);
        expect(stack.server.runningVolumeId).to.equal(stack.state.BootVolume.id);
        if (![commitIndex, commitIndex + 1].includes(killAtWrite))
          expectSingleBootVolume(stack, imageName, `write ${killAtWrite}`);
      }
    });
  }

  for (const [step, method, path] of [
    ["attach", "POST", /servers\/[^/]+\/volumes$/],
    ["boot device", "PATCH", /servers\/[^/]+$/],
    ["start", "POST", /start$/],
  ] as const) {
    it(`is rolled back if the ${step} request fails`, async () => {
      const stack = await deployStandaloneStack({}, { unknowns: { privateAddressAtStop: "lost" } });
      const { ips } = stack.server.nics[0];
      stack.sim.inject({ method, path, fault: { type: "fail" } });
      expect(expectFailure(await stack.up(NEW_IMAGE)).output).to.include("rolling back");
      expectSingleBootVolume(stack, OLD_IMAGE_NAME);
      expect(stack.server.nics[0].ips).to.deep.equal(ips);
    });
  }

  it("is not deleted when an operator has booted the server from it after the swap", async () => {
    const stack = await deployStandaloneStack();
    const { sim } = stack;
    const { path, bootVolumeId: oldId } = stack.server;
    const unsubscribe = sim.on("call", (call) => {
      if (call.method !== "DELETE" || !call.path.endsWith("serversetwriter")) return;
      unsubscribe();
      const newId = stack.server.bootVolumeId;
      sim.byHand("POST", `${path}/stop`);
      sim.byHand("DELETE", `${path}/volumes/${newId}`);
      sim.byHand("POST", `${path}/volumes`, { id: oldId });
      sim.byHand("PATCH", path, { bootVolume: { id: oldId } });
      sim.byHand("POST", `${path}/start`);
    });
    expect(expectFailure(await stack.up(NEW_IMAGE)).output).to.include("runs from this volume, so it was not deleted");
    expect(stack.server.runningVolumeId).to.equal(oldId);
  });

  it("is not deleted when the server has stopped after the swap, until the next up has started it", async () => {
    const stack = await deployStandaloneStack();
    const { sim } = stack;
    const unsubscribe = sim.on("call", ({ method, path }) => {
      if (method !== "DELETE" || !path.endsWith("serversetwriter")) return;
      unsubscribe();
      sim.byHand("POST", `${stack.server.path}/stop`);
    });
    expect(expectFailure(await stack.up(NEW_IMAGE)).output).to.include("the old one was not deleted");
    expect(sim.volumes()).to.have.length(2);
    expectSuccess(await stack.up(NEW_IMAGE));
    expectSingleBootVolume(stack, NEW_IMAGE_NAME);
  });

  it("refuses user data that would reformat the server's other volumes, unless the program allows it", async () => {
    const stack = await deployStandaloneStack({ BootVolume: { userData: FORMATTING_USER_DATA } });
    const properties = { name: "pgdata", size: 10, type: "HDD", licenceType: "OTHER" };
    stack.sim.byHand("POST", `${stack.server.path}/volumes`, { properties });
    expectSuccess(await stack.up({ BootVolume: { userData: FORMATTING_USER_DATA } }));

    const BootVolume = { ...NEW_IMAGE.BootVolume, userData: FORMATTING_USER_DATA };
    const { output } = expectFailure(await stack.up({ BootVolume }, { preview: true }));
    expect(output).to.include("pgdata").and.include("allowDataVolumeFormat");
    expect(stack.sim.writes).to.deep.equal([]);

    expectSuccess(await stack.up({ BootVolume: { ...BootVolume, allowDataVolumeFormat: true } }));
    expect(stack.server.volumes.map(({ name }) => name)).to.have.members(["pgdata", "web-boot"]);
  });

  it("takes the alias's current image for a new volume once IONOS has deleted the pinned one", async () => {
    const stack = await deployStandaloneStack();
    const imageId = stack.sim.replaceImage(stack.sim.volumes()[0].image);
    expect(expectSuccess(await stack.up()).output).to.not.include("new");
    expect(expectSuccess(await stack.up({ BootVolume: { type: "HDD" } })).output).to.include("IONOS has deleted");
    expect(stack.sim.volumes().map(({ image }) => image)).to.deep.equal([imageId]);
  });

  for (const ssdZoneRefusal of ["422", "FAILED"] as const) {
    it(`leaves its zone to IONOS if the server's zone has no SSD (${ssdZoneRefusal})`, async () => {
      const unknowns = { ssdZones: ["ZONE_1"], ssdZoneRefusal };
      const stack = await deployStandaloneStack({ Server: { availabilityZone: "ZONE_2" } }, { unknowns });
      expectSingleBootVolume(stack, OLD_IMAGE_NAME);
    });
  }
});
