# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck mesh on a routed leaf-spine.
source "$checkout/tests/support/leaf_spine.sh"

expect_healthy() {
  routed_mesh 0
  expect_findings leader 'warning multicast_not_routed'
  expect_json leader '.coverage.tested == .coverage.planned'
}

expect_lossy_spine_accuses_nobody() {
  router_does spine2 'meta l4proto udp numgen random mod 5 0 drop'
  routed_mesh 1
  expect_findings leader 'error loss' 'warning multicast_not_routed'
}

test_healthy_passes_unless_multicast_is_asked_for() {
  make_leaf_spine 2 2 2
  expect_healthy
  routed_mesh 1 --only multicast
  expect_findings leader 'error multicast_not_routed'
}

test_a_lossy_spine_accuses_no_host() {
  make_leaf_spine 3 2 2
  expect_lossy_spine_accuses_nobody
}

long_four_leaves_and_four_spines() {
  make_leaf_spine 4 4 4
  expect_healthy
  expect_lossy_spine_accuses_nobody
  router_does spine2 'meta l4proto udp drop'
  routed_mesh 1
  expect_findings leader 'error path_dependent_loss' 'warning multicast_not_routed'
}
