# shellcheck shell=bash disable=SC2016,SC2154,SC2034
# fabcheck mesh under the faults of InfiniBand: the cause, the host, no other finding, and advice that fits.

on_infiniband_under() {
  under "$@"
  refute_ethernet_advice leader
}

test_healthy() {
  HOSTS='node[1-3]'
  mesh 0 --expect-speed 100
  expect_findings leader
  expect_json leader 'all(.endpoints[]; .rate_gbps == 100 and .width == 4 and .speed == "EDR")'
  expect_json leader 'all(.flows[] | select(.kind == "ud"); .path_mtu == 4096)'
  expect_json leader 'all(.endpoints[]; (.switch | test("leaf")) and (.switch_port | tonumber > 0))'
}

long_no_subnet_manager() {
  on_infiniband_under no_sm -- 'error no_subnet_manager'
  mesh 0 -P scm --only ud
  expect_findings leader 'warning no_subnet_manager'
}

long_narrow_link_whoever_joins_first() {
  on_infiniband_under narrow_link --only multicast -- 'warning link_degraded node2'
  mesh 1 --only multicast --expect-speed 100
  expect_findings leader 'error link_degraded node2'
  expect_json leader '.findings[0].evidence | .width == 1 and .rate_gbps == 25'
}

long_narrow_links_between_switches() {
  on_infiniband_under narrow_uplinks -- 'warning link_degraded'
  expect_json leader 'all(.findings[0].links[]; [.from, .to] | sort | join(" ") | test("leaf.:1. .*spine.:"))'
}

long_a_lossy_link_between_switches() {
  inject uplink_loss
  mesh 1 -P scm --only ud
  expect_json leader '.findings[] | .cause == "loss" and (.links | length) > 0 and .evidence.counted_errors > 0 and .confidence == "proven"'
}

long_without_umad_no_link_is_named() {
  inject narrow_uplinks
  local command="fabcheck mesh --json --only ud --hosts-text '$HOSTS'"
  start_on 2 member2 "$AS_NOBODY $command"
  start_on 3 member3 "$AS_NOBODY $command"
  start_on 1 leader "$AS_NOBODY $command"
  finish_mesh 0
  expect_json leader '.findings[0] | .links == null and (.evidence.trace | test("umad"))'
}

long_healthy_under_load() {
  mesh 0 --only ud --load
  expect_json leader '(.incasts | length) == 3'
}

long_scm_needs_no_ipoib() {
  on_infiniband_under ipoib_down -P scm --
  expect_json leader '.coverage.tested == 18'
}

long_probes_take_the_service_level_of_the_path() {
  on_infiniband_under 'service_level children' --partition 0x8003 --
  expect_json leader 'all(.flows[]; .sl == 2)'
}

long_small_mtu_between_switches() {
  on_infiniband_under uplink_mtu --only mtu -- 'error path_mtu'
  expect_json leader '.findings[0] | .evidence.largest_delivered == 2048 and (.fix | test("ibtracert [0-9]+ [0-9]+"))'
  expect_json leader '.findings[0].links | length > 0'
}

long_small_mtu_of_one_link() { on_infiniband_under link_mtu -- 'error mtu_mismatch node2'; }
long_cable_pulled() { on_infiniband_under cable_pulled -- 'error port_down node2'; }

test_lossy_link() {
  on_infiniband_under link_loss -P scm --only ud -- 'error loss node2' 'warning link_errors node2'
}

long_two_limited_members() {
  on_infiniband_under children --partition 0x8001 --only ud,pkey -- 'error pkey_both_limited node2 node3'
  # With control in that partition too, they cannot even meet.
  local command='fabcheck mesh --json --hosts 198.18.9.2,198.18.9.3 --wait 2'
  start_on 3 member "$command"
  run_on 2 leader 1 "$command"
  finish member nonzero
  expect_error leader host_missing "limited member of partition 0x8001.*$(guid 2)=full"
  expect_error member host_missing "limited member of partition 0x8001.*$(guid 3)=full"
}

long_manager_restarts_in_a_soak() {
  start_mesh --duration 12 --only ud,multicast
  sleep 6 # The soak begins after about 3 s, and the restart may fall anywhere in it.
  lab sm start
  finish_mesh any
  expect_json leader 'all(.findings[]; .cause == "outage" and .confidence == "likely")'
  refute_ethernet_advice leader
}

long_twenty_healthy_runs() {
  for _ in {1..20}; do
    mesh 0
    expect_findings leader
  done
}

long_narrow_link_every_time() {
  inject narrow_link
  for _ in {1..10}; do
    mesh 0
    expect_findings leader 'warning link_degraded node2'
  done
}
