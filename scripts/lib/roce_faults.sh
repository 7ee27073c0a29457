# shellcheck shell=bash disable=SC2154,SC2016  # single-quoted commands expand in the guest
# The faults of the RoCE fabric. Besides having functions of its own, one can be declared by:
#   drops RULE...         nftables matches for frames that the switch drops, in a table of the fault's own
#   netem OPTIONS         what happens to the frames that host 2 sends
# A setting that several faults share (MTU, netem, RDMA device) is worked out from all the active ones
# by an apply_ function, so that faults combine and heal in any order.

declare -A fault_drops fault_netem

drops() {
  printf -v "fault_drops[${fault_names[-1]}]" '%s counter drop\n' "$@"
  changed_by change_drops
}
netem() {
  fault_netem[${fault_names[-1]}]=$1
  changed_by apply_netem
}

fault mcast_drop "the switch drops IPv4 multicast towards host 2"
drops 'oifname p2 ip daddr 224.0.0.0/4'

fault mcast_drop_from "the switch drops IPv4 multicast from host 2"
drops 'iifname p2 ip daddr 224.0.0.0/4'

fault igmp_expiry "IGMP queries miss host 2, so snooping cuts it off 5 to 6 s after it joins"
inject_igmp_expiry() {
  add_drop_table igmp_expiry output 'oifname p2 ip protocol igmp counter drop'
  switch ip link set sw type bridge mcast_query_interval 100 mcast_query_response_interval 50 \
    mcast_startup_query_interval 100 mcast_membership_interval 500
  switch ip link set sw type bridge mcast_snooping 1 mcast_querier 1
  sleep 1 # the bridge floods until its querier has had one response interval
  switch bridge link set dev p2 mcast_flood off
}
heal_igmp_expiry() {
  switch bridge link set dev p2 mcast_flood on
  switch ip link set sw type bridge mcast_querier 0 mcast_snooping 0 mcast_query_interval 12500 \
    mcast_query_response_interval 1000 mcast_startup_query_interval 3124 mcast_membership_interval 26000
  switch nft delete table bridge fault_igmp_expiry
}

fault loss "10% of IPv4 is lost to and from host 2"
drops {iifname,oifname}' p2 ether type ip numgen random mod 10 0'

fault light_loss "2% of IPv4 is lost towards host 2"
drops 'oifname p2 ether type ip numgen random mod 50 0'

fault duplicate "30% of what host 2 sends is duplicated"
netem 'duplicate 30%'

fault reorder "half of what host 2 sends is held for 30 ms"
netem 'delay 30ms reorder 50%'

fault delay "all that host 2 sends is held for 40 ms"
netem 'delay 40ms'

fault corrupt "10% of the frames that host 2 sends have one bit flipped"
netem 'corrupt 10%'

fault one_way "RoCE towards host 2 is dropped; RoCE from it, ping and TCP pass"
drops 'oifname p2 udp dport 4791'

fault udp4791 "RoCE to and from host 2 is dropped; ping and TCP pass"
drops {iifname,oifname}' p2 udp dport 4791'

fault dscp "DSCP 26 (TOS 104) is dropped to and from host 2"
drops {iifname,oifname}' p2 ip dscp 26'

fault dscp_rewrite "the switch turns DSCP 26 into 0 towards host 2"
inject_dscp_rewrite() { add_drop_table dscp_rewrite forward 'oifname p2 ip dscp 26 ip dscp set 0'; }
heal_dscp_rewrite() { switch nft delete table bridge fault_dscp_rewrite; }

fault shaped "not a fault: every switch port sends at 10 Mbit/s, so that the links are the limit and not the guests"
changed_by apply_shaping
fault slow_port "switch port p2 sends at 8 Mbit/s"
changed_by apply_shaping
fault short_queue "switch port p2 sends at 10 Mbit/s, and holds only 160 kB"
changed_by apply_shaping

fault ecmp "RoCE data from host 2 is dropped for one UDP source port in four; CM passes"
drops 'iifname p2 udp dport 4791 @th,104,24 != 1 jhash udp sport mod 4 seed 1 0' # QP 1 is the CM's

fault pair_cut "everything between hosts 1 and 3 is dropped"
drops 'iifname p1 oifname p3' 'iifname p3 oifname p1'

fault isolate "all of host 2's fabric traffic is dropped; its links stay up"
drops {iifname,oifname}' '{p2,q2}

fault switch_mtu "hosts at MTU 9000, switch port p2 at 1500: large frames do not reach host 2"
inject_switch_mtu() { apply_mtu && switch ip link set p2 mtu 1500; }
heal_switch_mtu() { switch ip link set p2 mtu 9000 && apply_mtu; }

fault host_mtu "host 2 at MTU 1500, the others at 9000"
inject_host_mtu() { apply_mtu; }
heal_host_mtu() { apply_mtu; }

fault no_rdma_nic "host 2's fabric NIC has no RDMA device; rxe9 is on another NIC"
inject_no_rdma_nic() {
  apply_device 2
  on 2 'set -e; ip link add nic9 up type dummy; ip address add 198.18.9.2/24 dev nic9
    rdma link add rxe9 type rxe netdev nic9'
}
heal_no_rdma_nic() { on 2 'rdma link delete rxe9; ip link delete nic9' && apply_device 2; }

fault two_nics "host 2 has an uncabled RDMA NIC (rxe9, 198.18.0.102) in the same subnet, and its route wins"
inject_two_nics() {
  on 2 'set -e; ip link add nic9 type veth peer name nic9p; ip link set nic9p up; ip link set nic9 up
    ip address add 198.18.0.102/24 dev nic9 noprefixroute
    ip route prepend 198.18.0.0/24 dev nic9 src 198.18.0.102; rdma link add rxe9 type rxe netdev nic9'
}
heal_two_nics() { on 2 'rdma link delete rxe9; ip link delete nic9' && forget_neighbours; }

# The kernel gives an address the lowest free slot, from a work queue: hence the pauses.
fault gid_holes "host 2's GID table has holes at 1 and 3; 198.18.0.2 is at index 4"
inject_gid_holes() {
  on 2 'set -e; ip address delete 198.18.0.2/24 dev eth0; sleep 0.1
    for net in 7 8 0; do ip address add 198.18.$net.2/24 dev eth0; sleep 0.1; done
    for net in 7 8; do ip address delete 198.18.$net.2/24 dev eth0; done; sleep 0.1'
}
heal_gid_holes() { restore_gids; }

fault port_down "host 2's port is administratively down"
inject_port_down() { on 2 'ip link set eth0 down'; }
heal_port_down() { restore_link; }

fault link_flap "mid-run: host 2's link goes down for 2 s, and comes back without fd00:18::2"
inject_link_flap() {
  on 2 'ip link set eth0 down && sleep 2'
  is_active port_down || on 2 'ip link set eth0 up'
}
heal_link_flap() { restore_link; }

# The deletion waits for the device's users to exit, so it runs in the background.
fault device_removal "mid-run: host 2's RDMA device is deleted"
inject_device_removal() {
  on 2 "setsid rdma link delete $(is_active siw && echo siw0 || echo rxe0) >/dev/null 2>&1 &"
}
heal_device_removal() { apply_device 2; }

fault second_rail_cut "all traffic on host 2's second rail is dropped (use with second_rail)"
drops {iifname,oifname}' q2'

fault second_rail "not a fault: every host has rxe1 at 198.18.1.I, on the bridge sw2"
inject_second_rail() {
  on_each 'set -e; ip address add 198.18.1.$i/24 dev eth2; ip link set eth2 up
    rdma link add rxe1 type rxe netdev eth2'
}
heal_second_rail() { on_each 'rdma link delete rxe1; ip link set eth2 down; ip address flush dev eth2'; }

fault first_rail_gone "host 2 has no rxe0"
inject_first_rail_gone() { apply_device 2; }
heal_first_rail_gone() { apply_device 2; }

fault second_rail_gone "host 2 has no rxe1 (after second_rail)"
inject_second_rail_gone() { on 2 'rdma link delete rxe1'; }
heal_second_rail_gone() { on 2 'rdma link add rxe1 type rxe netdev eth2'; }

fault no_rail_address "host 2's second rail has no address (after second_rail)"
inject_no_rail_address() { on 2 'ip address delete 198.18.1.2/24 dev eth2'; }
heal_no_rail_address() { on 2 'ip address add 198.18.1.2/24 dev eth2'; }

fault same_address "host 2's second rail has host 1's address (after second_rail)"
inject_same_address() { inject_no_rail_address && on 2 'ip address add 198.18.1.1/24 dev eth2' && forget_neighbours; }
heal_same_address() { on 2 'ip address delete 198.18.1.1/24 dev eth2' && heal_no_rail_address && forget_neighbours; }

fault swapped_cables "each of host 2's two cables is in the other's switch (after second_rail)"
inject_swapped_cables() { switch ip link set p2 master sw2 && switch ip link set q2 master sw && forget_neighbours; }
heal_swapped_cables() { switch ip link set p2 master sw && switch ip link set q2 master sw2 && forget_neighbours; }

fault jumbo "not a fault: every host is at MTU 9000, for an RDMA MTU of 4096"
inject_jumbo() { apply_mtu; }
heal_jumbo() { apply_mtu; }

fault vlan "not a fault: every host is also on VLAN 100, at 198.18.100.I"
inject_vlan() {
  on_each 'ip link add link eth0 name eth0.100 type vlan id 100 && ip address add 198.18.100.$i/24 dev eth0.100 &&
    if (($(</sys/class/net/eth0/flags) & 1)); then ip link set eth0.100 up; fi'
}
heal_vlan() { on_each 'ip link delete eth0.100' && { ((guest_count < 2)) || restore_gids; }; }

fault siw "not a fault: every host has iWARP (siw0, no UD) in place of rxe0"
inject_siw() { for_each_guest apply_device; }
heal_siw() { for_each_guest apply_device; }

# shellcheck source=/dev/null
source "$scripts/lib/routed_guests.sh"

forget_neighbours() { on_each 'ip neighbour flush dev eth0; ip neighbour flush dev eth2'; }

add_drop_table() {
  switch nft -f - <<NFT
table bridge fault_$1 {
  chain drops {
    type filter hook $2 priority 0
    $3
  }
}
NFT
}

apply_netem() {
  local name options=''
  for name in "${!fault_netem[@]}"; do
    if is_active "$name"; then options+=" ${fault_netem[$name]}"; fi
  done
  # Not `replace`, which keeps some of the options that it is not given.
  on 2 "tc qdisc delete dev eth0 root 2>/dev/null; ${options:+tc qdisc add dev eth0 root netem}${options:-true}"
}

shape_switch_port() {
  local rate='' limit=16m
  if is_active shaped; then rate=10mbit; fi
  if (($1 == 2)) && is_active short_queue; then rate=10mbit limit=160k; fi
  if (($1 == 2)) && is_active slow_port; then rate=8mbit; fi
  switch tc qdisc delete dev "p$1" root 2>/dev/null || true
  [[ -z $rate ]] || switch tc qdisc add dev "p$1" root tbf rate $rate burst 16k limit $limit
}
apply_shaping() { for_each_guest shape_switch_port; }

set_guest_mtu() {
  local mtu=1500
  if is_active jumbo || is_active switch_mtu || is_active host_mtu; then mtu=9000; fi
  if (($1 == 2)) && is_active host_mtu; then mtu=1500; fi
  on "$1" "ip link set eth0 mtu $mtu && ip link set eth2 mtu $mtu"
}
apply_mtu() { for_each_guest set_guest_mtu; }

# Gives eth0 of guest I the RDMA device that it should have, and no other.
apply_device() {
  local type=rxe
  if is_active siw; then type=siw; fi
  if (($1 == 2)) && { is_active no_rdma_nic || is_active device_removal || is_active first_rail_gone; }; then type=none; fi
  on "$1" "type=$type"'
    for other in rxe siw; do
      [[ $other == "$type" || ! -e /sys/class/infiniband/${other}0 ]] || rdma link delete ${other}0
    done
    [[ $type != none ]] || exit 0
    # An earlier deletion may still be waiting for the last user of the device.
    for _ in {1..50}; do
      error=$(rdma link add ${type}0 type $type netdev eth0 2>&1) && exit
      sleep 0.2
    done
    echo "cannot add ${type}0; a program may still have the old device open: $error" >&2
    exit 1'
  if (($1 == 2)) && [[ $type == rxe ]] && is_active gid_holes; then inject_gid_holes; fi
}

# Puts host 2's addresses back in GID slots 1 and 2, if they have moved and no fault wants them elsewhere.
restore_gids() {
  if is_active gid_holes || is_active port_down || is_active link_flap; then return; fi
  on 2 'cd /sys/class/infiniband/rxe0/ports/1/gids 2>/dev/null || exit 0
    [[ $(<1) != *:c612:0002 || $(<2) != fd00:* ]] || exit 0
    ip address delete 198.18.0.2/24 dev eth0; ip address delete fd00:18::2/64 dev eth0; sleep 0.1
    ip address add 198.18.0.2/24 dev eth0 && sleep 0.1 && ip address add fd00:18::2/64 dev eth0 && sleep 0.1'
}

restore_link() {
  if is_active port_down; then return; fi
  on 2 'ip link set eth0 up && sleep 0.1 && ip address replace fd00:18::2/64 dev eth0 &&
    if [[ -e /sys/class/net/eth0.100 ]]; then ip link set eth0.100 up; fi'
  : >"$state/link_was_down"
  # A program that is riding out the outage keeps its device, until `heal all`.
  if on 2 '! rdma resource show qp | grep -q " pid "'; then restart_connection_manager; fi
  restore_gids
  forget_neighbours
}

# When its netdev goes down, soft-RoCE may stop every QP. Nothing restarts QP 1, the connection manager's,
# so no connection can be made until the device is added anew.
restart_connection_manager() {
  [[ -e $state/link_was_down ]] || return 0
  if on 2 'rdma resource show qp link rxe0/1 2>/dev/null | grep -q "GSI state ERR"'; then
    on 2 'rdma link delete rxe0'
    apply_device 2
  fi
  rm "$state/link_was_down"
}

change_drops() {
  if [[ $1 == inject ]]; then
    add_drop_table "$2" forward "${fault_drops[$2]}"
    return
  fi
  switch nft delete table bridge "fault_$2"
  # Hosts remember a failed ARP lookup.
  case $2 in pair_cut | isolate) forget_neighbours ;; esac
}

check_fault_fits() {
  case $1 in
    two_nics) ! is_active no_rdma_nic ;;
    no_rdma_nic) ! is_active two_nics ;;
    pair_cut) require_guest 3 ;;
    lossy_cable | dead_cable | lossy_spine) is_active routed || die "inject routed first" ;;
    second_rail_gone | no_rail_address | same_address | swapped_cables) is_active second_rail || die "inject second_rail first" ;;
  esac || die "two_nics and no_rdma_nic both add rxe9; heal one before injecting the other"
}

restore_fabric() { restart_connection_manager; }
