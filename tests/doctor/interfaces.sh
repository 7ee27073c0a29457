# shellcheck shell=bash
# fabcheck doctor on real interfaces of a private network namespace, with no RDMA device.

doctor() { run doctor "$1" fabcheck doctor -P ip "${@:2}"; }

test_bridge_and_macvlan() {
  ip link add near type veth peer name far
  ip link add sw type bridge
  ip link set near master sw
  ip link add child link sw type macvlan
  ip address add 198.18.0.2/24 dev child
  local link
  for link in lo near far sw child; do ip link set "$link" up; done
  eventually fabcheck doctor -P ip -b 198.18.0.2
  doctor 0 239.1.1.1 -b 198.18.0.2 --expect-mtu 1472
  expect_out doctor '^netdev +ok +child \(macvlan on sw\) is up$'
  doctor 1 239.1.1.1
  expect_out doctor '^error: no_route'
  doctor 1 198.18.0.1 --expect-mtu 1473
  expect_out doctor '^error: mtu_below_expected'
  expect_out doctor '^error: peer_unreachable.*does not answer ARP on child'
  ip link set sw down
  doctor 1 -b 198.18.0.2
  expect_out doctor '^error: port_down.*sw \(bridge on near\) is down'
}

test_no_rdma_port_has_an_mtu_over_4096() {
  local command
  for command in doctor 'doctor -P scm' subnet 'mesh --hosts 127.0.0.1,127.0.0.2 --list-hosts'; do
    # shellcheck disable=SC2086
    run check 2 fabcheck $command --expect-mtu 9000 --json
    expect_error check bad_argument 'at most 4096'
  done
  run check 0 fabcheck mesh --hosts 127.0.0.1,127.0.0.2 --list-hosts --expect-mtu 4096
  run check 0 fabcheck mesh --hosts 127.0.0.1,127.0.0.2 --list-hosts --expect-mtu 8972 -P ip
}

test_wrong_usage() {
  run doctor 2 fabcheck doctor -P verbs
  run doctor 2 fabcheck doctor -P ip --expect-mtu 9000
  run doctor 2 fabcheck doctor -Y 0x8001
  run doctor 2 fabcheck doctor -d rxe0:0
  run info 2 fabcheck info --attr colour
  grep -q 'They are device, port, .*active_mtu' doctor.{out,err} info.{out,err}
}
