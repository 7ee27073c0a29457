# shellcheck shell=bash disable=SC2154
# A mesh of both releases in the lab, for what the ip provider lacks: RDMA datagrams and RC.
source "$checkout/tests/compat/releases.sh"

# mixed_mesh LEADER MEMBER STATUS: host 1 runs one release, and hosts 2 and 3 the other.
mixed_mesh() {
  local -A fabcheck=([old]="${bin[old]@Q}/fabcheck" [new]=fabcheck)
  local options="mesh --json --hosts 'node[1-3]'"
  start_on 2 member2 "${fabcheck[$2]} $options"
  start_on 3 member3 "${fabcheck[$2]} $options"
  run_on 1 leader "$3" "${fabcheck[$1]} $options"
  finish member2 "$3"
  finish member3 "$3"
}

test_either_release_leads() {
  mixed_mesh old new 0
  expect_findings leader
  expect_json leader '.coverage.tested == 18'
  mixed_mesh new old 0
  expect_older_hosts_named node2 node3
  expect_findings leader 'warning untested node2 node3'
  expect_json leader '.coverage.tested == 18'

  inject mcast_drop switch_mtu
  local faults=('error multicast_blocked node2' 'error path_mtu node2')
  mixed_mesh old new 1
  expect_findings leader "${faults[@]}"
  mixed_mesh new old 1
  expect_findings leader "${faults[@]}" 'warning untested node2 node3'
}
