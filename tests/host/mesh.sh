# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck mesh on the ip provider, between namespaces: what takes more hosts than the lab has.
source "$checkout/tests/support/mesh.sh"

test_healthy_hosts_and_a_sample_of_their_pairs() {
  make_hosts 8
  mesh 8 0
  expect_findings leader
  expect_json leader '.coverage == {planned: 224, tested: 224, listed: 224}'
  expect_json leader 'all(.flows[] | select(.kind == "ud"); .path_mtu == 1472 and .rtt_us.p50 > 0 and .rtt_us.max < 60e6)'
  expect_json leader '[.flows[] | [.kind, .size]] | unique == [["multicast", 64], ["multicast", 1472], ["ud", 64], ["ud", 1472]]'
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
  expect_error leader loss 'from 198.18.0.2 \(full-size datagrams( and full-size multicast)?\)'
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
  expect_json leader 'any(.flows[]; .kind == "multicast" and .tos == 104 and .to == "198.18.0.2" and .received == 0)'
}

test_echoes_keep_the_class_of_their_probes() {
  make_hosts 2
  # An echo's kind, 4, is in the low bits of the header's fourth byte.
  switch_does 'ip dscp 26 meta l4proto udp @th,88,8 & 15 == 4 counter'
  mesh 2 0 --only ud --tos 104
  (($(packets_counted) > 0)) || fail "no echo had the class"
}

test_a_port_that_drops_long_multicast() {
  make_hosts 3
  switch_does 'oifname p2 ip daddr 224.0.0.0/4 ip length > 1000 drop'
  mesh 3 1
  expect_findings leader 'error path_mtu 198.18.0.2'
}

test_loss_within_the_allowance_passes() {
  make_hosts 3
  switch_does 'oifname p2 meta l4proto udp numgen random mod 20 0 drop'
  mesh 3 1 --only ud
  expect_findings leader 'error loss 198.18.0.2'
  mesh 3 0 --only ud --max-loss 20
  expect_findings leader 'warning loss 198.18.0.2'
}

test_a_hosts_own_firewall_is_not_the_networks_loss() {
  make_hosts 3
  in_host 3 nft -f - <<<'table ip own { chain out { type filter hook output priority 0
    meta l4proto udp numgen inc mod 20 19 drop; }; }'
  mesh 3 1 --only ud
  expect_findings leader 'error permission_denied 198.18.0.3'
  expect_json leader 'all(.flows[]; .lost == 0)'
}

test_absent_hosts() {
  make_hosts 3
  mesh 3 1 --hosts '198.18.0.[1-4]' --wait 3
  expect_findings leader 'error host_missing 198.18.0.4'
  expect_json leader '.coverage.planned == 48 and .coverage.tested == 24'
  run orphan 3 in_host 2 fabcheck mesh -P ip --hosts '198.18.0.[1-3]' --wait 0.5 --json
  expect_findings orphan 'error host_missing 198.18.0.1'
  run stranger 2 in_host 2 fabcheck mesh -P ip --hosts '198.18.0.[5-6]' --json
  expect_error stranger bad_argument 'is not in the host list'
}

# talk BYTES: sends a printf format to the leader's control port from host 3, and stays connected.
# shellcheck disable=SC2016
talk() { in_host 3 bash -c 'exec 3<>/dev/tcp/198.18.0.1/7176 && printf "$0" >&3 && echo sent && exec sleep 600' "$1"; }
listens() { grep -q :7176 <<<"$(in_host 1 ss -ltn)"; }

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
  for option in --flows=1 --rails=all; do
    run other_plan 3 in_host 2 fabcheck mesh "${options[@]}" $option
    expect_error other_plan parameter_mismatch "its ${option%=*}"
  done
  printf '%s\n' 198.18.0.1 '198.18.0.2 rails=198.18.0.2,198.18.1.2' >two-rails
  run other_rails 3 in_host 2 fabcheck mesh "${options[@]}" --hosts @two-rails
  expect_error other_rails parameter_mismatch 'rails= in the host file'
  # Under a launcher all hosts share one stdout, which is for the leader's document.
  run launched 3 in_host 2 env SLURM_PROCID=1 fabcheck mesh "${options[@]}" --flows 1
  refute_out launched .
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
  expect_equal "$(packets_counted)" 0
}

# with_dead_name_server HOST CMD...
with_dead_name_server() {
  # shellcheck disable=SC2016
  in_host "$1" unshare --mount sh -c 'mount --bind resolv.conf /etc/resolv.conf && exec "$@"' sh "${@:2}"
}

test_a_slow_name_server_does_not_silence_a_host() {
  local mesh=(fabcheck mesh -P ip --only ud --timeout 1.5 --json)
  make_hosts 3
  switch_does 'udp dport 53 drop'
  in_host 3 ip address add 198.18.0.77/24 dev eth0
  printf '%s\n' 'nameserver 198.18.0.3' 'options timeout:5 attempts:1' >resolv.conf
  printf '%s\n' '198.18.0.[1-2]' 'third.invalid control=198.18.0.3' >by-name
  sed '$s/$/ rails=198.18.0.77/' by-name >by-address
  start member3 in_host 3 "${mesh[@]}" --hosts @by-address --self third.invalid
  start member2 with_dead_name_server 2 "${mesh[@]}" --hosts @by-name --self 198.18.0.2
  run leader 1 in_host 1 "${mesh[@]}" --hosts @by-address --self 198.18.0.1
  expect_findings leader 'error untested 198.18.0.2'
}
