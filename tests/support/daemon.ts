import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import getPort from "get-port";
import { waitUntil } from "./wait";

// Standard input closes when this process exits, even on kill -9.
// The shell then kills the daemon and deletes its directory.
const SUPERVISOR =
  'exec 3<&0; "$@" & pid=$!; (read _ <&3; kill -9 $pid) >/dev/null 2>&1 & wait $pid 2>/dev/null; rm -rf "$0"';
const MAX_ATTEMPTS = 3;

export interface DaemonLocation {
  /** A temporary directory that is deleted when the daemon exits. */
  directory: string;
  port: number;
}

export interface Daemon extends DaemonLocation {
  stop(): void;
}

export interface DaemonOptions {
  program: string;
  getArgs(location: DaemonLocation): string[] | Promise<string[]>;
  isReady(location: DaemonLocation): Promise<boolean>;
}

export function getFreePort(): Promise<number> {
  return getPort({ host: "127.0.0.1" });
}

/** Starts a server on a free loopback port, and resolves once it is ready. It never outlives this process. */
export async function startDaemon(options: DaemonOptions, attempt = 1): Promise<Daemon> {
  const location = { directory: mkdtempSync(join(tmpdir(), "serverset-daemon-")), port: await getFreePort() };
  const child = spawn(
    "sh",
    ["-c", SUPERVISOR, location.directory, options.program, ...(await options.getArgs(location))],
    {
      cwd: location.directory,
      env: { PATH: process.env.PATH },
      stdio: ["pipe", "ignore", "pipe"],
      detached: true,
    },
  );
  let log = "";
  child.stderr.setEncoding("utf8").on("data", (text) => {
    log = (log + text).slice(-4000);
  });
  for (const handle of [child, child.stdin as Socket, child.stderr as Socket]) handle.unref();

  await waitUntil(options.program, async () => child.exitCode !== null || options.isReady(location)).catch((cause) => {
    throw new Error(`${options.program} never became ready:\n${log}`, { cause });
  });
  if (child.exitCode === null) return { ...location, stop: () => void child.stdin.end() };
  // Another process may bind the port between `getFreePort` and the daemon's start.
  if (attempt < MAX_ATTEMPTS && log.includes("address already in use")) return startDaemon(options, attempt + 1);
  throw new Error(`${options.program} exited at startup:\n${log}`);
}
