import { expect } from "chai";
import { DATA_VOLUME } from "../../support/args";
import { expectNoOpUp, runFailingUp, runPreviewAndUp, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture } from "../../support/fixture";
import { deployStandaloneStack } from "../standalone/stack";

const BACKUP_UNIT_ID = "00000000-0000-4000-8000-000000000901";
const FLAGS = { exposeSerial: true, requireLegacyBios: false };
const WITH_FLAGS = { bootVolume: FLAGS, dataVolumes: [{ ...DATA_VOLUME.dataVolumes[0], exposeSerial: true }] };

describe("exposeSerial, requireLegacyBios and backupunitId", () => {
  afterEach(closeFixtures);

  it("sends them in the create, and leaves the flags when the program omits them later", async () => {
    const fixture = createInProcessFixture();
    const bootVolume = { backupunitId: BACKUP_UNIT_ID };
    await runUp(fixture, { ...WITH_FLAGS, bootVolume: { ...FLAGS, ...bootVolume } });
    const { volumes, bootVolumeId, boots } = fixture.getServer(0);
    expect(volumes.find(({ id }) => id === bootVolumeId)).to.include({ ...FLAGS, ...bootVolume });
    expect([boots, ...volumes.map(({ exposeSerial }) => exposeSerial)]).to.deep.equal([1, true, true]);
    await runUp(fixture, { ...DATA_VOLUME, bootVolume });
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("changes the flags of existing volumes with one reboot for each replica", async () => {
    const fixture = createInProcessFixture();
    await runUp(fixture, DATA_VOLUME);
    expect(JSON.stringify(fixture.sim.writes)).to.not.match(/exposeSerial|requireLegacyBios|backupunitId|"mac"/);
    const ids = fixture.sim.volumes().map(({ id }) => id);
    await runPreviewAndUp(fixture, WITH_FLAGS);
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(fixture.sim.volumes().flatMap(({ id, exposeSerial }) => (exposeSerial ? id : []))).to.deep.equal(ids);
    await expectNoOpUp(fixture, WITH_FLAGS);
  });

  it("restores the flags of a replica that does not become ready with them", async () => {
    const fixture = createInProcessFixture();
    await runUp(fixture, DATA_VOLUME);
    fixture.sim.guests.healthy = () => fixture.sim.volumes().every(({ requireLegacyBios }) => requireLegacyBios);
    expect((await runFailingUp(fixture, WITH_FLAGS)).output).to.match(/rolled back .* and is ready/);
    for (const volume of fixture.sim.volumes())
      expect(volume).to.include({ exposeSerial: false, requireLegacyBios: true });
    expect(fixture.downtimeOrder).to.not.include("db-0");
  });

  it("gives each replica a new boot volume for a backup unit, and rejects one for a private image", async () => {
    const fixture = createInProcessFixture();
    await runUp(fixture);
    const bootVolume = { backupunitId: BACKUP_UNIT_ID };
    expect((await runPreviewAndUp(fixture, { bootVolume })).output).to.match(/new boot volume \(.*backup unit\)/);
    expect(fixture.sim.volumes().map(({ backupunitId }) => backupunitId)).to.deep.equal(Array(2).fill(BACKUP_UNIT_ID));
    await expectNoOpUp(fixture, { bootVolume });
    const image = fixture.sim.addImage({ name: "golden", public: false });
    const output = await runRejected(fixture, { bootVolume: { ...bootVolume, image, sshKeys: undefined } });
    expect(output).to.include("bootVolume.backupunitId: IONOS sets this on public images only");
  });

  it("changes a standalone volume's flags in place, and replaces it for a backup unit", async () => {
    const stack = await deployStandaloneStack();
    const { id } = stack.server.volumes[0];
    expect((await stack.up({ BootVolume: FLAGS })).output).to.include("one reboot");
    expect(stack.server.volumes[0]).to.include({ id, ...FLAGS });
    const BootVolume = { ...FLAGS, backupunitId: BACKUP_UNIT_ID };
    await stack.up({ BootVolume });
    expect(stack.server.volumes[0]).to.include(BootVolume).and.not.include({ id });
    expect(await stack.up({ BootVolume })).to.include({ ok: true, writeCount: 0 });
  });
});
