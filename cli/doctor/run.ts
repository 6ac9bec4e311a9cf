import { createLiveRuntime } from "../../provider/live-runtime";
import { formatCount } from "../../provider/report/format";
import { EXIT_CODES } from "../errors";
import { printJson, toSingleLine } from "../format";
import { enterProject, readConfig, readStack } from "../status/stack";
import type { DoctorOptions } from "./command";
import { createStackMasker, diagnoseStack, hasError } from "./diagnose";
import type { Finding } from "./finding";

const INDENT = " ".repeat(12);

function formatFinding({ status, set, check, message, fix }: Finding): string {
  const label = (status === "error" ? "ERROR" : status).padEnd(INDENT.length);
  const text = toSingleLine(`${set ? `${set} ` : ""}${check}: ${message}`);
  return label + text + (fix ? `\n${INDENT}Fix: ${toSingleLine(fix)}` : "");
}

function formatSummary(findings: readonly Finding[]): string {
  const errorCount = findings.filter(({ status }) => status === "error").length;
  return errorCount > 0
    ? `${formatCount(errorCount, "error")} would stop a run.`
    : "Nothing was found that would stop a run.";
}

export async function runDoctor({ stack, cwd, json }: DoctorOptions): Promise<number> {
  enterProject(cwd);
  const [{ sets }, config] = await Promise.all([readStack(stack), readConfig(stack)]);
  const masker = createStackMasker(sets);
  const runtime = createLiveRuntime(config, (line) => console.error(masker.maskText(line)));
  const findings = await diagnoseStack(runtime, sets);
  const canRun = !hasError(findings);
  if (json) printJson({ time: new Date().toISOString(), canRun, findings });
  else console.log([...findings.map(formatFinding), "", formatSummary(findings)].join("\n"));
  return canRun ? EXIT_CODES.success : EXIT_CODES.failure;
}
