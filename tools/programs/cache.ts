import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { lock } from "proper-lockfile";

const cacheRoot = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "pulumi-ionos-serverset");
const PROGRESS_INTERVAL_MS = 20_000;

export interface CacheEntry {
  /** The directory name in the cache. It holds the version, so that a new version is a new entry. */
  key: string;
  /** What to tell the user to install when `install` fails. */
  advice: string;
  /** Populates `directory`, which does not exist yet. */
  install(directory: string): Promise<void>;
}

/** Returns the entry's directory, installing it on first use. Safe to call from concurrent processes. */
export async function ensureCached({ key, advice, install }: CacheEntry): Promise<string> {
  const directory = join(cacheRoot, key);
  // A marker instead of a rename, because a conda environment cannot be moved.
  const marker = join(directory, ".complete");
  if (existsSync(marker)) return directory;
  try {
    await runWithProgress(key, () =>
      runWithLock(key, async (): Promise<void> => {
        if (existsSync(marker)) return;
        await rm(directory, { recursive: true, force: true });
        await install(directory);
        await writeFile(marker, "");
      }),
    );
  } catch (cause) {
    throw new Error(`Could not get ${key}. ${advice}\n${(cause as Error).message}`, { cause });
  }
  return directory;
}

/** Runs `operation` while holding the inter-process lock `name`. The lock of a killed process expires. */
export async function runWithLock(name: string, operation: () => Promise<void>): Promise<void> {
  await mkdir(cacheRoot, { recursive: true });
  const release = await lock(join(cacheRoot, name), {
    realpath: false,
    stale: 60_000,
    update: 5_000,
    retries: { retries: 3600, factor: 1, minTimeout: 1000 },
  });
  try {
    await operation();
  } finally {
    await release();
  }
}

/** Runs a program quietly. Its error output becomes part of the rejection. */
export async function runProgram(
  program: string,
  args: string[],
  cwd?: string,
  env?: NodeJS.ProcessEnv,
): Promise<void> {
  await promisify(execFile)(program, args, { cwd, env: { ...process.env, ...env }, maxBuffer: Infinity });
}

async function runWithProgress(key: string, operation: () => Promise<void>): Promise<void> {
  const start = Date.now();
  const formatElapsed = (): string => `${Math.round((Date.now() - start) / 1000)} s`;
  console.error(`Getting ${key}, once, into ${cacheRoot}`);
  const timer = setInterval(() => console.error(`  still getting ${key} (${formatElapsed()})`), PROGRESS_INTERVAL_MS);
  try {
    await operation();
    console.error(`Got ${key} in ${formatElapsed()}`);
  } finally {
    clearInterval(timer);
  }
}
