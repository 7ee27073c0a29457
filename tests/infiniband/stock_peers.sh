# shellcheck shell=bash disable=SC2016,SC2154
# What only InfiniBand has, on a healthy fabric, with the stock tool at the other end in either role.

# joined_line NAME: prints the MGID, MLID and service level that an mckey was given.
joined_line() { grep -h 'joined dgid' "$scratch/$1".{out,err}; }

# mckey_with_stock OPTIONS [SENDER_OPTIONS]: host 1 sends to our receiver on host 2 and to a stock one on host 3.
# Each end binds to its address in $NETWORK.
mckey_with_stock() {
  local sender
  for sender in 'mckey --settle 0' "$LINGER /usr/bin/mckey"; do
    start_on 2 ours "mckey $1 -b $NETWORK.2 --json"
    start_on 3 stock "stdbuf -oL /usr/bin/mckey $1 -b $NETWORK.3"
    await ours 'joined dgid'
    await stock 'joined dgid'
    run_on 1 sender 0 "$sender $1 -b $NETWORK.1 -s ${2:-}"
    finish ours
    finish stock
    expect_delivered ours 1 10
    expect_out stock 'data transfers complete'
    expect_equal "$(joined_line ours)" "$(joined_line stock)"
    expect_equal "$(joined_line sender)" "$(joined_line stock)"
  done
}

# expect_exchanged NAME: a udaddy passed with ten datagrams each way. A stock peer does not say what it received.
expect_exchanged() {
  expect_json "$1" '.result == "pass" and any(.flows[]; .sent == 10) and any(.flows[]; .received == 10)'
}

# udaddy_with_stock SERVER CLIENT SHARED_OPTIONS CLIENT_OPTIONS [SERVER_OPTIONS]: on those hosts, with ours in each role.
udaddy_with_stock() {
  start_server "$1" udaddy --json "$3 ${5:-}"
  run_on "$2" stock 0 "/usr/bin/udaddy $3 $4"
  finish server
  expect_exchanged server
  expect_out stock 'data transfers complete'
  start_on "$1" stock "/usr/bin/udaddy $3 ${5:-}"
  run_on "$2" client 0 "udaddy --json --wait 60 $3 $4"
  finish stock
  expect_exchanged client
}

# slot_of I PKEY
slot_of() { on "$1" "cd /sys/class/infiniband/softib0/ports/1/pkeys && grep -lx $2 *"; }

test_double_conforms() {
  lab child 2 0x8001
  run_on 2 conformance 0 RDMA_TEST_ADDRESS=198.18.8.2 RDMA_TEST_LIMITED_ADDRESS=198.18.9.2 \
    conformance_on_device '--gtest_filter=-Roce\*'
  expect_out conformance 'OK .* InfinibandConformance'
}

test_ipv4_group() {
  mckey_with_stock "-m $GROUP -S 2048"
  expect_err ours 'joined dgid: ff12:4001:ffff::f01:101 mlid 0xc... sl 0'
}

long_raw_mgid() {
  mckey_with_stock '-M ff12:4001:ffff::77'
  expect_err ours 'joined dgid: ff12:4001:ffff::77 '
}

long_mgid_that_the_manager_chooses() {
  start_on 2 ours "mckey -M 0 -b $NETWORK.2 --json"
  await ours 'joined dgid: ff12:a01b:'
  run_on 1 stock 0 "$LINGER /usr/bin/mckey -M $(joined_line ours | cut -d' ' -f4) -b $NETWORK.1 -s"
  finish ours
  expect_delivered ours 1 10
}

long_group_in_the_ipoib_port_space() {
  mckey_with_stock "-m $GROUP -p 0x2"
  expect_err ours 'joined dgid: ff12:401b:ffff::f01:101 '
}

long_ipv6_group() {
  local sender
  for sender in 'mckey --settle 0' "$LINGER /usr/bin/mckey"; do
    start_on 2 ours "mckey -m $IPV6_GROUP -b fd00:18::2 --json"
    start_on 3 stock "stdbuf -oL /usr/bin/mckey -m $IPV6_GROUP -b fd00:18::3"
    await ours 'joined dgid: ff12:6001:ffff::1:9 '
    await stock 'joined dgid: ff12:6001:ffff::1:9 '
    run_on 1 sender 0 "$sender -m $IPV6_GROUP -b fd00:18::1 -s"
    finish ours
    finish stock
    expect_delivered ours 1 10
  done
}

long_send_only_join() {
  mckey_with_stock "-m $GROUP" -o
  # The manager's own record shows the kind of member: 8 is a send-only full one.
  start_sender 2 sender -o --duration 30 --rate 10
  await sender 'joined dgid'
  run_on 1 records 0 'saquery --smkey 1 --mgid ff12:4001:ffff::f01:101 MCMR'
  expect_out records 'JoinState\.*0x8$'
}

test_udaddy_by_address() {
  udaddy_with_stock 2 1 '-S 2048' '-s node2'
  udaddy_with_stock 2 3 '' '-s fd00:18::2' '-b fd00:18::2'
}

test_udaddy_in_the_ipoib_port_space() {
  udaddy_with_stock 2 1 '-P ipoib' '-s node2'
}

test_udaddy_by_gid() {
  udaddy_with_stock 2 1 '-f gid' '-s fe80::5054:ff:fe00:2 -b fe80::5054:ff:fe00:1' '-b fe80::5054:ff:fe00:2'
}

test_rc_pingpong_by_lid_and_by_gid() {
  local options
  for options in '' '-g 0 -l 1 -m 4096'; do
    start_server 2 rc_pingpong -n 20 -c "$options"
    run_on 1 stock 0 "ibv_rc_pingpong -n 20 -c -e $options node2"
    finish server
    start_on 2 stock "ibv_rc_pingpong -n 20 -c -e $options"
    run_on 1 client 0 "rc_pingpong -n 20 -c $options node2"
    finish stock
    refute_out stock 'invalid data'
    expect_equal "$(sed -n 's/^  local address: *//p' client.out | cut -d, -f1-3)" \
      "$(sed -n 's/^  remote address: *//p' stock.out | cut -d, -f1-3)"
  done
}

# The stock tools have no option for a partition: they take that of the address.
test_traffic_in_a_partition() {
  lab child 2 0x8003
  lab child 3 0x8003
  start_server 2 udaddy --json --partition 0x8003
  run_on 3 stock 0 '/usr/bin/udaddy -s 198.18.11.2'
  finish server
  expect_exchanged server
}

long_partition_in_different_slots() {
  local second third choice
  inject children
  second=$(slot_of 2 0x8003) third=$(slot_of 3 0x8003)
  [[ $second != "$third" ]] || fail "the key is in slot $second on both hosts"
  for choice in "-Y $second" '--partition 0x8003'; do
    start_on 2 ours "mckey -m $GROUP $choice -S 4096 --json"
    await ours 'joined dgid: ff12:4001:8003:'
    run_on 3 stock 0 "$LINGER /usr/bin/mckey -m $GROUP -b 198.18.11.3 -s -S 4096"
    finish ours
    expect_delivered ours 1 10
    start_server 2 udaddy --json "$choice"
    run_on 3 stock 0 '/usr/bin/udaddy -s 198.18.11.2'
    finish server
    expect_exchanged server
  done
  start_server 2 rc_pingpong -n 20 -Y "$second"
  run_on 3 client 0 "rc_pingpong -n 20 -Y $third node2"
  finish server
}

test_same_slot_with_another_key_does_not_pass() {
  local slot
  slot=$(slot_of 3 0x8003)
  start_server 2 rc_pingpong -n 20 --json -Y "$slot"
  run_on 3 client nonzero "rc_pingpong -n 20 --json -Y $slot node2"
  finish server nonzero
  expect_error client pkey_mismatch '0x8002'
}

# Host 1 is the full member of partition 0x8001.
long_limited_members_hear_only_a_full_one() {
  inject children
  NETWORK=198.18.9 mckey_with_stock "-m $GROUP"
  udaddy_with_stock 1 2 '' '-s 198.18.9.1'
  start_on 1 full "mckey -m $GROUP -b 198.18.9.1 --json"
  start_on 2 limited "mckey -m $GROUP -b 198.18.9.2 --json --wait 12"
  await full 'joined dgid'
  await limited 'joined dgid'
  run_on 3 stock 0 "$LINGER /usr/bin/mckey -m $GROUP -b 198.18.9.3 -s"
  finish full
  expect_delivered full 1 10
  finish limited nonzero
  expect_json limited '.result == "fail" and all(.flows[]; .received == 0)'
}

long_service_level_of_a_partition() {
  inject service_level children
  NETWORK=198.18.11 mckey_with_stock "-m $GROUP"
  expect_err ours 'joined dgid: ff12:4001:8003::f01:101 mlid 0xc... sl 2'
  udaddy_with_stock 2 3 '' '-s 198.18.11.2'
}
