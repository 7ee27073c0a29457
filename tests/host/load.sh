# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# The fabric that works but is slow: --load, latency and classes, between shaped namespaces. A shaper on
# a veth reorders now and then, so only errors count there.
source "$checkout/tests/support/mesh.sh"

expect_check() { expect_json leader ".checklist[] | select(.name == \"$1\") | .result == \"$2\""; }

test_a_port_at_80_percent_is_named_with_its_direction() {
  make_hosts 4
  shape_all 4 50mbit
  shape 3 50mbit 40mbit
  mesh 4 1 --only ud --load
  expect_errors leader 'low_bandwidth 198.18.0.3'
  expect_json leader '.findings[0] | .evidence.direction == "receive" and .endpoints == ["198.18.0.3"]'
  expect_json leader '(.incasts | length) == 4 and all(.incasts[]; .gbps > 0 and .fairness > 0)'
  expect_err leader 'will fill the links'
  expect_check bandwidth fail
  expect_check incast 'not tested'
}

long_a_port_that_sends_at_80_percent() {
  make_hosts 3
  shape_all 3 50mbit
  shape 1 40mbit 50mbit
  mesh 3 1 --load
  expect_errors leader 'low_bandwidth 198.18.0.1'
  expect_json leader '.findings[0].evidence.direction == "send"'
}

long_a_port_at_8_megabits_among_fast_ones() {
  make_hosts 4
  shape 2 8mbit 8mbit
  mesh 4 1 --load
  expect_json leader '[.findings[] | select(.severity == "error") | [.cause, .hosts, .evidence.direction]] ==
    [["low_bandwidth", ["198.18.0.2"], "both"]]'
}

long_a_fabric_that_is_slow_all_over() {
  make_hosts 3
  shape_all 3 50mbit
  mesh 3 0 --only ud --load --expect-rate 0.04
  mesh 3 1 --only ud --load --expect-rate 0.1
  expect_errors leader 'low_bandwidth'
}

long_two_ports_cannot_be_told_apart() {
  make_hosts 2
  shape_all 2 50mbit
  shape 2 25mbit 50mbit
  mesh 2 1 --only ud --load
  expect_errors leader 'low_bandwidth 198.18.0.2 198.18.0.1'
  expect_json leader '.findings[0].confidence == "likely"'
}

# A socket is held back until the bridge has passed its datagrams on. So a long queue is lossless, and a short one is not.
test_drops_that_come_only_under_load() {
  local i
  make_hosts 4
  shape_all 4 50mbit
  for i in 1 3 4; do tc qdisc replace dev "p$i" root tbf rate 50mbit burst 16k limit 16m; done
  tc qdisc replace dev p2 root tbf rate 50mbit burst 16k limit 150k
  mesh 4 1 --only ud --load --lossless
  expect_errors leader 'loss_under_load 198.18.0.2'
  expect_json leader 'all(.incasts[]; (.lost > 0) == (.to == "198.18.0.2") and .rtt_us.p50 > 0)'
  expect_check incast fail
}

long_twenty_healthy_runs_on_a_busy_machine() {
  local i
  make_hosts 4
  for i in 1 2 3; do start "hog$i" sh -c 'while :; do :; done'; done
  for i in {1..20}; do
    ((i != 11)) || shape_all 4 50mbit
    mesh 4 0 --only ud --load
    expect_json leader 'all(.findings[]; .cause != "high_latency")'
  done
}

bytes_sent_by() { ip -s -j link show "p$1" | jq '.[0].stats64.rx.bytes'; }
has_flooded() { (($(bytes_sent_by "$1") > 5000000)); }

test_a_member_loads_only_if_told_to_and_not_without_its_leader() {
  local before options=(-P ip --json --hosts '198.18.0.[1-2]' --only ud)
  make_hosts 2
  shape_all 2 200mbit
  start leader in_host 1 fabcheck mesh "${options[@]}" --load
  run unwilling 3 in_host 2 fabcheck mesh "${options[@]}"
  expect_error unwilling parameter_mismatch 'its --load'
  start member in_host 2 fabcheck mesh "${options[@]}" --load
  eventually has_flooded 2
  signal leader STOP
  nap 1.5
  before=$(bytes_sent_by 2)
  nap 1
  (($(bytes_sent_by 2) - before < 10000)) || fail "the member still sends"
  signal leader KILL
  finish member 3
  run usage 2 fabcheck mesh "${options[@]}" --lossless
  expect_error usage bad_argument 'Add --load'
}

test_a_class_that_is_rewritten() {
  make_hosts 3
  switch_does 'ip dscp 26 ip ecn set ce'
  mesh 3 0 --only ud --tos 104 --title 'Hall <2>'
  expect_findings leader
  expect_json leader '.title == "Hall <2>" and (.command | startswith("fabcheck mesh -P ip")) and .version != ""'
  expect_json leader '.endpoints[0] | .mac == "02:00:00:00:00:01" and .rate_gbps == 10'
  expect_check classes pass
  expect_check bandwidth 'not tested'
  refute_err leader 'from . to'
  switch_does 'oifname p2 ip dscp 26 ip dscp set 0'
  mesh 3 1 --tos 104
  expect_findings leader 'error class_rewritten 198.18.0.2'
  expect_error leader class_rewritten 'DSCP 26 .* DSCP 0 to 198.18.0.2'
}

test_expectations_of_speed_and_round_trips() {
  make_hosts 3
  mesh 3 1 --only ud --expect-rtt 0.1 --expect-speed 25
  expect_findings leader 'error high_latency' 'error link_degraded 198.18.0.1 198.18.0.2 198.18.0.3'
}

test_the_doctor_reports_a_flapping_link() {
  make_hosts 2
  run calm 0 in_host 1 fabcheck doctor -P ip -b 198.18.0.1 --json
  expect_causes calm ''
  # It must be once a day or more, however long this machine has been up.
  awk '{ for (i = 0; i < 5 + $1 / 86400; i++) print "link set p1 down\nlink set p1 up" }' /proc/uptime | ip -batch -
  eventually all_ports_forward 2
  run flapping 0 in_host 1 fabcheck doctor -P ip -b 198.18.0.1 --json
  expect_causes flapping link_errors
}
