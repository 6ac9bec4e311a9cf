import { expect } from "chai";
import { parse } from "yaml";
import { getGuest } from "../support/cloud";
import { expectPreviewRejected, runUp } from "../support/commands";
import { closeFixtures, createFixture } from "../support/fixture";

describe("substitutions", () => {
  afterEach(closeFixtures);

  it("give each replica of each set a stable address", async () => {
    const fixture = await createFixture();
    const buildSubstitutions = (cidr: string) => [{ key: "$ip", type: "ipv4Address", cidr }];
    const userData = "#cloud-config\naddress: $ip\n";
    const buildProgram = (image: string, replicas: number) => async () => {
      await fixture.buildProgram(
        { bootVolume: { userData }, substitutions: buildSubstitutions("10.0.2.0/24") },
        {},
        "web",
      )();
      return fixture.buildProgram({
        replicas,
        bootVolume: { image, userData },
        substitutions: buildSubstitutions("10.0.1.0/29"),
      })();
    };
    const getAddresses = (name: string) =>
      [0, 1].map((index) => parse(getGuest(fixture, index, name).userDataText).address);

    for (const [image, replicas] of [
      ["ubuntu:22.04", 2],
      ["ubuntu:24.04", 3],
      ["ubuntu:22.04", 2],
    ] as const) {
      const { outputs } = await runUp(fixture, buildProgram(image, replicas));
      expect(getGuest(fixture, 0).imageName).to.equal(image.replace(":", "-"));
      expect(getAddresses("db")).to.eql(["10.0.1.1", "10.0.1.2"]);
      expect(getAddresses("web")).to.eql(["10.0.2.1", "10.0.2.2"]);
      expect(outputs.replicas.at(-1).substitutions).to.eql({ $ip: `10.0.1.${replicas}` });
      expect(fixture.downtimeOrder.filter((name) => name.startsWith("web"))).to.eql([]);
    }

    await expectPreviewRejected(
      fixture,
      buildProgram("debian:12", 7),
      "substitutions[0].cidr: is full: it has addresses for 6 of 7",
    );
  });
});
