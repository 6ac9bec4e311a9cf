#!/usr/bin/env bash
# Installs the Debian packages of the system tests, as root. It leaves none of their services running or enabled.
set -euo pipefail
cd "$(dirname "$0")"

missing=()
for package in $(find . -name packages.txt -exec cat {} +); do
  [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
((${#missing[@]} > 0)) || exit 0

policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
  trap 'rm "$policy"' EXIT
  install -m 755 /dev/stdin "$policy" <<<$'#!/bin/sh\nexit 101'
fi

list_enabled_units() { find /etc/systemd/system -path '*.wants/*' | sort; }
enabled_before=$(list_enabled_units)
apt-get update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
comm -13 <(echo "$enabled_before") <(list_enabled_units) | xargs --no-run-if-empty rm
