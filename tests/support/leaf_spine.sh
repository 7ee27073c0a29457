# shellcheck shell=bash disable=SC2154  # scenario.sh sets command_pid
# A routed leaf-spine of network namespaces. Host H of leaf L is 198.18.L.H, and is named hostL_H.
# Each leaf spreads flows over the spines by their ports. Nothing routes multicast.

inside() { nsenter --net="/proc/${command_pid[$1]}/ns/net" "${@:2}"; }

make_namespace() {
  start "$1" unshare --net sh -c 'echo ready; exec sleep 3600'
  await "$1" ready
}

make_router() {
  make_namespace "$1"
  inside "$1" sysctl -qw net.ipv4.ip_forward=1 net.ipv4.fib_multipath_hash_policy=1 \
    net.ipv4.conf.{all,default}.rp_filter=0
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
