# shellcheck shell=bash disable=SC2154  # scenario.sh sets command_pid
# Hosts as network namespaces on the bridge `sw` of this one. Host I is 198.18.0.I on eth0, behind the port pI.

in_host() { nsenter --net="/proc/${command_pid[host$1]}/ns/net" "${@:2}"; }

# make_hosts N. Neighbours are static: the kernel's one table for all namespaces holds only 1,024 others.
make_hosts() {
  local i neighbours=''
  ip link add sw up type bridge mcast_snooping 0
  for ((i = 1; i <= $1; i++)); do
    start "host$i" unshare --net sh -c 'echo ready; exec sleep infinity'
    printf -v neighbours '%sneighbour add 198.18.0.%d lladdr 02:00:00:00:00:%02x dev eth0\n' "$neighbours" $i $i
  done
  for ((i = 1; i <= $1; i++)); do
    await "host$i" ready
    ip link add "p$i" master sw type veth peer name eth0 address "$(printf '02:00:00:00:00:%02x' $i)" \
      netns "${command_pid[host$i]}"
    ip link set "p$i" addrgenmode none up
    in_host $i ip -batch - <<<"link set lo up
      link set eth0 addrgenmode none up
      address add 198.18.0.$i/24 dev eth0
      $neighbours"
  done
  eventually all_ports_forward "$1"
}
all_ports_forward() { (($(bridge link show | grep -c 'state forwarding') == $1)); }

# switch_does RULE...: nftables rules for the frames that cross the bridge, in place of any earlier ones.
switch_does() {
  nft -f - <<NFT
flush ruleset bridge
table bridge faults {
  chain frames {
    type filter hook forward priority 0
    $(printf '%s\n' "$@")
  }
}
NFT
}

# shape I SEND RECEIVE: the rates of host I's port, as tc takes them.
shape() {
  in_host "$1" tc qdisc replace dev eth0 root tbf rate "$2" burst 16k latency 50ms
  tc qdisc replace dev "p$1" root tbf rate "$3" burst 16k latency 50ms
}

shape_all() { for ((shaped = 1; shaped <= $1; shaped++)); do shape $shaped "$2" "$2"; done; }
