import { expect } from "chai";
import * as fc from "fast-check";
import type { Reading, Rule } from "../../provider/model/metrics";
import { recommendReplicaCount, type Scale } from "../../provider/planning/autoscaling";
import type { Autoscaling } from "../../spec/resolved";

const NOW = 1_000_000_000;
const CPU: Rule = { name: "CPU", target: 50, type: "UTILIZATION" };
const QUEUE: Rule = { name: "queue", target: 100, type: "WORKLOAD" };
const POLICY: Autoscaling = {
  minReplicas: 2,
  maxReplicas: 10,
  warmupSeconds: 60,
  stabilizationSeconds: 300,
  mode: "ON",
  prometheus: { url: "http://127.0.0.1" },
};

function reading(rule: Rule, ...values: (number | null)[]): Reading {
  return { rule, atMs: NOW, samples: values.map((value) => (value === null ? null : { value })) };
}

const advice = (readings: Reading[], current: Partial<Scale> = {}) =>
  recommendReplicaCount(POLICY, { replicas: 4, ...current }, readings, NOW);
const count = (readings: Reading[], current: Partial<Scale> = {}) => advice(readings, current).replicas;

describe("autoscaling", () => {
  it("scales out until utilization meets its target", () => {
    expect(advice([reading(CPU, 10, 70)])).to.deep.equal({
      replicas: 6,
      reason: "Scaling out from 4 to 6 replicas: CPU is 70, with a target of 50 per replica.",
    });
  });

  it("divides a workload by its target, and follows the rule that needs most", () => {
    expect(count([reading(CPU, 60), reading(QUEUE, 701)])).to.equal(8);
  });

  it("ignores a deviation of up to a tenth", () => {
    expect([45, 55, 56].map((value) => count([reading(CPU, value)]))).to.deep.equal([4, 4, 5]);
  });

  it("keeps to the minimum and the maximum, with or without metrics", () => {
    expect(advice([reading(QUEUE, 1e9)]).reason).to.include("to 10 replicas, the maximum");
    expect([count([reading(QUEUE, 0)]), count([], { replicas: 1 }), count([], { replicas: 12 })]).to.eql([2, 2, 10]);
  });

  it("scales in only to the highest need of the stabilization period", () => {
    expect([count([reading(QUEUE, 100, 300, 100)]), count([reading(QUEUE, 900, 100)])]).to.deep.equal([3, 4]);
  });

  it("scales out but not in soon after a change", () => {
    const recent = { lastScaledAtMs: NOW - 299_000 };
    expect([count([reading(QUEUE, 1)], recent), count([reading(QUEUE, 600)], recent)]).to.deep.equal([4, 6]);
    expect(count([reading(QUEUE, 1)], { lastScaledAtMs: NOW - 300_000 })).to.equal(2);
  });

  it("follows workload but not utilization while a replica warms up", () => {
    const warming = { newestReplicaAtMs: NOW - 59_000 };
    expect([count([reading(CPU, 100)], warming), count([reading(CPU, 1)], warming)]).to.deep.equal([4, 4]);
    expect(count([reading(CPU, 100), reading(QUEUE, 500)], warming)).to.equal(5);
  });

  const unknown: Record<string, Reading> = {
    unreachable: { ...reading(CPU), problem: "Prometheus cannot be reached" },
    missing: reading(CPU, 1, null),
    "not a number": reading(CPU, Number.NaN),
    negative: reading(CPU, -1),
    stale: { ...reading(CPU, 100), atMs: NOW - 121_000 },
    "patchy in the past": reading(CPU, null, 1),
    "known for some replicas only": { rule: CPU, atMs: NOW, samples: [{ value: 90, reporting: 1 }] },
  };
  for (const [name, bad] of Object.entries(unknown)) {
    it(`never scales in, and leaves scaling out to other rules, when a metric is ${name}`, () => {
      const counts = [[bad], [reading(QUEUE, 1), bad], [bad, reading(QUEUE, 700)]].map((readings) => count(readings));
      expect(counts).to.deep.equal([4, 4, 7]);
      expect(advice([bad]).reason).to.match(/^Staying at 4 replicas: CPU .*\.$/);
    });
  }

  it("settles after one step under a steady load", async () => {
    await fc.assert(
      fc.property(fc.integer({ min: 2, max: 10 }), fc.integer({ min: 0, max: 800 }), (replicas, load) => {
        const step = (from: number) => count([reading(CPU, load / from)], { replicas: from });
        expect(step(step(replicas))).to.equal(step(replicas));
      }),
      { seed: 1, numRuns: 2000 },
    );
  });
});
