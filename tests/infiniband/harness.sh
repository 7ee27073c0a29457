# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034,SC2154
# The helpers of tests/lab/harness.sh, on the InfiniBand fabric.
source "$(dirname "${BASH_SOURCE[0]}")/../lab/harness.sh"
source "$(dirname "${BASH_SOURCE[0]}")/../support/lab_mesh.sh"

FABRIC=infiniband
NETWORK=198.18.8

# guid I, lid I: print guest I's.
guid() { echo "0x505400fffe00000$1"; }
lid() { echo $(($(on "$1" 'cat /sys/class/infiniband/softib0/ports/1/lid'))); }

usual_conf() { cat "$checkout/scripts/lib/softib/partitions.conf"; }

# advised_lines NAME: prints what its findings say to paste into partitions.conf.
advised_lines() { json "$1" '.findings[].evidence | to_entries[] | select(.key | startswith("line")) | .value'; }

# restart_with_lines_on_top NAME: follows the advice for a group.
restart_with_lines_on_top() {
  lab sm stop
  { advised_lines "$1" && usual_conf; } | lab sm load -
  lab sm start
}

has_carrier() { [[ $(on "$1" "cat /sys/class/net/$2/carrier") == 1 ]]; }

# refute_ethernet_advice NAME: on InfiniBand, nothing that a command prints may send its user to Ethernet's settings.
refute_ethernet_advice() {
  local words='IGMP|VLAN|ACL|[Nn]etmask|RoCE|ECMP'
  refute_out "$1" "$words"
  refute_err "$1" "$words"
}
