// The boothook that mounts data volumes. cloud-init runs it before every module, so before packages and runcmd.
//
// A boot volume identifies each disk once, by PCI slot or as the only data disk, and records its filesystem UUID.
// Later boots use only that UUID, because a rollback may attach the volume in another slot.

export interface GuestMount {
  volumeId: string;
  path: string;
  filesystem: string;
  /** Undefined if the volume is the server's only disk beside its boot volume. */
  pciSlot?: number;
  /** No replica has been ready with the volume, so whatever it holds is not data. */
  isNew: boolean;
}

const DIRECTORY = "/etc/serverset";
const SCRIPT_PATH = `${DIRECTORY}/mounts.sh`;
const UNIT_NAME = "serverset-mounts.service";

// Each function that for_each_volume calls gets: volume id, path, filesystem, sysfs pattern, whether it is new.
const SCRIPT_BODY = `
fail() { echo "serverset-mounts: $*" >&2; exit 1; }

require_one() {
  description=$1; shift
  [ $# = 1 ] || fail "expected 1 $description, found $#: $*"
  echo "$1"
}

probe_tag() { blkid -p -o value -s "$1" "$2" || [ $? = 2 ]; }

find_disk() {
  root_devices=$(lsblk -nrso NAME "$(findmnt -nvo SOURCE /)") || fail "cannot identify the root disk"
  require_one "data disk for $1 in $2" $(for entry in $2; do
    name=$(basename "$entry")
    [ -e "$entry" ] && ! echo "$root_devices" | grep -qx "$name" || continue
    probe_tag LABEL "/dev/$name" | grep -qix cidata || echo "/dev/$name"
  done)
}

check_disk() { [ -s "$1.uuid" ] || find_disk "$2" "$4" >/dev/null; }

record_uuid() {
  [ ! -s "$1.uuid" ] || return 0
  disk=$(find_disk "$2" "$4")
  status=0; blkid -p "$disk" >/dev/null || status=$?
  if [ $status = 2 ]; then
    # blkid also returns 2 for raw data and for a read error. The first backup superblock of ext4 is at 128 MiB.
    if [ "$5" = true ]; then head -c 1M "$disk" >/dev/null; else cmp -s -n 129M "$disk" /dev/zero; fi ||
      fail "$disk for $2 has no filesystem, and is not blank"
    "mkfs.$3" -q "$disk" </dev/null
  fi
  device=$(require_one "filesystem on $disk for $2" $(for device in $(lsblk -nrpo NAME "$disk"); do
    [ "$(probe_tag USAGE "$device")" != filesystem ] || echo "$device"
  done))
  probe_tag UUID "$device" >"$1.tmp"
  sync "$1.tmp" && mv "$1.tmp" "$1.uuid" && sync .
}

get_mount_field() { findmnt -nvo "$1" -M "$2" | tail -n 1; }

mount_volume() {
  uuid=$(cat "$1.uuid")
  device=$(require_one "filesystem with UUID $uuid for $2" $(blkid -c /dev/null -o device -t "UUID=$uuid"))
  case $(get_mount_field SOURCE "$2") in
    "$device") return ;;
    serverset-unmounted) umount "$2" ;;
  esac
  fsck -TMa "$device" || [ $? = 1 ] || fail "fsck found errors on $device for $2"
  mkdir -p "$2"
  mount "$device" "$2"
}

grow_filesystem() {
  case $(get_mount_field FSTYPE "$2") in
    ext[34]) resize2fs "$(get_mount_field SOURCE "$2")" ;;
    xfs) xfs_growfs -d "$2" ;;
  esac || echo "serverset-mounts: cannot grow the filesystem at $2" >&2
}

# A write to a path whose volume is missing must fail, and not reach the root disk.
block_path() {
  mountpoint -q "$2" || { mkdir -p "$2" && mount -t tmpfs -o ro,mode=0555 serverset-unmounted "$2"; } || true
}

if [ "$1" = mount ]; then
  trap 'for_each_volume block_path' EXIT
  for_each_volume check_disk
  for_each_volume record_uuid
  for_each_volume mount_volume
fi
for_each_volume grow_filesystem
`;

/** On later boots a service may start before cloud-init, or cloud-init may be disabled. */
const UNIT = `[Unit]
Description=Mount the data volumes
DefaultDependencies=no
After=local-fs.target
Before=sysinit.target systemd-tmpfiles-setup.service cloud-init-local.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh ${SCRIPT_PATH} mount
StandardError=journal+console`;

const RESIZE_RULE = `ACTION=="change", SUBSYSTEM=="block", ENV{RESIZE}=="1", RUN+="/usr/bin/systemd-run --no-block flock ${DIRECTORY} /bin/sh ${SCRIPT_PATH} grow"`;

function quoteForShell(value: string): string {
  return `'${value.replaceAll("'", "'\\''")}'`;
}

function formatVolumeCall({ volumeId, path, filesystem, pciSlot, isNew }: GuestMount): string {
  const pattern =
    pciSlot === undefined
      ? "/sys/block/vd*"
      : `/sys/bus/pci/devices/0000:00:${pciSlot.toString(16).padStart(2, "0")}.0/virtio*/block/*`;
  return `  "$1" ${[volumeId, path, filesystem, pattern, String(isNew)].map(quoteForShell).join(" ")}`;
}

function formatFileWrite(path: string, content: string): string {
  return `cat >${path} <<'END_OF_FILE'\n${content}\nEND_OF_FILE`;
}

function buildMountScript(mounts: readonly GuestMount[]): string {
  // A directory is mounted before the directories in it.
  const calls = mounts.toSorted((a, b) => a.path.length - b.path.length).map(formatVolumeCall);
  return `set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd ${DIRECTORY}

for_each_volume() {
${calls.join("\n")}
}
${SCRIPT_BODY}`;
}

export function buildMountBoothook(mounts: readonly GuestMount[]): string {
  return `#cloud-boothook
#!/bin/sh
mkdir -p ${DIRECTORY} /etc/systemd/system/sysinit.target.wants /etc/udev/rules.d
${formatFileWrite(SCRIPT_PATH, buildMountScript(mounts))}
${formatFileWrite(`/etc/systemd/system/${UNIT_NAME}`, UNIT)}
${formatFileWrite("/etc/udev/rules.d/90-serverset-mounts.rules", RESIZE_RULE)}
ln -sf ../${UNIT_NAME} /etc/systemd/system/sysinit.target.wants/
udevadm control --reload
sync
exec /bin/sh ${SCRIPT_PATH} mount
`;
}
