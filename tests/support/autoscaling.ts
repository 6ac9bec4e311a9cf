// An autoscaled set on a real Prometheus.
import { expect } from "chai";
import { runUp } from "./commands";
import type { AnyFixture } from "./fixture";
import { type Prometheus, startPrometheus } from "./prometheus";

/** Runs a Prometheus for the tests of the calling suite. */
export function setUpAutoscaling() {
  let prometheus: Prometheus;
  before(async () => {
    prometheus = await startPrometheus();
  });
  after(() => prometheus.stop());

  /** The target is 10 jobs per replica, with no warm-up or stabilization period. */
  function buildArgs(policy: object = {}, overrides: object = {}) {
    const autoscaling = {
      minReplicas: 2,
      maxReplicas: 5,
      prometheus: { url: prometheus.url, headers: { authorization: "Bearer hunter2" } },
      rules: [{ name: "jobs", query: "jobs", target: 10, type: "WORKLOAD" }],
      warmupSeconds: 0,
      stabilizationSeconds: 0,
      ...policy,
    };
    return { replicas: undefined, autoscaling, ...overrides };
  }

  return { buildArgs, getPrometheus: () => prometheus };
}

export async function runUpAndCount(fixture: AnyFixture, overrides: object, options: object = {}) {
  const { output, outputs } = await runUp(fixture, fixture.buildProgram(overrides, options));
  expect(outputs.replicas).to.have.length(fixture.sim.servers().length);
  return { output, count: outputs.replicas.length };
}
