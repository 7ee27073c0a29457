# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck mesh on the ip provider, between namespaces: what takes more hosts than the lab has.
source "$checkout/tests/support/namespaces.sh"

# mesh COUNT STATUS OPTION...: on that many hosts. The report is `leader`'s stdout.
mesh() {
  local i options=(-P ip --json --hosts "198.18.0.[1-$1]" "${@:3}")
  for ((i = 2; i <= $1; i++)); do start "member$i" in_host $i fabcheck mesh "${options[@]}"; done
  run leader "$2" in_host 1 fabcheck mesh "${options[@]}"
  for ((i = 2; i <= $1; i++)); do finish "member$i" "$2"; done
}

test_healthy_hosts_and_a_sample_of_their_pairs() {
  make_hosts 8
  mesh 8 0
  expect_findings leader
  expect_json leader '.coverage == {planned: 112, tested: 112, listed: 112}'
  expect_json leader 'all(.flows[] | select(.kind == "ud"); .path_mtu == 1472 and .rtt_us.p50 > 0)'
  refute_out member2 .
  mesh 8 0 --pairs sample:2 --only ud
  expect_json leader '.coverage.tested == 16 and ([.flows[].from] | unique | length) == 8'
}

test_three_faults_on_three_hosts() {
  make_hosts 8
  switch_does 'oifname p3 ip daddr 224.0.0.0/4 drop' 'iifname p5 meta l4proto udp numgen random mod 10 0 drop'
  ip link set p7 mtu 1200
  mesh 8 1
  expect_findings leader 'error multicast_blocked 198.18.0.3' 'error loss 198.18.0.5' 'error path_mtu 198.18.0.7'
  expect_json leader '.findings[] | select(.cause == "path_mtu") | .evidence.largest_delivered | . >= 1172 and . <= 1176'
}

test_a_leaf_is_blamed_by_its_label_or_without_one() {
  make_hosts 8
  switch_does 'iifname {p4,p5,p6} oifname != {p4,p5,p6} meta l4proto udp drop' \
    'oifname {p4,p5,p6} iifname != {p4,p5,p6} meta l4proto udp drop'
  printf '%s\n' '198.18.0.[1-3] leaf=a' '198.18.0.[4-6] leaf=b' '198.18.0.[7-8] leaf=c' >hosts
  mesh 8 1 --hosts @hosts
  expect_findings leader 'error peer_unreachable 198.18.0.4 198.18.0.5 198.18.0.6'
  expect_error leader peer_unreachable 'to and from the hosts with leaf=b'
  mesh 8 1
  expect_findings leader 'error peer_unreachable 198.18.0.4 198.18.0.5 198.18.0.6'
}

test_damage_that_passes_the_checksum() {
  make_hosts 3
  switch_does 'iifname p2 udp length 72 numgen random mod 4 0 @th,400,16 set 0x5555 udp checksum set 0'
  mesh 3 1 --only ud
  expect_findings leader 'error corruption 198.18.0.2'
}

test_loss_of_long_frames_alone() {
  make_hosts 3
  switch_does 'iifname p2 udp length > 1000 numgen random mod 10 0 drop'
  mesh 3 1
  expect_findings leader 'error loss 198.18.0.2'
  expect_error leader loss 'from 198.18.0.2 \(full-size datagrams\)'
}

test_one_parallel_path_with_a_small_mtu() {
  make_hosts 3
  switch_does 'oifname p3 ip length > 1200 udp sport & 1 == 1 drop'
  mesh 3 1 --flows 32
  expect_findings leader 'error path_dependent_loss 198.18.0.3'
}

test_each_of_two_short_ports_gets_its_own_figure() {
  make_hosts 5
  switch_does 'oifname p2 udp length > 1380 drop' 'iifname p4 udp length > 1280 drop'
  mesh 5 1 --only mtu
  expect_json leader '[.findings[] | [.hosts[0], .evidence.largest_delivered]] | sort ==
    [["198.18.0.2", 1372], ["198.18.0.4", 1272]]'
}

test_a_class_that_is_blocked_for_multicast_alone() {
  make_hosts 3
  switch_does 'oifname p2 ip dscp 26 ip daddr 224.0.0.0/4 drop'
  mesh 3 1 --tos 104
  expect_findings leader 'error traffic_class_blocked 198.18.0.2'
}

test_loss_within_the_allowance_passes() {
  make_hosts 3
  switch_does 'oifname p2 meta l4proto udp numgen random mod 20 0 drop'
  mesh 3 1 --only ud
  expect_findings leader 'error loss 198.18.0.2'
  mesh 3 0 --only ud --max-loss 20
}

test_absent_hosts() {
  make_hosts 3
  mesh 3 1 --hosts '198.18.0.[1-4]' --wait 3
  expect_findings leader 'error host_missing 198.18.0.4'
  expect_json leader '.coverage.planned == 24 and .coverage.tested == 12'
  run orphan 3 in_host 2 fabcheck mesh -P ip --hosts '198.18.0.[1-3]' --wait 0.5 --json
  expect_findings orphan 'error host_missing 198.18.0.1'
  run stranger 2 in_host 2 fabcheck mesh -P ip --hosts '198.18.0.[5-6]' --json
  expect_error stranger bad_argument 'is not in the host list'
}

# start_soak: three hosts that are well into a long run.
start_soak() {
  local options=(-P ip --json --hosts '198.18.0.[1-3]' --only ud "$@")
  make_hosts 3
  switch_does 'iifname p3 meta l4proto udp counter'
  start member2 in_host 2 fabcheck mesh "${options[@]}"
  start member3 in_host 3 fabcheck mesh "${options[@]}"
  start leader in_host 1 fabcheck mesh "${options[@]}"
  eventually has_probed
}
has_probed() { (($(nft -j list ruleset bridge | jq '[.. | .counter?.packets // empty] | add') > 600)); }

test_a_host_that_hangs_is_named_and_the_rest_go_on() {
  start_soak --duration 3 --timeout 1.5
  signal member3 STOP
  finish leader 1
  finish member2 1
  expect_findings leader 'error host_missing 198.18.0.3'
  expect_json leader '.coverage.tested == 2'
}

test_a_short_outage_in_a_soak_fails_it() {
  start_soak --duration 4
  switch_does 'oifname p2 meta l4proto udp drop'
  sleep 1.5
  switch_does ''
  finish leader 1
  expect_findings leader 'error loss 198.18.0.2'
}

test_an_interrupted_leader_ends_its_members() {
  start_soak --duration 600
  signal leader INT
  finish leader 130
  finish member2 3
  expect_json leader '.result == "error" and .findings[0].cause == "interrupted"'
}

# talk BYTES: sends a printf format to the leader's control port from host 3, and stays connected.
# shellcheck disable=SC2016
talk() { in_host 3 bash -c 'exec 3<>/dev/tcp/198.18.0.1/7176 && printf "$0" >&3 && echo sent && exec sleep 600' "$1"; }
listens() { in_host 1 ss -ltn | grep -q :7176; }

test_the_control_port_shrugs_off_strangers() {
  local options=(-P ip --json --hosts '198.18.0.[1-2]' --run-id ours) bytes option count=0
  make_hosts 3
  start leader in_host 1 fabcheck mesh "${options[@]}"
  eventually listens
  for bytes in '' 'GET / HTTP/1.0\r\n\r\n' '\xff\xff\xff\xff' '\x10\0\0\0[1,[' '\x08\0\0\0[12,[0]]' '\x07\0\0\0[1,[1]]'; do
    start "stranger$((++count))" talk "$bytes"
    await "stranger$count" sent
  done
  run other_run 3 in_host 2 fabcheck mesh "${options[@]}" --run-id theirs --wait 0.5
  expect_error other_run host_missing 'another run'
  run other_list 3 in_host 2 fabcheck mesh "${options[@]}" --hosts '198.18.0.[1-3]'
  expect_error other_list parameter_mismatch 'host list'
  for option in --tos=104 --only=ud --expect-mtu=9000 --duration=5 --max-loss=1; do
    run other_test 3 in_host 2 fabcheck mesh "${options[@]}" $option
    expect_error other_test parameter_mismatch
  done
  run no_pkeys 2 in_host 2 fabcheck mesh "${options[@]}" --only pkey
  run impostor 3 in_host 3 fabcheck mesh "${options[@]}" --self 198.18.0.2
  expect_error impostor parameter_mismatch 'calls from 198.18.0.3'
  run member 0 in_host 2 fabcheck mesh "${options[@]}"
  finish leader
}

test_no_probe_goes_to_an_address_that_the_own_list_lacks() {
  make_hosts 3
  switch_does 'ip daddr 198.18.0.77 counter'
  in_host 3 ip address add 198.18.0.77/24 dev eth0
  printf '%s\n' '198.18.0.[1-2]' '198.18.0.3 rails=198.18.0.77' >its-list
  start member3 in_host 3 fabcheck mesh -P ip --hosts @its-list
  start member2 in_host 2 fabcheck mesh -P ip --hosts '198.18.0.[1-3]'
  run leader 1 in_host 1 fabcheck mesh -P ip --hosts '198.18.0.[1-3]' --json
  expect_findings leader 'error untested 198.18.0.1 198.18.0.2'
  expect_equal "$(nft -j list ruleset bridge | jq '[.. | .counter?.packets // empty] | add')" 0
}
