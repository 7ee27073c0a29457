# shellcheck shell=bash source-path=SCRIPTDIR/../.. disable=SC2154
# fabcheck on soft-RoCE hosts with two rails: the host, the port and the cause.

source "$checkout/tests/support/lab_mesh.sh"

expect_ports() { expect_equal "$(json leader '.findings[0].endpoints | join(" ")')" "$1"; }

long_healthy_by_any_name() {
  under second_rail --rails all --
  expect_json leader '(.endpoints | length) == 6 and .coverage.tested == 60'
  for provider in cma scm ip; do
    mesh 0 -P $provider --rails eth2 --only ud
    expect_findings leader
    expect_json leader '[.endpoints[].address] == ["198.18.1.1", "198.18.1.2", "198.18.1.3"]'
  done
}

long_a_cut_rail_is_named_or_said_to_be_left_out() {
  under 'second_rail second_rail_cut' -- 'warning untested'
  expect_json leader '[.left_out[].name] == ["node1/rxe1", "node2/rxe1", "node3/rxe1"]'
  under second_rail --rails all -- 'error peer_unreachable node2'
  expect_ports node2/rxe1
}

# rail_is_missing FAULT DEVICE
rail_is_missing() {
  under "second_rail $1" --rails all -- 'error rail_missing node2'
  expect_ports "node2/$2"
  expect_json leader '.coverage.tested == 40'
  run_on 2 doctor 1 fabcheck doctor --json --expect-rails 2
  expect_error doctor rail_missing '1 of 2 rails'
}

long_a_missing_first_device() { rail_is_missing first_rail_gone rxe0; }
long_a_missing_second_device() { rail_is_missing second_rail_gone rxe1; }
long_a_missing_address() { rail_is_missing no_rail_address rxe1; }

long_the_expected_number_of_rails() {
  inject second_rail
  run_on 2 doctor 0 fabcheck doctor --expect-rails 2
  mesh 1 --expect-rails 3 --only ud
  expect_findings leader 'error rail_missing node1 node2 node3'
}

long_swapped_cables() {
  under 'second_rail swapped_cables' --rails all -- 'error miswired node2'
  expect_error leader miswired 'Swap the cables of node2/rxe0 \(eth0\) and node2/rxe1 \(eth2\)'
}

long_swapped_cables_where_arp_is_strict() {
  at_exit on 2 'echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore'
  on 2 'echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore'
  long_swapped_cables
}

long_duplicate_address() {
  under 'second_rail same_address' --rails all -- 'error duplicate_address node1 node2'
  expect_ports 'node1/rxe1 node2/rxe1'
}

# Each rail reaches the peer, but only by a route that is worse than the management network's.
test_doctor_looks_up_the_route_as_rdma_does() {
  inject second_rail
  at_exit on 1 'ip address delete 198.18.5.1/32 dev eth2'
  at_exit on 2 'ip route flush 198.18.5.0/24'
  on 1 'ip address add 198.18.5.1/32 dev eth2'
  on 2 'ip route add 198.18.5.0/24 dev eth1 metric 1 && ip route add 198.18.5.0/24 via 198.18.1.1 dev eth2 metric 2'
  run_on 2 doctor 0 fabcheck doctor -b 198.18.1.2 198.18.5.1
  expect_out doctor 'by eth2 through 198.18.1.1'
}

test_doctor_in_a_container_with_only_a_veth() {
  run_on 2 doctor 1 "unshare --net sh -c 'ip link add v0 up type veth peer name v1 && ip link set v1 up &&
    ip address add 198.18.6.2/24 dev v1 && ip neighbour add 198.18.6.1 lladdr 02:00:00:00:00:01 dev v1 &&
    fabcheck doctor --json 198.18.6.1'"
  expect_error doctor no_rdma_on_interface
}

test_a_class_goes_on_its_vlan_priority() {
  HOSTS='198.18.100.[1-3]'
  inject vlan
  for host in 1 2 3; do on $host 'ip link set eth0.100 type vlan egress-qos-map 2:3'; done
  mesh 0 --tos 104 --only ud
  expect_findings leader
  expect_json leader '[.flows[] | [.tos, .sl // 0]] | unique == [[0, 0], [104, 3]]'
}
