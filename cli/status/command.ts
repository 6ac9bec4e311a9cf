import { Command, Option } from "commander";
import { createNumberParser } from "../options";

export interface StatusOptions {
  stack?: string;
  cwd?: string;
  watch?: number;
  json?: boolean;
}

export function createStatusCommand(): Command {
  return new Command("status")
    .summary("show the current status of a stack's replicas")
    .description(
      "Show the current status of a stack's replicas, from IONOS, the cluster and the health checks. Changes nothing.",
    )
    .argument("[sets...]", "names of sets; default: all in the stack")
    .option("-s, --stack <name>", "the stack; default: the selected one")
    .option("-C, --cwd <directory>", "the Pulumi project; default: the current directory")
    .addOption(
      new Option("-w, --watch [seconds]", "poll at this interval, until Ctrl-C")
        .preset("10")
        .argParser(createNumberParser(1, 3600)),
    )
    .option("--json", "print JSON; with --watch, one line for each poll")
    .action(async (names: string[], options: StatusOptions): Promise<void> => {
      const { runStatus }: typeof import("./run") = require("./run");
      process.exitCode = await runStatus(names, options);
    });
}
