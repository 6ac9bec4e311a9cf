import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { PORT } from "../../support/args";
import { getPrimaryIp } from "../../support/cloud";
import { runDestroy, runFailingUp, runRefresh, runUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";
import type { Result } from "../../support/stack";

describe("Secrets", () => {
  afterEach(closeFixtures);

  it("keeps an image and addresses that are given as secrets out of plans, outputs and the state", async () => {
    const fixture = await createFixture();
    const { sim, stack } = fixture;
    const imageNames = ["confidential-first", "confidential-second"];
    const imageIds = imageNames.map((name) => sim.addImage({ name }));
    const ip = `${sim.addressPrefix}.1.217`;
    const findLeaks = (text: string) => [...imageNames, ...imageIds, ip].filter((secret) => text.includes(secret));

    for (const imageName of imageNames) {
      const program = () => {
        const nics = [{ name: "data", lan: 2, ips: pulumi.secret([ip]) }];
        return fixture.buildProgram({ replicas: 1, bootVolume: { image: pulumi.secret(imageName) }, nics })();
      };
      const { output } = await runUp(fixture, program, { diff: true, skipPreview: false });
      expect([fixture.runningImages[0], getPrimaryIp(fixture.getServer(0))]).to.deep.equal([imageName, ip]);
      expect(findLeaks(output), output).to.deep.equal([]);
      expect(findLeaks(stack.stateText()), "the state").to.deep.equal([]);
    }
  });

  it("keeps them out of a failed rollout's state, a refresh and a destroy, also through transforms", async () => {
    const fixture = await createFixture({
      guests: { ports: [PORT], healthy: ({ imageName }) => imageName !== "confidential-bad" },
    });
    const { sim, stack } = fixture;
    const imageIds = ["confidential-good", "confidential-bad"].map((name) => sim.addImage({ name }));
    const ip = `${sim.addressPrefix}.1.217`;
    const expectNoLeak = ({ output }: Result) => {
      for (const secret of ["confidential", ...imageIds, ip]) {
        expect(output.includes(secret), `${secret} in:\n${output}`).to.equal(false);
        expect(stack.stateText().includes(secret), `${secret} in the state`).to.equal(false);
      }
    };
    const options = {
      transforms: [({ props, opts }) => ({ props, opts })],
      transformations: [
        ({ props, opts }) => ({ props, opts: pulumi.mergeOptions(opts, { additionalSecretOutputs: [] } as any) }),
      ],
    };
    const buildProgram = (imageName: string) => () => {
      const nics = [{ name: "data", lan: 2, ips: [pulumi.secret(ip)] }];
      return fixture.buildProgram({ replicas: 1, bootVolume: { image: pulumi.secret(imageName) }, nics }, options)();
    };

    expectNoLeak(await runUp(fixture, buildProgram("confidential-good")));
    expectNoLeak(await runFailingUp(fixture, buildProgram("confidential-bad"), { diff: true }));
    expect(stack.resources().find(({ type }) => type.endsWith(":Rollout")).initErrors).to.have.length(1);
    expectNoLeak(await runRefresh(fixture, { diff: true }));
    expectNoLeak(await runDestroy(fixture, { diff: true }));
  });
});
