import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { bin } from "../../package.json";
import { checkout } from "../../tools/link";

interface Options {
  input?: string | Buffer;
  /** The command inherits nothing but PATH. */
  env?: Record<string, string | undefined>;
  cwd?: string;
}

/** Starts the built command. `stdout` and `stderr` grow as it runs. */
export function startServerset(args: string[], { input = "", env, cwd }: Options = {}) {
  const child = spawn(process.execPath, [join(checkout, bin.serverset), ...args], {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  });
  const run = { child, stdout: "", stderr: "", ended: once(child, "close").then(([code]) => code as number | null) };
  for (const name of ["stdout", "stderr"] as const)
    child[name].setEncoding("utf8").on("data", (text) => {
      run[name] += text;
    });
  // The command may end without reading all of it.
  child.stdin.on("error", () => {}).end(input);
  return run;
}

export async function runServerset(args: string[], options: Options = {}) {
  const run = startServerset(args, options);
  const code = await run.ended;
  return { code, stdout: run.stdout, stderr: run.stderr };
}
