import { defineCrashTests, NEW_IMAGE } from "./sweep";

describe("after a kill at each write", () => {
  defineCrashTests({
    "an update with snapshots": { from: { dataVolumes: 1, snapshotCount: 1 }, to: NEW_IMAGE },
    "a restore": { from: { dataVolumes: 1 }, to: { restoreFrom: "monday" } },
    "an update that retains the old boot volumes": { from: { historyLimit: 1 }, to: NEW_IMAGE },
    "a deferred update": { from: {}, to: { ...NEW_IMAGE, timing: "closedWindow" } },
    "an analyzed update": { from: { analysis: true }, to: NEW_IMAGE },
    "an automatic rollback": {
      from: { autoRollback: true },
      to: { analysis: true, userData: "overload" },
      fails: true,
    },
  });
});
