// A small Debian with systemd and cloud-init, built from Debian's packages.
import { hash } from "node:crypto";
import { copyFile, mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { Guest } from "../../../simulator";
import { ensureCached, runProgram } from "../../../tools/programs/cache";

/** Every boot volume has it, as all volumes from one image do. */
const ROOT_UUID = "0b5e7c52-6f0d-4f5b-9a53-1d2c3e4f5a6b";
export const SHELL_GREETING = "shell-started";

const MMDEBSTRAP_ARGS = [
  "--variant=essential",
  "--include=systemd-sysv,udev,kmod,cloud-init,e2fsprogs,xfsprogs,linux-image-cloud-amd64,tiny-initramfs",
  "--dpkgopt=force-unsafe-io",
  `--customize-hook=chroot "$1" sh -c 'mktirfs -o /initrd -m no -M no --include-modules=virtio_pci,virtio_blk $(ls /lib/modules)'`,
  '--customize-hook=cp -L "$1/vmlinuz" "$1/kernel"',
  "bookworm",
];

// Emulation is slow, so the guest starts only what the test needs.
const CLOUD_CONFIG = `
datasource_list: [NoCloud]
network: { config: disabled }
cloud_init_modules: [bootcmd, write-files, mounts, set_hostname, update_hostname]
cloud_final_modules: [runcmd, scripts-user]
`;

/** The boot target, and the test's only channel to the guest. */
const SHELL_UNIT = `
[Unit]
Wants=cloud-init.service cloud-final.service
After=cloud-final.service

[Service]
ExecStart=/bin/sh -c 'stty raw -echo; echo ${SHELL_GREETING}; cat | sh'
StandardInput=tty
TTYPath=/dev/ttyS1
`;

const MASKED_SERVICES = [
  "cloud-init-local",
  "cloud-config",
  "systemd-binfmt",
  "systemd-update-utmp",
  "systemd-journal-flush",
  "modprobe@",
  "ldconfig",
  "systemd-journal-catalog-update",
  "systemd-sysusers",
  "systemd-random-seed",
];

export const KERNEL_ARGS = [
  `root=UUID=${ROOT_UUID} rw console=ttyS0 quiet panic=-1 no_timer_check`,
  // With fixed addresses, QEMU translates each library once and not for each process.
  "norandmaps nokaslr mitigations=off cryptomgr.notests",
  "systemd.unit=test-shell.service systemd.default_timeout_start_sec=0",
  ...MASKED_SERVICES.map((name) => `systemd.mask=${name}.service`),
].join(" ");

async function buildImage(directory: string): Promise<void> {
  const root = join(directory, "root");
  await mkdir(directory);
  await runProgram("mmdebstrap", [...MMDEBSTRAP_ARGS, root]);
  await writeFile(join(root, "etc/hostname"), "unnamed\n");
  await mkdir(join(root, "var/lib/cloud/seed/nocloud"), { recursive: true });
  for (const name of ["kernel", "initrd"]) await copyFile(join(root, name), join(directory, name));
  await runProgram("mkfs.ext4", ["-q", "-U", ROOT_UUID, "-d", root, join(directory, "root.ext4"), "1G"]);
  await rm(root, { recursive: true });
}

/** Returns the directory that holds `kernel`, `initrd` and `root.ext4`. */
export function ensureImage(): Promise<string> {
  return ensureCached({
    key: `debian-vm-${hash("sha256", JSON.stringify([MMDEBSTRAP_ARGS, ROOT_UUID])).slice(0, 8)}`,
    advice: "Run tests/system/install-packages.sh as root.",
    install: buildImage,
  });
}

/** The simulator's images differ only in /etc/image-name. */
export async function createBootDisk(path: string, { volumeId, imageName, userData }: Guest): Promise<void> {
  await runProgram("cp", ["--sparse=always", join(await ensureImage(), "root.ext4"), path]);
  for (const [guestPath, content] of Object.entries({
    "/etc/image-name": `${imageName}\n`,
    "/etc/cloud/cloud.cfg.d/90-test.cfg": CLOUD_CONFIG,
    "/etc/systemd/system/test-shell.service": SHELL_UNIT,
    "/var/lib/cloud/seed/nocloud/meta-data": `instance-id: ${volumeId}\n`,
    "/var/lib/cloud/seed/nocloud/user-data": userData,
  })) {
    await writeFile(`${path}.upload`, content);
    await runProgram("debugfs", ["-w", "-R", `write "${path}.upload" ${guestPath}`, path]);
  }
}
