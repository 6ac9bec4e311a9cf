import { expect } from "chai";
import { planSet } from "../../../provider/planning/set-plan";
import { buildReport } from "../../../provider/report/plan";
import { formatReport } from "../../../provider/report/plan-text";
import { NEW_IMAGE } from "../../support/args";
import { buildContext, buildSnapshot, type SetState, STOPPED } from "./snapshot";

function buildPlanReport(state: SetState) {
  const snapshot = buildSnapshot(state);
  const context = buildContext({ removedIndexes: new Set([3]) });
  return buildReport(snapshot, planSet(snapshot, context), context, []);
}

describe("the steps of a plan", () => {
  const failing = { health: "failing" } as const;
  const ignoring = { updatePolicy: { ignoreFailingProbes: true } };
  const cases: [title: string, state: SetState, indexes: number[]][] = [
    ["before the updates of healthy replicas", {}, [3, 1, 2, 0]],
    ["after a start", { replicas: { 2: STOPPED } }, [2, 3, 1, 0]],
    ["after each repair", { replicas: { 0: { health: "broken" }, 2: failing } }, [0, 2, 3, 1]],
    ["after an ACTIVE that fails its probe", { replicas: { 0: failing } }, [1, 2, 0, 3]],
    ["before that ACTIVE with ignoreFailingProbes", { args: ignoring, replicas: { 0: failing } }, [3, 1, 2, 0]],
  ];
  for (const [title, state, indexes] of cases) {
    it(`list a scale-in ${title}`, () => {
      const args = { ...NEW_IMAGE, replicas: 3, ...state.args };
      const { steps } = buildPlanReport({ ...state, deployed: { replicas: 4 }, args });
      expect(steps.map(({ replica }) => replica)).to.deep.equal(indexes.map((index) => `db-${index}`));
    });
  }

  it("count a stop in `reboots`, and do not print it as a reboot", () => {
    const report = buildPlanReport({ args: { replicaOverrides: { 1: { state: "stopped" } } } });
    expect(report.steps.map(({ reboots }) => reboots)).to.deep.equal([1]);
    expect(formatReport(report).split("\n").slice(1)).to.deep.equal(["  1. db-1 (PASSIVE): stop"]);
  });
});
