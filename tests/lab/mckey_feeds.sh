# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2016,SC2154
# Sources, feeds and multicast routers, over soft-RoCE.
source "$checkout/tests/support/lab_router.sh"

test_a_join_for_one_source_hears_no_other() {
  GROUP=232.1.1.1
  start_receiver 2 chosen --source 198.18.0.1
  on 2 'grep -q "0xe8010101 0xc6120001 *1 *0" /proc/net/mcfilter'
  # This join lets every source into the host, so that only mckey itself can keep the other out.
  start_receiver 2 all --feed 9:7:le --wait 60 --duration 600 --max-gap 600 --interval 0.2
  run_sender 3 other 0
  run_sender 1 sender 0 --receivers 1
  finish chosen
  expect_delivered chosen 1 10
  expect_json chosen '.flows[0].from == "198.18.0.1" and .findings == []'
  signal all INT
  finish all 130
  expect_json all '[.flows[] | [.from, .received, .lost]] == [["198.18.0.1", 10, 0], ["198.18.0.3", 10, 0]]'
  expect_json all 'any(.findings[]; .cause == "source_missing")'
  on 2 '! grep -q 010101E8 /proc/net/igmp'
}

across_a_multicast_router() {
  GROUP=232.1.1.1
  route_group $GROUP
  NETWORK=198.18.1 start_receiver 2 receiver --source 198.18.0.1 "$@"
  run_sender 1 short 146 --receivers 1 --wait 2 --hop-limit 1 "$@"
  expect_error short ttl_too_low 'router 198.18.0.3'
  run_sender 1 sender 0 --receivers 1 "$@"
  finish receiver
  expect_delivered receiver 1 10
  expect_json sender '.flows[0].to == "198.18.1.2"'

  # Now the way back to the sender leaves by the first network.
  at_exit on 2 'sysctl -qw net.ipv4.conf.eth2.rp_filter=0'
  on 2 'ip route delete 198.18.0.1/32; sysctl -qw net.ipv4.conf.eth2.rp_filter=1'
  start_sender 1 sender --duration 600 --rate 20 "$@"
  await sender initiating
  NETWORK=198.18.1 start_receiver 2 filtered --source 198.18.0.1 --wait 3 "$@"
  finish filtered 146
  expect_error filtered reverse_path_filter 'on eth2: rp_filter is 1 there, and the route back leaves by eth0'
}
long_rdma_across_a_multicast_router() { across_a_multicast_router; }
long_udp_across_a_multicast_router() { across_a_multicast_router -P ip; }

long_a_snooping_switch_learns_the_source() {
  GROUP=232.1.1.1
  at_exit in_switch ip link set sw type bridge mcast_querier 0 mcast_snooping 0 mcast_igmp_version 2 mcast_query_response_interval 1000
  at_exit in_switch bridge link set dev p2 mcast_flood on
  in_switch ip link set sw type bridge mcast_igmp_version 3 mcast_query_response_interval 10
  in_switch ip link set sw type bridge mcast_snooping 1 mcast_querier 1
  in_switch bridge link set dev p2 mcast_flood off
  start_receiver 2 receiver --source 198.18.0.1
  eventually switch_knows_the_source
  run_sender 1 sender 0 --receivers 1
  finish receiver
  expect_delivered receiver 1 10
}
in_switch() { ip netns exec "${LAB_NAME:-cmkit-lab}" "$@"; }
switch_knows_the_source() { grep -q "port p2 grp $GROUP src 198.18.0.1" <<<"$(in_switch bridge mdb show)"; }
