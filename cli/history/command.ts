import { Command } from "commander";

export interface HistoryOptions {
  stack?: string;
  cwd?: string;
  json?: boolean;
}

export function createHistoryCommand(): Command {
  return new Command("history")
    .summary("show what the latest runs did to each replica")
    .description(
      "Show which replica got which change, when, its downtime and the result. Reads only the stack's state.",
    )
    .argument("[sets...]", "names of sets; default: all in the stack")
    .option("-s, --stack <name>", "the stack; default: the selected one")
    .option("-C, --cwd <directory>", "the Pulumi project; default: the current directory")
    .option("--json", "print JSON")
    .action(async (names: string[], options: HistoryOptions): Promise<void> => {
      const { runHistory }: typeof import("./run") = require("./run");
      await runHistory(names, options);
    });
}
