import type { Result } from "../results";

/** A cell is empty where nothing was measured. */
export type Cell = string | number | undefined;

export interface Table {
  /** The first `labels` columns hold text, the rest figures. */
  labels: number;
  head: string[];
  rows: Cell[][];
  /** What the rows were made from. */
  sources: (Result | undefined)[];
}

export function formatNumber(value: number | undefined, digits: number = 0): string | undefined {
  return value?.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

function formatRow(cells: readonly Cell[]): string {
  return `| ${cells.map((cell) => (typeof cell === "number" ? formatNumber(cell) : (cell ?? ""))).join(" | ")} |`;
}

export function toMarkdown({ labels, head, rows, sources }: Table): string {
  const loads = sources.flatMap((result) => result?.load ?? []);
  if (loads.length === 0) return "Not measured yet.";
  return [
    formatRow(head),
    `|${head.map((_, i) => (i < labels ? "---" : "--:")).join("|")}|`,
    ...rows.map(formatRow),
    "",
    `Load average: ${formatNumber(Math.min(...loads), 1)} to ${formatNumber(Math.max(...loads), 1)}.`,
  ].join("\n");
}
