import { expect } from "chai";
import { OPEN_PORT } from "../../support/args";
import { expectEmptyPreview, expectPreviewRejected, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createInProcessFixture, type InProcessFixture } from "../../support/fixture";

function createGroups({ sim, datacenterId }: InProcessFixture, count: number): string[] {
  const path = `/datacenters/${datacenterId}/securitygroups`;
  return Array.from({ length: count }, (_, i) => sim.byHand("POST", path, { properties: { name: `g${i}` } }).id);
}

describe("the capacity of the location and the contract", () => {
  afterEach(closeFixtures);

  it("rejects a CPU family that the location lacks, and lists those that it has", async () => {
    const fixture = createInProcessFixture();
    const datacenterId = fixture.sim.createDatacenter({ location: "de/fra/2" }).id;
    const reason = "server.cpuFamily: the datacenter's location has no INTEL_XEON. Use one of AMD_EPYC, INTEL_ICELAKE.";
    await expectPreviewRejected(fixture, { datacenterId, server: { cpuFamily: "INTEL_XEON" } }, reason);
    await runUp(fixture, { datacenterId });
    const replicaOverrides = { 1: { server: { cpuFamily: "INTEL_XEON" } } };
    await expectPreviewRejected(fixture, { datacenterId, replicaOverrides }, `replicaOverrides[1].${reason}`);
  });

  it("rejects more cores than a CPU family has, and more RAM than the contract allows, in one preview", async () => {
    const fixture = createInProcessFixture({ quota: { coresPerServer: 200, ramPerServer: 8192 } });
    const output = await runRejected(fixture, { server: { cores: 100, ram: 16384 } });
    expect(output).to.include("server.cores: each CPU family allows at most 62");
    expect(output).to.include("server.ram: the contract allows at most 8192");
    await runUp(fixture, { server: { type: "VCPU", cores: 100, ram: 8192 } });
    expect(fixture.getServer(0).properties.cores).to.equal(100);
  });

  it("rejects 11 security groups on a server or a NIC", async () => {
    const fixture = createInProcessFixture();
    const securityGroupIds = createGroups(fixture, 11);
    const nics = [{ name: "data", lan: 2, firewallRules: [OPEN_PORT], securityGroupIds }];
    const reasons = ["server", "nics[0]"].map((path) => `${path}.securityGroupIds: the contract allows 10`);
    await expectPreviewRejected(fixture, { server: { securityGroupIds }, nics }, ...reasons);
  });

  it("counts a server's unmanaged security groups", async () => {
    const fixture = createInProcessFixture();
    const [unmanagedId, ...securityGroupIds] = createGroups(fixture, 11);
    await runUp(fixture);
    fixture.sim.byHand("PUT", `${fixture.getServer(1).path}/securitygroups`, { ids: [unmanagedId] });
    await expectPreviewRejected(fixture, { server: { securityGroupIds } }, "this would be 11");
  });

  it("reads neither the datacenter nor the contract in an idle preview", async () => {
    const fixture = createInProcessFixture();
    const args = { server: { cpuFamily: "INTEL_XEON", securityGroupIds: createGroups(fixture, 1) } };
    await runUp(fixture, args);
    await expectEmptyPreview(fixture, args);
    const paths = fixture.sim.reads.map(({ path }) => path);
    expect(paths).to.include(`/datacenters/${fixture.datacenterId}/servers`);
    expect(paths).to.not.include("/contracts").and.not.include(`/datacenters/${fixture.datacenterId}`);
  });

  for (const contractList of ["forbidden", "empty"] as const) {
    it(`deploys and resizes while the list of contracts is ${contractList}`, async () => {
      const fixture = createInProcessFixture({ unknowns: { contractList } });
      await runUp(fixture);
      await runUp(fixture, { server: { cores: 4 } });
      expect(fixture.sim.servers().map(({ properties }) => properties.cores)).to.deep.equal([4, 4]);
      await expectPreviewRejected(fixture, { server: { cores: 100 } }, "INTEL_SKYLAKE allows at most 62");
    });
  }
});
