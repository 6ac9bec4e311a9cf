// Real processes as the simulator's guests. Each volume is a directory, and a power loss is SIGKILL.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { CloudEvent, Guest, Simulator } from "../../../simulator";
import { buildFirstBootScript } from "./first-boot";

const UNSHARE_ARGS = ["--mount", "--pid", "--ipc", "--uts", "--mount-proc", "--fork", "--kill-child"];

export interface GuestProcessOptions {
  /** The mount path of each data volume, by its name in `dataVolumes`. */
  mountPaths: Record<string, string>;
  /** What distinguishes an image, by its name: a script that runs after the user data. */
  imageScripts: Record<string, string>;
}

interface Boot {
  controller: AbortController;
  child?: ChildProcess;
  ended?: Promise<unknown>;
}

export class GuestProcesses extends EventEmitter<{ log: [line: string] }> {
  /** Real seconds from power-on until a guest's services start. */
  bootSeconds = 0;
  readonly logLines: string[] = [];
  private readonly directory = mkdtempSync(join(tmpdir(), "serverset-guests-"));
  private readonly boots = new Map<string, Boot>();
  private readonly unsubscribe: () => void;

  constructor(
    private readonly sim: Simulator,
    private readonly options: GuestProcessOptions,
  ) {
    super();
    this.unsubscribe = sim.on("event", (event) => this.handleEvent(event));
  }

  start(serverId: string): void {
    const previous = this.boots.get(serverId);
    const boot: Boot = { controller: new AbortController() };
    boot.ended = Promise.all([previous?.ended, sleep(this.bootSeconds * 1000)]).then(() => {
      const guest = this.sim.guests.get(serverId);
      return guest && !boot.controller.signal.aborted && this.runGuest(guest, boot);
    });
    this.boots.set(serverId, boot);
  }

  /** The kernel kills every process of a PID namespace together with its first one. */
  kill(serverId: string): void {
    const boot = this.boots.get(serverId);
    boot?.controller.abort();
    boot?.child?.kill("SIGKILL");
  }

  async close(): Promise<void> {
    this.unsubscribe();
    for (const serverId of this.boots.keys()) this.kill(serverId);
    await Promise.all([...this.boots.values()].map(({ ended }) => ended));
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 3 });
  }

  private handleEvent(event: CloudEvent): void {
    if (event.type === "serverBooted") this.start(event.serverId);
    if (event.type === "serverDown") this.kill(event.serverId);
    if (event.type === "serverBooted" || event.type === "serverDown") this.addLogLine(event.name, event.type);
    if (event.type === "snapshotStarted" && event.volumeId) this.takeSnapshot(event.volumeId, event.snapshotId);
    if (event.type === "volumeCreatedFromSnapshot") this.copyDirectory(event.snapshotId, event.volumeId);
  }

  private runGuest(guest: Guest, boot: Boot): Promise<unknown> {
    const bootDirectory = this.ensureDirectory(guest.volumeId);
    const script = [buildFirstBootScript(guest.userDataText), this.options.imageScripts[guest.imageName] ?? ""];
    writeFileSync(join(bootDirectory, "first-boot.sh"), script.join("\n"));
    const mounts = Object.entries(this.options.mountPaths).flatMap(([volumeName, path]) =>
      guest.disks
        .filter(({ id, name }) => id !== guest.volumeId && name.includes(`-${volumeName}-`))
        .flatMap(({ id }) => [this.ensureDirectory(id), path]),
    );
    const init = [join(__dirname, "init.sh"), `${guest.hostname}`, bootDirectory, ...mounts];
    const child = spawn("unshare", [...UNSHARE_ARGS, ...init], { env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin" } });
    for (const input of [child.stdout, child.stderr])
      createInterface({ input }).on("line", (line) => this.addLogLine(guest.name, line));
    boot.child = child;
    return once(child, "close");
  }

  /** A snapshot shows one instant, so the guest is suspended while its directory is copied. */
  private takeSnapshot(volumeId: string, snapshotId: string): void {
    const serverId = this.sim.volumes().find(({ id }) => id === volumeId)?.serverId;
    const child = this.boots.get(serverId ?? "")?.child;
    const pids = child?.pid && !child.killed ? listDescendants(child.pid) : [];
    sendSignal(pids, "SIGSTOP");
    try {
      this.copyDirectory(volumeId, snapshotId);
    } finally {
      sendSignal(pids, "SIGCONT");
    }
  }

  private copyDirectory(sourceId: string, targetId: string): void {
    execFileSync("cp", ["--archive", "-T", this.ensureDirectory(sourceId), this.ensureDirectory(targetId)]);
  }

  private ensureDirectory(resourceId: string): string {
    const directory = join(this.directory, resourceId);
    mkdirSync(directory, { recursive: true });
    return directory;
  }

  private addLogLine(serverName: string, line: string): void {
    this.logLines.push(`${new Date().toISOString().slice(11, 23)} ${serverName}: ${line}`);
    this.emit("log", line);
  }
}

function listDescendants(rootPid: number): number[] {
  const table = execFileSync("ps", ["-e", "-o", "pid=,ppid="], { encoding: "utf8" });
  const processes = [...table.matchAll(/(\d+) +(\d+)/g)].map(([, pid, ppid]) => ({
    pid: Number(pid),
    ppid: Number(ppid),
  }));
  const listChildren = (parentPid: number): number[] =>
    processes.filter(({ ppid }) => ppid === parentPid).flatMap(({ pid }) => [pid, ...listChildren(pid)]);
  return listChildren(rootPid);
}

function sendSignal(pids: number[], signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal);
    } catch {
      // The process has exited since it was listed.
    }
  }
}
