# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# fabcheck watch on soft-RoCE.
source "$checkout/tests/support/lab_watch.sh"

# A guest sets its clock at boot, and only to the second.
move_to_the_leaders_clock() {
  local before=$EPOCHREALTIME there lag
  there=$(on 1 date +%s.%N)
  lag=$(jq -n "($EPOCHREALTIME - $before) / 2")
  began=$(jq -n "$began + $there - $before - $lag")
  ended=$(jq -n "$ended + $there - $before - $lag")
  doubt=$(jq -n "$doubt + $lag")
}

test_a_cut_is_timed() {
  watch_guests --tos 104
  timed_fault 2 'inject isolate' 'heal isolate'
  expect_all_cleared node2
  expect_story watch1 {raised,cleared}' outage node2'
  move_to_the_leaders_clock
  expect_timed watch1 0.5
}

long_a_link_that_flaps_and_one_that_stays_down() {
  watch_guests
  inject link_flap
  expect_all_cleared node2
  heal link_flap
  inject port_down
  sleep 15
  heal port_down
  await_event watch1 cleared 2
  expect_all_cleared node2
}

long_a_device_that_vanishes_and_returns() {
  watch_guests
  inject device_removal
  await_event watch1 raised 1
  sleep 5
  heal device_removal
  expect_all_cleared node2
  expect_events watch1 'length == 2'
}

long_iwarp_is_watched_by_plain_udp() {
  inject siw
  watch_guests
  timed_fault 2 'inject isolate' 'heal isolate'
  await_event watch1 cleared 1
  expect_events watch1 'map(select(.finding.severity == "error").finding.hosts) == [["node2"], ["node2"]]'
}
