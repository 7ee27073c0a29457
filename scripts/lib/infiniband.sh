# shellcheck shell=bash disable=SC2154,SC2016  # single-quoted commands expand in the guest
# The InfiniBand fabric: its switches on the host, opensm in guest 1, and IPoIB's interfaces.
# Each change leaves a mark in $state/changed, so that `heal all` can undo just that.

opensm=$cache/opensm
settle_seconds=40

require_infiniband() {
  require_lab
  [[ $fabric == infiniband ]] || die "this lab is RoCE; start one with: scripts/lab up --fabric infiniband"
}

check_infiniband_settings() {
  [[ $kernel_series == "$softib_kernel" ]] || die "the InfiniBand fabric needs LAB_KERNEL=$softib_kernel"
  [[ ${LAB_LEAVES:-2} == [1-9] ]] || die "LAB_LEAVES must be 1 to 9, not '$LAB_LEAVES'"
  [[ ${LAB_SPINES:-2} == [1-3] ]] || die "LAB_SPINES must be 1 to 3, not '$LAB_SPINES'"
}

# Unpacked and never installed: Debian's package would start a subnet manager on every port of this host, at every boot.
fetch_opensm() (
  [[ ! -x $opensm ]] || exit 0
  work=$(mktemp -d "$cache/opensm.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  download opensm apt-get download -qq -o APT::Sandbox::User=root opensm
  dpkg -x opensm_*.deb .
  mv usr/sbin/opensm "$opensm"
)

start_switches() {
  local i
  mkdir "$state/changed"
  switch ip link set sw address 02:00:00:00:00:fe # adapter/ sends to it
  for ((i = 1; i <= guest_count; i++)); do switch ip link set "p$i" txqueuelen 32000; done
  PYTHONPATH=$softib switch /usr/bin/python3 -B -m fabric --hosts "$guest_count" --leaves "${LAB_LEAVES:-2}" \
    --spines "${LAB_SPINES:-2}" --pidfile "$state/switches.pid" </dev/null >"$state/switches.log" 2>&1 ||
    die "the switches did not start: $(<"$state/switches.log")"
}

ask_switches() {
  local reply
  reply=$(switch socat -t 10 - ABSTRACT-CONNECT:softib <<<"$*") || die "the switches do not answer; see $state/switches.log"
  [[ $reply != error* ]] || die "${reply#error: }"
  [[ -z $reply ]] || echo "$reply"
}

mark_changed() { : >"$state/changed/$1"; }
has_changed() { [[ -e $state/changed/$1 ]]; }

manager_runs() { [[ -e $state/manager_options ]]; }
sweeps_done() { on 1 'grep -c "SUBNET UP" /run/opensm/log || true'; }

# settle CMD...: runs a command that makes the manager sweep, and waits for the sweep and for the joins that follow it.
# Ports that are cut off from the manager stay as they are, so only the manager's own word can end the wait.
settle() {
  local before deadline waiting quiet_ms
  before=$(sweeps_done)
  "$@"
  manager_runs || return 0
  deadline=$((SECONDS + settle_seconds))
  while ((SECONDS < deadline)); do
    read -r waiting quiet_ms < <(ask_switches progress)
    # With its own cable out, the manager sweeps no more.
    if ((quiet_ms >= 700)) && { (($(sweeps_done) > before)) || ((waiting == 0 && quiet_ms >= 5000)); }; then return; fi
    sleep 0.25
  done
  die "opensm did not settle in $settle_seconds s; see /run/opensm/log in guest 1"
}

change_links() {
  ask_switches "$@"
  # A trap may be lost with the link that it reports.
  if manager_runs; then on 1 'kill -HUP $(</run/opensm/pid)'; fi
}

link() {
  (($# != 1)) || die "say what to change at $1; see scripts/lab help"
  if (($#)); then mark_changed links; fi
  # Loss alone retrains nothing.
  if (($# == 0)) || [[ ${*:2} =~ ^loss=[^\ ]*$ ]]; then ask_switches "$@" && return; fi
  settle change_links "$@"
  for_each_guest await_rejoin
}

stop_manager() {
  manager_runs || return 0
  rm "$state/manager_options"
  # opensm takes seconds to exit in good order. Its port stops being a manager's either way.
  on 1 'pid=$(</run/opensm/pid); kill -KILL $pid
    while grep -qs "^State:.[^Z]" /proc/$pid/status /proc/$pid/task/*/status; do sleep 0.1; done'
}

# An emulated guest answers slowly, hence the long timeout. -d2 flushes the log at once.
launch_manager() {
  on 1 "OSM_CACHE_DIR=/run/opensm OSM_TMP_DIR=/run/opensm setsid /run/cmkit/opensm --log_file /run/opensm/log -d2 \
    --timeout 1000 --Pconfig /run/opensm/partitions.conf ${*@Q} >/run/opensm/output 2>&1 & echo \$! >/run/opensm/pid"
  echo "$*" >"$state/manager_options"
}

restart_manager() {
  stop_manager
  settle launch_manager "$@"
}

load_partitions() {
  put 1 /run/opensm/partitions.conf
  if manager_runs; then settle on 1 'kill -HUP $(</run/opensm/pid)'; fi
}

sm() {
  mark_changed manager
  case $1:$# in
    start:*) restart_manager "${@:2}" ;;
    stop:1) stop_manager ;;
    load:2)
      [[ $2 == - || -r $2 ]] || die "cannot read $2"
      if [[ $2 == - ]]; then load_partitions; else load_partitions <"$2"; fi
      ;;
    *) die "sm takes: start [OPTION...], stop, or load FILE" ;;
  esac
}

# await_carrier I INTERFACE SECONDS
await_carrier() {
  on "$1" "until [[ \$(</sys/class/net/$2/carrier) == 1 ]]; do ((SECONDS < $3)) || exit 1; sleep 0.1; done"
}

# IPoIB backs off when its first join comes too early. A change of link may also keep it out for good.
await_rejoin() {
  on "$1" '! grep -q ACTIVE /sys/class/infiniband/softib0/ports/1/state || ((($(</sys/class/net/ib0/flags) & 1) == 0))' ||
    await_carrier "$1" ib0 5 || true
}

await_ipoib() { await_carrier "$1" ib0 60 || die "ib0 in guest $1 has no carrier; see /run/opensm/log in guest 1"; }

# add_child I PKEY: fails, with the interface left there, if it gets no carrier.
add_child() {
  local name
  printf -v name 'ib0.%04x' $(($2 | 0x8000))
  mark_changed children
  on "$1" "set -e; [[ ! -e /sys/class/net/$name ]] || exit 0
    ip link add link ib0 name $name type ipoib pkey $(($2 | 0x8000))
    ip address add 198.18.$((8 + ($2 & 0x7f))).$1/24 dev $name; ip link set $name up" || die "cannot add $name in guest $1"
  # A port that is not in the partition is not worth the wait.
  on "$1" "grep -qixE '0x($(printf '%04x|%04x' $(($2 | 0x8000)) $(($2 & 0x7fff))))' /sys/class/infiniband/softib0/ports/1/pkeys/*" &&
    await_carrier "$1" "$name" 5
}

child() {
  require_guest "$1"
  if ! [[ $2 =~ ^0x[0-9a-fA-F]{1,4}$ ]] || (($2 % 0x8000 == 0)); then die "'$2' is not a pkey such as 0x8001"; fi
  add_child "$@" || say "the interface for $2 in guest $1 has no carrier"
}

delete_children() { on_each 'for child in /sys/class/net/ib0.*; do [[ ! -e $child ]] || ip link delete ${child##*/}; done'; }

start_subnet() {
  on 1 'mkdir -p /run/opensm && : >/run/opensm/log'
  put 1 /run/opensm/partitions.conf <"$softib/partitions.conf"
  restart_manager
  for_each_guest await_ipoib
}
