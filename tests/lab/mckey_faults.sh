# shellcheck shell=bash disable=SC2016,SC2154
# mckey's counts and verdicts when the fabric, the host or the run goes wrong.

# Prints how many frames the switch has dropped for a fault.
dropped_by() {
  lab switch nft -j list table bridge "fault_$1" | jq '[.. | .counter?.packets // empty] | add'
}

test_loss_is_what_the_switch_dropped() {
  start_receiver 2 receiver -C 1000 --timeout 2
  start_receiver 3 spared -C 1000
  # Only the test's own frames, so that the switch's count is exact.
  lab switch nft -f - <<<'table bridge fault_tenth { chain drops { type filter hook forward priority 0
    oifname p2 udp dport 4791 numgen inc mod 10 9 counter drop; }; }'
  at_exit lab switch nft delete table bridge fault_tenth
  run_sender 1 sender 0 -C 1000
  finish spared
  finish receiver 251
  expect_equal "$(dropped_by tenth)" 100 # the last message among them
  expect_json receiver '.flows[0] | .sent == 1000 and .received == 900 and .lost == 100 and .lost_in_receiver == 0'
  expect_error receiver loss '100 of 1000 messages \(10%\)'
}

test_loss_within_max_loss_passes() {
  inject loss
  start_receiver 2 receiver -C 1000 --max-loss 20
  run_sender 1 sender 0 -C 1000 --receivers 1 --max-loss 20
  finish receiver
  expect_json receiver '.flows[0] | .received + .lost == 1000 and .lost > 50 and .lost < 150'
  expect_equal "$(json sender '.flows[0].lost')" "$(json receiver '.flows[0].lost')"
  expect_json sender '.findings[0] | .cause == "loss" and .severity == "warning"'
}

test_duplicates_and_reordering_are_warnings() {
  inject duplicate
  start_receiver 1 receiver -C 500
  run_sender 2 sender 0 -C 500 --rate 1000
  finish receiver
  expect_delivered receiver 1 500
  expect_json receiver '.flows[0] | .duplicated > 100 and .duplicated < 200 and .reordered == 0'
  expect_causes receiver duplication
  heal duplicate
  inject reorder
  start_receiver 1 receiver -C 200
  run_sender 2 sender 0 -C 200 --rate 1000
  finish receiver
  expect_delivered receiver 1 200
  expect_json receiver '.flows[0] | .reordered > 0 and .duplicated == 0'
  expect_causes receiver reordering
}

test_blocked_group_ends_at_its_deadline() {
  inject mcast_drop
  start_receiver 3 spared
  start_receiver 2 receiver --wait 4
  run_sender 1 sender 146 --receivers 2 --wait 2
  expect_error sender host_missing 'Only 1 of 2 receivers'
  finish spared
  finish receiver 146
  expect_error receiver no_traffic 'Nothing arrived on 239.1.1.1 within 4 s'
}

test_signals_end_with_a_report() {
  start_receiver 2 receiver -C 100000000 --interval 0.2
  start_sender 1 sender -C 100000000 --rate 200
  await receiver 'received [1-9]'
  signal receiver INT
  finish receiver 130
  signal sender TERM
  finish sender 143
  expect_error receiver interrupted
  expect_json receiver '.flows[0] | .received > 0 and .lost == 0'
  expect_json sender '.flows[0].sent > 0'
  on 2 '! rdma resource show cm_id | grep -q mckey && ! grep -q 010101EF /proc/net/igmp'
}

test_device_removal_ends_with_a_report() {
  start_receiver 2 receiver -C 100000000 --interval 0.2
  start_sender 2 sender -C 100000000 --rate 200
  start_server 2 udaddy -b 198.18.0.2 --json
  await receiver 'received [1-9]'
  inject device_removal
  local name
  for name in receiver sender server; do
    finish $name 237
    expect_error $name device_removed rxe0
  done
  expect_json receiver '.flows[0].received > 0'
}

# flap_between RECEIVER_HOST SENDER_HOST: traffic flows before and after host 2's link flap.
flap_between() {
  start_receiver "$1" receiver --duration 600 --interval 0.2 --timeout 30
  start_sender "$2" sender --duration 600 --rate 100 --timeout 30
  await receiver 'received [1-9]'
  inject link_flap
  await receiver 'missing [1-9]'
  signal receiver INT
  finish receiver 130
  signal sender INT
  finish sender 130
  # A message that reaches the mended QP ends the outage, and the rejoin that follows may still drop a few.
  expect_json receiver '.flows | length == 1 and (.[0] | (.outages | length) == 1 and .outages[0].lost > 100 and
    .lost - .outages[0].lost < 20 and .outages[0].length_seconds >= 1.5)'
}

test_receiver_rejoins_after_a_link_flap() {
  flap_between 2 1
  expect_json receiver 'any(.findings[]; .cause == "port_down" and .severity == "warning")'
}

long_sender_rejoins_after_a_link_flap() {
  flap_between 1 2
  expect_json sender 'any(.findings[]; .cause == "port_down" and .severity == "warning") and .flows[0].lost > 100'
}

test_link_that_stays_down_ends_the_run() {
  start_receiver 2 receiver --duration 600 --timeout 2 --interval 0.2
  start_sender 2 sender --duration 600 --rate 100 --timeout 2
  await receiver 'received [1-9]'
  inject port_down
  local name
  for name in receiver sender; do
    finish $name 156
    expect_error $name port_down 'ip link set eth0 up'
  done
}

test_overrun_is_not_blamed_on_the_network() {
  start_receiver 2 receiver -C 1000 --rx-depth 64 --timeout 3
  signal receiver STOP
  run_sender 1 sender 0 -C 1000
  signal receiver CONT
  finish receiver 251
  expect_error receiver receiver_overrun 'raise its --rx-depth'
  expect_json receiver '.flows[0] | .received >= 64 and .lost > 0 and .lost_in_receiver == .lost'
}

test_sender_that_dies_is_named() {
  start_receiver 2 receiver --duration 600 --timeout 2 --interval 0.2
  start_sender 1 sender --duration 600 --rate 100
  await receiver 'received [1-9]'
  signal sender KILL
  finish receiver 146
  expect_error receiver peer_lost '198.18.0.1 fell silent'
}

test_sender_slower_than_the_timeout_is_named() {
  start_receiver 2 receiver --timeout 1
  start_sender 1 sender --rate 0.01
  finish receiver 251
  expect_causes receiver 'loss peer_lost'
  expect_err receiver 'raise --timeout'
}

long_igmp_expiry_ends_a_timed_run() {
  inject igmp_expiry
  start_receiver 2 receiver --duration 20
  run_sender 1 sender nonzero --duration 20 --rate 100 --receivers 1
  finish receiver 146
  expect_error receiver peer_lost 'IGMP querier'
}
