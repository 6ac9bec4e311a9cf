import { Command, Option } from "commander";
import { parseSeverity, SEVERITIES, type Severity } from "./severity";

export interface PlanOptions {
  maxAction?: Severity;
  title: string;
  json?: boolean;
}

export function createPlanCommand(): Command {
  return new Command("plan")
    .summary("turn a pulumi preview into Markdown for a pull request")
    .description("Turn a preview into Markdown for a pull request: pulumi preview --json --show-sames | serverset plan")
    .argument("[file]", "the output of pulumi preview --json, or its event log; - is standard input", "-")
    .addOption(
      new Option("--max-action <action>", "exit with 1 if a replica needs more, or if that cannot be ruled out")
        .choices(SEVERITIES)
        .argParser(parseSeverity),
    )
    .option("--title <text>", "the heading", "ServerSet plan")
    .option("--json", "print JSON")
    .action(async (file: string, options: PlanOptions): Promise<void> => {
      const { runPlan }: typeof import("./run") = require("./run");
      process.exitCode = await runPlan(file, options);
    });
}
