# shellcheck shell=bash disable=SC2016,SC2154
# What the three tools share: each explains a fault of its host, and the verbs double behaves as the device does.

# all_refuse CAUSE PATTERN [OPTION...]: on host 2, as clients and as servers.
all_refuse() {
  local command
  for command in "mckey -m $GROUP -b 198.18.0.2" 'udaddy -s node1' udaddy 'rc_pingpong node1' rc_pingpong; do
    [[ $command != "${except:-none}"* ]] || continue
    run_on 2 tool nonzero "${prefix:-} $command --wait 2 --json ${*:3}"
    expect_error tool "$1" "$2"
  done
}

long_pkey_that_the_port_lacks() {
  all_refuse pkey_missing 'index 1 is past.*\[0\] 0xffff full' --pkey_index 1
  all_refuse pkey_missing 'not in partition 0x8001.*\[0\] 0xffff full' --partition 0x8001
  run_on 2 tool 0 "mckey -m $GROUP -b 198.18.0.2 -C 0 -Y 0 && mckey -m $GROUP -b 198.18.0.2 -C 0 --partition 0x7fff"
}

test_no_device() {
  inject device_removal
  eventually on 2 'test ! -e /sys/class/infiniband/rxe0'
  all_refuse no_device 'rdma link add'
}

long_no_driver() {
  inject no_provider
  all_refuse no_driver ibverbs-providers
}

long_no_ucm() {
  inject no_ucm
  except=rc_pingpong all_refuse no_device_node /dev/infiniband/rdma_cm
}

long_dev_perm() {
  inject dev_perm
  prefix=$AS_NOBODY all_refuse permission_denied /dev/infiniband
}

long_port_down() {
  inject port_down
  all_refuse port_down 'ip link set eth0 up'
}

test_no_lockable_memory() {
  run_on 2 tool 244 "prlimit --memlock=0 $AS_NOBODY mckey -m $GROUP -b 198.18.0.2 --json"
  expect_error tool memlock_limit 'ulimit -l|memlock'
}

test_double_conforms_to_soft_roce() {
  run_on 1 conformance 0 RDMA_TEST_ADDRESS=198.18.0.1 conformance_on_device '--gtest_filter=-Infiniband\*'
  expect_out conformance 'PASSED.* [1-9][0-9]* tests'
}
