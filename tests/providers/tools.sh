# shellcheck shell=bash
# The real tools with the verbs double preloaded, for the flags that only InfiniBand shows.
# Each process has a fabric of its own, so no datagram passes from one to another.

on_infiniband() { VERBS_DOUBLE=infiniband LD_PRELOAD=${CMKIT_DOUBLE:?} exec "$@"; }

test_mckey_joins_a_raw_mgid() {
  run sender 0 on_infiniband mckey -M ff12:401b:ffff::77 -b 127.0.0.1 -s -o -l --settle 0
  expect_out sender '^mckey: joined dgid: ff12:401b:ffff::77 mlid 0xc000 sl 0$'
  expect_out sender '^return status 0$'
}

test_mckey_lets_the_administrator_choose_the_mgid() {
  run sender 0 on_infiniband mckey -M 0 -b 127.0.0.1 -s --settle 0 --json
  expect_json sender '.flows[0] | .group == "ff12:a01b:ffff::1" and .sent == 10'
}

test_mckey_maps_a_group_by_its_port_space() {
  run udp 0 on_infiniband mckey -m 239.1.1.1 -b 127.0.0.1 -C 0
  expect_out udp 'joined dgid: ff12:4001:ffff::f01:101 '
  run ipoib 0 on_infiniband mckey -m 239.1.1.1 -b 127.0.0.1 -C 0 -p 0x2
  expect_out ipoib 'joined dgid: ff12:401b:ffff::f01:101 '
}

test_partition_without_its_0x_is_questioned() {
  run sender 234 on_infiniband mckey -m 239.1.1.1 -b 127.0.0.1 --partition 8001 --json
  expect_error sender pkey_missing '0x1f41 is 8001 in decimal: was 0x8001 meant\?'
}

test_udaddy_takes_gids_as_addresses() {
  run client 145 on_infiniband udaddy -f gid -s fe80::200:ff:fe00:2 --wait 0.1 --json
  expect_json client '.findings[0].cause == "no_listener" and .endpoints[0].gid == "fe80::200:ff:fe00:1"'
  run server 146 on_infiniband udaddy -f gid --wait 0.1 --json
  expect_json server '.findings[0].cause == "no_traffic"'
}
