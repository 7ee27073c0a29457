# shellcheck shell=bash disable=SC2034,SC2154
# The ip provider, on loopback and between two namespaces. Every tool runs with no capability.

unprivileged=(setpriv --bounding-set -all --inh-caps -all)
loopback=(mckey -P ip -m 239.1.1.1 -b 127.0.0.1 --json)

here() { "${unprivileged[@]}" "$@"; }
in_far() { nsenter --net="/proc/${command_pid[far]}/ns/net" "$@"; }
there() { in_far "${unprivileged[@]}" "$@"; }
is_up() { [[ $(ip -brief link show near) == *' UP '* && $(in_far ip -brief link show far) == *' UP '* ]]; }

# This namespace is host 1 of 198.18.0.0/24 and fd00:18::/64, and `there` is host 2.
connect_far_host() {
  start far unshare --net sh -c 'echo ready; exec sleep 600'
  await far ready
  ip link add near type veth peer name far netns "${command_pid[far]}"
  configure() { printf '%s\n' "address add 198.18.0.$2/24 dev $1" "address add fd00:18::$2/64 dev $1 nodad" "link set $1 up"; }
  configure near 1 | ip -batch -
  configure far 2 | in_far ip -batch -
  eventually is_up
}

test_multicast_on_loopback() {
  local name
  for name in first second; do
    start $name here "${loopback[@]}" -C 100
    await $name joined
  done
  run sender 0 here "${loopback[@]}" -C 100 -s --receivers 2
  finish first
  finish second
  expect_delivered sender 2 100
  expect_delivered first 1 100
  expect_err sender 'provider ip, device lo'
  expect_causes sender host_missing
  expect_err sender 'warning: .*The 2 receivers that answered are on only 1 host: 127.0.0.1'
}

test_one_host_that_sends_twice_is_not_two_senders() {
  start receiver here "${loopback[@]}" --senders 2
  await receiver joined
  for _ in 1 2; do run sender 0 here "${loopback[@]}" -s --settle 0; done
  finish receiver
  expect_causes receiver host_missing
  expect_err receiver 'warning: .*The 2 senders that were heard are on only 1 host: 127.0.0.1'
}

test_receiver_holds_a_timed_sender_to_its_count() {
  start receiver here "${loopback[@]}" -C 100000
  await receiver joined
  run sender 0 here "${loopback[@]}" -s --settle 0 --duration 0.1 --rate 10
  finish receiver 146
  expect_error receiver no_traffic 'expects 100000 messages .* only 1\.'
}

# class_is_the_one_that_arrived GROUP PREFIX
class_is_the_one_that_arrived() {
  connect_far_host
  start plain there mckey -P ip -m "$1" -b "${2}2" --json
  start expecting there mckey -P ip -m "$1" -b "${2}2" --tos 104 --json
  await plain joined
  await expecting joined
  run sender 0 here mckey -P ip -m "$1" -b "${2}1" -s --settle 0 --tos 32
  local name
  for name in plain expecting; do
    finish $name
    expect_json $name '.flows[0].tos == 32'
  done
  expect_causes plain ''
  expect_causes expecting parameter_mismatch
}

test_ipv4_class_is_the_one_that_arrived() { class_is_the_one_that_arrived 239.1.1.1 198.18.0.; }
test_ipv6_class_is_the_one_that_arrived() { class_is_the_one_that_arrived ff05::1:9 fd00:18::; }

test_options_that_udp_lacks_are_refused() {
  run partition 161 here "${loopback[@]}" --partition 0x8001
  expect_error partition unsupported 'no pkeys'
  run level 161 here "${loopback[@]}" --sl 3
  expect_error level unsupported 'service levels'
}

test_datagrams_on_loopback() {
  local peer
  for peer in 127.0.0.1 ::1; do
    start server here udaddy --provider ip -c 3 --json
    run client 0 here udaddy --provider ip -c 3 -s $peer --wait 60 --json
    finish server
    expect_delivered client 6 10
  done
}

# between_hosts GROUP PREFIX LARGEST: the largest size passes, and one byte more is refused, not fragmented.
between_hosts() {
  connect_far_host
  start receiver there mckey -P ip -m "$1" -b "${2}2" -S "$3" --groups 3 --json
  await receiver joined
  run sender 0 here mckey -P ip -m "$1" -b "${2}1" -S "$3" --groups 3 -s --receivers 1 --json
  finish receiver
  expect_delivered receiver 3 10
  run sender 234 here mckey -P ip -m "$1" -b "${2}1" -S $(($3 + 1)) -s
  expect_out sender "^mckey: message_size $(($3 + 1)) is larger than active mtu $3\$"
  start server there udaddy --provider ip -S "$3" --json
  run client 0 here udaddy --provider ip -s "${2}2" -S "$3" --wait 60 --json
  finish server
  expect_delivered server 2 10
}

test_ipv4_between_hosts() { between_hosts 239.1.1.1 198.18.0. 1472; }
test_ipv6_between_hosts() { between_hosts ff05::1:9 fd00:18:: 1452; }

# answers_come_from GROUP SENDER FIRST SECOND: two receivers on one interface, of which a route prefers one.
answers_come_from() {
  connect_far_host
  ip address add fe80::1/64 dev near nodad
  printf 'address add %s dev far %s\n' 198.18.0.3/24 '' fd00:18::3/64 nodad fe80::2/64 nodad fe80::3/64 nodad |
    in_far ip -batch -
  start first there mckey -P ip -m "$1" -b "$3"
  start second there mckey -P ip -m "$1" -b "$4"
  await first joined
  await second joined
  run sender 0 here mckey -P ip -m "$1" -b "$2" -s --receivers 2 --json
  finish first
  finish second
  expect_json sender "[.flows[].to] | sort == [\"${3%\%far}\", \"${4%\%far}\"]"
  expect_causes sender ''
}

test_ipv4_receivers_are_named_by_their_bound_address() { answers_come_from 239.1.1.1 198.18.0.{1,2,3}; }
test_ipv6_receivers_are_named_by_their_bound_address() { answers_come_from ff05::1:9 fd00:18::{1,2,3}; }
test_link_local_sources_in_a_link_group() { answers_come_from ff02::1:9 fe80::1%near fe80::{2,3}%far; }
test_link_local_sources_in_a_site_group() { answers_come_from ff05::1:9 fe80::1%near fe80::{2,3}%far; }

test_garbage_is_not_counted() {
  ip route add 239.0.0.0/8 dev lo src 127.0.0.1
  start receiver here "${loopback[@]}"
  await receiver joined
  local size
  for size in 1 100 5000; do head -c $size /dev/zero >/dev/udp/239.1.1.1/7175; done
  run sender 0 here "${loopback[@]}" -s --settle 0
  finish receiver
  expect_delivered receiver 1 10
  expect_causes receiver foreign_traffic
}

test_overrun_is_not_blamed_on_the_network() {
  start receiver here "${loopback[@]}" -C 100000 --rx-depth 64 --timeout 2
  await receiver 'receiving data'
  signal receiver STOP
  run sender 0 here "${loopback[@]}" -C 100000 -s --settle 0
  signal receiver CONT
  finish receiver 251
  expect_error receiver receiver_overrun
}

test_what_cannot_work_is_explained() {
  run tool 155 here mckey -P ip -m 239.1.1.1 --json
  expect_error tool no_route ' -b'
  run tool 234 here mckey -P ip -m ff05::1:9 -b 127.0.0.1 --json
  expect_error tool bad_argument 'IPv6.*IPv4|IPv4.*IPv6'
  run tool 1 here rc_pingpong --provider ip --json
  expect_error tool unsupported 'not RC'
  start server here udaddy --provider ip
  await server listening
  run tool 158 here udaddy --provider ip --json
  expect_error tool address_in_use
}

# Sets peak_kib[sender] and peak_kib[receiver] for a run of COUNT messages.
measure_memory() {
  local name
  start receiver /usr/bin/time -f %M -o receiver.peak "${loopback[@]}" -C "$1" -S 64 --rx-depth 4096 --max-loss 100
  await receiver joined
  run sender 0 /usr/bin/time -f %M -o sender.peak "${loopback[@]}" -C "$1" -S 64 -s --settle 0
  finish receiver
  expect_json receiver ".flows[0].sent == $1"
  for name in sender receiver; do peak_kib[$name]=$(<$name.peak); done
}

test_memory_is_flat_in_the_count() {
  local -A peak_kib
  local patience=150
  export ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=0:thread_local_quarantine_size_kb=0
  measure_memory 100000
  local sender=${peak_kib[sender]} receiver=${peak_kib[receiver]}
  measure_memory 10000000
  ((peak_kib[sender] < sender + 1024 && peak_kib[receiver] < receiver + 1024)) ||
    fail "KiB grew: sender $sender to ${peak_kib[sender]}, receiver $receiver to ${peak_kib[receiver]}"
}
