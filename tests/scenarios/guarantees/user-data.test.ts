import { expect } from "chai";
import { getGuest } from "../../support/cloud";
import { createDeployedInProcessFixture } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";

const CASES = [
  ["is not added without user data", {}, false],
  [
    "is not added to user data that does not use it",
    { bootVolume: { userData: "#cloud-config\nruncmd: [echo started]\n" } },
    false,
  ],
  ["is added for PCI slots", { pciSlots: true }, true],
  ["is added for Crossplane hostnames", { hostnameStyle: "crossplane" }, true],
  ["stays in user data that uses it", { bootVolume: { userData: "#cloud-config\nenvironment: { tier: db }\n" } }, true],
  ["is added with addEnvironment", { addEnvironment: true }, true],
] as const;

describe("The environment key, which cloud-init's schema rejects,", () => {
  afterEach(closeFixtures);

  for (const [title, args, hasKey] of CASES) {
    it(title, async () => {
      const fixture = await createDeployedInProcessFixture({ replicas: 1, ...args });
      expect(/\benvironment"?:/.test(getGuest(fixture, 0).userDataText)).to.equal(hasKey);
    });
  }
});
