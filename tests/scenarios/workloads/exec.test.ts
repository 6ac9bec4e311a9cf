import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "chai";
import { NEW_IMAGE, OLD_IMAGE_NAME } from "../../support/args";
import { getPrimaryIp } from "../../support/cloud";
import { expectPreviewRejected, runFailingUp, runUp } from "../../support/commands";
import { closeFixtures } from "../../support/fixture";
import { buildWorkloadArgs, PatroniStub } from "./cluster-stub";

describe("the exec workload", () => {
  let directory: string;
  let cluster: PatroniStub;
  const buildCommand = (script: string) => ["sh", "-c", `cd "$DIRECTORY" && ${script}`];
  const readLog = () => readFileSync(join(directory, "log"), "utf8").trim().split("\n");
  const buildArgs = (commands: object, overrides?: object) => {
    const exec = {
      getRole: buildCommand('grep -qx "$REPLICA_NAME" leader && echo ACTIVE || echo passive'),
      checkReady: ["true"],
      switchOver: buildCommand('echo "$CANDIDATE_NAME" > leader'),
      env: { DIRECTORY: directory, TOKEN: "s3cret" },
      ...commands,
    };
    return buildWorkloadArgs({ exec }, { timeouts: { readySeconds: 3, switchoverSeconds: 7 }, ...overrides });
  };

  beforeEach(async () => {
    directory = mkdtempSync(join(tmpdir(), "serverset-exec-"));
    writeFileSync(join(directory, "leader"), "db-1\n");
    cluster = new PatroniStub();
    await runUp(cluster.fixture, buildArgs({}));
  });
  afterEach(async () => {
    await closeFixtures();
    rmSync(directory, { recursive: true });
  });

  it("takes the role from one command, and gives the others the replica and the candidate", async () => {
    const { fixture } = cluster;
    const variables = "$SERVERSET_NAME $REPLICA_NAME $REPLICA_INDEX $REPLICA_ROLE $REPLICA_ADDRESS $REPLICA_ADDRESSES";
    const commands = {
      checkReady: buildCommand('echo "check $REPLICA_NAME $REPLICA_ROLE" >> log'),
      switchOver: buildCommand(
        `echo "${variables} $CANDIDATE_INDEX $CANDIDATE_ADDRESS" >> log; echo "$CANDIDATE_NAME" > leader`,
      ),
    };
    const { outputs } = await runUp(fixture, buildArgs(commands, NEW_IMAGE));
    expect(fixture.downtimeOrder).to.eql(["db-0", "db-2", "db-1"]);
    expect(outputs.active.index).to.equal(0);
    const [candidateIp, activeIp] = [0, 1].map((index) => getPrimaryIp(fixture.getServer(index)));
    expect(readLog()).to.include.members([
      "check db-1 ACTIVE",
      "check db-1 PASSIVE",
      `db db-1 1 ACTIVE ${activeIp} {"data":["${activeIp}"]} 0 ${candidateIp}`,
    ]);
  });

  it("rolls back a replica whose check fails, and quotes the output without the environment's values", async () => {
    const { fixture } = cluster;
    cluster.onEvent = () => writeFileSync(join(directory, "broken"), fixture.sim.downtime.length === 1 ? "yes" : "");
    const checkReady = buildCommand('if test -s broken; then echo "login with $TOKEN failed" >&2; exit 2; fi');
    const { output } = await runFailingUp(fixture, buildArgs({ checkReady }, NEW_IMAGE));
    expect(output).to.include("workload.exec.checkReady exited with 2: login with [secret] failed");
    expect(fixture.downtimeOrder).to.eql(["db-0", "db-0"]);
    expect(fixture.runningImages).to.eql(Array(3).fill(OLD_IMAGE_NAME));
  });

  it("retries a refused switchover with the next candidate, and quotes the last refusal", async () => {
    const switchOver = buildCommand('echo "$CANDIDATE_NAME" >> log; echo "too busy"; exit 1');
    const { output } = await runFailingUp(cluster.fixture, buildArgs({ switchOver }, NEW_IMAGE));
    expect(output).to.match(/db-1 is still ACTIVE after 7 s.*workload.exec.switchOver exited with 1: too busy/);
    expect(readLog()).to.eql(["db-0", "db-2"]);
    expect(cluster.fixture.downtimeOrder).to.eql(["db-0", "db-2"]);
  });

  it("has an unknown role if no command, or more than one, prints ACTIVE", async () => {
    const expectRejected = (getRole: string[], reason: string) =>
      expectPreviewRejected(cluster.fixture, buildArgs({ getRole }, NEW_IMAGE), reason);
    await expectRejected(["echo", "ACTIVE"], "reports 3 leaders");
    await expectRejected(["echo", "master"], 'db-0: it printed "master", and must print ACTIVE or PASSIVE');
    await expectRejected(["sh", "-c", "echo ACTIVE; exit 1"], "workload.exec.getRole exited with 1: ACTIVE");
  });

  it("replaces Patroni's switchover, with the candidate that Patroni accepts", async () => {
    cluster.syncStandbyIndex = 2;
    const exec = { switchOver: buildCommand('echo "$CANDIDATE_NAME" >> log'), env: { DIRECTORY: directory } };
    await runFailingUp(cluster.fixture, buildWorkloadArgs({ patroni: {}, exec }, NEW_IMAGE));
    expect(readLog()).to.eql(["db-2"]);
    expect(cluster.takeEvents()).to.eql(["down db-1", "down db-2"]);
  });
});
