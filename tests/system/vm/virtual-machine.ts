// Runs the simulator's one running server under QEMU, with no network. Each volume is a sparse file in its PCI slot.
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Guest, Simulator, VolumeView } from "../../../simulator";
import { createBootDisk, KERNEL_ARGS, SHELL_GREETING } from "./image";

const GIB = 2 ** 30;
const EXIT_MARKER = "exit-status=";

export interface CommandResult {
  status: number;
  output: string;
}

export class VirtualMachine {
  /** Called when cloud-init has finished, at each boot. */
  onBooted: (guest: Guest) => Promise<void>;
  /** Rejects if a boot or `onBooted` fails. */
  readonly failure: Promise<never>;
  private readonly directory = mkdtempSync(join(tmpdir(), "serverset-vm-"));
  private qemu?: ChildProcessWithoutNullStreams;
  private lines: AsyncIterator<string>;

  constructor(
    sim: Simulator,
    private readonly imageDirectory: string,
  ) {
    const { promise, reject } = Promise.withResolvers<never>();
    this.failure = promise;
    let lastTransition = Promise.resolve();
    sim.on("event", (event) => {
      if (event.type !== "serverBooted" && event.type !== "serverDown") return;
      const guest = event.type === "serverBooted" && sim.guests.get(event.serverId);
      lastTransition = lastTransition.then(async () => {
        if (!guest) return this.cutPower();
        await this.start(guest);
        this.readUntil(SHELL_GREETING)
          .then(() => this.onBooted(guest))
          .catch(reject);
      });
      lastTransition.catch(reject);
    });
  }

  /** Runs a shell command in the guest, as root. */
  async run(command: string): Promise<CommandResult> {
    this.qemu.stdin.write(`(${command}) 2>&1 </dev/null; printf '\\n${EXIT_MARKER}%s\\n' $?\n`);
    const lines = await this.readUntil(EXIT_MARKER);
    return { status: Number(lines.pop().slice(EXIT_MARKER.length)), output: lines.join("\n").trim() };
  }

  /** Gives a disk of the running guest its volume's size. The simulator has no event for that. */
  async resizeDisk({ id, size }: VolumeView): Promise<void> {
    const monitor = connect(join(this.directory, "monitor"));
    monitor.write(`block_resize disk-${id} ${size}G\n`);
    let promptCount = 0;
    for await (const chunk of monitor) {
      promptCount += String(chunk).split("(qemu)").length - 1;
      if (promptCount >= 2) break;
    }
  }

  async dispose(): Promise<void> {
    await this.cutPower();
    rmSync(this.directory, { recursive: true });
  }

  private async cutPower(): Promise<void> {
    if (this.qemu?.kill("SIGKILL")) await once(this.qemu, "exit");
  }

  private async start(guest: Guest): Promise<void> {
    const bootPath = join(this.directory, guest.volumeId);
    if (!existsSync(bootPath)) await createBootDisk(bootPath, guest);
    const disks = guest.disks.flatMap(({ id, size, pciSlot }) => {
      const path = join(this.directory, id);
      writeFileSync(path, "", { flag: "a" });
      truncateSync(path, size * GIB);
      return [
        ...["-drive", `if=none,id=disk-${id},file=${path},format=raw,cache=unsafe`],
        ...["-device", `virtio-blk-pci,drive=disk-${id},addr=${pciSlot.toString(16)}`],
      ];
    });
    this.qemu = spawn("qemu-system-x86_64", [
      ...["-accel", "tcg", "-m", "512", "-nodefaults", "-display", "none", "-nic", "none", "-no-reboot"],
      ...["-kernel", join(this.imageDirectory, "kernel"), "-initrd", join(this.imageDirectory, "initrd")],
      ...["-append", KERNEL_ARGS],
      ...["-serial", `file:${join(this.directory, "console")}`, "-serial", "stdio"],
      ...["-monitor", `unix:${join(this.directory, "monitor")},server=on,wait=off`],
      ...disks,
    ]);
    this.qemu.stderr.pipe(process.stderr);
    this.lines = createInterface({ input: this.qemu.stdout })[Symbol.asyncIterator]();
  }

  private async readUntil(prefix: string): Promise<string[]> {
    const lines: string[] = [];
    while (!lines.at(-1)?.startsWith(prefix)) {
      const { done, value } = await this.lines.next();
      if (done)
        throw new Error(`QEMU exited before "${prefix}":\n${readFileSync(join(this.directory, "console"), "utf8")}`);
      lines.push(value);
    }
    return lines;
  }
}
