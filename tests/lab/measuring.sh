# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# Timed, paced and many-sided runs. These assert on counts, never on speed.

test_timed_run_to_two_receivers() {
  start_receiver 2 second --interval 0.5
  start_receiver 3 third
  run_sender 1 sender 0 --receivers 2 --duration 2 --rate 100 --burst 5 --interval 0.5
  finish second
  finish third
  local sent
  sent=$(json sender '.flows[0].sent')
  expect_delivered sender 2 "$sent"
  expect_delivered second 1 "$sent"
  expect_json sender '[.flows[].to] == ["198.18.0.2", "198.18.0.3"] and all(.flows[]; .join_ms > 0 and
    (.rtt_us | .samples > 0 and .p50 <= .p99_99 and .p99_99 <= .max))'
  # The schedule fixes the count, and a sender that falls behind it says so.
  expect_json sender '.flows[0].sent == 200 or any(.findings[]; .cause == "rate_not_reached")'
  expect_err sender '^mckey: [0-9.]+ s: sent [0-9]+ \([0-9]+/s\)$'
  expect_err second '^mckey: [0-9.]+ s: received [0-9]+ \([0-9]+/s\), missing 0$'
}

test_senders_status_covers_its_receivers() {
  inject loss
  start_receiver 2 lossy -C 300
  start_receiver 3 sound -C 300
  run_sender 1 sender 251 --receivers 2 -C 300
  finish lossy 251
  finish sound
  expect_error sender loss
  expect_json sender '.findings[0].hosts == ["198.18.0.2"] and .flows[1].lost == 0'
}

long_rate_beyond_the_device_is_said() {
  run_sender 1 sender 0 --duration 0.5 --rate 500000000
  expect_causes sender rate_not_reached
}

long_sweep() {
  local sizes='[32, 64, 128, 256, 512, 1024]'
  start_receiver 2 receiver --sweep
  run_sender 1 sender 0 --sweep --receivers 1
  finish receiver
  expect_delivered sender 6 10
  expect_json receiver "[.flows[].size] == $sizes"
  start_server 2 udaddy --sweep --json
  run_on 1 client 0 udaddy -s node2 --sweep --json
  finish server
  expect_delivered client 12 10
  expect_json client "[.flows[].size] == $sizes + $sizes"
}

long_senders_are_counted_apart() {
  start_receiver 2 receiver --senders 2 -C 100
  run_sender 1 first 0 -C 100
  run_sender 3 second 0 -C 100
  finish receiver
  expect_delivered receiver 2 100
  expect_json receiver '[.flows[].from] == ["198.18.0.1", "198.18.0.3"]'
}

test_groups_over_pinned_threads() {
  start_receiver 2 receiver --groups 20 --threads 2 --pin
  run_sender 1 sender 0 --groups 20 --threads 3 --pin --receivers 1
  finish receiver
  expect_delivered receiver 20 10
  expect_json receiver '[.flows[].group] | unique | length == 20'
  expect_json sender '[.flows[].received] | add == 200'
  run_sender 1 sender 244 --groups 8193
  expect_error sender resource_limit 'can join 8192 groups'
}

test_udaddy_timed_over_threads() {
  start_server 2 udaddy --threads 2 --json
  run_on 1 client 0 udaddy -s node2 --threads 2 --duration 1 --rate 200 --json
  finish server
  expect_json client '(.flows | length) == 4 and all(.flows[]; .sent > 0 and .received == .sent)'
}

test_ping_pong_in_each_polling_mode() {
  local mode
  for mode in adaptive busy sleep; do
    start_server 2 udaddy -C 50 --poll $mode --json
    run_on 1 client 0 udaddy -s node2 -C 50 --poll $mode --ping-pong --json
    finish server
    expect_delivered client 2 50
    expect_json client '.flows[0].rtt_us.samples == 50'
  done
}

long_stall_shows_in_paced_round_trips() {
  start_receiver 2 receiver --timeout 30 -C 300 --interval 0.1
  start_sender 1 sender --receivers 1 -C 300 --rate 100 --timeout 30
  await receiver 'received [1-9]'
  on 1 "kill -STOP -- -$(guest_pid sender); sleep 1; kill -CONT -- -$(guest_pid sender)"
  finish sender
  finish receiver
  expect_json sender '.flows[0].rtt_us.max >= 900000'
}

long_idle_receiver_sleeps() {
  start_receiver 2 receiver --wait 0
  await receiver 'receiving data'
  # Once it has settled, two seconds pass in which it is never given a processor.
  local wakeups
  wakeups="grep ctxt_switches /proc/\$(pgrep -x -g $(guest_pid receiver) mckey)/status"
  patience=20 eventually on 2 "before=\$($wakeups) && sleep 2 && [[ \$before == \"\$($wakeups)\" ]]"
}

long_as_many_groups_as_the_device_takes() {
  local patience=400
  start_receiver 2 receiver --groups 8192 -C 2 --wait 0 --timeout 60
  run_on 2 one_more 244 mckey -m 239.9.9.9 -b 198.18.0.2 --json
  expect_error one_more resource_limit '8192 groups'
  run_sender 1 sender 0 --groups 8192 -C 2 --rate 500 --timeout 60
  finish receiver
  expect_delivered receiver 8192 2
}
