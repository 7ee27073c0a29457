# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# fabcheck watch under opensm.
source "$checkout/tests/support/lab_watch.sh"

long_a_cable_that_is_pulled() {
  watch_guests
  inject cable_pulled
  await_event watch1 raised 1
  sleep 8
  heal cable_pulled
  expect_all_cleared node2
}

long_the_subnet_manager_restarts() {
  watch_guests
  inject no_sm
  sleep 8
  heal no_sm
  sleep 20
  eventually has_events watch1 'group_by(.id) | all(length == 2)'
  all_are_probed
  expect_events watch1 'all(.finding | .hosts == [] or .confidence == "likely")'
  inject link_loss
  eventually has_events watch1 'any(.finding | .cause == "loss" and .hosts == ["node2"])'
}

long_plain_verbs_need_no_ipoib() {
  inject ipoib_down
  watch_guests -P scm
  inject cable_pulled
  await_event watch1 raised 1
  heal cable_pulled
  expect_all_cleared node2
}
