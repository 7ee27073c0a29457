# shellcheck shell=bash disable=SC2154,SC2016
# The faults of the InfiniBand fabric. Besides having functions of its own, one can be declared by:
#   links PORTS BROKEN HEALED    a setting of `lab link`; the port `uplinks` is every link from a leaf to a spine

declare -A fault_links

links() {
  fault_links[${fault_names[-1]}]=$*
  changed_by change_fault_links
}

fault no_sm "the subnet manager has stopped; ports stay active, and switches keep their tables"
inject_no_sm() { sm stop; }
heal_no_sm() { ${healing_all:-false} || sm start; }

fault cable_pulled "host 2's cable is out"
links node2 down up

fault narrow_link "host 2's link is 1X, not 4X"
links node2 width=1 width=4

fault slow_link "host 2's link is QDR, not EDR"
links node2 speed=qdr speed=edr

fault link_mtu "host 2's switch port has an MTU of 2048, not 4096"
links leaf2:2 mtu=2048 mtu=4096

fault link_loss "10% of packets are lost on host 2's link, and counted as receive errors"
links node2 loss=10 loss=0

fault uplink_down "leaf 1 loses its link to spine 1; opensm routes around it"
links leaf1:10 down up

fault narrow_uplinks "every link between switches is 1X"
links uplinks width=1 width=4

fault uplink_mtu "every link between switches has an MTU of 2048"
links uplinks mtu=2048 mtu=4096

fault uplink_loss "5% of packets are lost on every link between switches"
links uplinks loss=5 loss=0

fault left_out "host 2 is left out of partition 0x8003"
inject_left_out() { apply_partitions; }
heal_left_out() { ${healing_all:-false} || apply_partitions; }

fault ipoib_down "every host's ib0 is down"
inject_ipoib_down() { mark_changed ipoib && on_each 'ip link set ib0 down'; }
heal_ipoib_down() { ${healing_all:-false} || { on_each 'ip link set ib0 up' && for_each_guest await_ipoib; }; }

fault children "not a fault: every host has ib0.8001, ib0.8002 and ib0.8003, at 198.18.9.I to 198.18.11.I"
inject_children() { for_each_guest add_children; }
heal_children() { ${healing_all:-false} || delete_children; }

fault service_level "not a fault: partition 0x8003 is on service level 2, and opensm runs with QoS"
inject_service_level() { sm stop && apply_partitions && { is_active no_sm || sm start -Q; }; }
heal_service_level() { ${healing_all:-false} || { sm stop && apply_partitions && { is_active no_sm || sm start; }; }; }

add_children() {
  local pkey
  for pkey in 0x8001 0x8002 0x8003; do add_child "$1" $pkey || true; done
}

apply_partitions() {
  local edits='' members
  if is_active left_out; then
    members=$(seq "$guest_count" | sed '/^2$/d; s/.*/0x505400fffe00000&=full/' | paste -sd,)
    edits+="/^Everyone/ s/ALL=full/$members/;"
  fi
  if is_active service_level; then edits+='/^Everyone/ s/ipoib,/ipoib, sl=2,/;'; fi
  sed "$edits" "$softib/partitions.conf" | sm load -
}

change_fault_links() {
  local ports broken healed
  read -r ports broken healed <<<"${fault_links[$2]}"
  if [[ $ports == uplinks ]]; then ports=$(link | awk '$1 ~ /^leaf/ && $3 ~ /^spine/ {print $1}' | paste -sd,); fi
  if [[ $1 == inject ]]; then
    link "$ports" "$broken"
  elif ! ${healing_all:-false}; then
    link "$ports" "$healed"
  fi
}

check_fault_fits() {
  case $1 in
    *uplink* | link_mtu) grep -q '^leaf2:10' <<<"$(link)" || die "$1 needs two leaves or more" ;;
  esac
}

# A new manager, since one that runs keeps its groups as they were made.
restore_fabric() {
  [[ $(ls "$state/changed") ]] || return 0
  if has_changed children; then delete_children; fi
  if has_changed links || has_changed manager; then
    if has_changed ipoib; then on_each 'ip link set ib0 up'; fi # A new subnet is ready when IPoIB is.
    stop_manager
    ask_switches repair
    start_subnet
  fi
  on_each 'ip link set ib0 up && ip neighbour flush dev ib0'
  for_each_guest await_ipoib
  rm "$state"/changed/*
}
