# shellcheck shell=bash
# Host 2 loses its device or its address in a long run under scm, which has no connection manager to tell it so.
# Soft-RoCE sends no event for a removed device, and goes on carrying traffic until every user has let go.

remove_address() {
  at_exit on 2 'ip address replace 198.18.0.2/24 dev eth0 && sleep 0.1'
  on 2 'ip address delete 198.18.0.2/24 dev eth0'
}

# rc_run_meets CMD...
rc_run_meets() {
  start_server 2 rc_pingpong -n 100000000 --timeout 2 --json
  start_on 1 client rc_pingpong -n 100000000 --timeout 2 --interval 0.2 --json node2
  await client 'received [1-9]'
  "$@"
  finish server 1
  finish client 1
  expect_error client peer_lost
}

# ud_run_meets CMD...
ud_run_meets() {
  start_server 2 udaddy --provider scm --timeout 2 --json
  start_on 1 client udaddy --provider scm -s node2 --duration 600 --rate 200 --timeout 2 --interval 0.2 --json
  await client 'sent [1-9]'
  "$@"
  finish server nonzero
  finish client 146
  expect_error client peer_lost
}

test_device_removal_ends_an_rc_run() {
  rc_run_meets inject device_removal
  expect_error server device_removed rxe0
}

long_device_removal_ends_a_ud_run() {
  ud_run_meets inject device_removal
  expect_error server device_removed rxe0
}

test_address_removal_ends_an_rc_run() { rc_run_meets remove_address; }
long_address_removal_ends_a_ud_run() { ud_run_meets remove_address; }
