# shellcheck shell=bash disable=SC2154,SC2016  # single-quoted commands expand in the guest
# The RoCE guests behind a leaf-spine of Linux routers: each guest on a leaf of its own, under two spines.
# Guest I is also 198.18.(100+I).1 there, and its leaf 198.18.(100+I).254. Leaf I's cable to spine S has the
# addresses 198.19.(100+I).(2S) at the leaf and .(2S+1) at the spine.

router() { ip netns exec "$lab_name-$1" "${@:2}"; }

add_router() {
  ip netns add "$lab_name-$1"
  router "$1" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.fib_multipath_hash_{policy=3,fields=0x37} \
    net.ipv4.icmp_errors_use_inbound_ifaddr=1 net.ipv4.conf.{all,default}.rp_filter=0
  router "$1" sysctl -qwe net.ipv4.fib_multipath_hash_seed=$RANDOM # Before Linux 6.11, all share one.
}

add_leaf() {
  local spine hops='' net=$((100 + $1))
  add_router "leaf$1"
  switch ip link add "r$1" up master sw type veth peer name hosts netns "$lab_name-leaf$1"
  router "leaf$1" ip -batch - <<<"link set hosts up
    address add 198.18.$net.254/24 dev hosts"
  for spine in 1 2; do
    router "leaf$1" ip link add "up$spine" up type veth peer name "down$1" netns "$lab_name-spine$spine"
    router "leaf$1" ip address add "198.19.$net.$((2 * spine))/31" dev "up$spine"
    router "spine$spine" ip -batch - <<<"link set down$1 up
      address add 198.19.$net.$((2 * spine + 1))/31 dev down$1
      route add 198.18.$net.0/24 via 198.19.$net.$((2 * spine))"
    hops+=" nexthop via 198.19.$net.$((2 * spine + 1))"
  done
  router "leaf$1" ip -batch - <<<"route add 198.18.96.0/19$hops"
  on "$1" "ip address add 198.18.$net.1/24 dev eth0 && ip route add 198.18.96.0/19 via 198.18.$net.254 src 198.18.$net.1"
}

fault routed "not a fault: guest I is also at 198.18.(100+I).1, behind leaf I of a leaf-spine with two spines"
inject_routed() {
  local i
  add_router spine1
  add_router spine2
  for ((i = 1; i <= guest_count; i++)); do add_leaf $i; done
}
heal_routed() {
  local i
  on_each 'ip route delete 198.18.96.0/19; ip address delete 198.18.$((100 + i)).1/24 dev eth0'
  for ((i = 1; i <= guest_count; i++)); do switch ip link delete "r$i"; done
  remove_routers
  forget_neighbours
}

fault lossy_cable "the cable from leaf 2 to spine 2 loses 5%, both ways (after routed)"
inject_lossy_cable() { cable_drops lossy_cable 'numgen random mod 20 0'; }
heal_lossy_cable() { mend_cable lossy_cable; }

fault dead_cable "the cable from leaf 2 to spine 2 drops all IPv4, and stays up (after routed)"
inject_dead_cable() { cable_drops dead_cable ''; }
heal_dead_cable() { mend_cable dead_cable; }

fault lossy_spine "spine 1 loses 5% of what it forwards (after routed)"
inject_lossy_spine() {
  router spine1 nft -f - <<<'table ip lossy_spine { chain packets { type filter hook forward priority 0
    numgen random mod 20 0 drop; }; }'
}
heal_lossy_spine() { router spine1 nft delete table ip lossy_spine; }

cable_drops() {
  local end
  for end in leaf2:up2 spine2:down2; do
    router "${end%:*}" nft -f - <<<"table netdev $1 { chain frames { type filter hook ingress device ${end#*:} priority 0
      ether type ip $2 drop; }; }"
  done
}

mend_cable() { router leaf2 nft delete table netdev "$1" && router spine2 nft delete table netdev "$1"; }
