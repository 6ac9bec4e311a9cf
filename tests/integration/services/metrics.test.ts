import { expect } from "chai";
import { readMetrics } from "../../../provider/clients/prometheus";
import { recommendReplicaCount } from "../../../provider/planning/autoscaling";
import type { Autoscaling } from "../../../spec/resolved";
import { withHttpStub, withSilentServer } from "../../support/http-stub";
import { type Prometheus, startPrometheus } from "../../support/prometheus";

describe("autoscaling on Prometheus", function () {
  this.timeout(300_000);
  let prometheus: Prometheus;

  before(async () => {
    prometheus = await startPrometheus();
  });
  after(() => prometheus?.stop());

  const buildRules = (query: string, type: "WORKLOAD" | "UTILIZATION" = "WORKLOAD") => ({
    rules: [{ name: "load", query, target: 10, type }],
  });

  async function getRecommendation(overrides: Partial<Autoscaling>, nowMs = Date.now()) {
    const policy: Autoscaling = {
      minReplicas: 1,
      maxReplicas: 20,
      warmupSeconds: 0,
      stabilizationSeconds: 0,
      mode: "ON",
      prometheus: { url: `${prometheus.url}/` },
      ...overrides,
    };
    return recommendReplicaCount(policy, { replicas: 2 }, await readMetrics(policy, nowMs), nowMs);
  }

  async function expectNoChange(overrides: Partial<Autoscaling>, cause: string) {
    const { replicas, reason } = await getRecommendation(overrides);
    expect(replicas).to.equal(2);
    expect(reason).to.include(cause).and.not.include("hunter2");
  }

  it("sums a workload's series and averages those of a utilization", async () => {
    await prometheus.setSeries({ 'jobs{queue="a+b"}': 20, 'jobs{queue="c"}': 30 });
    expect((await getRecommendation(buildRules('jobs{queue=~"a[+]b|c"}'))).replicas).to.equal(5);
    expect((await getRecommendation(buildRules("jobs - 5", "UTILIZATION"))).replicas).to.equal(4);
  });

  it("reads CPU from node_exporter's buildCounters, and notices a replica that stops reporting", async () => {
    const buildCounters = (instance: string, seconds: number, job = "db", busy = 0.9) => ({
      [`node_cpu_seconds_total{job="${job}",instance="${instance}",cpu="0",mode="idle"}`]: 1000 + seconds * (1 - busy),
      [`node_cpu_seconds_total{job="${job}",instance="${instance}",cpu="0",mode="user"}`]: 1000 + seconds * busy,
    });
    for (const seconds of [0, 10]) {
      await prometheus.setSeries({
        ...buildCounters("a", seconds),
        ...buildCounters("b", seconds),
        ...buildCounters("c", seconds, "web", 0),
      });
    }
    for (const selector of ['job="db"', '{job="db"}']) {
      expect((await getRecommendation({ cpu: { target: 50, selector } })).reason).to.include(
        "from 2 to 4 replicas: CPU is 90,",
      );
    }
    await prometheus.setSeries(buildCounters("a", 20));
    await expectNoChange({ cpu: { target: 95, selector: 'job="db"' } }, "only 1 of the replicas");
  });

  it("scales in only once a peak has left the stabilization period", async () => {
    const now = Date.now();
    const peakUntilTwoMinutesAgo = buildRules(`1 + 50 * (time() < bool ${now / 1000 - 120})`);
    expect((await getRecommendation({ ...peakUntilTwoMinutesAgo, stabilizationSeconds: 1801 }, now)).replicas).to.equal(
      2,
    );
    expect((await getRecommendation({ ...peakUntilTwoMinutesAgo, stabilizationSeconds: 60 }, now)).replicas).to.equal(
      1,
    );
  });

  it("does not scale in on a metric younger than the stabilization period", async () => {
    await prometheus.setSeries({ young: 1 });
    await expectNoChange({ ...buildRules("young"), stabilizationSeconds: 1800 }, "whole stabilization period");
  });

  it("changes nothing on a metric that is stale, unknown, NaN or infinite", async () => {
    await prometheus.setSeries({ gone: 100 });
    await prometheus.setSeries({});
    await expectNoChange(buildRules("gone"), "no recent series");
    await expectNoChange(buildRules("never_seen"), "no recent series");
    await expectNoChange(buildRules("0 / 0"), "no current value");
    await expectNoChange(buildRules("1 / 0"), "no current value");
  });

  it("reports the reason for a rejected query", () => expectNoChange(buildRules("sum("), "parse error"));

  it("sends the headers, and keeps them and the URL out of its reasons", async () => {
    const received: unknown[] = [];
    await withHttpStub(
      (request, response) => {
        received.push(request.headers.authorization, request.url?.split("?")[0]);
        response.writeHead(401).end("hunter2");
      },
      (url) =>
        expectNoChange(
          { ...buildRules("up"), prometheus: { url: `${url}/hunter2`, headers: { Authorization: "Bearer hunter2" } } },
          "refused the credentials",
        ),
    );
    expect(received).to.deep.equal(["Bearer hunter2", "/hunter2/api/v1/query_range"]);
  });

  it("changes nothing when the server is not Prometheus, drops the connection or never responds", async () => {
    const expectCause = (cause: string) => (url: string) =>
      expectNoChange({ ...buildRules("up"), prometheus: { url } }, cause);
    await withHttpStub((_, response) => response.end("<html>"), expectCause("does not return a Prometheus response"));
    await withHttpStub((request) => request.destroy(), expectCause("cannot be reached"));
    await withSilentServer(10_000, expectCause("within 10 s"));
  });
});
