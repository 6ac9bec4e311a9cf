import { Command } from "commander";

export interface ConformanceOptions {
  location: string;
  image: string;
  privateImage?: string;
  yes?: boolean;
  json?: boolean;
}

export function createConformanceCommand(): Command {
  return new Command("conformance")
    .summary("test IONOS's API against this package's assumptions (billed)")
    .description(
      "Run experiments on IONOS's API, and then create, update, roll back and destroy a small set, all in a new " +
        "datacenter that is deleted afterwards. IONOS bills these resources.",
    )
    .requiredOption("--location <location>", "of the datacenter, such as de/fra")
    .option("--image <image>", "a public Linux image with cloud-init and python3", "ubuntu:latest")
    .option("--private-image <id>", "a private image of the contract, to test whether it is listed; it is only read")
    .option("-y, --yes", "do not ask for confirmation")
    .option("--json", "print the report as JSON, which `serverset simulator --profile` loads")
    .action(async (options: ConformanceOptions): Promise<void> => {
      const { runConformanceCommand }: typeof import("./run") = require("./run");
      process.exitCode = await runConformanceCommand(options);
    });
}
