// Histories that once violated an invariant, shrunk to the steps that matter.
import { expect } from "chai";
import { type History, runHistory } from "./history";
import { DEFAULT_PARAMETERS } from "./parameters";
import { runScenario } from "./scenario";

const killAt = (atWrite: number) => [{ atWrite, kill: true as const }];
const failAt = (atWrite: number) => [{ atWrite, fault: { type: "fail" as const } }];

const REGRESSIONS: Record<string, Partial<History>> = {
  "a run whose plan is corrected after its live changes is not refused for an unknown role": {
    conditions: { unknowns: { listLagSeconds: 15 }, hasShortRequests: true },
    steps: [
      { up: { analysis: true, userData: "errors" }, faults: [{ atWrite: 1, role: "absent" }] },
      { up: { extraNic: "private" } },
    ],
  },
  "an update is deferred for a healthy replica whose create was cancelled": {
    conditions: { queue: "serial", hasShortRequests: true },
    start: { timing: "opportunistic" },
    steps: [{ up: { replicas: 4 }, faults: [{ atWrite: 7, cancel: true }] }, { up: { image: "ubuntu:24.04" } }],
  },
  "a replica is created in a zone that has no SSDs": { conditions: { unknowns: { ssdZones: ["ZONE_1"] } } },
  "the request for a volume in a zone without SSDs fails": {
    conditions: { unknowns: { ssdZones: ["ZONE_1"], ssdZoneRefusal: "FAILED" } },
    start: { dataVolumes: 1 },
    steps: [{ up: { image: "ubuntu:24.04" } }],
  },
  "IONOS refuses a new boot volume beside volumes by id": {
    conditions: { unknowns: { mixedNestedCreate: "refused" } },
    start: { dataVolumes: 1 },
  },
  "IONOS does not boot from a new volume beside volumes by id": {
    conditions: { unknowns: { mixedNestedCreate: "noBootVolume" } },
    start: { dataVolumes: 1 },
  },
  "a rename reboots a server": {
    conditions: { unknowns: { renameReboots: true } },
    start: { loadBalanced: true },
    steps: [{ edit: "renameServer", index: 0 }, { up: {} }, { up: { surge: 1, image: "ubuntu:24.04" } }],
  },
  "a load balancer refuses the weight 0": {
    conditions: { unknowns: { zeroTargetWeight: "refused" } },
    start: { loadBalanced: true },
    steps: [{ up: { image: "ubuntu:24.04" } }],
  },
  "an IP block is renamed": { start: { extraNic: "reserved" }, steps: [{ edit: "renameIpBlock", index: 0 }] },
  "a boot volume is renamed while the label list lags": {
    conditions: { unknowns: { labelList: "lagging" } },
    steps: [{ edit: "renameBootVolume", index: 1 }],
  },
  "a destroy deletes both entries of a replaced Server": {
    steps: [{ up: { maxAction: "RESTART" }, flags: { replace: "0/server" } }, { destroy: true }],
  },
  "a second writer waits for servers that the lists then lack": {
    conditions: { unknowns: { listLagSeconds: 15 } },
    start: {},
    steps: [
      { up: { substitution: true }, faults: [{ atWrite: 26, kill: true }] },
      { destroy: true },
      { up: {}, faults: [{ atWrite: 2, secondWriter: { program: "lastGood", state: "copy" } }] },
    ],
  },
  "a new server is renamed and loses its boot volume while the label list lags": {
    conditions: { unknowns: { labelList: "lagging" } },
    start: {},
    steps: [
      { edit: "deleteBootVolume", index: 0 },
      { edit: "renameServer", index: 0 },
    ],
  },
  "a rule of a server that is to be replaced is renamed": {
    conditions: {},
    start: { replaceServers: true },
    steps: [{ up: { image: "debian:12" } }, { up: {}, faults: [{ atWrite: 2, edit: "renameRule", index: 1 }] }],
  },
  "a kill leaves IP blocks that the list lacks": {
    conditions: { unknowns: { listLagSeconds: 15 } },
    start: {},
    steps: [{ up: { floatingIp: true }, faults: [{ atWrite: 4, kill: true }] }],
  },
  "the boot volume of a server that is to be replaced loses its label and its name": {
    conditions: {},
    start: {},
    steps: [
      {
        up: { swapZones: true, ram: 1024 },
        faults: [{ atWrite: 11, edit: "deleteBootVolumeLabel", index: 1 }],
      },
      { edit: "renameBootVolume", index: 1 },
    ],
  },
  "a destroy follows a killed run that has joined a load balancer": {
    conditions: {},
    start: {},
    steps: [{ up: { loadBalanced: true, cores: 4 }, faults: [{ atWrite: 4, kill: true }] }, { destroy: true }],
  },
  "a kill leaves IP blocks whose requests the list lacks": {
    conditions: { unknowns: { requestList: "lagging" } },
    start: {},
    steps: [{ up: { extraNic: "reserved" }, faults: [{ atWrite: 3, kill: true }] }],
  },
  "a server without a boot device runs behind a lagging vmState": {
    conditions: {
      readiness: "timer",
      queue: "serial",
      unknowns: { mixedNestedCreate: "noBootVolume", bootVolumeSwitch: "nextBoot", vmStateLagSeconds: 3 },
    },
    start: { dataVolumes: 1 },
    steps: [],
  },
  "a --replace follows an update that the state has not recorded": {
    conditions: {},
    start: { deleteDataVolumes: true },
    steps: [
      {
        up: { swapZones: true },
        faults: [{ atWrite: 2, secondWriter: { program: "lastGood", state: "copy" } }],
      },
      { up: {}, flags: { replace: "1/boot" } },
    ],
  },
  "the old server is deleted while its replacement fails": {
    steps: [
      { up: { swapZones: true, image: "debian:12" }, faults: [{ atWrite: 16, edit: "deleteServer", index: 1 }] },
      { revert: true },
    ],
  },
  "a kill leaves data volumes that the list lacks": {
    conditions: { unknowns: { listLagSeconds: 15 } },
    steps: [{ up: { dataVolumes: 2 }, faults: killAt(3) }],
  },
  "a rule is renamed, and a run fails before it has restored the name": {
    conditions: {},
    start: { extraPort: 443 },
    steps: [
      { edit: "renameRule", index: 1 },
      {
        up: { image: "rocky:9" },
        faults: [{ atWrite: 4, fault: { type: "status", status: 429, retryAfter: 7 }, times: 1000 }],
      },
    ],
  },
  "a renamed rule makes the children create a replacement server": {
    conditions: {},
    start: { replaceServers: true, minimalAction: "REPLACE" },
    steps: [{ edit: "renameRule", index: 0 }],
  },
  "a kill follows the start of a replica whose old state map report says that it runs": {
    conditions: { readiness: "stateMap" },
    steps: [
      { up: { extraNic: "reserved" }, faults: [{ atWrite: 1, edit: "stop", index: 0 }, ...killAt(7)] },
      { up: { ram: 2048 } },
    ],
  },
  "a set that never became ready with insufficient RAM gets more": { start: { ram: 1024 } },
  "a guest fails after a RAM decrease": { steps: [{ up: { ram: 1024 } }] },
  "a guest that never became ready gets a change that needs no reboot": {
    conditions: { readiness: "stateMap" },
    start: { ram: 1024 },
    steps: [{ up: { dataVolumes: 1 } }, { revert: true }],
  },
  "switching the boot volume does not reboot": {
    conditions: { unknowns: { bootVolumeSwitch: "nextBoot" } },
    steps: [{ up: { image: "ubuntu:24.04" } }, { up: { image: "debian:12" } }],
  },
  "a data volume grows during a boot volume swap without hot-plug": {
    start: { dataVolumes: 1, hotPlug: false },
    steps: [{ up: { image: "debian:12", dataVolumeSize: 40 } }],
  },
  "the old guest keeps reporting while its reboot is queued": {
    conditions: { readiness: "stateMap", heartbeats: true, queue: "serial" },
    steps: [{ up: { image: "debian:12" } }, { up: { image: "ubuntu:24.04" } }],
  },
  "a --replace is refused by mostDisruptiveAllowedAction": {
    start: { maxAction: "RESTART" },
    steps: [{ up: {}, flags: { replace: "0/server" } }, { up: { floatingIp: true } }],
  },
  "a set is created stopped": { start: { stopped: "all" } },
  "a security group is reverted while its request is still queued": {
    steps: [{ up: { securityGroup: true }, faults: killAt(1) }, { revert: true }],
  },
  "an update without a reboot is interrupted, so that no new report arrives": {
    conditions: { readiness: "stateMap" },
    start: { dataVolumes: 1 },
    steps: [{ up: { dataVolumes: 0 }, faults: killAt(2) }],
  },
  "an update is interrupted before its reboot, and reverted": {
    conditions: { readiness: "stateMap" },
    steps: [{ up: { ram: 2048 }, faults: killAt(1) }, { revert: true }],
  },
  "a run loses the API while a replacement server is serving": {
    steps: [
      {
        up: {},
        flags: { replace: "0/server" },
        faults: [{ atWrite: 13, fault: { type: "hang", accept: true }, onReads: true, times: 3 }],
      },
    ],
  },
  "a restored NIC gets its old PCI slot": { start: { pciSlots: true }, steps: [{ edit: "deleteNic", index: 0 }] },
  "a replacement server has no NICs, and the old one has their addresses": {
    conditions: { unknowns: { nestedFailure: "partial" } },
    start: { fixedIps: 20 },
    steps: [{ up: { swapZones: true }, faults: failAt(4) }],
  },
  "a NIC with a reserved address is added while a replacement server is pending": {
    start: { replaceServers: true },
    steps: [{ up: { userData: "b" }, faults: failAt(7) }, { up: { extraNic: "reserved" } }],
  },
  "a replica that was never seen ready grows under a minimal action": {
    steps: [{ up: { replicas: 3, minimalAction: "REPLACE" }, faults: killAt(1) }, { up: { bootSize: 30 } }],
  },
  "a replacement server has insufficient RAM, and there is no boot volume to roll back to": {
    steps: [
      { up: { swapZones: true }, faults: [{ atWrite: 13, role: "empty" }] },
      { edit: "deleteBootVolume", index: 0 },
      { up: { ram: 1024 } },
    ],
  },
  "releasing a reserved address fails once": {
    start: { replicas: 1 },
    steps: [{ up: { extraNic: "reserved" } }, { destroy: true, faults: failAt(3) }],
  },
  "ACTIVE is stopped when a NIC is removed": {
    start: { extraNic: "reserved" },
    steps: [{ edit: "stop", index: 0 }, { up: { extraNic: undefined } }],
  },
  "auto-autoHealing finds a replica that only lacks its NIC": {
    steps: [{ edit: "deleteNic", index: 0 }, { up: { autoHealing: true } }],
  },
  "IONOS lists late the NIC that a killed run requested": {
    conditions: { unknowns: { nicMissingSeconds: 20 } },
    steps: [{ up: { extraNic: "own" }, faults: killAt(3) }],
  },
  "the state map still has a fresh report of a server that was deleted out of band": {
    conditions: { readiness: "stateMap", heartbeats: true, seed: 2 },
    start: { hotPlug: false },
    steps: [{ edit: "deleteServer", index: 1 }, { up: { image: "debian:12" } }],
  },
  "a guest becomes ready after its rollback has failed": {
    steps: [{ up: { ram: 1024, extraNic: "own" }, faults: failAt(4) }],
  },
  "the last replica with a floating address is rebuilt just after the other was removed": {
    start: { floatingIp: true },
    steps: [{ up: { swapZones: true }, faults: failAt(2) }, { up: { replicas: 1 } }],
  },
  "a replica is stopped when a NIC is removed, and the identity ConfigMap is empty": {
    start: { extraNic: "reserved" },
    steps: [{ role: "empty" }, { edit: "stop", index: 0 }, { up: { extraNic: undefined } }],
  },
  "a boot volume that was prepared for the old server also matches its replacement": {
    conditions: { unknowns: { ssdZones: [] } },
    start: { replicas: 4 },
    steps: [
      { up: { image: "ubuntu:24.04" }, faults: killAt(8), flags: { exclude: "0/boot" } },
      { up: { swapZones: true }, faults: killAt(5) },
    ],
  },
  "a PASSIVE replica is stopped when a NIC is removed": {
    start: { extraNic: "reserved" },
    steps: [{ edit: "stop", index: 1 }, { up: { extraNic: undefined } }],
  },
  "a replica whose update was interrupted only lacks its NIC": {
    conditions: { queue: "serial" },
    steps: [
      { up: { extraNic: "public", ram: 8192, fixedIps: 10 }, faults: killAt(14) },
      { edit: "deleteNic", index: 0 },
    ],
  },
  "a failed update has added the master NIC of a floating address": {
    start: { hotPlug: false },
    steps: [{ up: { image: "debian:12", floatingIp: true } }],
  },
  "IONOS lists late the NICs of a server that a killed run requested": {
    conditions: { queue: "batched", unknowns: { nicMissingSeconds: 20, listedWhilePending: false } },
    start: { replicas: 4 },
    steps: [{ destroy: true }, { up: { extraNic: "reserved" }, faults: killAt(6) }],
  },
  "Rollout is replaced, and only the old one knows the target of a server that was deleted out of band": {
    start: { loadBalanced: true },
    steps: [
      { edit: "deleteServer", index: 0 },
      { up: {}, flags: { replace: "rollout" } },
    ],
  },
  "a killed run had only saved a checkpoint, whose timestamp is ahead of the local clock": {
    conditions: { readiness: "stateMap", unknowns: { ssdZones: ["ZONE_1"] }, heartbeats: true },
    start: { hotPlug: false },
    steps: [{ up: { replicas: 4 } }, { up: { userData: "b" }, faults: killAt(15) }, { edit: "deleteNic", index: 1 }],
  },
  "a rollback is interrupted while it amends the checkpoint": {
    steps: [
      { up: { ram: 1024, userData: "b" }, faults: [{ atWrite: 9, fault: { type: "status", status: 401 }, times: 3 }] },
    ],
  },
  "a run fails before it deregisters the target of a server that was deleted out of band": {
    start: { loadBalanced: true },
    steps: [
      { edit: "deleteServer", index: 1 },
      { up: {}, faults: failAt(1) },
    ],
  },
  "a replica with a beforeStop hook and no hot-plug has lost its NIC": {
    conditions: { readiness: "stateMap" },
    start: { beforeStop: true, hotPlug: false },
    steps: [{ edit: "deleteNic", index: 1 }],
  },
  "a replica with a beforeStop hook, no hot-plug and no health check has lost its NIC": {
    conditions: { readiness: "timer" },
    start: { beforeStop: true, hotPlug: false },
    steps: [{ edit: "deleteNic", index: 1 }],
  },
  "ACTIVE has a switchover hook and no hot-plug, and has lost its NIC": {
    conditions: { readiness: "stateMap" },
    start: { switchover: "hook", hotPlug: false },
    steps: [{ edit: "deleteNic", index: 0 }],
  },
  "a replica with a deferred opportunistic update has lost its NIC": {
    steps: [{ up: { userData: "b", timing: "opportunistic" } }, { edit: "deleteNic", index: 1 }, { up: {} }],
  },
  "a postponed --replace has left an unused surge server running": {
    start: { hotPlug: false, surge: 1 },
    steps: [{ up: { ram: 8192 }, faults: [{ atWrite: 9, role: "unreadable" }], flags: { replace: "0/boot" } }],
  },
  "an image passes its check and then crashes": { steps: [{ up: { image: "rocky:9" } }] },
  "a scale-in removes several replicas behind a load balancer": {
    start: { replicas: 4, loadBalanced: true },
    steps: [{ up: { replicas: 1 } }],
  },
  "the identity ConfigMap is deleted while db-1 is ACTIVE": {
    steps: [{ role: 1 }, { up: {} }, { role: "absent" }, { up: { ram: 2048 } }],
  },
  "a second command reverts an update that is still running": {
    steps: [{ up: { ram: 2048 }, faults: [{ atWrite: 3, secondWriter: { program: "lastGood", state: "copy" } }] }],
  },
  "a replica finishes its first boot during its repair, while the other one is down": {
    conditions: { readiness: "stateMap" },
    start: { dataVolumes: 2, image: "debian:12" },
    steps: [{ up: { bootSize: 30 } }, { edit: "deleteServer", index: 1 }, { revert: true, faults: killAt(6) }],
  },
  "a scale-in fails before the list has the servers that it removes": {
    conditions: { queue: "batched", unknowns: { listLagSeconds: 15 } },
    steps: [
      { role: "absent" },
      {
        up: { replicas: 4 },
        faults: [
          { atWrite: 2, fault: { type: "status", status: 429, retryAfter: 7 }, times: 3 },
          { atWrite: 6, cancel: true },
        ],
      },
      { revert: true },
    ],
  },
  "a refresh drops the children of a deleted server, and the run that recreates them is killed": {
    steps: [
      { up: { image: "ubuntu:24.04" }, faults: [{ atWrite: 9, edit: "deleteServer", index: 0 }] },
      { refresh: true },
      { up: {}, faults: killAt(12) },
    ],
  },
  "a run could end before the list has its new IP blocks": {
    conditions: { unknowns: { listLagSeconds: 15 }, hasShortRequests: true },
    steps: [{ up: { floatingIp: true } }],
  },
  "the list lacks the volumes that the last run has created ahead of a window": {
    conditions: { unknowns: { listLagSeconds: 15 } },
    start: { timing: "closedWindow", dataVolumes: 1 },
    steps: [{ up: { image: "ubuntu:24.04", restoreFrom: "monday" } }],
  },
  "a run could end before the list has its new LAN, which the next run removes": {
    conditions: { unknowns: { listLagSeconds: 15 }, hasShortRequests: true },
    start: { timing: "closedWindow" },
    steps: [{ up: { extraNic: "own" } }, { undo: true }],
  },
  "a set returns to its retained volumes while the label list is empty": {
    conditions: { unknowns: { labelList: "empty" } },
    start: { dataVolumes: 1, snapshotCount: 1 },
    steps: [{ destroy: true }],
  },
  "a guest reports between its checkpoint and its reboot, and another command resumes the update": {
    conditions: { readiness: "stateMap", queue: "batched", heartbeats: true },
    steps: [
      { up: { hotPlug: false, replicas: 4 } },
      { up: { cores: 4 }, faults: [{ atWrite: 8, secondWriter: { program: "lastGood", state: "same" } }] },
    ],
  },
  "the label of the boot volume that an update should retain was deleted": {
    start: { historyLimit: 1 },
    steps: [{ edit: "deleteBootVolumeLabel", index: 1 }, { up: { image: "ubuntu:24.04" } }],
  },
  "another command takes over during the slow reply to a check of the writer token": {
    conditions: { queue: "batched", hasShortRequests: true },
    steps: [
      { destroy: true },
      { wait: 600 },
      {
        up: {},
        faults: [
          { atWrite: 1, slowReplyCount: 10 },
          { atWrite: 2, secondWriter: { program: "lastGood", state: "same" } },
        ],
      },
    ],
  },
};

describe("every invariant holds, and one `up` recovers, when", () => {
  for (const [title, history] of Object.entries(REGRESSIONS))
    it(title, () => runHistory({ conditions: {}, start: {}, steps: [], ...history }));
});

describe("a healthy replica whose drain was interrupted by a kill", () => {
  it("returns to the load balancer without waiting out readySeconds for a new state map report", async () => {
    const readySeconds = 600;
    const parameters = { ...DEFAULT_PARAMETERS, loadBalanced: true };
    let isDrained = false;
    for (let atWrite = 1; !isDrained; atWrite++)
      await runScenario({ readiness: "stateMap", readySeconds }, async (scenario) => {
        const { environment } = scenario;
        const { simulator } = environment;
        await scenario.up(parameters);
        const run = await scenario.up({ ram: 2048 }, killAt(atWrite));
        expect(run.hasInjectedFault, "the update ended without a drain").to.equal(true);
        await simulator.idle();
        isDrained = environment.getTargets().some(({ weight }) => weight === 0);
        if (!isDrained) return;

        const revertTime = simulator.now;
        await scenario.converge(parameters);
        const registration = simulator.events.findLast(({ type }) => type === "targetsChanged");
        expect(Number(registration?.time) - revertTime, "simulated seconds").to.be.within(0, readySeconds / 4);
        expect(simulator.downtime).to.deep.equal([]);
      });
  });
});

describe("a healthy replica is not rolled back", () => {
  it("when vmState is NOSTATE for a while after each request", () =>
    runScenario({ unknowns: { vmStateLagSeconds: 3 } }, async (scenario) => {
      await scenario.up();
      const run = await scenario.up({ image: "ubuntu:24.04" });
      expect(run.error).to.equal(undefined);
      expect(scenario.environment.simulator.downtime).to.have.length(2);
    }));

  it("when slow replies hide the end of its reboot until long after its state map report", async () => {
    for (let [atWrite, hasInjectedFault] = [1, true]; hasInjectedFault; atWrite++)
      await runScenario({ readiness: "stateMap" }, async (scenario) => {
        await scenario.up();
        const run = await scenario.up({ ram: 2048 }, [{ atWrite, slowReplyCount: 10 }]);
        expect(run.error).to.equal(undefined);
        expect(scenario.environment.simulator.downtime).to.have.length(2);
        hasInjectedFault = run.hasInjectedFault;
      });
  });
});
