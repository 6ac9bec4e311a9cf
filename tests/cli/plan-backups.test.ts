import { expect } from "chai";
import { toMarkdown } from "../../cli/plan/markdown";
import { reviewPreview } from "../../cli/plan/review";
import { PLAN_TYPE, ROLLOUT_TYPE, SET_TYPE } from "../../cli/resources";
import { NEW_IMAGE } from "../support/args";
import { createDeployedInProcessFixture, runUp } from "../support/commands";
import { closeFixtures, type InProcessFixture } from "../support/fixture";
import { parseTables } from "./previews";

const ARGS = {
  dataVolumes: [{ name: "pgdata", size: 10, snapshotPolicy: { beforeUpdate: true, retainCount: 1 } }],
  updatePolicy: { revisionHistoryLimit: 1 },
};
const NEW_USER_DATA = { bootVolume: { ...NEW_IMAGE.bootVolume, userData: "#!/bin/sh\ntrue" } };

describe("the comment for snapshots, restores and retained boot volumes", () => {
  let fixture: InProcessFixture;

  /** Applies `args`, and reviews the plan that the run has stored. Without `args`, reviews a deletion of the set. */
  async function review(args?: object) {
    const previous = fixture.stack.state;
    if (args) await runUp(fixture, { ...ARGS, ...args });
    const steps = Object.entries({ plan: PLAN_TYPE, rollout: ROLLOUT_TYPE }).map(([key, type]) => ({
      op: args ? "update" : "delete",
      urn: `urn:pulumi:test::test::${SET_TYPE}$${type}::db-${key}`,
      oldState: previous.get(key),
      newState: args && fixture.stack.state.get(key),
    }));
    const result = reviewPreview({ steps, errors: [] }, "REFRESH");
    const text = toMarkdown(result, "Plan");
    return { ...result, text, rows: parseTables(text)[0] };
  }

  beforeEach(async () => {
    fixture = await createDeployedInProcessFixture(ARGS);
  });
  afterEach(closeFixtures);

  it("counts a boot volume as lost only when it leaves the revision history", async () => {
    const oldestId = fixture.getServer(1).runningVolumeId;
    const first = await review(NEW_IMAGE);
    expect(first.rows[0][3]).to.include("snapshot of data volume pgdata").and.include("retain the old boot volume");
    expect([first.rows[0].at(-1), first.totals.lostBootDisks]).to.deep.equal(["none", 0]);

    const second = await review(NEW_USER_DATA);
    expect(second.rows[0].at(-1)).to.match(new RegExp(`^\\*\\*retained boot volume .*${oldestId}\\) deleted\\*\\*$`));
    expect(second.totals.lostBootDisks).to.equal(2);
    expect(second.rows.at(-1).at(-1)).to.match(/^\*\*snapshot db-\d-pgdata\S+ deleted\*\*<br>/);
  });

  it("fails the gate for a lower revisionHistoryLimit, which deletes volumes without a reboot", async () => {
    await review(NEW_IMAGE);
    const { gate, totals } = await review({ ...NEW_IMAGE, updatePolicy: {} });
    expect(totals).to.include({ reboots: 0, lostBootDisks: 2 });
    expect(gate.reasons.join()).to.include("need --max-action REPLACE: retained boot volume");
  });

  it("names the data volume that a restore detaches", async () => {
    const { id } = fixture.getServer(1).volumes.find(({ name }) => name.includes("pgdata"));
    const restoreFrom = fixture.sim.addSnapshot({ name: "monday", size: 10 });
    const { rows, totals } = await review({ replicaOverrides: { 1: { dataVolumes: { pgdata: { restoreFrom } } } } });
    expect(rows[0][1]).to.equal("db-1");
    expect(rows[0].at(-1)).to.include(`${id}) detached`);
    expect(totals).to.include({ detachedDataDisks: 1, lostDataDisks: 0 });
  });

  it("lists only the replicas that exist when a set with excludedIndexes is deleted", async () => {
    await review({ excludedIndexes: [1] });
    const { rows, text } = await review();
    expect(rows.map(([, replica, role]) => [replica, role])).to.deep.equal([
      ["db-0", "**ACTIVE**"],
      ["db-2", "PASSIVE"],
    ]);
    expect(text).to.include("Its snapshots are retained.");
  });
});
