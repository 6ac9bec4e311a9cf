#!/bin/bash
# Process 1 of a guest, in its own mount, PID, IPC and UTS namespaces. It ends when its standard input closes.
# Usage: init.sh HOSTNAME BOOT_DIRECTORY [DATA_DIRECTORY MOUNT_PATH]...
set -eu
hostname "$1"
boot_directory=$2
shift 2

for name in etc srv var; do
  mkdir -p "$boot_directory/$name"/{upper,work}
  mount -t overlay overlay "/$name" \
    -o "lowerdir=/$name,upperdir=$boot_directory/$name/upper,workdir=$boot_directory/$name/work,index=off"
done
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
install -d -o postgres /run/postgresql
# No DNS query may leave the machine.
sed -i 's/^hosts:.*/hosts: files/' /etc/nsswitch.conf
while (($# > 0)); do
  mount --bind --mkdir "$1" "$2"
  shift 2
done

# Stands in for systemd: records the services that the user data starts, and runs them as their unit files say.
systemctl() {
  for argument in "${@:2}"; do [[ $argument == -* ]] || echo "$argument" >>"$boot_directory/units"; done
}

get_unit_setting() {
  sed -n "s/%p/$1/; s/%H/$(hostname)/; s/^$2=-\?//p" "/lib/systemd/system/$1.service"
}

run_unit() {
  set -a
  eval "$(get_unit_setting "$1" Environment)"
  for file in $(get_unit_setting "$1" EnvironmentFile); do [[ ! -f $file ]] || source "$file"; done
  user=$(get_unit_setting "$1" User)
  HOME=$(getent passwd "$user" | cut -d: -f6)
  exec setpriv --reuid "$user" --regid "$user" --init-groups sh -c "$(get_unit_setting "$1" ExecStart)"
}

cd /
if [[ ! -e $boot_directory/units ]]; then source "$boot_directory/first-boot.sh"; fi
for unit in $(<"$boot_directory/units"); do run_unit "$unit" </dev/null & done
read -r _
