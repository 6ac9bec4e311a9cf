import type { Autoscaling } from "../../spec/resolved";
import { type Reading, type Rule, type Sample, STALE_AFTER_SECONDS } from "../model/metrics";

const TIMEOUT_SECONDS = 10;
const MAX_RESPONSE_MIB = 32;
const MIN_STEP_SECONDS = 5;
const MAX_STEPS = 360;

interface Query {
  readonly rule: Rule;
  readonly promql: string;
  /** Whether the response has exactly one series for each replica that reports. */
  readonly isPerReplica: boolean;
}

/** In seconds. */
interface Range {
  readonly start: number;
  readonly end: number;
  readonly step: number;
}

interface Series {
  readonly values?: readonly (readonly [seconds: number, value: string])[];
}

interface QueryResponse {
  readonly status?: string;
  readonly errorType?: string;
  readonly error?: string;
  readonly data?: { readonly result?: readonly Series[] };
}

class MetricError extends Error {}

/** One reading for each rule, CPU first. Never rejects, and resolves within the timeout. */
export function readMetrics(policy: Autoscaling, nowMs: number): Promise<Reading[]> {
  const step = Math.max(MIN_STEP_SECONDS, Math.ceil(policy.stabilizationSeconds / MAX_STEPS));
  const periodMs = Math.ceil(policy.stabilizationSeconds / step) * step * 1000;
  const endMs = Math.floor(nowMs);
  const range = { start: (endMs - periodMs) / 1000, end: endMs / 1000, step };
  return Promise.all(
    buildQueries(policy).map(async (query): Promise<Reading> => {
      try {
        const series = await queryRange(policy.prometheus, query.promql, range);
        return { rule: query.rule, atMs: nowMs, samples: toSamples(series, query, range) };
      } catch (error) {
        return { rule: query.rule, atMs: nowMs, samples: [], problem: formatError(error) };
      }
    }),
  );
}

/** Returns the current value of each series of `query`, or why there is none. */
export async function readMetricValues(
  server: Autoscaling["prometheus"],
  query: string,
  nowMs: number,
): Promise<number[] | string> {
  const nowSeconds = Math.floor(nowMs) / 1000;
  try {
    const series = await queryRange(server, query, { start: nowSeconds, end: nowSeconds, step: MIN_STEP_SECONDS });
    return series.map(({ values }) => Number(values?.[0]?.[1].replace("Inf", "Infinity")));
  } catch (error) {
    return formatError(error);
  }
}

function buildQueries({ cpu, rules = [] }: Autoscaling): Query[] {
  const custom = rules.map(({ query, ...rule }) => ({ rule, promql: query, isPerReplica: false }));
  if (!cpu) return custom;
  const rule: Rule = { name: "CPU", target: cpu.target, type: "UTILIZATION" };
  return [{ rule, promql: buildCpuQuery(cpu.selector), isPerReplica: true }, ...custom];
}

/**
 * The non-idle share of the measured CPU time. The usual `1 - rate(idle)` reads as load when samples are missing, and the last
 * clause drops an instance as soon as its scrape fails.
 */
function buildCpuQuery(selector: string): string {
  const matchers = selector.trim().replace(/^\{(.*)\}$/s, "$1");
  const all = `node_cpu_seconds_total{${matchers}}`;
  const idle = `node_cpu_seconds_total{mode="idle",${matchers}}`;
  const buildRate = (series: string): string => `sum by (instance) (rate(${series}[3m]))`;
  return `clamp_min(100 * (1 - ${buildRate(idle)} / ${buildRate(all)}), 0) and on (instance) ${idle}`;
}

async function queryRange(server: Autoscaling["prometheus"], query: string, range: Range): Promise<readonly Series[]> {
  const { default: axios } = await import("axios");
  const url = new URL(server.url);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/api/v1/query_range`;
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), TIMEOUT_SECONDS * 1000);
  const { status, data: response } = await axios
    .get<QueryResponse | null>(url.href, {
      params: { query, ...range, lookback_delta: STALE_AFTER_SECONDS },
      headers: server.headers,
      signal: controller.signal,
      // A redirect would carry the headers, which hold credentials, to another server.
      maxRedirects: 0,
      maxContentLength: MAX_RESPONSE_MIB * 1024 * 1024,
      validateStatus: null,
    })
    .finally(() => clearTimeout(timer));

  if (status === 401 || status === 403) throw new MetricError(`Prometheus refused the credentials (${status})`);
  if (response?.errorType && response.error) {
    throw new MetricError(`Prometheus rejected the query (${response.error.replace(/\s+/g, " ").slice(0, 200)})`);
  }
  const series = response?.status === "success" ? response.data?.result : undefined;
  if (!Array.isArray(series)) throw new MetricError(`the URL does not return a Prometheus response (${status})`);
  if (series.length === 0) throw new MetricError("its query matches no recent series");
  return series;
}

/** Several series are averaged for UTILIZATION and summed for WORKLOAD. */
function toSamples(series: readonly Series[], { rule, isPerReplica }: Query, range: Range): (Sample | null)[] {
  const getStepIndex = (seconds: number): number => Math.round((seconds - range.start) / range.step);
  const steps = Array.from({ length: getStepIndex(range.end) + 1 }, (): number[] => []);
  for (const { values = [] } of series) {
    for (const [seconds, value] of values) steps[getStepIndex(seconds)]?.push(Number(value));
  }
  return steps.map((values) => {
    const total = values.reduce((sum, value) => sum + value, 0);
    if (values.length === 0 || !Number.isFinite(total)) return null;
    const value = rule.type === "WORKLOAD" ? total : total / values.length;
    return isPerReplica ? { value, reporting: values.length } : { value };
  });
}

/** Never a library's message, which may quote the URL or a header. */
function formatError(error: unknown): string {
  if (error instanceof MetricError) return error.message;
  const { code = "no error code" } = error as NodeJS.ErrnoException;
  if (code === "ERR_CANCELED") return `Prometheus did not respond within ${TIMEOUT_SECONDS} s`;
  if (code === "ERR_BAD_RESPONSE") return `the Prometheus response is truncated or exceeds ${MAX_RESPONSE_MIB} MiB`;
  return `Prometheus cannot be reached (${code})`;
}
