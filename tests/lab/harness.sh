# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034,SC2016,SC2015
# Adds guests and faults to the helpers of tests/support/scenario.sh.
# A guest's command is a line of shell: its words are joined, as with ssh.
source "$(dirname "${BASH_SOURCE[0]}")/../support/scenario.sh"

FABRIC=roce
NETWORK=198.18.0 # Guest I is at $NETWORK.I.

# Prefixes for a guest's command.
AS_NOBODY='setpriv --reuid 65534 --regid 65534 --clear-groups'
MEMLOCK_64K="prlimit --memlock=65536 $AS_NOBODY"
LINGER='env LD_PRELOAD=$CMKIT_BIN/linger.so' # for a stock mckey sender; see linger.cpp

# Groups that cannot be joined on soft-RoCE.
UNICAST_GROUP=198.18.0.3
IPV6_GROUP=ff05::1:9

declare -A command_guest

lab() { "$checkout/scripts/lab" "$@"; }

# on I CMD: runs a command in the foreground, uncaptured.
on() { lab on "$@"; }

# start_on I NAME CMD: `start` in guest I. The command dies with its client on the host.
start_on() {
  local guest=$1 name=$2
  shift 2
  rm -f "$scratch/$name.pid"
  start "$name" env "LAB_PID_FILE=$scratch/$name.pid" "$checkout/scripts/lab" on "$guest" "$@"
  command_line[$name]="on $guest: $*"
  command_guest[$name]=$guest
  command_signaller[$name]=signal_in_guest
}

# run_on I NAME STATUS CMD: start_on and finish.
run_on() {
  start_on "$1" "$2" "${@:4}"
  finish "$2" "$3"
}

# guest_pid NAME: prints the command's pid in its guest.
guest_pid() {
  eventually test -s "$scratch/$1.pid"
  cat "$scratch/$1.pid"
}

signal_in_guest() { on "${command_guest[$1]}" "kill -$2 -- -$(guest_pid "$1")"; }

# inject FAULT...: healed when the scenario ends, unless `heal` does it sooner.
inject() { lab inject "$@"; }
heal() { lab heal "$@"; }

# mckey on one group. Each adds its arguments to the command line, and $prefix before it.
GROUP=239.1.1.1

# start_receiver I NAME OPTION...: returns once it has joined.
start_receiver() {
  start_on "$1" "$2" "${prefix:-} mckey -m $GROUP -b $NETWORK.$1 --json ${*:3}"
  await "$2" 'joined dgid'
}

# start_sender I NAME OPTION..., run_sender I NAME STATUS OPTION...
start_sender() { start_on "$1" "$2" "${prefix:-} mckey -m $GROUP -b $NETWORK.$1 -s --settle 0 --json ${*:3}"; }
run_sender() {
  start_sender "$1" "$2" "${@:4}"
  finish "$2" "$3"
}

# start_server I CMD: starts udaddy or rc_pingpong as `server`, and returns once it listens.
start_server() {
  start_on "$1" server "${prefix:-} ${*:2}"
  await server 'listening on port'
}

# use_stock_tools_from DIRECTORY: in place of Debian's, until the scenario ends.
# Scripts stand in for them, since the programs find their own libraries by their own path.
use_stock_tools_from() {
  local guest tools='mckey udaddy ibv_rc_pingpong'
  for guest in 1 2 3; do
    at_exit on $guest "cd /usr/bin && umount --lazy $tools"
    on $guest "set -e; for tool in $tools; do
      test -x ${1@Q}/\$tool
      printf '#!/bin/sh\nexec \"%s\" \"\$@\"\n' ${1@Q}/\$tool >/run/\$tool
      chmod 755 /run/\$tool
      mount --bind /run/\$tool /usr/bin/\$tool
    done"
  done
}

before_scenario() {
  # Fails if the lab is down, and repairs what a scenario that was killed has left behind.
  [[ $(cat "/run/cmkit/${LAB_NAME:-cmkit-lab}/fabric") == "$FABRIC" ]] && lab heal all ||
    fail "the lab is not ready; start it with: scripts/lab up 3 --fabric $FABRIC"
  at_exit lab heal all
  [[ -z ${CMKIT_STOCK_BIN:-} ]] || use_stock_tools_from "$CMKIT_STOCK_BIN"
}
