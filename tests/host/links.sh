# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# Naming the cable on a routed leaf-spine. The routers keep their limit on ICMP.
source "$checkout/tests/support/leaf_spine.sh"

# shellcheck disable=SC2034
patience=120

test_a_dead_cable() {
  make_leaf_spine 3 2 3
  cable_does 2 3 both 'meta l4proto { udp, icmp }'
  routed_mesh 1 --only ud
  expect_links 'leaf2>spine3' 'spine3>leaf2'
  expect_findings leader 'error path_dependent_loss'
  run page 1 fabcheck report leader.out --format html
  expect_out page 'class="bad"'
}

long_a_pass_says_what_it_covered() {
  make_leaf_spine 4 4 4
  inside spine1 nft -f - <<<'table ip seen { chain in { type filter hook prerouting priority 0; ip ttl 1 counter; }; }'
  routed_mesh 0 --no-trace
  expect_json leader '.traced == null'
  [[ $(inside spine1 nft list ruleset) == *'packets 0 '* ]] || fail "--no-trace traced"
  routed_mesh 0
  expect_json leader '(.traced.switches | length) == 8 and ([.traced.links[] | select(.probes > 0)] | length) == 32'
}

long_one_percent_in_one_direction() {
  make_leaf_spine 4 4 4
  cable_does 3 2 down 'meta l4proto udp numgen random mod 100 0'
  routed_mesh 1
  expect_links 'spine2>leaf3'
  expect_json leader '.findings[0].evidence | .loss_percent > 0.5 and .loss_percent < 2 and .clearing_flows > 0'
}

long_a_tenth_of_a_percent_in_a_soak() {
  make_leaf_spine 4 4 4
  cable_does 1 4 both 'meta l4proto udp numgen random mod 1000 0'
  routed_mesh 1 --duration 20
  expect_links 'leaf1>spine4' 'spine4>leaf1'
}

long_two_bad_cables() {
  make_leaf_spine 4 4 4
  cable_does 2 1 both 'meta l4proto udp'
  cable_does 4 3 both 'meta l4proto udp numgen random mod 100 0'
  routed_mesh 1
  expect_links 'leaf2>spine1' 'spine1>leaf2' 'leaf4>spine3' 'spine3>leaf4'
}

long_a_small_mtu_one_class_and_damage() {
  make_leaf_spine 4 2 2
  cable_does 1 1 up 'meta l4proto udp ip length > 1200'
  cable_does 3 2 down 'ip dscp 26'
  router_does leaf4 'oifname up2 udp length 72 numgen random mod 10 0 @th,400,16 set 0x5555 udp checksum set 0'
  routed_mesh 1 --only ud,mtu --tos 104
  expect_findings leader 'error path_mtu' 'error traffic_class_blocked' 'error corruption'
  expect_links 'leaf1>spine1' 'spine2>leaf3' 'leaf4>spine2'
}

long_a_small_mtu_keeps_its_sizes() {
  make_leaf_spine 3 2 2
  cable_does 1 1 up 'meta l4proto udp ip length > 1200'
  routed_mesh 1 --only ud,mtu
  expect_links 'leaf1>spine1'
  expect_json leader '.findings[0] | .cause == "path_mtu" and .evidence.active_mtu == 1472'
  # Only now do the sweeps find no way round.
  cable_does 1 2 up 'meta l4proto udp ip length > 1200'
  routed_mesh 1 --only ud,mtu
  expect_json leader 'all(.findings[]; .cause == "path_mtu" and .evidence.largest_delivered == 1172)'
}

long_a_whole_switch() {
  local rule
  make_leaf_spine 4 2 4
  for rule in 'numgen random mod 20 0' ''; do
    router_does spine3 "meta l4proto udp $rule drop"
    routed_mesh 1 --only ud
    expect_links leaf{1..4}'>spine3'
    expect_json leader '(.findings | length) == 1 and (.findings[0].message | test("in the switch"))'
  done
}

long_switches_that_do_not_answer() {
  local spine
  make_leaf_spine 3 2 2
  for spine in 1 2; do
    inside "spine$spine" nft -f - <<<'table ip mute { chain out { type filter hook output priority 0; ip protocol icmp drop; }; }'
  done
  cable_does 2 1 up 'meta l4proto udp numgen random mod 10 0'
  routed_mesh 1 --only ud
  expect_json leader 'all(.findings[]; .links == null and .confidence == "likely")'
  expect_json leader '.findings[0].evidence.trace | test("every hop answered on 0 of")'
}

long_a_slow_link_under_load() {
  local leaf host
  make_leaf_spine 3 2 2
  for leaf in 1 2 3; do
    for host in 1 2; do inside "host${leaf}_$host" tc qdisc add dev eth0 root tbf rate 50mbit burst 16k latency 50ms; done
  done
  inside spine2 tc qdisc add dev down3 root tbf rate 25mbit burst 16k latency 50ms
  routed_mesh 1 --only ud --load
  expect_errors leader low_bandwidth
  expect_json leader '.findings[0] | (.links | map(.to)) == ["198.19.3.4"]'
}
