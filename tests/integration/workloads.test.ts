import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { expect } from "chai";
import { NEW_IMAGE } from "../support/args";
import { createCertificate } from "../support/certificates";
import { runFailingUp, runPreview, runUp } from "../support/commands";
import { getFreePort } from "../support/daemon";
import { closeFixtures, createFixture } from "../support/fixture";

const ECHO = "exports.handler=()=>({create:async({given})=>({id:'echo',outs:{value:given}})})";

describe("a workload on the real engine", () => {
  afterEach(closeFixtures);

  it("runs its commands, accepts an unknown variable, and keeps their secrets out of messages and the state", async () => {
    const fixture = await createFixture();
    const directory = mkdtempSync(join(tmpdir(), "serverset-exec-"));
    const leaderFile = join(directory, "leader");
    writeFileSync(leaderFile, "db-1\n");
    const buildProgram = (switchOver: string, overrides?: object) => () => {
      const props = { given: leaderFile, value: undefined, __provider: ECHO };
      const { value } = new pulumi.CustomResource("pulumi-nodejs:dynamic:Resource", "leader-file", props) as any;
      const exec = {
        getRole: ["sh", "-c", 'grep -qx "$REPLICA_NAME" "$LEADER_FILE" && echo ACTIVE || echo PASSIVE'],
        switchOver: ["sh", "-c", switchOver, pulumi.secret("confidential-argument")],
        env: { LEADER_FILE: value, TOKEN: "confidential-variable" },
      };
      return fixture.buildProgram({ workload: { exec }, timeouts: { switchoverSeconds: 0.1 }, ...overrides })();
    };
    const refuse = 'echo "no access for $0 and $TOKEN"; exit 1';
    try {
      await runPreview(fixture, buildProgram(refuse));
      await runUp(fixture, buildProgram(refuse));
      const { output } = await runFailingUp(fixture, buildProgram(refuse, NEW_IMAGE), { diff: true });
      expect(output).to.include("exited with 1: no access for [secret] and [secret]");
      expect(output + fixture.stack.stateText()).to.not.include("confidential");
      expect(fixture.downtimeOrder).to.eql(["db-0"]);

      await runUp(fixture, buildProgram('echo "$CANDIDATE_NAME" > "$LEADER_FILE"', NEW_IMAGE));
      expect(fixture.downtimeOrder).to.eql(["db-1"]);
    } finally {
      rmSync(directory, { recursive: true });
    }
  });

  it("stores credentials that were given as plain values as secrets", async () => {
    const fixture = await createFixture();
    const { cert, key } = createCertificate();
    const patroni = {
      scheme: "https",
      clientCertificate: cert,
      clientKey: key,
      username: "admin",
      password: "confidential-password",
      headers: { "X-Key": "confidential-header" },
    };
    // A stopped set makes no call, so the proxy need not exist.
    const guestProxy = `http://ci:confidential@127.0.0.1:${await getFreePort()}`;
    const args = { replicas: 1, state: "stopped", workload: { patroni }, guestProxy };
    const { output } = await runUp(fixture, args, { diff: true });
    expect(fixture.sim.servers()).to.have.length(1);
    expect(output + fixture.stack.stateText())
      .to.not.include("confidential")
      .and.not.include(key.split("\n")[2]);
  });
});
