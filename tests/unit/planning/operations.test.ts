import { expect } from "chai";
import type { Operation, Step } from "../../../provider/model/operation";
import { getReplica } from "../../../provider/model/snapshot";
import { planReplicaTermination } from "../../../provider/planning/operations";
import { planReconfiguration, type ServerTarget } from "../../../provider/planning/reconfiguration";
import { diffReplica } from "../../../provider/planning/replica-diff";
import { planReplicaRollback } from "../../../provider/planning/rollback-operations";
import { buildReplicaUpdate, planJobSteps, planReplica } from "../../../provider/planning/set-plan";
import { DATA_VOLUME, NEW_IMAGE, OPEN_PORT, SWAPPED_ZONES } from "../../support/args";
import { buildContext, buildSnapshot, type ReplicaState, type SetState, STOPPED } from "./snapshot";

const LESS_RAM = { server: { ram: 2048 } };
const BEFORE_STOP = { beforeStop: { port: 80 } };
const DATA_NIC = { name: "data", lan: 2, firewallRules: [OPEN_PORT] };
const FIXED_IPS = { nics: [{ ...DATA_NIC, ips: ["10.9.0.1", "10.9.0.2"] }] };

/** An operation of the replacement server has the prefix "new:". */
function formatOperation(operation: Operation): string {
  const { kind, serverId, volumeId, event, change, ips } = operation as any;
  return `${serverId === "srv-1-g1" ? "new:" : ""}${[kind, volumeId ?? event ?? change?.reason.kind ?? ips].join(" ").trim()}`;
}

/** The operations in order, with "[recovery]" wherever the recovery from a failure changes. Floating addresses are omitted. */
function formatSteps(steps: Step[]): string {
  let recovery: string | undefined;
  const entries = steps.flatMap(({ operations, onFailure = "fail" }) => {
    const names = operations.filter(({ kind }) => !kind.endsWith("FloatingIps")).map(formatOperation);
    if (names.length === 0) return [];
    if (onFailure !== recovery) names[0] = `[${onFailure}] ${names[0]}`;
    recovery = onFailure;
    return names;
  });
  return entries.join(", ");
}

function planUpdate(state: SetState) {
  const snapshot = buildSnapshot(state);
  const plan = planReplica(snapshot, 1, buildContext());
  return { snapshot, job: plan.job, update: buildReplicaUpdate(plan) };
}

describe("planReconfiguration", () => {
  const swap = { bootVolumeId: "boot-1v1" };
  const swapOperations = "detachVolume boot-1v0, attachVolume boot-1v1, setBootVolume boot-1v1";
  const secondRoot = { nextBootVolume: { serverId: "srv-1-g0" } };
  const noHotPlug = { bootVolume: { nicHotPlug: false } };
  const withoutAddress = { server: { ...STOPPED.server, nics: [{ id: "nic", ips: [] }] } } as ReplicaState;
  const cases: [title: string, state: SetState, target: Partial<ServerTarget>, expected: string][] = [
    ["nothing without a change", {}, {}, ""],
    ["a restart", {}, { restart: true }, "rebootServer"],
    ["a stop", {}, { running: false }, "stopServer"],
    ["a start, which is also the restart", { replicas: { 1: STOPPED } }, { restart: true }, "startServer"],
    [
      "a stop before the start of a crashed guest",
      { replicas: { 1: { server: { running: false, vmState: "CRASHED" } } } },
      {},
      "stopServer, startServer",
    ],
    [
      "a restart after a live resize",
      { args: { server: { ram: 8192 } } },
      { restart: true },
      "resizeServer, rebootServer",
    ],
    ["no restart after a resize that reboots", { args: LESS_RAM }, { restart: true }, "resizeServer"],
    ["a swap while the server is stopped", {}, swap, `stopServer, ${swapOperations}, startServer`],
    ["a swap of a server that stays off", { replicas: { 1: STOPPED } }, { ...swap, running: false }, swapOperations],
    [
      "a swap and a resize in one stop",
      { args: LESS_RAM },
      swap,
      "stopServer, detachVolume boot-1v0, attachVolume boot-1v1, setBootVolume boot-1v1, startServer",
    ],
    [
      "a swap to a volume that is attached already",
      { replicas: { 1: secondRoot } },
      swap,
      "stopServer, detachVolume boot-1v0, setBootVolume boot-1v1, startServer",
    ],
    ["no live detach of a second boot volume", { replicas: { 1: secondRoot } }, {}, ""],
    [
      "a stop in place of a reboot with a second boot volume",
      { replicas: { 1: secondRoot } },
      { restart: true },
      "stopServer, detachVolume boot-1v1, startServer",
    ],
    [
      "a removal before an addition, in one stop without hot-plug",
      {
        deployed: { bootVolume: { ...noHotPlug.bootVolume, nicHotUnplug: false } },
        args: { nics: [{ name: "other", lan: 2 }] },
      },
      {},
      "stopServer, applyChange removeNic, applyChange addNic, startServer",
    ],
    [
      "the restore of a lost address before the start",
      { replicas: { 1: withoutAddress } },
      { addresses: new Map([["nic", ["10.0.0.2"]]]) },
      "restoreAddresses 10.0.0.2, startServer",
    ],
    [
      "no restore of an address that was kept",
      { replicas: { 1: STOPPED } },
      { addresses: new Map([["nic-1-00", ["10.0.0.2"]]]) },
      "startServer",
    ],
  ];
  for (const [title, state, target, expected] of cases) {
    it(`plans ${title}`, () => {
      const { observed, changes } = diffReplica(buildSnapshot(state), 1);
      const steps = planReconfiguration(observed.server, {
        bootVolumeId: "boot-1v0",
        otherBootVolumeIds: ["boot-1v0", "boot-1v1"],
        running: true,
        changes: changes.filter(({ resource, phase }) => resource !== "boot" && phase !== "tagging"),
        ...target,
      });
      expect(steps.flat().map(formatOperation).join(", ")).to.equal(expected);
    });
  }
});

describe("the operations of a replica's job", () => {
  const start = "[resume] drainTargets, saveCheckpoint, verifyRole";
  const commit = "[fail] registerTargets, clearCheckpoint";
  const swap = "stopServer, detachVolume boot-1v0, attachVolume boot-1v1, setBootVolume boot-1v1, startServer";
  const bootReplacement = "new:attachVolume boot-1v1, new:setBootVolume boot-1v1, new:startServer, new:waitUntilReady";
  const withNewVolume = { replicas: { 1: { nextBootVolume: {} } } };
  const withNewServer = { replicas: { 1: { nextBootVolume: {}, nextServer: {} } } };
  const cases: [title: string, job: string, state: SetState, expected: string][] = [
    ["a reboot", "change", { args: LESS_RAM }, `${start}, [rollBack] resizeServer, waitUntilReady, ${commit}`],
    [
      "a new boot volume",
      "change",
      { ...withNewVolume, args: NEW_IMAGE },
      `${start}, [rollBack] ${swap}, waitUntilReady, ${commit}`,
    ],
    [
      "a reboot with beforeStop",
      "change",
      { args: { ...LESS_RAM, ...BEFORE_STOP } },
      `${start}, callHook beforeStop, [rollBack] resizeServer, waitUntilReady, ${commit}`,
    ],
    [
      "a reboot with beforeStop and a switchover",
      "change",
      { args: { ...LESS_RAM, ...BEFORE_STOP, switchover: { type: "wait" } } },
      `${start}, callHook beforeStop, verifyRole, [rollBack] resizeServer, waitUntilReady, ${commit}`,
    ],
    [
      "another LAN, which needs no beforeStop",
      "change",
      { args: { nics: [{ ...DATA_NIC, lan: 3 }], ...BEFORE_STOP } },
      `${start}, [rollBack] applyChange nicLink, waitUntilReady, ${commit}`,
    ],
    [
      "a removed data volume",
      "change",
      { deployed: DATA_VOLUME, args: { dataVolumes: [] } },
      `${start}, [rollBack] waitUntilReady, applyChange detachDataVolume, waitUntilReady, [fail] registerTargets, applyChange tags, clearCheckpoint`,
    ],
    ["a start", "change", { replicas: { 1: STOPPED } }, `${start}, [rollBack] startServer, waitUntilReady, ${commit}`],
    ["a stop", "stop", { args: { state: "stopped" } }, `${start}, [rollBack] stopServer, [fail] clearCheckpoint`],
    [
      "an interrupted update",
      "complete",
      { replicas: { 1: { checkpoint: {} } } },
      `[rollBack] waitUntilReady, ${commit}`,
    ],
    [
      "a new replica",
      "complete",
      { replicas: { 1: { isNew: true } } },
      "[rollBack] waitUntilReady, [fail] registerTargets, applyChange tags, clearCheckpoint",
    ],
    [
      "a new server",
      "change",
      { ...withNewServer, args: SWAPPED_ZONES },
      `${start}, [rollBack] stopServer, ${bootReplacement}, [fail] new:registerTargets, new:applyChange tags`,
    ],
    [
      "a new server that takes over a data volume and an address",
      "change",
      { ...withNewServer, deployed: { ...DATA_VOLUME, ...FIXED_IPS }, args: SWAPPED_ZONES },
      `${start}, [rollBack] stopServer, detachVolume disk-1-0, releaseAddresses, new:applyChange attachDataVolume, ${bootReplacement}, [fail] new:registerTargets, new:applyChange tags`,
    ],
    [
      "a surge",
      "surge",
      { ...withNewServer, args: { ...NEW_IMAGE, ...BEFORE_STOP, updatePolicy: { maxSurge: 1 } } },
      `[fail] saveCheckpoint, [rollBack] ${bootReplacement}, [fail] new:registerTargets, [resume] drainTargets, verifyRole, callHook beforeStop, [fail] stopServer, new:registerTargets, new:applyChange tags`,
    ],
  ];
  for (const [title, expectedJob, state, expected] of cases) {
    it(`for ${title}`, () => {
      const { snapshot, job, update } = planUpdate(state);
      expect(job).to.equal(expectedJob);
      expect(formatSteps(planJobSteps(snapshot, job, update))).to.equal(expected);
    });
  }
});

describe("planReplicaRollback", () => {
  const start = "[fail] saveCheckpoint, applyChange tags, verifyRole";
  const end = "waitUntilReady, registerTargets, clearCheckpoint";
  const swapBack = "stopServer, detachVolume boot-1v1, attachVolume boot-1v0, setBootVolume boot-1v0, startServer";
  const swapped: ReplicaState = {
    server: { bootVolumeId: "boot-1v1" },
    bootVolume: { serverId: undefined },
    nextBootVolume: { serverId: "srv-1-g0" },
  };
  const replaced: ReplicaState = {
    ...STOPPED,
    nextServer: { running: true, vmState: "RUNNING", bootVolumeId: "boot-1v1" },
    nextBootVolume: { serverId: "srv-1-g1" },
  };
  const cases: [title: string, args: object, failed: ReplicaState, flags: object, expected: string][] = [
    ["a swap whose guest failed", NEW_IMAGE, swapped, {}, `${start}, ${swapBack}, ${end}`],
    [
      "a swap whose request failed, without labelling the volume",
      NEW_IMAGE,
      swapped,
      { wasNotReady: false },
      `[fail] saveCheckpoint, verifyRole, ${swapBack}, ${end}`,
    ],
    [
      "a swap that was committed",
      NEW_IMAGE,
      swapped,
      { stage: "committed" },
      `[fail] deregisterTargets, saveCheckpoint, applyChange tags, verifyRole, callHook beforeStop, ${swapBack}, ${end}`,
    ],
    [
      "a swap that only stopped the server",
      NEW_IMAGE,
      STOPPED,
      { wasNotReady: false },
      `[fail] saveCheckpoint, verifyRole, startServer, ${end}`,
    ],
    [
      "too little RAM, with a reboot",
      LESS_RAM,
      { server: { ram: 2048 } },
      {},
      `[fail] saveCheckpoint, verifyRole, resizeServer, rebootServer, ${end}`,
    ],
    ["a new server", SWAPPED_ZONES, replaced, {}, `${start}, new:stopServer, startServer, ${end}`],
    [
      "a new server that was committed",
      SWAPPED_ZONES,
      replaced,
      { stage: "committed" },
      `[fail] new:deregisterTargets, saveCheckpoint, applyChange tags, verifyRole, new:callHook beforeStop, new:applyChange tags, new:stopServer, startServer, ${end}`,
    ],
  ];
  for (const [title, args, failed, flags, expected] of cases) {
    it(`reverts ${title}`, () => {
      const { update } = planUpdate({
        args,
        replicas: { 1: { nextBootVolume: {}, nextServer: failed.nextServer && {} } },
      });
      const snapshot = buildSnapshot({ args, replicas: { 1: { ...failed, checkpoint: {} } } });
      const { checkpoint, servers } = getReplica(snapshot, 1);
      const rollback = { update, checkpoint, servers, wasNotReady: true, stage: "updating", ...flags };
      expect(formatSteps(planReplicaRollback(snapshot, rollback))).to.equal(expected);
    });
  }
});

describe("planReplicaTermination", () => {
  const cases: [title: string, args: object, expected: string][] = [
    ["after the drain", {}, "[resume] drainTargets, verifyRole, [fail] stopServer"],
    [
      "after the drain and after beforeStop",
      BEFORE_STOP,
      "[resume] drainTargets, verifyRole, callHook beforeStop, verifyRole, [fail] stopServer",
    ],
  ];
  for (const [title, args, expected] of cases) {
    it(`verifies the role ${title}, and deletes nothing`, () => {
      const snapshot = buildSnapshot({ args: { ...args, replicas: 1 } });
      expect(formatSteps(planReplicaTermination(snapshot, getReplica(snapshot, 1).servers))).to.equal(expected);
    });
  }
});
