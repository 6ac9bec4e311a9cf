import { expect } from "chai";
import { DatacenterClient } from "../../../provider/clients/ionos/datacenter";
import { createProviders } from "../../../provider/resources";
import { listOrphans } from "../../../provider/resources/standalone/orphans";
import { unknownValues } from "../../../simulator";
import { runOnFakeClock } from "../../support/fake-clock";
import { closeFixtures } from "../../support/fixture";
import { createInProcessRuntime } from "../../support/in-process-runtime";
import { expectFailure, expectSuccess } from "../../support/stack";
import { createStandaloneStack, deployStandaloneStack, type StandaloneStack } from "./stack";

const NEW_IMAGE = { BootVolume: { image: "ubuntu:24.04" } };

function expectNothingLeft({ sim, datacenterId }: StandaloneStack, message?: string) {
  const labels = sim.byHand<any>("GET", `/datacenters/${datacenterId}/labels`).items;
  expect([...sim.servers(), ...sim.volumes(), ...labels], message).to.deep.equal([]);
}

/** Returns the 1-based index of the first such write of a create. */
async function findWriteIndex(method: string, path: RegExp): Promise<number> {
  const stack = createStandaloneStack();
  await stack.up();
  return stack.sim.writes.findIndex((call) => call.method === method && path.test(call.path)) + 1;
}

describe("Standalone resources", () => {
  afterEach(closeFixtures);

  it("are created, swapped and destroyed under each value of each simulator unknown", async () => {
    for (const [name, [, ...values]] of Object.entries(unknownValues)) {
      for (const value of values) {
        const stack = await deployStandaloneStack({}, { unknowns: { [name]: value } });
        expectSuccess(await stack.up(NEW_IMAGE));
        expect(stack.server, name).to.include({ runningVolumeId: stack.state.BootVolume.id });
        expect(stack.server.nics, name).to.have.length(1);
        expect(expectSuccess(await stack.up(NEW_IMAGE)), name).to.include({ writeCount: 0 });
        expectSuccess(await stack.destroy());
        expectNothingLeft(stack, name);
      }
    }
  });

  for (const unknowns of [
    { labelList: "empty", listLagSeconds: 15, listedWhilePending: false },
    { labelList: "lagging", requestList: "lagging", nicMissingSeconds: 20 },
    { requestList: "forbidden", listLagSeconds: 15 },
  ] as const) {
    it(`have no duplicate after a kill at any write, with ${JSON.stringify(unknowns)}`, async () => {
      const reference = createStandaloneStack({ unknowns });
      const { writeCount } = await reference.up();
      // After the last two writes, the boot volume is committed but not in the state.
      for (let killAtWrite = 1; killAtWrite <= writeCount - 2; killAtWrite++) {
        const stack = createStandaloneStack({ unknowns });
        expectFailure(await stack.up({}, { killAtWrite }));
        const { method, path } = stack.sim.writes.at(-1);
        const isServerCommitted = method === "DELETE" && !stack.state.Server;
        expectSuccess(await stack.up({ Server: { adopt: isServerCommitted } }));
        const creates = stack.sim.writes.filter(
          (call) => call.method === "POST" && /(servers|nics|datacenters\/[^/]+\/volumes)$/.test(call.path),
        );
        // If neither list shows a pending create, a second one is sent, and the duplicate is deleted.
        if (unknowns.requestList !== "forbidden") expect(creates, `${method} ${path}`).to.have.length(3);
        expect([stack.sim.volumes().length, stack.server.nics.length], `${method} ${path}`).to.deep.equal([1, 1]);
        expect(stack.server).to.include({ up: true, name: "web" });
        expectSuccess(await stack.destroy());
        expectNothingLeft(stack, `${method} ${path}`);
      }
    });
  }

  it("stay managed after a rename and a deleted label", async () => {
    const stack = await deployStandaloneStack({}, { unknowns: { labelList: "empty" } });
    const { sim, server } = stack;
    for (const { path } of [server, server.volumes[0]]) sim.byHand("DELETE", `${path}/labels/serverset`);
    for (const { path } of [server, server.volumes[0], server.nics[0]]) sim.byHand("PATCH", path, { name: "renamed" });
    expectSuccess(await stack.up());
    expect(sim.downtime).to.deep.equal([]);
    expect([stack.server, ...sim.volumes()].map(({ name, labels }) => [name, Object.keys(labels)])).to.deep.equal([
      ["web", ["serverset"]],
      ["web-boot", ["serverset"]],
    ]);
    expect(stack.server.nics.map(({ id, name }) => [id, name])).to.deep.equal([
      [server.nics[0].id, server.nics[0].name],
    ]);
  });

  it("find a renamed firewall rule by id, to repair its name and to delete it", async () => {
    const stack = await deployStandaloneStack();
    const [rule] = stack.server.nics[0].rules;
    stack.sim.byHand("PATCH", rule.path, { name: "renamed" });
    expectSuccess(await stack.up());
    expect(stack.server.nics[0].rules).to.deep.equal([rule]);
    stack.sim.byHand("PATCH", rule.path, { name: "renamed" });
    expectSuccess(await stack.up({ Nic: { firewallRules: [] } }));
    expect(stack.server.nics[0].rules).to.deep.equal([]);
  });

  it("turn on a NIC's firewall for the security groups of its Server", async () => {
    const Nic = { firewallRules: [] };
    const stack = await deployStandaloneStack({ Nic });
    expect(stack.server.nics[0].firewallActive).to.equal(false);
    const { id } = stack.sim.byHand("POST", `/datacenters/${stack.datacenterId}/securitygroups`, {
      properties: { name: "g" },
    });
    const Server = { securityGroupIds: [id] };
    expectSuccess(await stack.up({ Server, Nic }));
    expect(stack.server.nics[0].firewallActive).to.equal(true);
    // As with --target, the Server is not checked.
    expectSuccess(await stack.up({ Server: { id: stack.server.id }, Nic }));
    expect(stack.server.nics[0].firewallActive).to.equal(true);
    expectSuccess(await stack.up({ Server, Nic: { ...Nic, firewallActive: false } }));
    expect(stack.server.nics[0].firewallActive).to.equal(false);
  });

  it("stop a command when another one starts to write to the server", async () => {
    const first = await deployStandaloneStack();
    const { sim } = first;
    const second = first.copy();
    const stopped = Promise.withResolvers<void>();
    sim.on("event", ({ type }) => type === "serverDown" && stopped.resolve());
    const [firstResult, secondResult] = await runOnFakeClock(
      Promise.all([first.startUp(NEW_IMAGE), stopped.promise.then(() => second.startUp())]),
    );
    expect(expectFailure(firstResult).output).to.include("another command");
    expectSuccess(secondResult);
    expect(sim.volumes().map(({ id }) => id)).to.deep.equal([second.state.BootVolume.id]);
    expect(second.server.runningVolumeId).to.equal(second.state.BootVolume.id);
  });

  it("take a datacenter that gives 404 for deleted only with credentials of its contract", async () => {
    const stack = await deployStandaloneStack();
    const { sim } = stack;
    stack.env = sim.addContract().env;
    for (const result of [await stack.refresh(), await stack.destroy()])
      expect(expectFailure(result).output).to.include(String(sim.contractNumber));
    stack.env = sim.env;
    sim.deleteDatacenter(stack.datacenterId);
    expectSuccess(await stack.copy().destroy());
    expectSuccess(await stack.refresh());
    expect(stack.state).to.deep.equal({});
  });

  it("do not take a cluster for deleted with the credentials of another contract", async () => {
    const { sim } = createStandaloneStack();
    const createProvider = (env: any) => {
      const runtime = createInProcessRuntime(sim, {
        env,
        log: () => {},
        signal: new AbortController().signal,
        isAlive: () => true,
      });
      return createProviders(runtime).KubernetesCluster;
    };
    const identity = { organization: "acme", urn: "urn:pulumi:prod::shop::KubernetesCluster::control" };
    const { inputs } = await runOnFakeClock(createProvider(sim.env).check({}, { identity }));
    const { id, outs } = await runOnFakeClock(createProvider(sim.env).create(inputs));
    const provider = createProvider(sim.addContract().env);
    for (const method of ["read", "delete"]) {
      const error: any = await runOnFakeClock(provider[method](id, outs)).catch((thrown) => thrown);
      expect(error.message).to.include(`belongs to contract ${sim.contractNumber}`);
    }
  });

  it("are destroyed with the volume of a BootVolume whose create was killed", async () => {
    for (const path of [/datacenters\/[^/]+\/volumes$/, /start$/]) {
      const killAtWrite = await findWriteIndex("POST", path);
      const stack = createStandaloneStack({ unknowns: { listLagSeconds: 15 } });
      expectFailure(await stack.up({}, { killAtWrite }));
      expectSuccess(await stack.destroy());
      await stack.sim.idle();
      expectNothingLeft(stack);
    }
  });

  it("list the server of a killed create, which destroy cannot reach, as an orphan", async () => {
    const killAtWrite = await findWriteIndex("POST", /servers$/);
    const stack = createStandaloneStack();
    const { sim, env } = stack;
    expectFailure(await stack.up({}, { killAtWrite }));
    await sim.idle();
    const { ionos } = createInProcessRuntime(sim, { env, log: () => {}, signal: undefined, isAlive: () => true });
    const datacenter = new DatacenterClient(ionos, stack.datacenterId, "status", { apiSeconds: 300 } as any);
    const { id, name } = stack.server;
    const tag = name.slice("web-".length, -1);
    expect(await runOnFakeClock(listOrphans(datacenter, tag))).to.deep.equal([{ id, name }]);
    expectSuccess(await stack.up());
    expect(await runOnFakeClock(listOrphans(datacenter, tag))).to.deep.equal([]);
  });
});
