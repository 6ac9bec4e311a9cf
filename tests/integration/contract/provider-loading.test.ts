import { unlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { DynamicProvider } from "../../../index";
import { OLD_IMAGE_NAME } from "../../support/args";
import { expectConverged } from "../../support/assertions";
import { runRejected, runUp } from "../../support/commands";
import { closeFixtures, createFixture } from "../../support/fixture";

describe("Loading the provider", () => {
  afterEach(closeFixtures);

  it("says to install the package when it does not resolve from the project directory", async () => {
    const fixture = await createFixture();
    const projectDirectory = fixture.stack.directory;
    unlinkSync(join(projectDirectory, "node_modules", "pulumi-ionos-serverset"));
    // An inline program runs in this process, and a user's program runs in the project directory.
    const [previousDirectory, previousScript] = [process.cwd(), process.argv[1]];
    process.argv[1] = join(projectDirectory, "index.js");
    process.chdir(projectDirectory);
    try {
      expect(await runRejected(fixture, { replicas: 1 }, "up")).to.match(
        /Add pulumi-ionos-serverset to the dependencies/,
      );
    } finally {
      process.chdir(previousDirectory);
      process.argv[1] = previousScript;
    }
  });

  it("says how to pass an explicit provider when default providers are disabled, and works with one", async () => {
    const fixture = await createFixture({}, { config: { "pulumi:disable-default-providers": '["*"]' } });
    const output = await runRejected(fixture, { replicas: 1 }, "up");
    await runUp(fixture, () => {
      const providers = [new DynamicProvider("ionos")];
      return fixture.buildProgram({ replicas: 1 }, { providers })();
    });
    expectConverged(fixture, [OLD_IMAGE_NAME]);
    expect(output).to.include('new DynamicProvider("ionos")');
  });
});
