import { expect } from "chai";
import { imageIds } from "../../simulator";
import {
  applyEdits,
  BOOT,
  buildSetManifest,
  convertInput,
  loadProgram,
  PASSWORD,
  SERVER,
  toBase64,
} from "../convert/support";
import { OPEN_PORT } from "../support/args";
import { getHardwareSnapshot, getSortedNames } from "../support/cloud";
import { closeFixtures, createFixture } from "../support/fixture";
import { startCluster } from "../support/kubernetes";
import { expectFailure, expectSuccess } from "../support/stack";
import { createAdoptableServer } from "../support/unmanaged";

describe("adopting from Crossplane", () => {
  afterEach(closeFixtures);

  it("adopts a converted StatefulServerSet with no reboot, then updates and destroys it", async () => {
    const cluster = await startCluster();
    const namespace = await cluster.createNamespace();
    await cluster.setConfigMap(namespace, "lease", { identity: "db-1-0" });
    const fixture = await createFixture({}, { env: { KUBECONFIG: cluster.kubeconfigFile } });
    const { sim, stack, datacenterId } = fixture;
    const lan = Number(sim.byHand("POST", `/datacenters/${datacenterId}/lans`, { properties: { name: "sync" } }).id);
    const image = sim.addImage({ name: "last-month" });
    // Replica 1 has had two new boot volumes. The data volumes have the same size, so they are matched by name.
    for (const i of [0, 1]) {
      createAdoptableServer(fixture, `db-${i}-0`, {
        zone: `ZONE_${i + 1}`,
        bootVolumeName: `boot-${i}-${2 * i}`,
        image,
        nics: [
          { name: `data-${i}-0-0`, lan, rules: [{ ...OPEN_PORT, name: `pg-${i}-0-0-0` }] },
          { name: `data-wal-${i}-1-0`, lan },
        ],
        dataVolumes: { [`tables-${i}-0`]: 10, [`logs-${i}-1`]: 10 },
      });
    }
    createAdoptableServer(fixture, "db-backup");
    sim.removeImage(image);
    const manifest = buildSetManifest(
      {
        "spec.forProvider.datacenterConfig.datacenterId": datacenterId,
        "spec.forProvider.identityConfigMap": { name: "lease", namespace, keyName: "identity" },
        "spec.forProvider.lans": [{ metadata: { name: "sync" }, spec: { public: false } }],
        "spec.forProvider.volumes": ["tables", "logs"].map((name) => ({
          metadata: { name },
          spec: { size: 10, type: "SSD Standard" },
        })),
        [`${SERVER}.nics`]: [
          { name: "data", lanReference: "sync", dhcp: true, firewallActive: true, firewallRules: [OPEN_PORT] },
          { name: "data-wal", lanReference: "sync", dhcp: true },
        ],
        [`${BOOT}.image`]: image,
        [`${BOOT}.type`]: "SSD Standard",
        [`${BOOT}.userData`]: toBase64("#cloud-config\naddress: $ip\n"),
        [`${BOOT}.substitutions`]: [
          { key: "$ip", type: "ipv4Address", unique: true, options: { cidr: "10.1.0.0/24" } },
        ],
        "status.atProvider.replicaStatuses": [
          { replicaIndex: 1, substitutionReplacement: { $ip: "10.1.0.4" } },
          { replicaIndex: 0, substitutionReplacement: { $ip: "10.1.0.3" } },
        ],
      },
      "StatefulServerSet",
    );
    stack.config = { imagePassword: { secret: PASSWORD } };
    const convertManifest = (edits = {}) =>
      convertInput([applyEdits(manifest, edits)], { adopt: true, inlineUserData: true }).program;
    const program = loadProgram(convertManifest());
    const before = getHardwareSnapshot(sim);
    const logs = sim.volumes().find(({ name }) => name === "logs-1-1");
    sim.clearRecord();

    const { output } = expectSuccess(await stack.preview(program));
    expect(sim.writes).to.deep.equal([]);
    expect(output)
      .to.include(`db-0 (PASSIVE): adopt server db-0-0 (${fixture.getServer(0).id}), no reboot`)
      .and.include(`"data-wal-1-1-0" (${fixture.getServer(1).nics[1].ips[0]}) as NIC data-wal`)
      .and.include('"logs-1-1" (10 GB) as data volume logs')
      .and.not.include("Deferred")
      .and.not.include("db-backup");

    const { outputs } = expectSuccess(await stack.up(program));
    expect(getHardwareSnapshot(sim)).to.deep.equal(before);
    expect(sim.downtime).to.deep.equal([]);
    expect(outputs.replicas.map(({ hostname }) => hostname)).to.deep.equal(["db-0-0", "db-1-2"]);
    expect(outputs.active.dataVolumes[1]).to.include({ name: "logs", id: logs.id });
    sim.clearRecord();
    expectSuccess(await stack.up(program, { expectNoChanges: true }));
    expect(sim.writes).to.deep.equal([]);

    const updatedSource = convertManifest({ [`${BOOT}.image`]: imageIds.ubuntu2404 });
    expect(expectFailure(await stack.preview(loadProgram(updatedSource))).output).to.include("Add a healthCheck");
    const getAddresses = () => sim.servers().flatMap(({ nics }) => nics.flatMap(({ ips }) => ips));
    const previousAddresses = getAddresses();
    expectSuccess(
      await stack.up(loadProgram(updatedSource.replace("adopt: true", "updatePolicy: { minReadySeconds: 0 }"))),
    );
    expect(fixture.downtimeOrder).to.deep.equal(["db-0", "db-1"]);
    expect(getAddresses()).to.deep.equal(previousAddresses);
    const { volumes, runningVolumeId, nics } = fixture.getServer(1);
    const boot = volumes.find(({ id }) => id === runningVolumeId);
    expect(boot.imageName).to.equal("ubuntu-24.04");
    expect(Buffer.from(boot.userData, "base64").toString())
      .to.include("address: 10.1.0.4")
      .and.match(/^hostname: "?db-1-3/m)
      .and.include(`nic_pcislot_data_wal: "${nics[1].pciSlot}"`);
    expect(sim.volumes().filter((volume) => volume.image === image)).to.deep.equal([]);

    expectSuccess(await stack.destroy());
    expect(getSortedNames(sim.servers())).to.deep.equal(["db-backup"]);
    expect(getSortedNames(sim.lans())).to.deep.equal(["private", "public"]);
    expect(sim.volumes().map(({ size }) => size)).to.have.members([10, 10, 10, 10, 20]);
  });
});
