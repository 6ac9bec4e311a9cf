// Evaluates the queries of `updatePolicy.analysis`.
import type { AnalysisSpec } from "../../spec/resolved";
import { Failure } from "../errors";
import { evaluateMetric, type MetricResult } from "../planning/analysis";
import { sleep, waitUntil } from "../wait";
import { Cancelled, type SetWriter } from "./set-writer";

/** A metric is out of bounds, or has had no data for `noDataSeconds`. */
export class AnalysisFailed extends Failure {}

interface AnalysisOptions {
  /** The replica whose job waits for the result. */
  index?: number;
  /** When the change was made whose effect the metrics have to show. */
  changedAtMs: number;
  durationSeconds?: number;
}

function formatProblem(result: MetricResult, { noDataSeconds }: AnalysisSpec): string {
  const { name, min = -Infinity, max } = result.metric;
  if (result.kind === "noData") return `the metric "${name}" has had no data for ${noDataSeconds} s: ${result.reason}`;
  const { value } = result as { value: number };
  return `the metric "${name}" is ${value}, ${value < min ? `below its min of ${min}` : `above its max of ${max}`}`;
}

/** Returns when all metrics have data and are within their bounds, or the command is cancelled. */
async function waitForPass({ runtime }: SetWriter, analysis: AnalysisSpec, subject: string): Promise<void> {
  let problem: MetricResult | undefined;
  const evaluate = async (): Promise<boolean> => {
    const results = await Promise.all(
      analysis.metrics.map(async (metric) =>
        evaluateMetric(metric, await runtime.readMetricValues(analysis.prometheus, metric.query, Date.now())),
      ),
    );
    problem = results.find(({ kind }) => kind === "breach") ?? results.find(({ kind }) => kind === "noData");
    return problem?.kind !== "noData";
  };
  const { signal } = runtime;
  await waitUntil(evaluate, {
    timeoutMs: analysis.noDataSeconds * 1000,
    intervalMs: analysis.intervalSeconds * 1000,
    signal,
  });
  if (problem && !signal.aborted)
    throw new AnalysisFailed(`${subject}: ${formatProblem(problem, analysis)} (updatePolicy.analysis).`);
}

export async function runAnalysis(
  writer: SetWriter,
  { index, changedAtMs, durationSeconds = 0 }: AnalysisOptions,
): Promise<void> {
  const { analysis } = writer.snapshot.config.spec.updatePolicy;
  const { signal } = writer.runtime;
  if (!analysis) return;
  const subject = writer.getName(index);
  // IONOS's clock may be ahead of this machine's.
  let delayMs = analysis.initialDelaySeconds * 1000 - Math.max(Date.now() - changedAtMs, 0);
  const totalSeconds = Math.round(Math.max(delayMs, 0) / 1000 + durationSeconds);
  if (totalSeconds > 0) writer.log(index, `analysis of the metrics for ${totalSeconds} s`);
  for (let remainingMs = durationSeconds * 1000; ; remainingMs -= delayMs) {
    await sleep(delayMs, signal);
    await waitForPass(writer, analysis, subject);
    if (signal.aborted)
      throw new Cancelled(`${subject}: cancelled during the analysis. Run \`pulumi up\` to continue.`);
    if (remainingMs <= 0) return;
    delayMs = Math.min(analysis.intervalSeconds * 1000, remainingMs);
  }
}
