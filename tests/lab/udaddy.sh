# shellcheck shell=bash disable=SC2016,SC2154
# udaddy: the server is on host 2, and the client on host 1.

# exchange SHARED_OPTIONS CLIENT_OPTIONS [STATUS]
exchange() {
  start_server 2 udaddy --json "$1"
  run_on 1 client "${3:-0}" "${prefix:-} udaddy --json $1 $2"
  finish server "${3:-0}"
}

expect_exchanged() {
  expect_delivered client "$((2 * $1))" "$2"
  expect_delivered server "$((2 * $1))" "$2"
}

test_serves_stock() {
  local options
  for options in '' '-c 3 -C 50 -S 1024 -P udp -t 32'; do
    start_server 2 udaddy "$options"
    run_on 1 stock 0 "/usr/bin/udaddy -s node2 $options"
    finish server
    expect_lines server 'udaddy: starting server' 'udaddy: provider cma, device rxe0, .*' 'receiving data transfers' \
      'sending replies' 'data transfers complete' 'test complete' 'return status 0'
  done
}

test_calls_stock() {
  local options
  for options in '' '-c 3 -C 50 -S 1024 -p 0x111'; do
    start_on 2 stock "/usr/bin/udaddy $options"
    run_on 1 client 0 "udaddy -s node2 --wait 60 $options"
    finish stock
    expect_lines client 'udaddy: starting client' 'udaddy: connecting' 'initiating data transfers' \
      'receiving data transfers' 'data transfers complete' 'test complete' 'return status 0'
  done
}

long_sizes_up_to_the_mtu() {
  prefix=$MEMLOCK_64K exchange '' '-s node2'
  expect_exchanged 1 10
  exchange '-S 1' '-s node2'
  expect_json client '.flows[1] | .received == 10 and .unverified == 10'
  exchange '-S 1024 -C 300' '-s 198.18.0.2 -f ip -b 198.18.0.1'
  expect_exchanged 1 300
  inject jumbo
  exchange '-S 4096' '-s node2'
  expect_exchanged 1 10
}

long_64_kib_of_memlock_holds_what_stock_would() {
  local options
  for options in '-c 8' '-c 4 -S 1024'; do
    prefix=$MEMLOCK_64K start_server 2 udaddy --json "$options"
    run_on 1 stock 0 "/usr/bin/udaddy -s node2 $options"
    finish server
  done
  prefix=$MEMLOCK_64K exchange '-c 8' '-s node2'
  expect_exchanged 8 10
}

test_ipv6() {
  exchange '' '-s fd00:18::2 -f ipv6'
  expect_exchanged 1 10
  expect_json server '.endpoints[0].gid == "fd00:18::2"'
  start_server 2 udaddy
  run_on 1 stock 0 /usr/bin/udaddy -s fd00:18::2
  finish server
}

test_scm() {
  exchange '--provider scm -c 2' '-s node2'
  expect_exchanged 2 10
  expect_json client '.provider == "scm"'
  exchange '--provider scm' '-s fd00:18::2'
  expect_exchanged 1 10
}

long_500_connections() {
  exchange '-c 500 -C 2 --timeout 30' '-s node2'
  expect_exchanged 500 2
}

test_oversize_is_refused_at_both_ends() {
  run_on 1 client 234 udaddy -s node2 -S 1025
  expect_lines client 'udaddy: message_size 1025 is larger than active mtu 1024' 'return status -22'
  inject host_mtu
  start_server 2 udaddy -S 2000
  run_on 1 client 234 udaddy -s node2 -S 2000 --json
  finish server 234
  expect_lines server 'udaddy: message_size 2000 is larger than active mtu 1024' 'udaddy: failing connection request' \
    'return status -22'
  expect_error client message_too_large 'The server refused'
  exchange '-S 2000 -C 0' '-s node2'
}

test_mismatch_is_named_at_both_ends() {
  exchange '' '-s node2 -C 20 -S 200' 234
  expect_error client parameter_mismatch 'size is 200 here and 100 at the peer; count is 20 here and 10'
  expect_error server parameter_mismatch 'size is 100 here and 200 at the peer; count is 10 here and 20'
  exchange '' '-s node2 -c 2' 234
  expect_error client parameter_mismatch 'connections is 2 here and 1'
  expect_error server parameter_mismatch 'connections is 1 here and 2'
}

long_absent_server() {
  run_on 1 client 145 udaddy -s node2 --wait 0.5 --json
  expect_error client no_listener '198.18.0.2:7174'
  run_on 1 client 146 udaddy -s 198.18.0.77 --timeout 1 --json
  expect_error client peer_unreachable 198.18.0.77
  run_on 1 client 234 udaddy -s no-such-host.invalid --json
  expect_error client bad_argument no-such-host
  run_on 1 client 237 udaddy -s node2-mgmt --json
  expect_error client no_rdma_on_interface '198.18.0.1 on eth0'
  run_on 1 client nonzero udaddy -s ::ffff:198.18.0.2 -f gid --timeout 1 --json
  expect_error client unsupported 'InfiniBand'
  local options
  for options in '' '-b 198.18.0.1' '-s node2'; do
    run_on 1 client 161 "udaddy -P ipoib --json $options"
    expect_error client unsupported 'IPoIB port space'
  done
}

test_traffic_class_is_on_the_wire() {
  inject dscp
  start_server 2 udaddy --json
  run_on 1 client 146 udaddy -s node2 -t 104 --timeout 1 --json
  expect_error client peer_unreachable 'UDP port 4791'
  run_on 1 client 0 udaddy -s node2 -t 96 --json
  finish server
  expect_json client '[.flows[].tos] == [96, 0]' # the server replies in its own class
  expect_json server '[.flows[].tos] == [96, null]'
}

# The kernel repeats a request only after seconds, and by then the server has the connection that it wanted.
long_set_up_survives_a_lost_request_and_a_lost_reply() {
  local port
  at_exit lab switch nft 'add table bridge first_lost; delete table bridge first_lost'
  for port in p1 p2; do
    lab switch nft -f - <<<"table bridge first_lost { chain drops { type filter hook forward priority 0
      iifname $port udp dport 4791 numgen inc mod 1000000 0 drop; }; }"
    exchange '' '-s node2'
    expect_exchanged 1 10
    lab switch nft delete table bridge first_lost
  done
}

test_loss_is_counted_each_way() {
  # This spares QP 1, the connection manager's: two losses in a row there would outlast the timeout.
  lab switch nft -f - <<<'table bridge data_lost { chain drops { type filter hook forward priority 0
    udp dport 4791 @th,104,24 != 1 numgen random mod 10 0 drop; }; }'
  at_exit lab switch nft delete table bridge data_lost
  exchange '-C 500 --max-loss 25' '-s node2'
  expect_json client '(.flows | length) == 2 and all(.flows[]; .received + .lost == 500 and .lost > 15)'
  expect_equal "$(json client '[.flows[] | {from, lost}] | sort')" "$(json server '[.flows[] | {from, lost}] | sort')"
}

long_set_up_under_loss() {
  inject loss
  for _ in {1..10}; do exchange '-c 4 -C 50 --max-loss 50 --timeout 40' '-s node2'; done
}
