# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# fabcheck multicast on soft-RoCE.
source "$checkout/tests/support/lab_mesh.sh"
source "$checkout/tests/support/lab_router.sh"

check=multicast

# A leave takes 1 s.
switch_prunes() {
  at_exit lab switch ip link set sw type bridge mcast_querier 0 mcast_snooping 0 mcast_last_member_interval 100 \
    mcast_query_response_interval 1000
  lab switch ip link set sw type bridge mcast_last_member_interval 50 mcast_query_response_interval 50
  lab switch ip link set sw type bridge mcast_snooping 1 mcast_querier 1
  sleep 1
}

test_groups_joins_and_leaves() {
  switch_prunes
  mesh 0 --groups 20 --rate 200
  expect_findings leader
  expect_json leader '.endpoints[] | .groups_carried == 20 and .join_delay_ms > 0 and .leave_delay_ms > 500'
  expect_json leader '[.flows[] | select(.size == 1024)] | length == 6 and all(.lost == 0)'
}

long_a_receiver_that_gets_no_group() {
  switch_prunes
  under mcast_drop --groups 3 -- 'error multicast_blocked node2'
}

long_a_switch_that_floods() {
  mesh 0
  expect_findings leader 'warning multicast_flooded' 'warning no_querier'
}

long_iwarp_has_no_multicast() {
  inject siw
  mesh 3
  expect_error leader unsupported
}

# across_the_router STATUS OPTION...
across_the_router() {
  local command="fabcheck multicast --json ${*:2} --hosts-text 'node1 control=node1-mgmt multicast=sender
198.18.1.2 control=node2-mgmt multicast=receiver'"
  start_on 2 member "$command"
  start_on 1 leader "$command"
  finish leader "$1"
  finish member "$1"
}

long_across_a_multicast_router() {
  local provider
  route_group 239.1.1.1
  for provider in cma ip; do
    across_the_router 0 -P $provider --group 239.1.1.1
    expect_errors leader
    expect_json leader '.endpoints[1].groups_carried == 1'
    across_the_router 1 -P $provider --group 239.1.1.2
    expect_error leader multicast_not_routed
  done
}
