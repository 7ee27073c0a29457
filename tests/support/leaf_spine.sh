# shellcheck shell=bash disable=SC2154  # scenario.sh sets command_pid
# A routed leaf-spine of network namespaces. Host H of leaf L is 198.18.L.H, and is named hostL_H.
# Each leaf spreads flows over the spines by their ports, with a seed of its own. Nothing routes multicast.

inside() { nsenter --net="/proc/${command_pid[$1]}/ns/net" "${@:2}"; }

make_namespace() {
  start "$1" unshare --net sh -c 'echo ready; exec sleep infinity'
  await "$1" ready
}

make_router() {
  make_namespace "$1"
  inside "$1" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.fib_multipath_hash_{policy=3,fields=0x37} \
    net.ipv4.icmp_errors_use_inbound_ifaddr=1 net.ipv4.conf.{all,default}.rp_filter=0
  inside "$1" sysctl -qwe net.ipv4.fib_multipath_hash_seed=$RANDOM # Before Linux 6.11, all share one.
}

# cable NAMESPACE PORT NAMESPACE PORT
cable() { ip link add "$2" netns "${command_pid[$1]}" type veth peer name "$4" netns "${command_pid[$3]}"; }

# make_leaf_spine LEAVES HOSTS_A_LEAF SPINES: also writes the host file `hosts`, with leaf= labels.
make_leaf_spine() {
  local leaf host spine hops
  for ((spine = 1; spine <= $3; spine++)); do make_router "spine$spine"; done
  for ((leaf = 1; leaf <= $1; leaf++)); do
    make_router "leaf$leaf"
    inside "leaf$leaf" ip -batch - <<<"link add sw up type bridge mcast_snooping 0
      address add 198.18.$leaf.254/24 dev sw"
    hops=''
    for ((spine = 1; spine <= $3; spine++)); do
      cable "leaf$leaf" "up$spine" "spine$spine" "down$leaf"
      inside "leaf$leaf" ip -batch - <<<"link set up$spine up
        address add 198.19.$leaf.$((2 * spine))/31 dev up$spine"
      inside "spine$spine" ip -batch - <<<"link set down$leaf up
        address add 198.19.$leaf.$((2 * spine + 1))/31 dev down$leaf
        route add 198.18.$leaf.0/24 via 198.19.$leaf.$((2 * spine))"
      hops+=" nexthop via 198.19.$leaf.$((2 * spine + 1))"
    done
    inside "leaf$leaf" ip -batch - <<<"route add 198.18.0.0/16$hops"
    for ((host = 1; host <= $2; host++)); do
      make_namespace "host${leaf}_$host"
      cable "leaf$leaf" "p$host" "host${leaf}_$host" eth0
      inside "leaf$leaf" ip link set "p$host" master sw up
      inside "host${leaf}_$host" ip -batch - <<<"link set lo up
        link set eth0 up
        address add 198.18.$leaf.$host/24 dev eth0
        route add default via 198.18.$leaf.254"
    done
    echo "198.18.$leaf.[1-$2] leaf=$leaf" >>hosts
  done
  for ((leaf = 1; leaf <= $1; leaf++)); do eventually leaf_forwards $leaf "$2"; done
}
leaf_forwards() { (($(inside "leaf$1" bridge link show | grep -c 'state forwarding') == $2)); }

# router_does NAME RULE: an nftables rule for the packets that it forwards.
router_does() {
  inside "$1" nft -f - <<<"flush ruleset
    table ip faults { chain packets { type filter hook forward priority 0; $2; }; }"
}

# cable_does LEAF SPINE up|down|both MATCH: drops the frames that match as they come off that cable.
cable_does() {
  [[ $3 == down ]] || drops_on "spine$2" "down$1" "$4"
  [[ $3 == up ]] || drops_on "leaf$1" "up$2" "$4"
}

drops_on() {
  inside "$1" nft -f - <<<"table netdev on_$2 { chain frames { type filter hook ingress device $2 priority 0
    ether type ip $3 drop; }; }"
}

# routed_mesh STATUS OPTION...: on every host. The report is `leader`'s stdout.
routed_mesh() {
  local name members=() options=(-P ip --json --hosts @hosts "${@:2}")
  for name in "${!command_pid[@]}"; do
    if [[ $name == host* && $name != host1_1 ]]; then members+=("$name"); fi
  done
  for name in "${members[@]}"; do start "on_$name" inside "$name" fabcheck mesh "${options[@]}"; done
  run leader "$1" inside host1_1 fabcheck mesh "${options[@]}"
  for name in "${members[@]}"; do finish "on_$name" "$1"; done
}

# expect_links LINK...: leader's findings name these and no other, each as "leaf1>spine2", and no host.
expect_links() {
  expect_json leader 'all(.findings[]; .hosts == [])'
  expect_equal "$(json leader '
    def switch: split(".") | map(tonumber) |
      if .[1] == 18 or .[3] % 2 == 0 then "leaf\(.[2])" else "spine\((.[3] - 1) / 2)" end;
    [.findings[].links[]? | "\(.from | switch)>\(.to | switch)"] | unique[]')" "$(printf '%s\n' "$@" | sort)"
}
