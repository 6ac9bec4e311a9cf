import { expect } from "chai";
import { recommendReplicaCount } from "../../provider/planning/autoscaling";

describe("autoscaling a set in which not every replica runs", () => {
  it("takes the load from those that run, so a failed scale-out does not ask for ever more", () => {
    const policy: any = { minReplicas: 1, maxReplicas: 20, warmupSeconds: 0, stabilizationSeconds: 0 };
    const rule = { name: "load", target: 50, type: "UTILIZATION" } as const;
    const count = (replicas: number) =>
      recommendReplicaCount(policy, { replicas, running: 4 }, [{ rule, atMs: 0, samples: [{ value: 75 }] }], 0)
        .replicas;
    expect([count(4), count(6)]).to.deep.equal([6, 6]);
  });
});
