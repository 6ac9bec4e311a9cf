import { expect } from "chai";
import { DATA_VOLUME, PORT } from "../../support/args";
import { getDataVolumeIds, getIds } from "../../support/cloud";
import { createDeployedFixture, runDestroy, runUp } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";
import { expectFailure } from "../../support/stack";
import { preparePlanCommand } from "./commands";

describe("Deletion", () => {
  afterEach(closeFixtures);

  it("calls beforeStop before it detaches a renamed data volume, which the plan and the gate name", async () => {
    const args = { replicas: 1, ...DATA_VOLUME, beforeStop: { port: PORT } };
    const fixture = await createDeployedFixture(args);
    const { sim } = fixture;
    const [volumeId] = getDataVolumeIds(fixture);
    const program = fixture.buildProgram({ ...args, dataVolumes: [{ name: "tables", size: 10 }] });
    const runPlanCommand = await preparePlanCommand(fixture, program);

    const attachedAtHookCalls: boolean[] = [];
    sim.guests.onRequest = ({ disks }) => {
      attachedAtHookCalls.push(getIds(disks).includes(volumeId));
      return 204;
    };
    await runUp(fixture, program);
    expect(attachedAtHookCalls, "whether the volume was attached at each hook call").to.deep.equal([true]);
    expect(sim.volumes().find(({ id }) => id === volumeId)).to.include({ serverId: undefined });

    const markdown = await runPlanCommand();
    expect(markdown.stdout, "the last column of db-0").to.match(/^\|.*db-0.*\|[^|\n]*pgdata[^|\n]*\|$/m);
    const { gate } = JSON.parse((await runPlanCommand("--json", "--max-action", "REFRESH")).stdout);
    expect(gate.passed).to.equal(false);
    expect(gate.reasons.join("\n")).to.include("pgdata");
  });

  it("accepts a 404 for the datacenter in destroy and refresh only from the contract that held it", async () => {
    const fixture = await createDeployedFixture({ replicas: 1 });
    const { sim, stack, datacenterId } = fixture;
    stack.env.IONOS_TOKEN = sim.addContract().auth.token;
    const getUrns = () => stack.resources().map(({ urn }) => urn);
    const serverUrn = stack.urn("Server", "db-0");
    for (const command of ["destroy", "refresh"] as const) {
      expect(expectFailure(await stack[command]()).output, command).to.include(datacenterId);
      expect(getUrns(), command).to.include(serverUrn);
    }
    expect(fixture.getServer(0).healthy).to.equal(true);

    stack.env.IONOS_TOKEN = sim.auth.token;
    sim.deleteDatacenter(datacenterId);
    await runDestroy(fixture);
    expect(getUrns()).to.deep.equal([]);
  });
});
