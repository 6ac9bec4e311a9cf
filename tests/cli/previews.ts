import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Marked } from "marked";
import type { Program, TestStack } from "../support/stack";
import { runServerset } from "./run";

/** Both forms of one real preview. */
export async function capturePreview(stack: TestStack, program: Program, flags: any = {}) {
  const eventLog = join(stack.directory, "preview.jsonl");
  const { ok, output, stdout } = await stack.preview(program, { json: true, showSames: true, eventLog, ...flags });
  return { ok, output, digest: stdout, events: readFileSync(eventLog, "utf8") };
}

export function runPlan(input: string | Buffer, ...args: string[]) {
  return runServerset(["plan", ...args], { input });
}

export async function runPlanAsJson(input: string | Buffer, ...args: string[]) {
  const { code, stdout, stderr } = await runPlan(input, "--json", ...args);
  if (!stdout) throw new Error(stderr);
  return { code, ...JSON.parse(stdout) };
}

/** A real digest, with the report of the set "db" edited. */
export function editReport(digest: string, edit: (report: any) => void): string {
  const parsed = JSON.parse(digest);
  edit(parsed.steps.find(({ urn }) => urn.endsWith("::db-plan")).newState.inputs.report);
  return JSON.stringify(parsed);
}

const markdown = new Marked({ gfm: true });

export function renderHtml(text: string): string {
  return markdown.parse(text) as string;
}

/** The rows of each table, as a Markdown parser sees them. */
export function parseTables(text: string): string[][][] {
  return markdown
    .lexer(text)
    .flatMap((token: any) => (token.type === "table" ? [token.rows.map((row) => row.map((cell) => cell.text))] : []));
}
