import { createInterface } from "node:readline/promises";
import { UsageError } from "./errors";

/** Throws unless the user answers yes. `consequence` says what has not happened then. */
export async function requireConfirmation(consequence: string): Promise<void> {
  if (!process.stdin.isTTY) throw new UsageError("Standard input is not a terminal. Add --yes to confirm.");
  using terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D reject the question.
  const answer = await terminal.question("Continue? [y/N] ").catch(() => "");
  if (!/^y(es)?$/i.test(answer.trim())) throw new UsageError(`Not confirmed. ${consequence}`);
}
