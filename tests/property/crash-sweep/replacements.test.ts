import { defineCrashTests, NEW_IMAGE, STATEFUL } from "./sweep";

describe("after a kill at each write", () => {
  defineCrashTests({
    "a move to other zones": { from: STATEFUL, to: { swapZones: true } },
    "a surge behind a load balancer": { from: { surge: 1, loadBalanced: true }, to: NEW_IMAGE },
    "a rolling update of Cubes": { from: { cube: true, dataVolumes: 1 }, to: NEW_IMAGE },
  });
});
