# shellcheck shell=bash disable=SC2034
# fabcheck multicast under opensm.

check=multicast

long_groups_joins_and_leaves() {
  mesh 0 --groups 10
  expect_findings leader
  expect_json leader '.endpoints[] | .groups_carried == 10 and .join_delay_ms > 0 and has("leave_delay_ms")'
  expect_json leader '.checklist[] | select(.name == "querier") | .result == "not tested"'
}

long_a_weak_port_joins_first() {
  inject narrow_link
  mesh 0 --groups 4
  expect_errors leader
  expect_json leader '.endpoints[].groups_carried == 4'
}
