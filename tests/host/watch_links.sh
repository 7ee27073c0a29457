# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# fabcheck watch on a routed leaf-spine.
source "$checkout/tests/support/leaf_spine.sh"
source "$checkout/tests/support/watch.sh"

long_a_lossy_cable_is_one_event_that_names_it() {
  local name
  patience=120
  make_leaf_spine 3 3 2
  for name in host{1..3}_{1..3}; do
    start "on_$name" inside "$name" fabcheck watch -P ip --json --hosts @hosts --interval 2 --only ud
  done
  await on_host3_3 'leads the watch, and reports'
  sleep 5
  cable_does 2 1 up 'ip protocol udp numgen random mod 20 0'
  await_event on_host1_1 raised 1
  sleep 10
  inside spine1 nft flush ruleset
  await_event on_host1_1 cleared 1
  expect_story on_host1_1 'raised loss' 'cleared loss'
  expect_events on_host1_1 'all(.finding.links | length == 1 and .[0].to == "198.19.2.3")'
}
