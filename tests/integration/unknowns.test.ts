import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { ServerSet } from "../../index";
import { buildSetArgs, OPEN_PORT } from "../support/args";
import { parsePlanSteps, runPreview, runRejected, runUp, runUpAsPlanned } from "../support/commands";
import { closeFixtures, createFixture, type Fixture } from "../support/fixture";

const ECHO = "exports.handler=()=>({create:async({given})=>({id:'echo',outs:{value:given}})})";

/** An output of a resource that is not yet created, like another provider's datacenter or LAN. */
function createUnknown(name: string, given: unknown): any {
  const props = { given, value: undefined, __provider: ECHO };
  return (new pulumi.CustomResource("pulumi-nodejs:dynamic:Resource", name, props) as any).value;
}

describe("values that are unknown in preview", () => {
  let fixture: Fixture;
  const buildProgram =
    (buildOverrides: () => any = () => ({})) =>
    () => {
      const nics = [
        { name: "data", lan: createUnknown("lan", "2"), firewallRules: createUnknown("rules", [OPEN_PORT]) },
      ];
      const args = buildSetArgs(createUnknown("datacenter", fixture.datacenterId), {
        nics,
        server: { labels: { build: "b6" } },
        ...buildOverrides(),
      });
      return { replicas: new ServerSet("db", args).replicas };
    };
  beforeEach(async () => {
    fixture = await createFixture();
  });
  afterEach(closeFixtures);

  it("do not hide a validation error in another argument", async () => {
    expect(
      await runRejected(
        fixture,
        buildProgram(() => ({ server: { ram: 1000 } })),
      ),
    ).to.include("server.ram: must be");
  });

  it("may be the datacenter, a LAN and the rules of a new set", async () => {
    const previewed = await runPreview(fixture, buildProgram());
    expect(parsePlanSteps(previewed)).to.deep.equal(["db-0: create", "db-1: create"]);
    expect(previewed.steps.filter(({ op, type }) => op === "create" && type.endsWith(":Nic"))).to.have.length(2);

    const { outputs } = await runUpAsPlanned(fixture, buildProgram());
    expect(outputs.replicas.map(({ status, nics }) => [status, nics[0].lan])).to.deep.equal(
      Array(2).fill(["READY", 2]),
    );
    expect(fixture.getServer(0).nics[0].rules).to.have.length(1);
  });

  it('give "may reboot" only where they can cause one, and cause no write if they resolve to the current values', async () => {
    await runUp(fixture, buildProgram());
    const withUnknowns = buildProgram(() => ({
      server: { cores: createUnknown("cores", 2), labels: { build: "b6" } },
      bootVolume: { image: createUnknown("image", "ubuntu:22.04") },
    }));
    const previewed = await runPreview(fixture, withUnknowns);
    expect(parsePlanSteps(previewed).map((step) => step.replace(/: .*not known yet/, ""))).to.deep.equal([
      "db-1 (PASSIVE), may reboot",
      "db-0 (ACTIVE), may reboot",
    ]);
    expect(previewed.steps.filter(({ op }) => /replace|delete/.test(op))).to.deep.equal([]);

    const getReboots = async (overrides: () => object) =>
      parsePlanSteps(await runPreview(fixture, buildProgram(overrides))).map((step) => step.split(", ").at(-1));
    const unknownLabel = () => ({ server: { labels: { build: createUnknown("label", "b7") } } });
    expect(await getReboots(unknownLabel)).to.deep.equal(["no reboot", "no reboot"]);
    const newSecretArgument = () => ({ bootVolume: { userData: createUnknown("userData", "") } });
    expect(await getReboots(newSecretArgument)).to.deep.equal(["may reboot", "may reboot"]);

    await runUpAsPlanned(fixture, withUnknowns);
    expect(fixture.sim.writes).to.deep.equal([]);
  });

  it("are rejected as the list of NICs, which determines the children", async () => {
    const output = await runRejected(
      fixture,
      buildProgram(() => ({ nics: createUnknown("nics", []) })),
    );
    expect(output).to.include('ServerSet "db": nics must be plain');
  });
});
