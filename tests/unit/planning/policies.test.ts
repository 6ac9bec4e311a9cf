import { expect } from "chai";
import { getDeferral, type PlanningContext, planForcedActions, planHealing } from "../../../provider/planning/policies";
import { diffReplica, type ForcedAction } from "../../../provider/planning/replica-diff";
import { getDisruptionRole } from "../../../provider/planning/workload-policy";
import { NEW_IMAGE, OPEN_PORT } from "../../support/args";
import {
  buildContext,
  buildSnapshot,
  NOW_MS,
  type ReplicaState,
  type SetState,
  STOPPED,
  UNKNOWN_ROLE,
} from "./snapshot";

const HOUR_MS = 3_600_000;
const FAILING: ReplicaState = { health: "failing" };
const BROKEN: ReplicaState = { health: "broken", reportsError: true };
const NEVER_READY: ReplicaState = { health: "broken", isNew: true };
const HEALING: ForcedAction = { cause: "healing", restart: true };
const REPLACE: ForcedAction = { cause: "replace", bootVolumeId: "boot-1v0" };
const NEW_RULE = { nics: [{ name: "data", lan: 2, firewallRules: [OPEN_PORT, { name: "ping", protocol: "ICMP" }] }] };
const OPPORTUNISTIC = { updatePolicy: { type: "OPPORTUNISTIC" } };
const buildWindow = (start: string) => ({ updatePolicy: { maintenanceWindows: [{ start, durationMinutes: 60 }] } });
const [OPEN_WINDOW, CLOSED_WINDOW] = ["11:30", "02:00"].map(buildWindow);
const forceAction = (action: ForcedAction) => ({ forcedActions: new Map([[1, action]]) });

describe("getDeferral", () => {
  const excluded = { skippedIndexes: new Set([1]) };
  const opportunistic = { ...NEW_IMAGE, ...OPPORTUNISTIC };
  const [open, closed] = [OPEN_WINDOW, CLOSED_WINDOW].map((window) => ({ ...NEW_IMAGE, ...window }));
  const overrideReplica = (override: object) => ({ ...opportunistic, replicaOverrides: { 1: override } });
  const cases: [title: string, expected: string | undefined, args: object, ReplicaState?, Partial<PlanningContext>?][] =
    [
      ["an update under the default policy", undefined, NEW_IMAGE],
      ["a live change with observeOnly", "observeOnly", { ...NEW_RULE, observeOnly: true }],
      ["a live change of an excluded replica", "excluded", NEW_RULE, {}, excluded],
      ["an update while another replica is excluded", undefined, NEW_IMAGE, {}, { skippedIndexes: new Set([0]) }],
      ["an update in the run that adopts", "adopting", NEW_IMAGE, {}, { isAdopting: true }],
      ["a start in the run that adopts", "adopting", {}, STOPPED, { isAdopting: true }],
      ["a live change in the run that adopts", undefined, NEW_RULE, {}, { isAdopting: true }],
      ["an update in an open window", undefined, open],
      ["an update outside the window", "window", closed],
      ["an update whose window opened after the plan", "window", open, {}, { plannedAtMs: NOW_MS - HOUR_MS }],
      ["an update whose window closed after the plan", "window", open, {}, { nowMs: NOW_MS + HOUR_MS }],
      ["a live change outside the window", undefined, { ...NEW_RULE, ...CLOSED_WINDOW }],
      ["a replica that is off, outside the window", undefined, closed, STOPPED],
      ["a replica that was never ready, outside the window", undefined, closed, NEVER_READY],
      ["a broken replica outside the window", "window", closed, BROKEN],
      ["a replica broken in mid-update, outside the window", undefined, closed, { ...BROKEN, checkpoint: {} }],
      ["healing outside the window", "window", { ...CLOSED_WINDOW, autoHealing: {} }, FAILING, forceAction(HEALING)],
      [
        "healing with outsideWindows",
        undefined,
        { ...CLOSED_WINDOW, autoHealing: { outsideWindows: true } },
        FAILING,
        forceAction(HEALING),
      ],
      ["an OPPORTUNISTIC update", "opportunistic", opportunistic],
      ["an OPPORTUNISTIC update of a failing replica", "opportunistic", opportunistic, FAILING],
      ["an OPPORTUNISTIC update of a broken replica", undefined, opportunistic, BROKEN],
      [
        "one of a broken replica that a new rule may repair",
        "opportunistic",
        { ...opportunistic, ...NEW_RULE },
        BROKEN,
      ],
      ["an OPPORTUNISTIC update with a restart", undefined, overrideReplica({ restart: "1" })],
      ["an OPPORTUNISTIC update with a rebuild", undefined, overrideReplica({ rebuild: "1" })],
      ["an OPPORTUNISTIC update with a stop", undefined, overrideReplica({ state: "stopped" })],
      ["an OPPORTUNISTIC update with --replace", undefined, opportunistic, {}, forceAction(REPLACE)],
    ];
  for (const [title, expected, args, state = {}, overrides] of cases) {
    it(`is ${expected ?? "absent"} for ${title}`, () => {
      const snapshot = buildSnapshot({ args, replicas: { 1: state } });
      const context = buildContext(overrides);
      const diff = diffReplica(snapshot, 1, context.forcedActions.get(1));
      expect(diff.level).to.not.equal("none");
      expect(getDeferral(snapshot, diff, context)?.kind).to.equal(expected);
    });
  }

  it("names the next opening of the window", () => {
    const snapshot = buildSnapshot({ args: closed });
    expect(getDeferral(snapshot, diffReplica(snapshot, 1), buildContext())).to.deep.equal({
      kind: "window",
      nextOpening: "Tuesday 2027-01-05 02:00 UTC",
    });
  });
});

describe("getDisruptionRole", () => {
  const role = { activeIndex: 0, source: "fallback", message: "the ConfigMap does not exist" } as const;
  for (const [type, expected] of [
    ["restart", 0],
    ["wait", undefined],
  ] as const) {
    it(`is ${expected ?? "unknown"} on the fallback role with the switchover type ${type}`, () => {
      expect(getDisruptionRole(buildSnapshot({ args: { switchover: { type } }, role })).activeIndex).to.equal(expected);
    });
  }
});

describe("planHealing", () => {
  const deployed = { replicas: 4, autoHealing: { initialDelaySeconds: 60 } };
  const changedAt = (ageMs: number) => ({ ...FAILING, server: { changedAtMs: NOW_MS - ageMs } });
  const refreshOnly = { updatePolicy: { mostDisruptiveAllowedAction: "REFRESH" } };
  const cases: [title: string, state: SetState, indexes: number[], refusal?: string][] = [
    ["nothing in a healthy set", {}, []],
    ["nothing without autoHealing", { args: { autoHealing: undefined }, replicas: { 1: FAILING } }, []],
    ["a failing and a broken replica, which are half of the set", { replicas: { 1: FAILING, 3: BROKEN } }, [1, 3]],
    ["ACTIVE", { replicas: { 0: FAILING } }, [0]],
    ["no replica that is off", { replicas: { 1: { ...STOPPED, health: "off" } } }, []],
    [
      "no replica that is to be stopped",
      { args: { replicaOverrides: { 1: { state: "stopped" } } }, replicas: { 1: FAILING } },
      [],
    ],
    ["no terminating replica", { args: { replicas: 3 }, replicas: { 3: FAILING } }, []],
    ["no replica that a new rule may repair", { args: NEW_RULE, replicas: { 1: FAILING } }, []],
    ["nothing when most fail", { replicas: { 1: FAILING, 2: FAILING, 3: BROKEN } }, [], "majorityFails"],
    [
      "nothing when most of the running ones fail",
      { replicas: { 1: FAILING, 2: FAILING, 3: STOPPED } },
      [],
      "majorityFails",
    ],
    ["nothing when every probe fails", { replicas: [FAILING, FAILING, FAILING, FAILING] }, [], "unreachable"],
    ["nothing with an unknown role", { role: UNKNOWN_ROLE, replicas: { 1: BROKEN } }, [], "unknownRole"],
    ["nothing when no restart is allowed", { args: refreshOnly, replicas: { 1: BROKEN } }, [], "restartNotAllowed"],
    [
      "only after initialDelaySeconds",
      { replicas: { 1: changedAt(59_999), 2: changedAt(60_000) } },
      [2],
      "initialDelay",
    ],
  ];
  for (const [title, state, indexes, refusal] of cases) {
    it(`heals ${title}`, () => {
      const healing = planHealing(buildSnapshot({ deployed, ...state }), NOW_MS);
      expect([healing.indexes, healing.refusal?.kind]).to.deep.equal([indexes, refusal]);
    });
  }
});

describe("planForcedActions", () => {
  const healing = { autoHealing: {} };
  const moreRam = { server: { ram: 8192 } };
  const cases: [title: string, expected: string | undefined, args: object, ReplicaState, Partial<PlanningContext>?][] =
    [
      ["a failing replica without autoHealing", undefined, {}, FAILING],
      ["a failing replica", "healing", healing, FAILING],
      ["a failing replica whose update restarts it", undefined, { ...healing, ...NEW_IMAGE }, FAILING],
      [
        "a failing replica whose update is deferred",
        "healing",
        { ...healing, ...NEW_IMAGE, ...OPPORTUNISTIC },
        FAILING,
      ],
      ["a replica that has recovered since the last plan", undefined, healing, {}, forceAction(HEALING)],
      ["--replace of a healthy replica", "replace", {}, {}, forceAction(REPLACE)],
      ["--replace of a failing replica", "replace", healing, FAILING, forceAction(REPLACE)],
      ["more RAM for a replica that was never ready", "notReady", moreRam, NEVER_READY],
      ["a larger volume for a replica that was never ready", "notReady", { bootVolume: { size: 30 } }, NEVER_READY],
      ["more RAM for a replica that broke in mid-update", "notReady", moreRam, { ...BROKEN, checkpoint: {} }],
      ["more RAM for a replica that has been ready", undefined, moreRam, BROKEN],
      ["more RAM for an excluded replica", undefined, moreRam, NEVER_READY, { skippedIndexes: new Set([1]) }],
      ["a new image for a replica that was never ready", undefined, NEW_IMAGE, NEVER_READY],
      ["an unchanged replica that was never ready", undefined, {}, NEVER_READY],
    ];
  for (const [title, expected, args, state, context] of cases) {
    it(`gives ${expected ?? "none"} for ${title}`, () => {
      const actions = planForcedActions(buildSnapshot({ args, replicas: { 1: state } }), buildContext(context));
      expect([...actions].map(([index, { cause }]) => [index, cause])).to.deep.equal(expected ? [[1, expected]] : []);
    });
  }
});
