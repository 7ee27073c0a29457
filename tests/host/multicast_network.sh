# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# mckey between subnets and on a snooping switch, and the receiver's own reasons for silence.
source "$checkout/tests/support/namespaces.sh"

unprivileged=(setpriv --bounding-set -all --inh-caps -all)

# feed_from HOST GROUP SOURCE OPTION...: a feed that goes on.
feed_from() {
  start "feed$1" in_host "$1" "$checkout/tests/support/send_feed.py" "$2" "$3" 0-99999 --rate 100 "${@:4}"
  await "feed$1" sending
}

# listens NAME STATUS HOST OPTION..., with $prefix before mckey.
prefix=()
listens() { run "$1" "$2" in_host "$3" "${prefix[@]}" mckey -P ip --port 5004 --feed rtp --duration 0.7 --json "${@:4}"; }

# Host 1 is 198.18.1.1 and host 2 is 198.18.2.1, each with a router. Many kernels cannot route multicast, so the bridge
# passes it unless its TTL is 1. tests/lab/mckey_feeds.sh has a real multicast router.
make_subnets() {
  make_hosts 2
  local i
  for i in 1 2; do
    ip address add 198.18.$i.254/24 dev sw
    in_host $i ip -batch - <<<"address flush dev eth0
      address add 198.18.$i.1/24 dev eth0
      route add default via 198.18.$i.254"
  done
  sysctl -qw net.ipv4.ip_forward=1
  switch_does 'ip protocol udp ip ttl 1 drop'
}

# Host 2 gets eth1, at 198.19.0.2, whose far end here is 198.19.0.1.
add_second_interface() {
  ip link add other up type veth peer name eth1 netns "${command_pid[host2]}"
  ip address add 198.19.0.1/24 dev other
  in_host 2 ip -batch - <<<"address add 198.19.0.2/24 dev eth1
    link set eth1 up"
}

test_a_ttl_of_1_is_suspected_where_there_is_a_router() {
  make_subnets
  local test=(mckey -P ip -m 232.1.1.1 --json)
  start receiver in_host 2 "${test[@]}" -b 198.18.2.1 --source 198.18.1.1
  await receiver joined
  run short 146 in_host 1 "${test[@]}" -b 198.18.1.1 -s --receivers 1 --wait 0.5 --hop-limit 1
  expect_error short ttl_too_low 'beyond the router 198.18.1.254'
  run sender 0 in_host 1 "${test[@]}" -b 198.18.1.1 -s --receivers 1 --hop-limit 2
  finish receiver
  expect_delivered receiver 1 10
  expect_causes sender ''
  feed_from 1 239.1.1.1 198.18.1.1 --ttl 1
  listens listener 146 2 -m 239.1.1.1 -b 198.18.2.1
  expect_error listener no_traffic 'beyond the router 198.18.2.254 needs a TTL'
}

test_the_reverse_path_filter_is_named() {
  make_subnets
  add_second_interface
  in_host 2 ip route replace default via 198.19.0.1
  in_host 2 sysctl -qw net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.eth0.rp_filter=1
  feed_from 1 239.1.1.1 198.18.1.1
  local group=(-m 239.1.1.1 -b 198.18.2.1)
  listens root 146 2 "${group[@]}"
  expect_error root reverse_path_filter 'from 198.18.1.1 on eth0.*leaves by eth1.*net.ipv4.conf.eth0.rp_filter=2'
  expect_json root '(.findings | length) == 1 and .findings[0].confidence == "proven"'
  run user 146 in_host 2 "${unprivileged[@]}" mckey -P ip --port 5004 --wait 0.7 --json "${group[@]}"
  expect_error user reverse_path_filter 'rp_filter is 1 on eth0'
  expect_json user '.findings[0].confidence == "likely"'
  run doctor 1 in_host 2 fabcheck doctor -P ip -b 198.18.2.1 198.18.1.1 --json
  expect_json doctor 'any(.findings[]; .cause == "reverse_path_filter" and .severity == "error")'

  # Another group is silent for other reasons, and a route with several next hops passes on each.
  listens innocent 146 2 -m 239.1.1.2 -b 198.18.2.1
  expect_causes innocent no_traffic
  in_host 2 ip route replace default nexthop via 198.19.0.1 nexthop via 198.18.2.254
  run doctor any in_host 2 fabcheck doctor -P ip -b 198.18.2.1 198.18.1.1 --json
  expect_json doctor 'all(.findings[]; .cause != "reverse_path_filter")'
  in_host 2 ip route replace default via 198.19.0.1
  in_host 2 sysctl -qw net.ipv4.conf.eth0.rp_filter=2
  listens mended 0 2 "${group[@]}"
}

test_the_wrong_interface_port_or_firewall_is_named() {
  make_hosts 2
  add_second_interface
  feed_from 1 239.1.1.1 198.18.0.1
  listens seen 146 2 -m 239.1.1.1 -b 198.19.0.2
  expect_error seen wrong_interface 'from 198.18.0.1 on eth0, but this receiver joined on eth1.*-b 198.18.0.2'
  listens port 146 2 -m 239.1.1.1 -b 198.18.0.2 --port 5005
  expect_json port 'any(.findings[]; .cause == "parameter_mismatch" and (.fix | contains("--port 5004")))'
  in_host 2 nft -f - <<<'table ip wall { chain in { type filter hook input priority 0; udp dport 5004 drop; }; }'
  listens walled 146 2 -m 239.1.1.1 -b 198.18.0.2
  expect_error walled no_traffic firewall
  prefix=("${unprivileged[@]}")
  listens inferred 146 2 -m 239.1.1.1 -b 198.19.0.2 --source 198.18.0.1
  expect_error inferred wrong_interface 'on the network of eth0'
  listens unknown 146 2 -m 239.1.1.1 -b 198.19.0.2
  expect_error unknown no_traffic 'joined on eth1; .*198.18.0.2 \(eth0\)'
}

test_a_join_takes_until_the_first_datagram() {
  make_hosts 2
  switch_does 'ip daddr 239.1.1.1 drop'
  start sender in_host 1 mckey -P ip -m 239.1.1.1 -b 198.18.0.1 -s --settle 0 --duration 60 --rate 200
  await sender initiating
  sleep 0.2
  start receiver in_host 2 mckey -P ip -m 239.1.1.1 -b 198.18.0.2 --duration 0.1 --json
  await receiver 'receiving data'
  sleep 1.2
  switch_does
  finish receiver 251
  expect_causes receiver slow_join
  expect_json receiver '.flows[0] | .lost == 0 and .join_ms >= 1200 and .join_delay_ms >= 1200'
}

is_member() { grep -q "port p2 grp $1" <<<"$(bridge mdb show)"; }

# snooping_passes_only_members IGMP_VERSION GROUP PREFIX [SOURCE]: host 1 sends, and so does host 3; 2 joins.
snooping_passes_only_members() {
  make_hosts 3
  local i
  for i in 1 2 3; do
    in_host $i sysctl -qw net.ipv4.conf.eth0.force_igmp_version=$(($1 == 2 ? 2 : 0))
    in_host $i ip address add fe80::$i/64 dev eth0 nodad
    in_host $i ip address add fd00:18::$i/64 dev eth0 nodad
    bridge link set dev p$i mcast_flood off
  done
  ip address add 198.18.0.254/24 dev sw
  ip address add fe80::fe/64 dev sw nodad
  ip link set sw type bridge mcast_igmp_version "$1" mcast_mld_version 2 mcast_query_response_interval 10
  ip link set sw type bridge mcast_snooping 1 mcast_querier 1
  feed_from 1 "$2" "${3}1"
  feed_from 3 "$2" "${3}3"
  # Nothing is flooded, so only the join can bring the feed.
  start listener in_host 2 mckey -P ip -m "$2" -b "${3}2" --port 5004 --feed rtp --wait 30 --duration 1.5 --json ${4:+--source "$4"}
  eventually is_member "$2${4:+ src $4}"
  finish listener
  expect_equal "$(json listener '[.flows[] | select(.lost == 0).from] | join(" ")')" "${4:-${3}1 ${3}3}"
}

test_snooping_with_igmp_2() { snooping_passes_only_members 2 239.1.1.1 198.18.0.; }
test_snooping_with_igmp_3_and_a_source() { snooping_passes_only_members 3 232.1.1.1 198.18.0. 198.18.0.1; }
long_snooping_with_mld() { snooping_passes_only_members 3 ff15::1:9 fd00:18::; }
test_snooping_with_mld_and_a_source() { snooping_passes_only_members 3 ff35::8000:9 fd00:18:: fd00:18::3; }
