import { expect } from "chai";
import { parseCheckpoint } from "../../../provider/state/checkpoint";

describe("The checkpoint labels of format 1", () => {
  it("are decoded", () => {
    const labels = {
      serversetturn0: "27axfxu7hpefg2phtctlae7r2xzwn9zap2icvz3v5crgdq3z373605r5",
      serversetturna7420: "3iwqmhcw25zquj3c0pbjre14ppkt69e67wwo8zi8ya6each15osugypl",
      serversetturna7421: "ksd",
    };
    expect(parseCheckpoint(labels)).to.deep.include({
      minReportTimestamp: 1767225600,
      bootVolumeShortId: "0a1b2c3d",
      cores: 2,
      ram: 4096,
      nics: { extra: null },
      dataVolumeShortIds: ["4e5f6a7b"],
    });
  });
});
