import { Command, InvalidArgumentError } from "commander";

export interface VolumesOptions {
  /** False with --no-stack. */
  stack?: string | false;
  cwd?: string;
  datacenter?: string;
  ownershipId?: string;
  json?: boolean;
  yes?: boolean;
}

function createPatternParser(pattern: RegExp, expected: string): (text: string) => string {
  return (text: string): string => {
    if (pattern.test(text.trim().toLowerCase())) return text.trim().toLowerCase();
    throw new InvalidArgumentError(`Give ${expected}.`);
  };
}

function createPruneCommand(): Command {
  return new Command("prune")
    .summary("delete the named ones")
    .description("Delete retained volumes and snapshots. If one is attached, in use or not a set's, none is deleted.")
    .argument("<items...>", "ids or exact names, as `serverset volumes` lists them")
    .option("-y, --yes", "do not ask for confirmation")
    .action(async (references: string[], _options: VolumesOptions, command: Command): Promise<void> => {
      const { runPrune }: typeof import("./run") = require("./run");
      await runPrune(references, command.optsWithGlobals());
    });
}

export function createVolumesCommand(): Command {
  return new Command("volumes")
    .summary("list or prune retained volumes and snapshots")
    .description("List the retained volumes and the snapshots of a stack's sets. Changes nothing.")
    .option("-s, --stack <name>", "the stack; default: the selected one")
    .option("--no-stack", "read no stack, and take the credentials from the environment")
    .option("-C, --cwd <directory>", "the Pulumi project; default: the current directory")
    .option("--datacenter <id>", "for a destroyed set: its datacenter", createPatternParser(/^[\da-f-]{36}$/, "a UUID"))
    .option(
      "--ownership-id <id>",
      "for a destroyed set: the id that `pulumi destroy` printed, which is also in its volumes' names",
      createPatternParser(/^[\da-f]{12}$/, "12 hexadecimal digits"),
    )
    .option("--json", "print JSON")
    .addCommand(createPruneCommand())
    .action(async (options: VolumesOptions): Promise<void> => {
      const { runList }: typeof import("./run") = require("./run");
      await runList(options);
    });
}
