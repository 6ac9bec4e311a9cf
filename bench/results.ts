import { readFileSync, writeFileSync } from "node:fs";
import type { Tool } from "./job";
import type { Metrics } from "./metrics";

export interface Result {
  job: string;
  step: string;
  tool: Tool;
  /** Of the sample with the median time. */
  figures: Metrics;
  samples: number;
  /** The machine's one-minute load average: the higher of before and after. */
  load: number;
}

function getKey({ job, step, tool }: Pick<Result, "job" | "step" | "tool">): string {
  return `${job}\n${step}\n${tool}`;
}

export function toJson(result: Result): string {
  return JSON.stringify(result, (_, value) => (typeof value === "number" ? Number(value.toFixed(2)) : value));
}

/** The latest result of each step and tool, kept in a file as one line of JSON each. */
export class Results {
  private readonly byKey: Map<string, Result>;

  constructor(private readonly file: string) {
    const saved: Result[] = readFileSync(file, "utf8")
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    this.byKey = new Map(saved.map((result) => [getKey(result), result]));
  }

  get(job: string, step: string, tool: Tool = "ServerSet"): Result | undefined {
    return this.byKey.get(getKey({ job, step, tool }));
  }

  save(result: Result): void {
    this.byKey.set(getKey(result), result);
    writeFileSync(this.file, `${[...this.byKey.values()].map(toJson).sort().join("\n")}\n`);
  }
}
