# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2034
# The helpers of tests/lab/harness.sh, on the InfiniBand fabric.
source "$(dirname "${BASH_SOURCE[0]}")/../lab/harness.sh"

FABRIC=infiniband
NETWORK=198.18.8

# guid I: prints guest I's port GUID.
guid() { echo "0x505400fffe00000$1"; }

# refute_ethernet_advice NAME: on InfiniBand, nothing that a command prints may send its user to Ethernet's settings.
refute_ethernet_advice() {
  local words='IGMP|VLAN|ACL|[Nn]etmask|RoCE|ECMP'
  refute_out "$1" "$words"
  refute_err "$1" "$words"
}
