#!/usr/bin/env node
// Each command's file only declares it, and loads the rest when it runs, so that `serverset` starts fast.
import "../spec/node-version";
import { Command, CommanderError } from "commander";
import { getErrorMessage } from "../provider/errors";
import { createConformanceCommand } from "./conformance/command";
import { createConvertCommand } from "./convert/command";
import { createDoctorCommand } from "./doctor/command";
import { EXIT_CODES, UsageError } from "./errors";
import { createHistoryCommand } from "./history/command";
import { createPlanCommand } from "./plan/command";
import { createSimulatorCommand } from "./simulator/command";
import { createStatusCommand } from "./status/command";
import { createVolumesCommand } from "./volumes/command";

function createProgram(): Command {
  const { version }: { version: string } = require("pulumi-ionos-serverset/package.json");
  const program = new Command("serverset")
    .description("Convert, review, monitor and simulate ServerSets on IONOS Cloud.")
    .version(version)
    .showHelpAfterError("Add --help to see the usage.")
    .exitOverride();
  for (const command of [
    createConvertCommand(),
    createPlanCommand(),
    createStatusCommand(),
    createHistoryCommand(),
    createVolumesCommand(),
    createDoctorCommand(),
    createSimulatorCommand(),
    createConformanceCommand(),
  ]) {
    program.addCommand(command.copyInheritedSettings(program));
    for (const subcommand of command.commands)
      subcommand.copyInheritedSettings(program).configureHelp({ showGlobalOptions: true });
  }
  return program;
}

function reportError(error: unknown): number {
  // Commander has printed its own message, or the help.
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT_CODES.success : EXIT_CODES.usage;
  const isUsage = error instanceof UsageError;
  // A Failure of the provider has no stack, so only a bug prints one.
  console.error(`error: ${(!isUsage && error instanceof Error && error.stack) || getErrorMessage(error)}`);
  return isUsage ? EXIT_CODES.usage : EXIT_CODES.error;
}

// A reader such as `head` may exit early. That must not change the exit code.
process.stdout.on("error", (error: NodeJS.ErrnoException): void => {
  if (error.code !== "EPIPE") throw error;
});

createProgram()
  .parseAsync()
  .catch((error: unknown): void => {
    process.exitCode = reportError(error);
  });
