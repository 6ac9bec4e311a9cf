import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Results } from "../results";
import { renderChart } from "./chart";
import { toMarkdown } from "./markdown";
import { buildTables } from "./tables";

/** The page with each table put between its `<!-- name -->` and the next `<!-- end -->`. */
export function insertTables(page: string, results: Results): string {
  return Object.entries(buildTables(results)).reduce((text, [name, table]) => {
    const marker = new RegExp(`(?<=<!-- ${name} -->).*?(?=<!-- end -->)`, "s");
    if (!marker.test(text)) throw new Error(`The page has no <!-- ${name} --> with an <!-- end --> after it.`);
    return text.replace(marker, () => `\n${toMarkdown(table)}\n`);
  }, page);
}

export function writeReport(results: Results, docs: string): void {
  const page = join(docs, "benchmarks.md");
  writeFileSync(page, insertTables(readFileSync(page, "utf8"), results));
  writeFileSync(join(docs, "benchmarks.svg"), renderChart(results));
}
