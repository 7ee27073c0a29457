# shellcheck shell=bash disable=SC2034,SC2154
# The lab's names and places, and the checks that its commands share.

say() { echo "lab: $*" >&2; }
die() {
  say "$@"
  exit 1
}

PATH=$PATH:/usr/sbin:/sbin
lab_name=${LAB_NAME:-cmkit-lab} # also the network namespace
[[ $lab_name =~ ^[a-zA-Z0-9][a-zA-Z0-9_-]*$ ]] || die "LAB_NAME may hold only letters, digits, - and _"
state=/run/cmkit/$lab_name
cache=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/cmkit
programs=${CMKIT_BIN:-${scripts%/*}/build/bin}
softib=$scripts/lib/softib
softib_kernel=6.12 # adapter/edit-rxe fits this series alone
fabric=$(cat "$state/fabric" 2>/dev/null || echo roce)

require_root() { ((EUID == 0)) || die "the lab needs root for its tap devices; run it with sudo"; }

# Sets guest_count.
require_lab() {
  require_root
  [[ -f $state/guests ]] || die "the lab is down; start it with: scripts/lab up"
  guest_count=$(<"$state/guests")
}

require_guest() {
  require_lab
  [[ $1 =~ ^[1-9][0-9]?$ && $1 -le $guest_count ]] || die "there is no guest '$1'; the lab has 1 to $guest_count"
}

# Runs a program in the lab's network namespace.
switch() { nsenter "--net=/run/netns/$lab_name" "$@"; }
