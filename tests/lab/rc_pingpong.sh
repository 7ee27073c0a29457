# shellcheck shell=bash disable=SC2016,SC2154
# rc_pingpong: the server is on host 2, and the client on host 1.

# rally SHARED_OPTIONS CLIENT_OPTIONS [STATUS]
rally() {
  start_server 2 rc_pingpong --json -n 50 "$1"
  run_on 1 client "${3:-0}" "${prefix:-} rc_pingpong --json -n 50 $1 $2"
  finish server "${3:-0}"
  [[ ${3:-0} != 0 ]] || expect_json client '.result == "pass" and all(.flows[]; .received == .sent and .sent >= 5)'
}

# Prints "QPN ..., PSN ..., GID ..." from a command's local or remote address line.
address() { sed -n "s/^  $2 address: *LID 0x0000, //p" "$scratch/$1".{out,err} | grep .; }
numbers() { address "$@" | cut -d, -f1,2; }

expect_stock_lines() {
  local address='LID 0x0000, QPN 0x[0-9a-f]{6}, PSN 0x[0-9a-f]{6}, GID [0-9a-f:.]+' figure='[0-9]+\.[0-9]{2}'
  expect_lines "$1" "  local address:  $address" "  remote address: $address" \
    "1000000 bytes in $figure seconds = $figure Mbit/sec" "50 iters in $figure seconds = $figure usec/iter"
  expect_equal "$(numbers "$1" local)" "$(numbers stock remote)"
  expect_equal "$(numbers "$1" remote)" "$(numbers stock local)"
}

test_serves_stock() {
  local index
  for index in 1 2; do
    start_server 2 rc_pingpong -n 50 -s 10000 -c
    run_on 1 stock 0 "ibv_rc_pingpong -n 50 -s 10000 -c -e -g $index node2"
    finish server
    expect_stock_lines server
  done
}

test_calls_stock() {
  local options='-p 0x4000 -d rxe0 -i 1 -s 10000 -m 512 -r 20 -n 50 -l 1 -g 1 -e -c'
  start_on 2 stock "ibv_rc_pingpong $options"
  run_on 1 client 0 "rc_pingpong $options node2"
  finish stock
  expect_stock_lines client
  refute_out stock 'invalid data'
}

test_against_itself() {
  prefix=$MEMLOCK_64K rally '' node2
  expect_json client '.flows[0].rtt_us | .samples == 50 and .p50 <= .p99 and .p99 <= .max'
  expect_json client '.flows[0].retransmissions >= 0'
  rally '-c -N -s 64 --inline 64' node2
  expect_json server '.endpoints[0].inline_size == 64 and .flows[1].corrupt == 0 and .flows[1].unverified == 0'
  rally '-c -e -N -s 300000 -n 5 -r 1' fd00:18::2
  expect_json server '.endpoints[0].gid == "fd00:18::2"'
  rally '-s 0 --inline 4096' node2-mgmt
  expect_json client '.endpoints[0] | .gid == "::ffff:198.18.0.1" and .inline_size < 4096'
}

long_mtu_is_the_largest_that_both_allow() {
  inject jumbo
  rally '' node2
  expect_err client 'MTU 4096,'
  inject host_mtu
  rally '-c -s 10000' node2
  expect_err client 'MTU 4096 \(path 1024\)'
  expect_json client 'any(.findings[]; .cause == "mtu_mismatch" and .severity == "warning")'
  rally '' '-m 4096 node2' 1
  expect_error client mtu_mismatch '4096 here and 1024 at the peer'
  expect_error server mtu_mismatch '1024 here and 4096 at the peer'
}

long_mismatch_is_named_at_both_ends() {
  local provider
  for provider in scm cma; do
    rally "--provider $provider" '-s 100 -n 7 node2' 1
    expect_error client parameter_mismatch 'size is 100 here and 4096 at the peer; count is 7 here and 50'
    expect_error server parameter_mismatch 'size is 4096 here and 100 at the peer; count is 50 here and 7'
  done
  rally '-m 512' '-m 1024 node2' 1
  expect_error client parameter_mismatch 'MTU is 1024 here and 512'
  expect_error server parameter_mismatch 'MTU is 512 here and 1024'
}

test_stock_peer_with_another_size() {
  start_on 2 stock ibv_rc_pingpong -g 1 -e -s 100
  run_on 1 client 1 rc_pingpong --json node2
  expect_error client parameter_mismatch 'same size'
  start_server 2 rc_pingpong -s 100 --json
  start_on 1 larger ibv_rc_pingpong -g 1 -e node2
  finish server 1
  expect_json server '.findings[0].fix | test("same size")'
}

long_gid_is_chosen_past_holes_and_a_given_one_is_checked() {
  inject gid_holes
  rally '' node2
  expect_json server '.endpoints[0].gid_index == 4'
  run_on 2 empty 1 rc_pingpong -g 1 --json node1
  expect_error empty bad_gid 'GID index 1 is empty.*\[4\] ::ffff:198.18.0.2'
  rally '-g 2' '-g 1 node2' 1
  expect_error server bad_gid 'is IPv6.*is IPv4'
  expect_error client bad_gid 'IPv6'
  start_server 2 rc_pingpong --json
  run_on 1 stock 1 ibv_rc_pingpong node2
  finish server 1
  expect_error server bad_gid 'Give the stock ibv_rc_pingpong a -g'
}

long_features_that_soft_roce_lacks_are_refused() {
  local option
  for option in -o -O '-o -P' -t -j; do
    run_on 1 client 1 "rc_pingpong --json $option node2"
    expect_error client unsupported "rxe0.* does not support .* Leave out ${option% *}"
  done
  run_on 1 client 1 rc_pingpong --json -d rxe7 node2
  expect_error client no_device 'rxe7.*rxe0'
  run_on 1 client 1 rc_pingpong --json -i 2 node2
  expect_json client '.findings[0].message | test("port 2")'
}

long_client_retries_until_its_wait_ends() {
  run_on 1 client 1 rc_pingpong --wait 1 --json node2
  expect_error client no_listener "Couldn't connect to 198.18.0.2:18515"
  expect_json client '.seconds >= 1'
  start_on 1 client rc_pingpong -n 5 node2
  await client connecting
  run_on 2 server 0 rc_pingpong -n 5
  finish client
}

test_dead_peer_ends_the_run() {
  local server
  for server in 'rc_pingpong' 'rc_pingpong --provider cma' 'ibv_rc_pingpong -g 1'; do
    start_on 2 server "$server -n 100000000 -e"
    start_on 1 client "rc_pingpong $(grep -o -- '--provider cma' <<<"$server" || true)" \
      -n 100000000 --timeout 2 --interval 0.2 --json node2
    await client 'received [1-9]'
    signal server KILL
    finish server any
    finish client 1
    expect_error client peer_lost 'after [0-9]+ of 100000000 round trips'
  done
}

test_blocked_path_is_named() {
  inject udp4791
  rally '--timeout 2' node2 1
  expect_error client rdma_blocked 'UDP port 4791'
  expect_error server rdma_blocked 'UDP port 4791'
}

long_loss_shows_as_retransmissions() {
  inject loss
  rally '-c -n 30 --timeout 20' node2
  expect_json client '.flows[0].retransmissions > 0 and any(.findings[]; .cause == "loss" and .severity == "warning")'
}

test_cma() {
  local peer
  for peer in node2 fd00:18::2; do
    rally '--provider cma -c' $peer
    expect_equal "$(address client local)" "$(address server remote)"
    expect_equal "$(address client remote)" "$(address server local)"
  done
}

test_iwarp() {
  inject siw
  local peer
  for peer in node2 fd00:18::2; do
    rally '--provider cma -c' $peer
    expect_json server '.endpoints[0].transport == "iWARP"'
  done
  rally '--provider cma' '-n 7 node2' 1
  expect_error client parameter_mismatch 'count is 7 here'
  run_on 1 refused 1 rc_pingpong --provider cma --wait 0.5 --json node2
  expect_error refused no_listener
  run_on 1 refused 1 rc_pingpong --json node2
  expect_error refused unsupported 'provider cma'
  run_on 1 refused 161 mckey -m "$GROUP" -b 198.18.0.1 --json
  expect_error refused unsupported 'iWARP\) does not support multicast'
  expect_json refused '.result == "unsupported"'
  run_on 1 refused 161 udaddy -s node2 --json
  expect_error refused unsupported 'does not support UD'
  run_on 1 refused 161 udaddy --json --wait 2
  expect_error refused unsupported 'does not support UD'
}
