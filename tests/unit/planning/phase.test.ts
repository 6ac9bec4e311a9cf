import { expect } from "chai";
import { getReplicaPhase } from "../../../provider/planning/phase";
import { LABELS } from "../../../provider/state/tags";
import { buildSnapshot, type ReplicaState, STOPPED } from "./snapshot";

describe("getReplicaPhase", () => {
  const failedBootVolume = { labels: { [LABELS.failed]: "1" } };
  const cases: [phase: string, title: string, state: ReplicaState][] = [
    ["Ready", "passes its check", {}],
    ["Absent", "has no server", { server: null }],
    ["Stopped", "is off", STOPPED],
    ["Stopped", "is off in mid-update", { ...STOPPED, checkpoint: {} }],
    ["Stopped", "is off and has never been ready", { ...STOPPED, isNew: true }],
    ["Stopped", "has never had a boot device", { isNew: true, server: { bootVolumeId: undefined } }],
    ["Ready", "passes its check after its boot device was unset", { server: { bootVolumeId: undefined } }],
    ["Provisioning", "has never been ready", { isNew: true, health: "broken" }],
    ["Provisioning", "passes its check and is not committed", { isNew: true }],
    ["Updating", "has a checkpoint and passes its check", { checkpoint: {} }],
    ["Updating", "has a checkpoint and fails its check", { checkpoint: {}, health: "broken" }],
    ["RollingBack", "has a checkpoint that needs a reboot", { checkpoint: { needsReboot: true } }],
    ["RollingBack", "has a checkpoint and a failed boot volume", { checkpoint: {}, bootVolume: failedBootVolume }],
    ["Unhealthy", "fails its probe", { health: "failing" }],
    ["Unhealthy", "reports an error", { health: "broken" }],
    ["Unhealthy", "has started since its last probe", { health: "off" }],
  ];
  for (const [phase, title, state] of cases) {
    it(`is ${phase} for a replica that ${title}, and Terminating if it leaves the set`, () => {
      const replicas = { 1: state };
      expect(getReplicaPhase(buildSnapshot({ replicas }), 1)).to.equal(phase);
      expect(getReplicaPhase(buildSnapshot({ replicas, args: { replicas: 1 } }), 1)).to.equal("Terminating");
    });
  }

  it("is Absent for a replica that a scale-out adds", () => {
    expect(getReplicaPhase(buildSnapshot({ args: { replicas: 3 } }), 2)).to.equal("Absent");
  });

  it("is Ready for a running replica that was not probed", () => {
    expect(getReplicaPhase({ ...buildSnapshot(), health: new Map() }, 1)).to.equal("Ready");
  });
});
