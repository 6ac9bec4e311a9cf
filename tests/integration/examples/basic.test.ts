import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "chai";
import { parse } from "yaml";
import { checkout } from "../../../tools/link";
import { SSH_KEY } from "../../support/args";
import { runUpAsPlanned } from "../../support/commands";
import { loadExample } from "../../support/examples";
import { closeFixtures, createFixture } from "../../support/fixture";

describe("the basic example", () => {
  afterEach(closeFixtures);

  it("is the file that the root project runs", () => {
    const { main } = parse(readFileSync(join(checkout, "Pulumi.yaml"), "utf8"));
    expect(join(checkout, main)).to.equal(require.resolve("../../../examples/basic/index.ts"));
  });

  it("creates a pair from its config, and updates it to another image", async () => {
    // Only root may listen on 22.
    const fixture = await createFixture({ guests: { ports: [2222] } });
    fixture.stack.config = { datacenterId: fixture.datacenterId, sshKey: SSH_KEY, sshPort: "2222" };
    await runUpAsPlanned(fixture, loadExample("basic"));
    fixture.stack.config.image = "ubuntu:22.04";
    const { outputs } = await runUpAsPlanned(fixture, loadExample("basic"));
    expect(fixture.downtimeOrder).to.deep.equal(["db-1", "db-0"]);
    expect(outputs.active).to.include({ hostname: "db-0", status: "READY", image: "ubuntu:22.04" });
  });
});
