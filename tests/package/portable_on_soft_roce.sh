# shellcheck shell=bash disable=SC2154,SC2016
# The tarball on soft-RoCE, where each guest has another Debian release, and so another rdma-core with its own driver.
source "$checkout/tests/package/portable_packages.sh"

# system_on I SUITE: sets $system to a prefix that runs a command in that Debian, with the tarball at /mnt.
system_on() {
  local root
  root=$(bare_debian "$2")
  at_exit on "$1" 'umount --recursive --lazy /run/system'
  on "$1" "set -e; mkdir -p /run/system; mount --bind ${root@Q} /run/system; mount --bind $scratch/cmkit /run/system/mnt
    for tree in proc sys dev; do mount --bind /\$tree /run/system/\$tree; done"
  system='chroot --userspec 65534:65534 /run/system'
}

long_each_host_uses_its_own_driver() {
  local mesh="fabcheck mesh --json --hosts '$NETWORK.[1-3]'"
  unpack_tarball_in cmkit
  system_on 1 bullseye
  system_on 3 trixie
  run_on 1 info 0 "$system env LD_DEBUG=files /mnt/bin/fabcheck info --json"
  expect_json info '.ports[0].device == "rxe0"'
  expect_err info 'calling init: /usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav33.so'
  start_on 2 debian12 "$scratch/cmkit/bin/$mesh"
  start_on 3 debian13 "$system /mnt/bin/$mesh"
  run_on 1 debian11 0 "$system /mnt/bin/$mesh"
  finish debian12
  finish debian13
  expect_findings debian11
  expect_json debian11 '.provider == "cma" and .coverage.tested == 30'
}
