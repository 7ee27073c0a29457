# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# Hosts with two rails, as network namespaces. Host I is named hI, and has 198.19.0.I on `mgmt`.
# Its ethR is cabled to the port rR_I of the namespace `fabric`.
source "$checkout/tests/support/leaf_spine.sh"

readonly railed_hosts=(1 2 3)

batch() { inside "$1" ip -batch - <<<"$2"; }
set_on_hosts() {
  local host
  for host in "${railed_hosts[@]}"; do inside "h$host" sysctl -qw "${@/#/net.ipv4.conf.all.}"; done
}

cable_hosts() {
  local host
  make_router fabric
  batch fabric 'link add mgmt up type bridge mcast_snooping 0'
  for host in "${railed_hosts[@]}"; do
    make_namespace "h$host"
    cable fabric "m$host" "h$host" mgmt
    cable fabric "r0_$host" "h$host" eth0
    cable fabric "r1_$host" "h$host" eth1
    batch fabric "link set m$host master mgmt up
      link set r0_$host up
      link set r1_$host up"
    batch "h$host" "$(printf 'link set %s up\n' lo mgmt eth0 eth1)
      address add 198.19.0.$host/24 dev mgmt"
    echo "h$host control=198.19.0.$host" >>hosts
  done
}
fabric_forwards() { [[ $(inside fabric bridge link show | grep -vc 'state forwarding') == 0 ]]; }

# Rail R is the bridge swR, and host I has 198.18.R.I on it.
make_switched_rails() {
  local host rail
  cable_hosts
  for rail in 0 1; do
    batch fabric "link add sw$rail up type bridge mcast_snooping 0"
    for host in "${railed_hosts[@]}"; do
      plug "r${rail}_$host" "sw$rail"
      batch "h$host" "address add 198.18.$rail.$host/24 dev eth$rail"
    done
  done
}
plug() { batch fabric "link set $1 master $2" && eventually fabric_forwards; }

# Each port has a /31 with the router: 198.18.R.2I, and the router the next. The Nth further argument names the port
# of the router that is set up for the Nth of r0_1, r1_1, r0_2 and so on.
make_routed_rails() {
  local host rail own ports=("$@")
  cable_hosts
  for host in "${railed_hosts[@]}"; do
    for rail in 0 1; do
      own=198.18.$rail.$((2 * host))
      batch fabric "address add 198.18.$rail.$((2 * host + 1))/31 dev ${ports[2 * host - 2 + rail]:-r${rail}_$host}"
      batch "h$host" "address add $own/31 dev eth$rail
        route add 198.18.$rail.0/24 via 198.18.$rail.$((2 * host + 1)) dev eth$rail"
    done
  done
  eventually fabric_forwards
}

# railed_mesh STATUS OPTION...: the report is `leader`'s stdout.
railed_mesh() {
  local options=(fabcheck mesh -P ip --json --hosts @hosts "${@:2}")
  start member2 inside h2 "${options[@]}"
  start member3 inside h3 "${options[@]}"
  run leader "$1" inside h1 "${options[@]}"
  finish member2 "$1"
  finish member3 "$1"
}
