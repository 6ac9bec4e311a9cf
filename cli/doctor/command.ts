import { Command } from "commander";

export interface DoctorOptions {
  stack?: string;
  cwd?: string;
  json?: boolean;
}

export function createDoctorCommand(): Command {
  return new Command("doctor")
    .summary("check whether `pulumi up` will work from here")
    .description(
      "Check the credentials, permissions, quota, images, role source and health checks that a stack's sets need. " +
        "Changes nothing.",
    )
    .option("-s, --stack <name>", "the stack; default: the selected one")
    .option("-C, --cwd <directory>", "the Pulumi project; default: the current directory")
    .option("--json", "print JSON")
    .action(async (options: DoctorOptions): Promise<void> => {
      const { runDoctor }: typeof import("./run") = require("./run");
      process.exitCode = await runDoctor(options);
    });
}
