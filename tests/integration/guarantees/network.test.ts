import { expect } from "chai";
import { NEW_IMAGE } from "../../support/args";
import { getNics } from "../../support/cloud";
import { createDeployedFixture, runRejected, runUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";
import { preparePlanCommand } from "./commands";

describe("Network safety", () => {
  afterEach(closeFixtures);

  it("refuses two sets whose substitution addresses overlap on one LAN", async () => {
    const fixture = await createFixture();
    const args = {
      bootVolume: { userData: "#cloud-config\nruncmd: [echo OWN_IP]\n" },
      substitutions: [{ key: "OWN_IP", type: "ipv4Address", cidr: "127.0.9.0/24" }],
    };
    const output = await runRejected(fixture, async () => {
      for (const setName of ["db", "web"]) await fixture.buildProgram(args, {}, setName)();
    });
    expect(output).to.include("substitutions").and.include("127.0.9.");
  });

  it("names in the plan the IPv6 address that a new server changes", async () => {
    const args = {
      replicas: 1,
      lans: [{ name: "back", ipv6CidrBlock: "AUTO" }],
      nics: [{ name: "data", lan: "back" }],
      updateStrategy: "createAllBeforeDestroy",
    };
    const fixture = await createDeployedFixture(args);
    const getIpv6Address = () => getNics(fixture, "data")[0].ipv6Ips?.[0];
    const previousAddress = getIpv6Address();
    const program = fixture.buildProgram({ ...args, ...NEW_IMAGE });
    const runPlanCommand = await preparePlanCommand(fixture, program);
    await runUp(fixture, program);
    expect(getIpv6Address()).to.be.a("string").and.not.equal(previousAddress);
    expect((await runPlanCommand()).stdout).to.include(previousAddress);
  });
});
