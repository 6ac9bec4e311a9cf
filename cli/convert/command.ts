import { Command } from "commander";
import type { ConvertCommandOptions } from "./run";

export function createConvertCommand(): Command {
  return new Command("convert")
    .summary("print a Pulumi program for Crossplane manifests")
    .description(
      "Print a TypeScript program for Crossplane ServerSet and StatefulServerSet manifests. " +
        "The config that it needs, and every field that is not carried over, go to standard error.",
    )
    .argument("[files...]", "YAML or JSON, with the Datacenter, Lan and IPBlock objects that the sets refer to", ["-"])
    .option("--adopt", "adopt the servers that Crossplane created, instead of creating new ones")
    .option("--inline-user-data", "write the user data into the program; without this it becomes secret config")
    .option("--json", "print { program, config, notes }")
    .addHelpText(
      "after",
      "\nExample:\n  kubectl get statefulserversets,serversets,datacenters,lans -o yaml | serverset convert --adopt > index.ts",
    )
    .action(async (files: string[], options: ConvertCommandOptions): Promise<void> => {
      const { runConvert } = await import("./run.js");
      await runConvert(files, options);
    });
}
