import { expect } from "chai";
import { type Candidate, decideNextJob, type SchedulingPolicy } from "../../../provider/planning/scheduling";

/** Each entry is one replica, by index: "<health> [job] [busy]". */
type Case = [title: string, replicas: string[], policy: Partial<SchedulingPolicy>, expected: string | undefined];

const DEFAULT_POLICY = { activeIndex: 0, maxUnavailable: 1, maxSurge: 0 };
const CHANGE = "ready change";
const TERMINATE = "ready terminate";

function parseCandidate(text: string, index: number): Candidate {
  const [health, job, busy] = text.split(" ") as any[];
  return { index, health, job, isBusy: busy === "busy", isRequired: job !== "terminate" && job !== "stop" };
}

function testDecisions(title: string, cases: Case[]): void {
  describe(title, () => {
    for (const [title, replicas, policy, expected] of cases) {
      it(title, () => {
        const decision: any = decideNextJob(replicas.map(parseCandidate), { ...DEFAULT_POLICY, ...policy });
        expect(decision && [decision.kind, decision.index, decision.reason].join(" ").trim()).to.equal(expected);
      });
    }
  });
}

describe("decideNextJob", () => {
  testDecisions("in order", [
    ["has no decision without a waiting job", ["ready", "ready change busy"], {}, undefined],
    ["starts the lowest PASSIVE index", [CHANGE, CHANGE, CHANGE], {}, "start 1"],
    ["starts replica 0 when another is ACTIVE", [CHANGE, CHANGE, CHANGE], { activeIndex: 1 }, "start 0"],
    ["starts ACTIVE when no other job is left", [CHANGE, "ready", "ready"], {}, "start 0"],
    ["never starts ACTIVE beside another job", [CHANGE, "ready change busy", "ready"], { maxUnavailable: 3 }, "wait 0"],
    ["starts a replica that is off before a broken one", [CHANGE, "broken change", "off change"], {}, "start 2"],
    ["starts an ACTIVE that is off before a healthy PASSIVE", ["off change", CHANGE], {}, "start 0"],
    ["starts a broken replica before a failing one", [CHANGE, "failing change", "broken change"], {}, "start 2"],
    ["starts a broken PASSIVE before a broken ACTIVE", ["broken change", "broken change"], {}, "start 1"],
    ["starts a broken ACTIVE before a healthy PASSIVE", ["broken change", CHANGE], {}, "start 0"],
    ["starts a failing PASSIVE before a healthy one", [CHANGE, CHANGE, "failing change"], {}, "start 2"],
    ["repairs one broken replica at a time", ["ready", "broken change busy", "broken change"], {}, "wait 2"],
    ["repairs one failing replica at a time", ["ready", "failing change busy", "failing change"], {}, "wait 2"],
    ["waits for a repair", ["ready", "broken change busy", CHANGE], { maxUnavailable: 2 }, "wait 2"],
    ["waits for a new replica", ["ready", "ready complete busy", CHANGE], { maxUnavailable: 2 }, "wait 2"],
    ["updates before it stops", ["ready", "ready stop", CHANGE], {}, "start 2"],
    ["stops PASSIVE replicas together", ["ready stop", "ready stop busy", "ready stop"], {}, "start 2"],
    ["stops ACTIVE last", ["ready stop", "ready stop busy"], {}, "wait 0"],
  ]);

  testDecisions("within maxUnavailable", [
    ["waits at the limit", [CHANGE, "ready change busy", CHANGE], {}, "wait 2"],
    ["starts below the limit", [CHANGE, "ready change busy", CHANGE], { maxUnavailable: 2 }, "start 2"],
    ["counts a replica that is off", ["ready", "off", CHANGE], {}, "blocked 2 budget"],
    ["counts a failing ACTIVE, and does not update it early", ["failing change", CHANGE], {}, "blocked 1 budget"],
    ["is blocked at 0", ["ready", CHANGE], { maxUnavailable: 0 }, "blocked 1 budget"],
    ["does not count a replica against its own repair", ["ready", "failing change", "off"], {}, "start 1"],
    ["is blocked when no probe passes", ["failing change", "failing change"], {}, "blocked 1 probes"],
  ]);

  const surge = { maxUnavailable: 0, maxSurge: 1 };
  testDecisions("within maxSurge", [
    ["starts a surge at maxUnavailable 0", ["ready surge", "ready surge"], surge, "start 1"],
    ["starts a surge while a replica is off", ["ready", "off", "ready surge"], surge, "start 2"],
    ["waits at the limit", ["ready", "ready surge busy", "ready surge"], surge, "wait 2"],
    ["starts below the limit", ["ready", "ready surge busy", "ready surge"], { maxSurge: 2 }, "start 2"],
    ["does not count a surge as unavailable", ["ready", "ready surge busy", CHANGE], { maxSurge: 1 }, "start 2"],
    ["replaces ACTIVE with no concurrent job", ["ready surge", "ready surge busy"], { maxSurge: 2 }, "wait 0"],
  ]);

  const ignoring = { ignoreFailingProbes: true };
  testDecisions("in a scale-in", [
    ["terminates before it updates", [CHANGE, CHANGE, TERMINATE], {}, "start 2"],
    ["starts a remaining replica first", ["ready", "off change", TERMINATE], {}, "start 1"],
    ["repairs a remaining replica first", ["ready", "failing change", TERMINATE], {}, "start 1"],
    ["waits for that repair", ["ready", "failing change busy", TERMINATE], {}, "wait 2"],
    ["is blocked by a remaining replica", ["ready", "broken", TERMINATE], {}, "blocked 2 remainingNotReady"],
    ["waits for a replica that is being stopped", ["ready", "off stop busy", TERMINATE], {}, "wait 2"],
    ["waits at maxUnavailable", ["ready", "ready terminate busy", TERMINATE], {}, "wait 2"],
    ["starts below maxUnavailable", ["ready", "ready terminate busy", TERMINATE], { maxUnavailable: 2 }, "start 2"],
    ["terminates one at a time at maxUnavailable 0", ["ready", TERMINATE], { maxUnavailable: 0 }, "start 1"],
    ["updates only after it", ["ready", CHANGE, "ready terminate busy"], { maxUnavailable: 2 }, "wait 1"],
    [
      "terminates none if one is ACTIVE",
      ["ready", TERMINATE, TERMINATE],
      { activeIndex: 2 },
      "blocked 1 terminatesActive",
    ],
    ["terminates a replica that never served at once", ["broken", "off terminate"], {}, "start 1"],
  ]);

  testDecisions("with ignoreFailingProbes", [
    ["starts although no probe passes", ["failing change", "failing change"], ignoring, "start 1"],
    ["updates a failing ACTIVE last", ["failing change", CHANGE], ignoring, "start 1"],
    ["still updates one at a time", ["failing", "failing change busy", "failing change"], ignoring, "wait 2"],
    ["still counts a broken replica", ["ready", "broken", CHANGE], ignoring, "blocked 2 budget"],
    ["scales in beside a failing replica", ["ready", "failing", TERMINATE], ignoring, "start 2"],
  ]);

  const unknown = { activeIndex: undefined };
  testDecisions("with an unknown role", [
    ...["ready change", "ready surge", "ready stop", "ready terminate", "failing change", "broken stop"].map(
      (replica): Case => [`is blocked for "${replica}"`, ["ready", replica], unknown, "blocked 1 role"],
    ),
    ["starts a replica that is off", [CHANGE, "off change"], unknown, "start 1"],
    ["repairs a broken replica", [CHANGE, "broken change"], unknown, "start 1"],
    ["waits while another job runs", [CHANGE, "off change busy"], unknown, "wait 0"],
  ]);
});
