import type { HttpReply } from "../../provider/clients/ionos/transport";
import type { Durations, RateBucket } from "../../simulator/options";
import type { Answer, Answers, QuestionName } from "./questions";

export type Outcome = { answer: Answer } | { status: "notRun" | "failed"; reason: string };

/** Collects the measurements of one run. */
export class Recorder {
  readonly outcomes = new Map<QuestionName, Outcome>();
  readonly rateLimit: { read?: RateBucket; write?: RateBucket } = {};
  private readonly samplesMs = new Map<keyof Durations, number[]>();

  recordAnswer<Name extends QuestionName>(name: Name, answer: Answers[Name]): void {
    this.outcomes.set(name, { answer });
  }

  recordNotRun(name: QuestionName, reason: string): void {
    this.outcomes.set(name, { status: "notRun", reason });
  }

  recordDuration(name: keyof Durations, durationMs: number): void {
    this.samplesMs.getOrInsert(name, []).push(durationMs);
  }

  recordRateLimit(kind: "read" | "write", { headers }: HttpReply): void {
    const [perMinute, burst] = [Number(headers["x-ratelimit-limit"]), Number(headers["x-ratelimit-burst"])];
    if (perMinute > 0 && burst > 0) this.rateLimit[kind] = { perMinute, burst };
  }

  /** The median of each kind of request, in seconds. */
  getDurations(): Partial<Durations> {
    return Object.fromEntries(
      this.samplesMs.entries().map(([name, samples]) => {
        const medianMs = Number(samples.toSorted((a, b) => a - b)[Math.floor(samples.length / 2)]);
        return [name, Math.round(medianMs / 100) / 10];
      }),
    );
  }
}
