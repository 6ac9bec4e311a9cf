import { execFileSync } from "node:child_process";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import which from "which";
import { runProgram } from "./cache";

// The compiler spends much of its time collecting garbage.
const ENVIRONMENT = { GOWORK: "off", GOGC: "400" };

export interface GoProgram {
  /** The name of the executable. */
  name: string;
  /** The import path of the package to fetch. */
  path: string;
  version: string;
  /** The source of a main package, if the fetched one is a library. */
  main?: string;
  flags?: string[];
}

type Installer = (directory: string) => Promise<void>;

/** Whether the user has set GOPROXY, in the environment or with `go env -w`. */
function hasOwnModuleProxy(): boolean {
  return Boolean(process.env.GOPROXY || execFileSync("go", ["env", "-changed", "GOPROXY"], { encoding: "utf8" }));
}

/**
 * A download takes seconds and a build takes minutes. A machine with its own module proxy usually reaches no other
 * host, so there the download is not attempted.
 */
export async function downloadOrBuild(directory: string, download: Installer, build: Installer): Promise<void> {
  if (!(await which("go", { nothrow: true }))) return download(directory);
  if (hasOwnModuleProxy()) return build(directory);
  try {
    await download(directory);
  } catch (error) {
    console.error(`The download failed, so Go builds the program: ${(error as Error).message}`);
    await build(directory);
  }
}

/** Builds into `directory`/bin from a scratch module, as `go install` refuses modules with replace directives. */
export async function buildGoProgram(directory: string, program: GoProgram): Promise<void> {
  const { name, path, version, main, flags = [] } = program;
  const module = join(directory, "module");
  const runGo = (...args: string[]): Promise<void> => runProgram("go", args, module, ENVIRONMENT);
  await mkdir(module, { recursive: true });
  await runGo("mod", "init", "scratch");
  if (main) await writeFile(join(module, "main.go"), main);
  await runGo("get", `${path}@${version}`);
  await runGo("build", "-buildvcs=false", ...flags, "-o", join(directory, "bin", name), main ? "." : path);
  await rm(module, { recursive: true });
}
