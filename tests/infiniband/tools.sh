# shellcheck shell=bash disable=SC2016,SC2154,SC2034
# mckey, udaddy and rc_pingpong under the faults of InfiniBand. Where there is advice, it is followed.

# refused STATUS_CAUSE PATTERN OPTIONS: an mckey on host 2 fails so.
refused() {
  run_on 2 mckey nonzero "mckey --json --wait 1 ${*:3}"
  expect_error mckey "$1" "$2"
  refute_ethernet_advice mckey
}

# joins OPTIONS: with -C 0 it only joins.
joins() { run_on 2 joiner 0 "mckey -C 0 $*"; }

long_group_that_a_faster_port_has_made() {
  inject narrow_link
  start_receiver 3 first --wait 60
  refused group_rate 'first member' -m "$GROUP" -b "$NETWORK.2"
  signal first TERM
  finish first any
  restart_with_lines_on_top mckey
  eventually has_carrier 2 ib0
  eventually has_carrier 3 ib0
  start_receiver 3 first
  run_sender 2 sender 0
  finish first
}

long_group_that_a_port_with_a_larger_mtu_has_made() {
  inject link_mtu
  start_receiver 3 first --wait 60
  refused group_mtu 'first member' -m "$GROUP" -b "$NETWORK.2"
  signal first TERM
  finish first any
  start_receiver 2 weakest
  run_sender 3 sender 0
  finish weakest
}

test_message_larger_than_the_group() {
  refused group_mtu 2048 -m 224.0.0.1 -p 2 -b "$NETWORK.2" -s -S 2049
}

test_what_is_reported_is_what_was_sent() {
  start_receiver 3 receiver
  run_sender 2 sender 0 --sl 3
  finish receiver
  expect_err sender 'joined dgid: .* sl 3$'
  expect_json sender '.flows[0].sl == 3'
  start_server 3 udaddy
  run_on 2 client 0 'udaddy -s node3 --tos 32 --json'
  finish server
  expect_json client 'all(.flows[]; has("tos") | not) and any(.findings[]; .message | test("--tos"))'
}

long_small_mtu_between_switches() {
  inject uplink_mtu
  start_server 2 rc_pingpong -n 20
  run_on 1 client 0 'rc_pingpong -n 20 -c node2'
  finish server
  local provider
  for provider in scm cma; do
    start_server 2 udaddy --provider $provider -S 4096 --wait 3
    run_on 1 client nonzero "udaddy --provider $provider -S 4096 -s node2 --json"
    finish server nonzero
    expect_error client 'message_too_large' 'path.* 2048'
    refute_err client 'active mtu 2048'
    refute_ethernet_advice client
  done
}

test_silence_in_a_partition_is_no_traffic() {
  lab child 2 0x8001
  refused no_traffic 'limited member' -m "$GROUP" --partition 0x8001
}

long_interface_without_carrier() {
  inject left_out
  lab child 2 0x8003
  refused pkey_missing "$(guid 2)=full" -m "$GROUP" -b 198.18.11.2
  heal left_out
  eventually has_carrier 2 ib0.8003
  joins -m "$GROUP" -b 198.18.11.2
}

test_mgid_with_the_prefix_of_ipoib() {
  refused join_refused 'Q_Key.*-p 2' -M ff12:401b:ffff::77 -b "$NETWORK.2"
  joins -M ff12:401b:ffff::77 -b "$NETWORK.2" -p 2
}

test_more_groups_than_the_switches_hold() {
  patience=120
  refused resource_limit 'group 239\.1\.[45]\.[0-9]+, after [0-9]{3,4} were joined' \
    -m "$GROUP" -b "$NETWORK.2" --groups 1100 --timeout 30
}

test_peer_by_gid_has_a_name() {
  start_server 2 udaddy -f gid -b fe80::5054:ff:fe00:2 --json
  run_on 1 client 0 'udaddy -f gid -s fe80::5054:ff:fe00:2 -b fe80::5054:ff:fe00:1'
  finish server
  expect_json server ".flows[0].from == \"LID $(lid 1)\""
}
