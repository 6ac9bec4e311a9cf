import { expect } from "chai";
import { diffReplica, type ForcedAction, type ReplicaDiff } from "../../../provider/planning/replica-diff";
import { LABELS } from "../../../provider/state/tags";
import { DATA_VOLUME, NEW_IMAGE, SWAPPED_ZONES } from "../../support/args";
import { buildSnapshot, type ReplicaState, type SetState, STOPPED } from "./snapshot";

/** Each reason with what it causes, and each change with its apply phase. */
function listCauses({ newServerReasons, newBootReasons, restartCauses, changes }: ReplicaDiff): string[] {
  const getName = (reason: any) => reason.property ?? reason.kind;
  return [
    ...newServerReasons.map((reason) => `server: ${getName(reason)}`),
    ...newBootReasons.map((reason) => `boot: ${getName(reason)}`),
    ...restartCauses.map((cause) => `restart: ${cause}`),
    ...changes.map(({ reason, phase }) => `${phase}: ${getName(reason)}`),
  ];
}

describe("diffReplica", () => {
  const changeArgs = (args: object, state: ReplicaState = {}): SetState => ({ args, replicas: { 1: state } });
  const override = (settings: object) => changeArgs({ replicaOverrides: { 1: settings } });
  const moreRam = { server: { ram: 8192 } };
  const growWith = (minimalAction: string) => changeArgs({ ...moreRam, updatePolicy: { minimalAction } });
  const withoutData = { deployed: DATA_VOLUME, args: { dataVolumes: [] } };
  const cases: [title: string, SetState, level: string, update: string | undefined, string[], ForcedAction?][] = [
    ["no change", { deployed: DATA_VOLUME }, "none", undefined, []],
    ["a deleted server", changeArgs({}, { server: null }), "live", undefined, []],
    ["a renamed server that runs", changeArgs({}, { server: { name: "other" } }), "none", undefined, []],
    ["a server that is off", changeArgs({}, STOPPED), "live", "change", []],
    ["a stop", override({ state: "stopped" }), "reboot", "stop", []],
    ["a stopped replica", changeArgs({ state: "stopped" }, STOPPED), "none", undefined, []],
    ["more RAM", changeArgs(moreRam), "live", undefined, ["resize: ram"]],
    ["less RAM", changeArgs({ server: { ram: 2048 } }), "reboot", "change", ["duringUpdate: ram"]],
    [
      "more RAM without hot-plug",
      { deployed: { bootVolume: { ramHotPlug: false } }, args: moreRam },
      "reboot",
      "change",
      ["duringUpdate: ram"],
    ],
    ["a larger boot volume", changeArgs({ bootVolume: { size: 30 } }), "live", undefined, ["afterRollout: growVolume"]],
    ["a removed data volume", withoutData, "disruptive", "change", ["afterReady: detachDataVolume", "tagging: tags"]],
    [
      "a removed data volume with beforeStop",
      { ...withoutData, args: { dataVolumes: [], beforeStop: { port: 80 } } },
      "reboot",
      "change",
      ["duringUpdate: detachDataVolume", "tagging: tags"],
    ],
    ["a new image", changeArgs(NEW_IMAGE), "bootVolume", "change", ["boot: image"]],
    [
      "a new image and a larger size",
      changeArgs({ bootVolume: { ...NEW_IMAGE.bootVolume, size: 30 } }),
      "bootVolume",
      "change",
      ["boot: image"],
    ],
    [
      "a missing boot device",
      changeArgs({}, { server: { bootVolumeId: undefined }, bootVolume: { serverId: undefined } }),
      "bootVolume",
      "change",
      ["boot: missingBootVolume"],
    ],
    [
      "an unmanaged boot device",
      changeArgs({}, { server: { bootVolumeId: "other" } }),
      "bootVolume",
      "change",
      ["boot: unmanagedBootVolume"],
    ],
    ["another zone", changeArgs(SWAPPED_ZONES), "server", "change", ["server: availabilityZone"]],
    [
      "a new image with createAllBeforeDestroy",
      changeArgs({ ...NEW_IMAGE, updateStrategy: "createAllBeforeDestroy" }),
      "server",
      "change",
      ["server: createAllBeforeDestroy", "boot: image"],
    ],
    [
      "a new image with maxSurge",
      changeArgs({ ...NEW_IMAGE, updatePolicy: { maxSurge: 1 } }),
      "server",
      "change",
      ["server: maxSurge", "boot: image"],
    ],
    ["a restart", override({ restart: "1" }), "reboot", "change", ["restart: restart"]],
    ["a rebuild", override({ rebuild: "1" }), "bootVolume", "change", ["boot: rebuild"]],
    [
      "a removed rebuild value",
      { deployed: override({ rebuild: "1" }).args, args: { replicaOverrides: {} } },
      "none",
      undefined,
      [],
    ],
    [
      "minimalAction RESTART",
      growWith("RESTART"),
      "reboot",
      "change",
      ["restart: minimalRestart", "duringUpdate: ram"],
    ],
    [
      "minimalAction REPLACE",
      growWith("REPLACE"),
      "bootVolume",
      "change",
      ["boot: minimalReplace", "duringUpdate: ram"],
    ],
    [
      "minimalAction without a change",
      changeArgs({ updatePolicy: { minimalAction: "REPLACE" } }),
      "none",
      undefined,
      [],
    ],
    [
      "an interrupted rollback",
      changeArgs({}, { checkpoint: { needsReboot: true } }),
      "reboot",
      "change",
      ["restart: notReady"],
    ],
    ["healing", {}, "reboot", "change", ["restart: healing"], { cause: "healing", restart: true }],
    [
      "--replace of the boot volume",
      {},
      "bootVolume",
      "change",
      ["boot: replace"],
      { cause: "replace", bootVolumeId: "boot-1v0" },
    ],
    [
      "--replace of the server",
      {},
      "server",
      "change",
      ["server: replace"],
      { cause: "replace", serverId: "srv-1-g0" },
    ],
    [
      "a completed --replace",
      {},
      "none",
      undefined,
      [],
      { cause: "replace", serverId: "deleted", bootVolumeId: "deleted" },
    ],
    [
      "a second boot volume that no update has set as the boot device",
      changeArgs({}, { nextBootVolume: { serverId: "srv-1-g0" } }),
      "none",
      undefined,
      [],
    ],
    [
      "a second boot volume of an interrupted update",
      changeArgs({}, { nextBootVolume: { serverId: "srv-1-g0" }, checkpoint: {} }),
      "reboot",
      "change",
      ["duringUpdate: detachBootVolume"],
    ],
    [
      "a second boot volume that failed its check",
      changeArgs({}, { nextBootVolume: { serverId: "srv-1-g0", labels: { [LABELS.failed]: "1" } } }),
      "none",
      undefined,
      [],
    ],
    [
      "a second boot volume of an earlier version",
      changeArgs({}, { nextBootVolume: { serverId: "srv-1-g0", version: -1 } }),
      "none",
      undefined,
      [],
    ],
  ];
  for (const [title, state, level, update, causes, forced] of cases) {
    it(`has the level ${level} for ${title}`, () => {
      const diff = diffReplica(buildSnapshot(state), 1, forced);
      expect([diff.level, diff.update, listCauses(diff)]).to.deep.equal([level, update, causes]);
    });
  }

  const reuseCases: [title: string, nextBootVolume: object, isReused: boolean][] = [
    ["matches the program", {}, true],
    ["failed its check", { labels: { [LABELS.failed]: "1" } }, false],
    ["is too large", { size: 30 }, false],
    ["has another type", { type: "HDD" }, false],
    ["is attached to an unmanaged server", { serverId: "other" }, false],
  ];
  for (const [title, nextBootVolume, isReused] of reuseCases) {
    it(`${isReused ? "uses" : "does not use"} an earlier run's boot volume that ${title}`, () => {
      const diff = diffReplica(buildSnapshot(changeArgs(NEW_IMAGE, { nextBootVolume })), 1);
      expect(diff.bootVolume?.id).to.equal(isReused ? "boot-1v1" : undefined);
    });
  }

  it("uses an earlier run's replacement server only while the program needs it", () => {
    const [needed, reverted] = [SWAPPED_ZONES, {}].map((args) =>
      diffReplica(buildSnapshot(changeArgs(args, { nextServer: { availabilityZone: "ZONE_1" } })), 1),
    );
    expect([needed.targetServer?.id, needed.staleServers]).to.deep.equal(["srv-1-g1", []]);
    expect([reverted.targetServer?.id, reverted.staleServers[0].id]).to.deep.equal(["srv-1-g0", "srv-1-g1"]);
  });
});
