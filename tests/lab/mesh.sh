# shellcheck shell=bash source-path=SCRIPTDIR/../.. disable=SC2154
# fabcheck mesh under each of the lab's faults: the cause, the host, and no other finding.

source "$checkout/tests/support/lab_mesh.sh"

# Returns once host 2 is probing.
await_probes() {
  local counter=/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts
  on 2 "before=\$(<$counter); for _ in {1..600}; do ((\$(<$counter) > before + 1000)) && exit; sleep 0.1; done; exit 1"
}

test_healthy() {
  HOSTS='node[1-3]'
  mesh 0 --tos 104
  expect_findings leader
  expect_json leader '.coverage == {planned: 48, tested: 48, listed: 48}'
  expect_json leader 'all(.flows[] | select(.kind != "multicast"); .rtt_us.p50 > 0)'
  expect_json leader 'all(.flows[] | select(.kind == "ud" and .tos == 0); .path_mtu == 1024)'
  expect_json leader 'all(.flows[]; .flow_labels == {ud: 16, multicast: 4}[.kind])'
}

test_scm() {
  mesh 0 -P scm
  expect_findings leader
  expect_json leader '.coverage.tested == 18'
}

long_twenty_healthy_runs() {
  for _ in {1..20}; do
    mesh 0
    expect_findings leader
  done
}

long_mcast_drop() { under mcast_drop -- 'error multicast_blocked node2'; }
test_igmp_expiry() { under igmp_expiry --only multicast --duration 8 -- 'error multicast_expired node2'; }
long_loss() { under loss -- 'error loss node2'; }
long_duplicate() { under duplicate -- 'warning duplication node2'; }
long_reorder() { under reorder -- 'warning reordering node2'; }
test_one_way() { under one_way -- 'error one_way node2'; }
long_udp4791() { under udp4791 -- 'error rdma_blocked node2'; }
test_dscp() { under dscp --tos 104,32 --only ud -- 'error traffic_class_blocked node2'; }
test_ecmp() { under ecmp --flows 32 -- 'error path_dependent_loss node2'; }
long_no_rdma_nic() { under no_rdma_nic -- 'error no_rdma_on_interface node2' 'warning untested'; }
long_gid_holes() { under gid_holes --; }
long_no_ucm() { under no_ucm -- 'error no_device_node node2'; }
long_dev_perm() { prefix=$AS_NOBODY under dev_perm -- 'error permission_denied node2'; }
long_no_provider() { under no_provider -- 'error no_driver node2'; }
long_port_down() { under port_down -- 'error port_down node2'; }
long_two_nics() { under two_nics -- 'warning overlapping_subnets node2' 'warning untested'; }
long_two_faults() { under 'mcast_drop switch_mtu' -- 'error multicast_blocked node2' 'error path_mtu node2'; }

long_mcast_drop_from() { under mcast_drop_from -- 'error multicast_blocked node2'; }
long_light_loss() { under light_loss -- 'error loss node2'; }
long_corrupt() { under corrupt -- 'error loss node2'; }
long_pair_cut() { under pair_cut -- 'error peer_unreachable node1 node3'; }
long_isolate() { under isolate -- 'error peer_unreachable node2'; }
long_ecmp_and_loss() { under 'ecmp loss' --flows 32 -- 'error path_dependent_loss node2' 'error loss node2'; }
long_loss_and_class() { under 'loss dscp' --tos 104 -- 'error loss node2' 'error traffic_class_blocked node2'; }
long_loss_and_mtu() { under 'loss switch_mtu' -- 'error loss node2' 'error path_mtu node2'; }
long_one_way_and_mtu() { under 'one_way host_mtu' -- 'error one_way node2' 'error mtu_mismatch node2'; }

# The reports of the others must reach the leader through the bad port.
long_switch_mtu() {
  HOSTS='node[1-3]'
  inject switch_mtu
  start_mesh --leader node2
  finish_mesh 1
  expect_findings member2 'error path_mtu node2'
  under switch_mtu -- 'error path_mtu node2'
  expect_json leader '.findings[0].evidence | .active_mtu == 4096 and .largest_delivered == 1444'
}

long_host_mtu() {
  under host_mtu -- 'error mtu_mismatch node2'
  under host_mtu --only mtu --expect-mtu 4096 -- 'error mtu_below_expected node2'
}

long_vlan() {
  HOSTS='198.18.100.[1-3]'
  under vlan --
}

long_siw() {
  inject siw
  mesh 0
  expect_json leader '(.findings | length) > 0 and all(.findings[]; .cause == "unsupported")'
  expect_json leader '.coverage.tested == 6 and all(.flows[]; .kind == "rc" and .received > 0)'
}

long_small_memlock_limits() {
  prefix=$MEMLOCK_64K mesh 1
  expect_findings leader 'error memlock_limit node2'
  prefix="prlimit --memlock=1048576 $AS_NOBODY" mesh 0
  expect_json leader '(.findings | length) > 0 and all(.findings[]; .cause == "memlock_limit" and .hosts == ["node2"])'
  expect_json leader '.coverage.tested == 30'
}

test_pkey_that_no_port_has() {
  mesh 1 --only pkey --partition 0x8001
  expect_findings leader 'error pkey_missing node1 node2 node3'
}

long_link_flap() {
  start_mesh --duration 6
  await_probes
  inject link_flap
  finish_mesh 1
  expect_findings leader 'error port_down node2'
}

long_device_removal() {
  start_mesh --duration 4
  await_probes
  inject device_removal
  finish_mesh 1
  expect_findings leader 'error device_removed node2'
}

long_groups_that_cannot_be_joined() {
  run_on 1 unicast 2 "fabcheck mesh --json --hosts 'node[1-3]' --group $UNICAST_GROUP"
  expect_error unicast bad_argument 'not a multicast address'
  HOSTS='fd00:18::[1-3]'
  mesh 3 --only multicast --group "$IPV6_GROUP"
  expect_error leader unsupported 'errno 524'
}

long_only_infiniband_has_partitions() {
  check=partitions mesh 3
  expect_error leader unsupported 'no partitions on RoCE'
  inject siw
  check=partitions mesh 3
  expect_error leader unsupported 'no partitions on iWARP'
}
