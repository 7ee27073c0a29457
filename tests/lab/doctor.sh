# shellcheck shell=bash disable=SC2016,SC2154
# fabcheck doctor and info on host 2, healthy and under each fault of a host.

# diagnose STATUS CAUSES [OPTION...]: these causes and no other. $prefix goes before the command.
diagnose() {
  run_on 2 doctor "$1" "${prefix:-} fabcheck doctor --json ${*:3}"
  expect_equal "$(json doctor '[.findings[].cause] | join(" ")')" "$2"
  expect_json doctor 'all(.findings[]; .hosts == ["node2"] and .fix != "")'
}

expect_failed() { expect_equal "$(json doctor '[.checks[] | select(.status == "failed").name] | join(" ")')" "$1"; }
expect_said() { expect_err doctor "$1"; }

# An ordinary user whose memlock limit is not the fault.
ordinary_user="prlimit --memlock=unlimited $AS_NOBODY"

test_healthy() {
  diagnose 0 ''
  diagnose 0 '' 198.18.0.1 --expect-mtu 1024
  expect_json doctor 'all(.checks[]; .status == "ok")'
  diagnose 0 '' fd00:18::3 -d rxe0:1
  diagnose 0 '' 198.18.0.2
  diagnose 0 '' 239.1.1.1 -b 198.18.0.2
  prefix=$ordinary_user diagnose 0 '' 198.18.0.1
}

long_no_ucm() {
  inject no_ucm
  diagnose 1 no_device_node
  expect_said '/dev/infiniband/rdma_cm is missing'
  diagnose 0 '' -P scm 198.18.0.1
}

test_no_verbs_node() {
  on 2 'mkdir /dev/away && mv /dev/infiniband/uverbs* /dev/away'
  at_exit on 2 'mv /dev/away/* /dev/infiniband && rmdir /dev/away'
  diagnose 1 no_device_node
  expect_failed device_node
}

test_dev_perm() {
  inject dev_perm
  prefix=$ordinary_user diagnose 1 permission_denied 198.18.0.1
  expect_failed permission
}

test_no_provider() {
  inject no_provider
  diagnose 1 no_driver
  expect_failed provider
  run_on 2 info 1 fabcheck info --json
  expect_json info '.ports == [] and [.findings[].cause] == ["no_driver"]'
  diagnose 0 '' -P ip 198.18.0.1
}

long_device_removal() {
  inject device_removal
  eventually on 2 'test ! -e /sys/class/infiniband/rxe0'
  diagnose 1 no_device 198.18.0.1
}

test_memlock() {
  prefix=$MEMLOCK_64K diagnose 1 memlock_limit
  prefix="prlimit --memlock=8388608 $AS_NOBODY" diagnose 0 memlock_limit
  prefix="prlimit --memlock=65536" diagnose 0 ''
}

long_port_down() {
  inject port_down
  local options
  for options in '' 198.18.0.1 fd00:18::1 '-b 198.18.0.2' '-P ip 198.18.0.1'; do
    diagnose 1 port_down "$options"
    expect_said 'ip link set eth0 up'
  done
}

long_two_faults_at_once() {
  inject no_ucm port_down
  diagnose 1 'no_device_node port_down' 198.18.0.1
}

test_no_rdma_nic() {
  inject no_rdma_nic
  diagnose 1 no_rdma_on_interface 198.18.0.1
  expect_failed route
  diagnose 1 no_rdma_on_interface -b 198.18.0.2
  expect_failed address
  expect_said 'fix: .*198.18.9.2 on nic9'
}

long_two_nics() {
  inject two_nics
  diagnose 0 overlapping_subnets
  diagnose 0 overlapping_subnets 198.18.0.1 -b 198.18.0.2
  expect_said 'eth0 and .* nic9 are in one subnet'
  diagnose 1 'overlapping_subnets peer_unreachable' 198.18.0.1
}

test_no_route() {
  diagnose 1 no_route 239.1.1.1
  diagnose 1 no_route 198.18.77.1
}

long_absent_peer() {
  diagnose 1 peer_unreachable 198.18.0.77
  expect_failed neighbour
}

test_host_mtu() {
  inject host_mtu
  diagnose 1 mtu_below_expected --expect-mtu 4096
  run_on 1 other 0 fabcheck doctor --expect-mtu 4096
}

test_partition_that_roce_lacks() {
  diagnose 1 pkey_missing --pkey_index 1
  diagnose 1 pkey_missing --partition 0x8001
  diagnose 0 '' --partition 0x7fff
}

test_gid_holes_are_no_fault() {
  inject gid_holes
  diagnose 0 '' 198.18.0.1
  expect_said '^GID +ok +index 4,'
}

long_vlan_is_no_fault() {
  inject vlan
  diagnose 0 ''
  diagnose 0 '' 198.18.100.1
  expect_said 'eth0.100 \(vlan on eth0\)'
  on 2 'ip link set eth0.100 down'
  diagnose 1 port_down 198.18.100.1
  diagnose 0 '' 198.18.0.1
}

long_spare_port_that_is_down_is_no_fault() {
  inject second_rail
  diagnose 0 '' 198.18.1.1
  on 2 'ip link set eth2 down'
  diagnose 0 '' 198.18.0.1
  diagnose 1 port_down 198.18.1.1
  on 2 'ip address flush dev eth2'
  diagnose 0 ''
}

test_info_on_soft_roce() {
  run_on 2 info 0 fabcheck info --json
  expect_json info '.ports | length == 1 and (.[0] | .device == "rxe0" and .transport == "RoCE" and
    .port_state == "ACTIVE" and .ud and .multicast and .fetch_and_add and .netdevs == ["eth0"] and
    .providers == ["cma", "scm", "ip"] and .pkeys[0].pkey == "0xffff" and any(.gids[]; .gid == "::ffff:198.18.0.2"))'
  run_on 2 stock 0 ibv_devinfo
  expect_out stock "active_mtu:\s+$(on 2 fabcheck info rxe0 --attr active_mtu) "
  expect_equal "$(json info .ports[0].node_guid)" "0x$(on 2 'tr -d : </sys/class/infiniband/rxe0/node_guid')"
  run_on 2 info 1 fabcheck info rxe7 --attr active_mtu
  expect_equal "$(<info.out)" ''
  run_on 2 info 2 fabcheck info rxe0 -i 2
}

test_iwarp() {
  inject siw
  diagnose 0 ''
  diagnose 0 '' 198.18.0.1
  run_on 2 info 0 fabcheck info --json
  expect_json info '.ports[0] | .transport == "iWARP" and .providers == ["cma", "ip"] and .rdma_read and
    .max_sge_per_read == 1 and .netdevs == ["eth0"] and .pkeys == [] and
    ([.ud, .multicast, .ib_extensions, .immediate_data, .fetch_and_add, .compare_and_swap] | any | not)'
}
