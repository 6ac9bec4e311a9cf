import { BROKEN_IMAGE } from "../parameters";
import { defineCrashTests, NEW_IMAGE } from "./sweep";

describe("after a kill at each write", () => {
  defineCrashTests({
    "a rolling update": { from: {}, to: { ...NEW_IMAGE, ram: 2048, extraNic: "private" } },
    "a rolling update without hot-plug": {
      from: { hotPlug: false, dataVolumes: 1 },
      to: { ...NEW_IMAGE, dataVolumes: 2 },
    },
    "a rolling update that drains replicas with a state map": {
      from: { loadBalanced: true },
      to: { ram: 2048 },
      conditions: { readiness: "stateMap" },
    },
    "a rollback with a state map": {
      from: {},
      to: { image: BROKEN_IMAGE },
      fails: true,
      conditions: { readiness: "stateMap" },
    },
    "a restart": { from: {}, to: { restartAll: "once" } },
  });
});
