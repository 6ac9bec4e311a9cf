import { expect } from "chai";
import { runPreflight } from "../../../provider/planning/preflight";
import { planSet } from "../../../provider/planning/set-plan";
import { DATA_VOLUME, NEW_IMAGE, SWAPPED_ZONES } from "../../support/args";
import { buildContext, buildSnapshot, type ReplicaState, type SetState, STOPPED, UNKNOWN_ROLE } from "./snapshot";

/** `kind` is that of all findings: "error <path>", "transient <path>" or "warning". */
type Case = [title: string, state: SetState, expected?: [kind: string, text: string], context?: object];

function testFindings(title: string, cases: Case[]): void {
  describe(title, () => {
    for (const [title, state, expected, overrides] of cases) {
      it(`${expected ? (expected[0] === "warning" ? "warns of" : "refuses") : "accepts"} ${title}`, () => {
        const snapshot = buildSnapshot(state);
        const context = buildContext({ removedIndexes: new Set([snapshot.config.persisted.replicas]), ...overrides });
        const { errors, transientErrors, warnings } = runPreflight(snapshot, planSet(snapshot, context), context);
        const findings = [
          ...errors.map(({ path, reason }) => [`error ${path}`, reason]),
          ...transientErrors.map(({ path, reason }) => [`transient ${path}`, reason]),
          ...warnings.map((warning) => ["warning", warning]),
        ];
        expect([...new Set(findings.map(([kind]) => kind))], findings.join("\n")).to.deep.equal(
          expected?.slice(0, 1) ?? [],
        );
        if (expected) expect(findings.join("\n")).to.include(expected[1]);
      });
    }
  });
}

describe("runPreflight", () => {
  const lessRam = { server: { ram: 2048 } };
  const moreRam = { server: { ram: 8192 } };
  const limitAction = (action: string, args: object) => ({
    args: { ...args, updatePolicy: { mostDisruptiveAllowedAction: action } },
  });
  const maxAction = "error updatePolicy.mostDisruptiveAllowedAction";
  const maxUnavailable = "error updatePolicy.maxUnavailable";
  const unchecked = { ...NEW_IMAGE, healthCheck: undefined };
  testFindings("for the update policy", [
    ["a converged set at NONE", limitAction("NONE", {})],
    ["a live change at NONE", limitAction("NONE", moreRam), [maxAction, "db-1 needs REFRESH (RAM 4096 → 8192 MB)"]],
    ["a live change at REFRESH", limitAction("REFRESH", moreRam)],
    ["a reboot at REFRESH", limitAction("REFRESH", lessRam), [maxAction, "db-1 needs RESTART"]],
    ["a stop at REFRESH", limitAction("REFRESH", { state: "stopped" }), [maxAction, "db-1 needs RESTART (stop)"]],
    ["a new image at RESTART", limitAction("RESTART", NEW_IMAGE), [maxAction, "db-1 needs REPLACE"]],
    [
      "a new image at RESTART in the run that adopts",
      limitAction("RESTART", NEW_IMAGE),
      undefined,
      { isAdopting: true },
    ],
    [
      "a reboot at maxUnavailable 0",
      { args: { ...lessRam, updatePolicy: { maxUnavailable: 0, maxSurge: 1 } } },
      [maxUnavailable, "db-1 has to go down"],
    ],
    ["a surge at maxUnavailable 0", { args: { ...NEW_IMAGE, updatePolicy: { maxUnavailable: 0, maxSurge: 1 } } }],
    [
      "a reboot when stopped replicas use up maxUnavailable",
      { args: { ...lessRam, replicaOverrides: { 1: { state: "stopped" } } }, replicas: { 1: STOPPED } },
      [maxUnavailable, "db-0 cannot be updated"],
    ],
    ["a rollout without a readiness check", { args: unchecked }, ["error healthCheck", "minReadySeconds"]],
    ["a rollout with only minReadySeconds", { args: { ...unchecked, updatePolicy: { minReadySeconds: 0 } } }],
    ["a single replica without a readiness check", { deployed: { replicas: 1 }, args: unchecked }],
  ]);

  const unknownRole = "transient identityConfigMap";
  const fallback = { activeIndex: 0, source: "fallback", message: "the ConfigMap does not exist" } as const;
  const broken: ReplicaState = { health: "broken" };
  testFindings("for the role", [
    ["an update with an unknown role", { args: NEW_IMAGE, role: UNKNOWN_ROLE }, [unknownRole, UNKNOWN_ROLE.message]],
    ["a live change with an unknown role", { args: moreRam, role: UNKNOWN_ROLE }],
    [
      "a deferred update with an unknown role",
      { args: { ...NEW_IMAGE, updatePolicy: { type: "OPPORTUNISTIC" } }, role: UNKNOWN_ROLE },
    ],
    ["a repair with an unknown role", { args: NEW_IMAGE, replicas: [broken, STOPPED], role: UNKNOWN_ROLE }],
    [
      "an update beside a repair with an unknown role",
      { args: NEW_IMAGE, replicas: { 1: broken }, role: UNKNOWN_ROLE },
      ["warning", "then the run fails"],
    ],
    ["an update on the fallback role", { args: NEW_IMAGE, role: fallback }],
    [
      "a switchover on the fallback role",
      { args: { ...NEW_IMAGE, switchover: { type: "wait" } }, role: fallback },
      [unknownRole, "switchover.type"],
    ],
    [
      "a ConfigMap in another namespace",
      { role: { ...UNKNOWN_ROLE, foundInNamespace: "prod" } },
      ["error identityConfigMap.namespace", '"prod"'],
    ],
  ]);

  const scaleIn = (state: SetState, args: object = {}) => ({
    ...state,
    deployed: { replicas: 3 },
    args: { ...args, replicas: 2 },
  });
  const unmanagedNic = { server: { unmanagedNics: [{ name: "other" }] } } as ReplicaState;
  testFindings("for a scale-in", [
    ["the removal of a PASSIVE replica", scaleIn({})],
    ["the removal of ACTIVE", scaleIn({ role: 2 }), ["transient replicas", "db-2, which is ACTIVE"]],
    ["an unknown role", scaleIn({ role: UNKNOWN_ROLE }), ["transient replicas", "may be ACTIVE"]],
    ["an unknown role if the removed replica is off", scaleIn({ role: UNKNOWN_ROLE, replicas: { 2: STOPPED } })],
    [
      "a remaining replica that is not ready",
      scaleIn({ replicas: { 1: broken } }),
      ["transient replicas", "db-1 (its check fails)"],
    ],
    ["a remaining replica that the run starts", scaleIn({ replicas: { 1: STOPPED } })],
    ["a remaining replica that the run recreates", scaleIn({ replicas: { 1: { server: null } } })],
    [
      "a remaining replica that the run restarts",
      scaleIn({ replicas: { 1: broken } }, { replicaOverrides: { 1: { restart: "1" } } }),
    ],
    [
      "a remaining replica that is off and excluded",
      scaleIn({ replicas: { 1: STOPPED } }),
      ["transient replicas", "db-1"],
      { skippedIndexes: new Set([1]) },
    ],
    [
      "a failing probe with ignoreFailingProbes",
      scaleIn({ replicas: { 1: { health: "failing" } } }, { updatePolicy: { ignoreFailingProbes: true } }),
    ],
    [
      "an unmanaged NIC on the removed server",
      scaleIn({ replicas: { 2: unmanagedNic } }),
      ["error replicas", 'NIC "other"'],
    ],
    ["that NIC with keepOnDelete", scaleIn({ replicas: { 2: unmanagedNic } }, { keepOnDelete: true })],
  ]);

  const formatting = { bootVolume: { userData: "#!/bin/sh\nmkfs.ext4 -F /dev/vdb\n" } };
  const buildIps = (...ips: string[]) => ({ nics: [{ name: "data", lan: 2, ips }] });
  testFindings("for resources", [
    [
      "a new server in place of one with an unmanaged NIC",
      { args: SWAPPED_ZONES, replicas: { 1: unmanagedNic } },
      ["error server", 'NIC "other"'],
    ],
    [
      "a smaller boot volume together with a new image",
      { args: { bootVolume: { ...NEW_IMAGE.bootVolume, size: 10 } } },
    ],
    [
      "user data that formats existing data volumes",
      { deployed: DATA_VOLUME, args: formatting },
      ["error bootVolume.userData", "allowDataVolumeFormat"],
    ],
    [
      "that user data with allowDataVolumeFormat",
      { deployed: DATA_VOLUME, args: { ...formatting, allowDataVolumeFormat: true } },
    ],
    ["that user data on new data volumes", { args: { ...formatting, ...DATA_VOLUME } }, ["warning", "will be refused"]],
    ["a LAN that does not exist", { args: { nics: [{ name: "data", lan: 9 }] } }, ["error nics[0].lan", "no LAN 9"]],
    [
      "the address of another replica",
      { args: buildIps("10.0.0.2", "10.0.0.9") },
      ["error nics[0].ips[0]", "NIC data of db-1"],
    ],
    ["each replica's present address", { args: buildIps("10.0.0.1", "10.0.0.2") }],
  ]);
});
