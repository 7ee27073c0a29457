# shellcheck shell=bash disable=SC2016,SC2154
# mckey on a healthy fabric: against itself, against stock, and with input that cannot work.

# transfer OPTION...: from host 1 to host 2, with the same options at both ends.
transfer() {
  start_receiver 2 receiver "$@"
  run_sender 1 sender 0 "$@"
  finish receiver
}

# refused STATUS CAUSE PATTERN OPTIONS
refused() {
  run_on 2 refused "$1" "mckey --json ${*:4}"
  expect_error refused "$2" "$3"
  expect_json refused ".return_status == $1 - 256"
}

test_prints_the_stock_lines() {
  local path='mckey: provider cma, device rxe0, port 1, GID ::ffff:198.18.0.. \(index 1\), pkey 0xffff, MTU 1024.*'
  local joined='mckey: joined dgid: ::ffff:239.1.1.1 mlid 0x0 sl 0'
  local ending=('data transfers complete' 'test complete' 'return status 0')
  start_on 2 receiver mckey -m "$GROUP" -b node2
  await receiver joined
  run_on 1 sender 0 mckey -m "$GROUP" -b 198.18.0.1 -s --settle 0
  finish receiver
  expect_lines receiver 'mckey: starting server' 'mckey: joining' "$path" "$joined" 'receiving data transfers' "${ending[@]}"
  expect_lines sender 'mckey: starting client' 'mckey: joining' "$path" "$joined" 'initiating data transfers' "${ending[@]}"
  expect_out sender 'means sent, not received'
}

test_sends_to_stock() {
  start_on 2 stock "stdbuf -oL /usr/bin/mckey -m $GROUP -b 198.18.0.2 -c 2 -C 100 -S 1024"
  start_receiver 3 receiver -c 2 -C 100 -S 1024
  await stock 'receiving data'
  run_sender 1 sender 0 -c 2 -C 50 -S 1024
  finish stock
  expect_out stock 'return status 0'
  finish receiver
  expect_delivered receiver 4 50
}

test_hears_stock_with_64_kib_of_memlock() {
  prefix=$MEMLOCK_64K start_receiver 2 receiver -C 200
  run_on 1 stock 0 "$LINGER /usr/bin/mckey -m $GROUP -b 198.18.0.1 -s -C 200"
  finish receiver
  expect_delivered receiver 1 200
  expect_json receiver '.flows[0].unverified == 200'
}

test_sizes_up_to_the_mtu() {
  local size
  for size in 1 31 32 1024; do
    transfer -S $size
    expect_delivered receiver 1 10
    expect_json receiver ".flows[0] | .size == $size and .unverified == (if $size < 32 then 10 else 0 end)"
  done
  inject jumbo
  prefix=$MEMLOCK_64K transfer -S 4096 -C 5
  expect_delivered receiver 1 5
}

test_oversize_is_refused_in_both_roles() {
  local role
  for role in '' -s; do
    run_on 2 big 234 "mckey -m $GROUP -b 198.18.0.2 -S 1025 $role"
    expect_lines big 'mckey: message_size 1025 is larger than active mtu 1024' 'test complete' 'return status -22'
  done
  run_on 2 idle 0 "mckey -m $GROUP -b 198.18.0.2 -S 1025 -C 0 && mckey -m $GROUP -b 198.18.0.2 -S 0 -s"
  refute_out idle 'data transfers'
}

test_stock_flags() {
  prefix=$MEMLOCK_64K start_receiver 2 receiver -p 0x111
  prefix=$MEMLOCK_64K run_sender 1 sender 0 -p 273 -o
  finish receiver
  expect_delivered receiver 1 10
  refused 161 unsupported 'IPoIB port space' -m "$GROUP" -b 198.18.0.2 -p 0x2
  refused 161 unsupported 'Leave out -l' -m "$GROUP" -b 198.18.0.2 -s -l
  refused 161 unsupported 'only InfiniBand takes -M' -M ff12:401b:ffff::1 -b 198.18.0.2
  refused 161 unsupported 'Give a multicast address' -m 0.0.0.0 -b 198.18.0.2
}

test_as_many_qps_as_a_group_takes() {
  start_receiver 2 receiver -c 56 -C 5
  run_sender 1 sender 0 -C 5
  finish receiver
  expect_delivered receiver 56 5
  refused 244 resource_limit '56 QPs in each' -m "$GROUP" -b 198.18.0.2 -c 57
}

test_bad_addresses() {
  refused 234 bad_argument 'not a multicast address' -m "$UNICAST_GROUP" -b 198.18.0.2
  refused 234 bad_argument 'no-such-host' -m no-such-host.invalid -b 198.18.0.2
  refused 234 bad_argument 'not an address of this host' -m "$GROUP" -b 198.18.0.77
  refused 234 bad_argument 'IPv6.*IPv4|IPv4.*IPv6' -m "$GROUP" -b fd00:18::2
  refused 161 unsupported 'errno 524' -m "$IPV6_GROUP" -b fd00:18::2
  refused 155 no_route ' -b' -m "$GROUP"
  refused 237 no_rdma_on_interface '198.18.0.2 on eth0' -m "$GROUP" -b 198.19.0.2
}

test_larger_datagrams_than_expected() {
  start_receiver 2 receiver
  run_sender 1 sender 0 -S 1000
  finish receiver 234
  expect_error receiver parameter_mismatch '1000 bytes, larger than the 100'
}

test_garbage_on_the_group() {
  start_receiver 2 receiver -S 200
  start_receiver 3 misled -S 50 --timeout 1
  run_on 1 stock 0 "$LINGER /usr/bin/mckey -m $GROUP -b 198.18.0.1 -s -S 77"
  finish misled 234
  expect_error misled parameter_mismatch 'Give both ends -S 77'
  run_sender 1 sender 0 -S 200
  finish receiver
  expect_delivered receiver 1 10
  expect_causes receiver foreign_traffic
}

long_default_pause_suits_a_stock_receiver_started_at_the_same_time() {
  for _ in {1..10}; do
    start_on 2 stock "/usr/bin/mckey -m $GROUP -b 198.18.0.2"
    run_on 1 sender 0 "mckey -m $GROUP -b 198.18.0.1 -s"
    finish stock
  done
}

long_holds_a_burst_that_stock_would_hold() {
  start_receiver 2 receiver -C 16000 --timeout 60
  signal receiver STOP
  run_sender 1 sender 0 -C 16000
  signal receiver CONT
  finish receiver
  expect_delivered receiver 1 16000
}
