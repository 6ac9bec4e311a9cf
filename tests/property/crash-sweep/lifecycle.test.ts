import { defineCrashTests, STATEFUL } from "./sweep";

describe("after a kill at each write", () => {
  defineCrashTests({
    "a create": { to: {} },
    "a create with data volumes, addresses and a LAN": { to: STATEFUL },
    "a create that waits for PCI slots and security groups": { to: { pciSlots: true, securityGroup: true } },
    "a create of Cubes": { to: { ...STATEFUL, cube: true } },
    "a scale-in": { from: { ...STATEFUL, replicas: 3 }, to: { replicas: 2 } },
    "a scale-in by excludedIndexes": {
      from: { replicas: 3, loadBalanced: true },
      to: { replicas: 2, excludedIndex: 1 },
    },
    "a destroy": { from: STATEFUL },
  });
});
