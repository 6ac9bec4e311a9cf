// Runs a program on this machine, without a shell.
import { type ExecFileException, execFile } from "node:child_process";
import { promisify } from "node:util";
import { Semaphore } from "async-mutex";
import type { CommandCall, CommandResult } from "../runtime";

const MAX_OUTPUT_BYTES = 1024 * 1024;
/** A large set would otherwise start a process for each replica at once. */
const processSlots = new Semaphore(16);

function formatFailure({ code, killed, signal }: ExecFileException, { command, timeoutSeconds }: CommandCall): string {
  if (typeof code === "number") return `exited with ${code}`;
  if (code === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER") return `printed more than ${MAX_OUTPUT_BYTES} bytes`;
  if (killed) return `did not end within ${timeoutSeconds} s`;
  return signal ? `was killed by ${signal}` : `cannot start ${JSON.stringify(command[0])} (${code})`;
}

/** Never rejects. */
export function runCommand(call: CommandCall): Promise<CommandResult> {
  const [program = "", ...args] = call.command;
  return processSlots
    .runExclusive(() => {
      const running = promisify(execFile)(program, args, {
        env: { ...process.env, ...call.env },
        timeout: Math.ceil(call.timeoutSeconds * 1000),
        killSignal: "SIGKILL",
        maxBuffer: MAX_OUTPUT_BYTES,
      });
      running.child.stdin?.end();
      return running;
    })
    .catch((error: ExecFileException & Partial<CommandResult>) => {
      const { stdout = "", stderr = "" } = error;
      return { stdout, stderr, error: formatFailure(error, call) };
    });
}
