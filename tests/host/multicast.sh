# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034,SC2016
# fabcheck multicast on a bridge of namespaces.
source "$checkout/tests/support/multicast.sh"

test_a_network_that_is_ready() {
  make_hosts 3
  switch_prunes
  printf '%s\n' '198.18.0.1 multicast=sender' '198.18.0.[2-3] multicast=receiver' >hosts
  hosts=@hosts multicast 3 0 --groups 300 --expect-join 3000
  expect_findings leader
  expect_json leader '.endpoints[0] | has("groups_carried") | not'
  expect_json leader '.endpoints[1:][] | .groups_carried == 300 and .join_delay_ms > 0 and .leave_delay_ms > 200 and
    .querier == "198.18.0.254" and .querier_version == "IGMPv3" and .query_interval_seconds == 2'
  expect_json leader '[.flows[] | select(.size == 1472)] | length == 2 and all(.from == "198.18.0.1" and .lost == 0)'
  expect_check delivery '^pass: 600 of 600 streams'
  expect_check pruning '^pass: 2 of 2 ports pruned'
  expect_check 'round trips' '^pass: .* apart: from 198.18.0.1'
  expect_check rate '^not tested'
  (($(wc -l <leader.err) < 30)) || fail "the report has a line for each group"
}

test_groups_that_one_port_lacks_are_named() {
  make_hosts 4
  switch_prunes
  switch_does 'oifname p3 ip daddr 239.1.1.21-239.1.1.30 drop'
  printf '%s\n' '198.18.0.1 multicast=sender' '198.18.0.[2-4] multicast=receiver' >hosts
  hosts=@hosts multicast 4 1 --group 239.1.1.1 --groups 50
  expect_findings leader 'error group_limit 198.18.0.3'
  expect_json leader '.findings[0].evidence | .limit_in == "switch" and .groups == "239.1.1.21-239.1.1.30"'
  expect_json leader '[.endpoints[].groups_carried] == [null, 50, 40, 50]'
  expect_check delivery '^fail: 140 of 150 streams'
}

long_a_host_that_drops_groups_is_told_from_the_switch() {
  make_hosts 3
  switch_prunes
  in_host 3 nft -f - <<<'table ip own { chain input { type filter hook input priority 0
    ip daddr 239.1.1.5-239.1.1.6 drop; }; }'
  multicast 3 1 --group 239.1.1.1 --groups 8
  expect_findings leader 'error group_limit 198.18.0.3'
  expect_json leader '.findings[0].evidence | .limit_in == "host" and .groups_missing == 2'
}

long_a_host_that_refuses_joins_is_told_from_the_switch() {
  make_hosts 3
  switch_prunes
  # Each group then takes a socket, and only host 3 is short of those.
  in_host 3 sysctl -qw net.ipv4.igmp_max_memberships=1
  prefix=(sh -c 'if ip address | grep -q 198.18.0.3/; then ulimit -n 120; fi; exec "$@"' sh)
  multicast 3 1 --group 239.1.1.1 --groups 200
  expect_json leader '.findings[0] | .cause == "group_limit" and .hosts == ["198.18.0.3"] and .evidence.limit_in == "host"'
  expect_json leader '[.endpoints[].groups_carried] | .[0] == 200 and .[2] > 0 and .[2] < 120'
}

long_a_run_that_is_stopped_blames_nobody() {
  local command=(fabcheck multicast -P ip --json --hosts '198.18.0.[1-3]' --groups 400 --duration 60 --max-loss 90)
  make_hosts 3
  switch_prunes
  switch_does 'oifname p3 ip daddr 239.0.0.0/8 ip length > 1000 counter numgen random mod 4 0 drop'
  start member2 in_host 2 "${command[@]}"
  start member3 in_host 3 "${command[@]}"
  start leader nsenter --net="/proc/${command_pid[host1]}/ns/net" "${command[@]}"
  eventually is_soaking
  signal leader INT
  finish leader 130
  expect_errors leader interrupted
}
is_soaking() { (($(packets_counted) > 3000)); }

long_a_switch_that_floods_and_has_no_querier() {
  make_hosts 3
  multicast 3 0
  expect_findings leader 'warning multicast_flooded' 'warning no_querier'
  expect_json leader '.endpoints[] | .groups_carried == 1 and (has("leave_delay_ms") | not)'
  for check in pruning querier; do expect_check $check '^warning'; done
  multicast 3 0 --duration 1
  expect_check membership '^not tested: soaked for .* the default timers take 260 s'
}

long_one_port_that_gets_every_group() {
  make_hosts 4
  switch_prunes
  bridge link set dev p3 mcast_router 2
  multicast 4 0 --groups 2
  expect_findings leader 'warning multicast_flooded 198.18.0.3'
  expect_json leader '.findings[0].confidence == "likely"'
}

long_what_takes_a_privilege_is_not_checked() {
  make_hosts 3
  prefix=(setpriv --bounding-set -net_raw --inh-caps -net_raw)
  multicast 3 0
  expect_findings leader
  for check in leave pruning querier; do expect_check $check '^not tested: not checked: it takes CAP_NET_RAW'; done
  expect_check join '^pass'
}

long_a_slow_join_is_timed_and_is_no_loss() {
  make_hosts 3
  switch_prunes
  switch_does 'oifname p3 ip daddr 239.0.0.0/8 numgen inc mod 100000000 < 170 drop' # The stream has 200 a second.
  multicast 3 1 --groups 5 --expect-join 500
  expect_findings leader 'error slow_join 198.18.0.3'
  expect_json leader '.endpoints[2].join_delay_ms | . > 840 and . < 1500'
}

long_a_blocked_receiver_and_a_blocked_sender() {
  make_hosts 4
  switch_prunes
  switch_does 'oifname p3 ip daddr 239.0.0.0/8 drop'
  multicast 4 1 --groups 100
  expect_findings leader 'error multicast_blocked 198.18.0.3'
  switch_does 'iifname p1 ip daddr 239.0.0.0/8 drop'
  multicast 4 1 --groups 100
  expect_findings leader 'error multicast_blocked 198.18.0.1'
  switch_does ''
  in_host 3 nft -f - <<<'table ip own { chain input { type filter hook input priority 0; ip daddr 239.0.0.0/8 drop; }; }'
  multicast 4 1 --groups 3
  expect_findings leader 'error multicast_blocked 198.18.0.3'
  expect_json leader '.findings[0].fix | test("own firewall")'
  expect_check groups '^not tested: 0 to 3'
}

long_loss_size_and_rate() {
  make_hosts 4
  switch_prunes
  switch_does 'oifname p2 ip daddr 239.0.0.0/8 numgen random mod 20 0 drop'
  multicast 4 1 --groups 20
  expect_findings leader 'error loss 198.18.0.2'
  switch_does 'oifname p2 ip daddr 239.0.0.0/8 ip length > 1000 drop'
  multicast 4 1 --groups 20
  expect_findings leader 'error path_mtu 198.18.0.2'
  multicast 4 0 --groups 20 --size 900 --rate 5Mbit
  expect_check rate '^pass: (4\.[89]|5)'
  switch_does ''
  tc qdisc replace dev p3 root tbf rate 30mbit burst 16k latency 5ms
  multicast 4 1 --groups 20 --rate 20Mbit
  expect_findings leader 'error loss 198.18.0.3'
}

long_a_rate_that_a_sender_cannot_reach_fails() {
  make_hosts 3
  switch_prunes
  in_host 1 tc qdisc replace dev eth0 root tbf rate 30mbit burst 16k limit 10m
  printf '%s\n' '198.18.0.1 multicast=sender' '198.18.0.[2-3] multicast=receiver' >hosts
  for _ in 1 2 3; do # Most runs end with the socket full, and its last datagram must not count as lost.
    hosts=@hosts multicast 3 1 --rate 60Mbit
    expect_findings leader 'error rate_not_reached 198.18.0.1'
  done
}

long_membership_must_outlive_the_timers() {
  local version
  make_hosts 3
  for version in 3 2; do
    ip link set sw type bridge mcast_querier 0
    switch_prunes mcast_membership_interval 500 mcast_igmp_version $version
    multicast 3 0 --duration auto --groups 3
    expect_findings leader
    expect_check querier "^pass: 198.18.0.254, IGMPv$version, every 2 s"
    expect_check membership "^pass: soaked for (8|9|1.) s; the querier's timers take 5 s"
  done
  # Under version 2 a host repeats its join up to 10 s later, which would renew so short a membership.
  in_host 3 sysctl -qw net.ipv4.conf.eth0.igmpv2_unsolicited_report_interval=100
  nft -f - <<<'table bridge unasked { chain queries { type filter hook output priority 0
    oifname p3 ip protocol igmp drop; }; }'
  multicast 3 1 --duration auto --groups 3
  expect_errors leader 'multicast_expired 198.18.0.3'
}

long_a_filter_on_one_port_of_a_group_is_no_slow_join() {
  make_hosts 3
  switch_prunes
  switch_does 'oifname p3 udp dport 5004 drop'
  printf '%s\n' 239.1.1.1:5004 239.1.1.1:5006 >groups
  printf '%s\n' '198.18.0.1 multicast=sender' '198.18.0.2 multicst=receiver' '198.18.0.3 multicast=receiver' >hosts
  hosts=@hosts multicast 3 1 --group-list groups --expect-join 500
  expect_findings leader 'error group_limit 198.18.0.3' 'error untested' 'warning bad_argument'
  expect_json leader 'any(.findings[]; .evidence.groups == "239.1.1.1:5004")'
}

long_groups_with_ports_and_sources() {
  make_hosts 3
  switch_prunes
  printf '%s\r\n' '# feeds' '239.1.1.1-239.1.1.4:5004' '232.1.1.1:5006 198.18.0.2' >groups
  multicast 3 0 --group-list groups
  expect_findings leader
  expect_check delivery '^pass: 26 of 26 streams'
  printf '%s\n' 232.1.1.2 '232.1.1.3 198.18.0.77' >groups
  multicast 3 1 --group-list groups
  expect_findings leader 'error untested' 'warning source_missing'
}

long_a_receiver_that_filters_by_reverse_path() {
  make_hosts 3
  switch_prunes
  in_host 3 ip link add other up type veth peer name far
  in_host 3 ip link set far up
  in_host 3 ip route add 198.18.0.2/32 dev other
  in_host 3 sysctl -qw net.ipv4.conf.eth0.rp_filter=1
  printf '%s\n' '198.18.0.1 multicast=receiver' '198.18.0.2 multicast=sender' '198.18.0.3 multicast=receiver' >hosts
  hosts=@hosts multicast 3 1
  expect_errors leader 'reverse_path_filter 198.18.0.3'
}

long_ipv6_on_a_bridge_with_mld() {
  local i
  make_hosts 3
  ip address add fe80::fe/64 dev sw nodad
  for i in 1 2 3; do
    in_host $i ip address add "fe80::$i/64" dev eth0 nodad
    in_host $i ip address add "fd00:18::$i/64" dev eth0 nodad
  done
  switch_prunes mcast_mld_version 2
  hosts=fd00:18::1,fd00:18::2,fd00:18::3 multicast 3 0 --groups 40
  expect_findings leader
  expect_json leader '.endpoints[] | .groups_carried == 40 and .leave_delay_ms > 200 and .querier_version == "MLDv2"'
}

test_options_that_cannot_work() {
  local check=(fabcheck multicast --list-hosts)
  run role 2 "${check[@]}" --hosts-text $'a multicast=listener\nb'
  expect_err role 'a has multicast=listener, which is not sender, receiver or both'
  run nobody 2 "${check[@]}" --hosts-text 'a,b multicast=receiver'
  expect_err nobody 'No host is a sender'
  run past_the_end 2 "${check[@]}" --hosts a,b --group 239.255.255.255 --groups 2
  expect_err past_the_end '240.0.0.0 is not a multicast address'
  run too_many 2 "${check[@]}" --hosts 'n[1-100]' --groups 10000
  expect_err too_many 'the limit is 262144'
  run verbs 2 "${check[@]}" --hosts a,b -P scm
  run both 2 "${check[@]}" --hosts a,b --groups 2 --group-list /dev/null
}
