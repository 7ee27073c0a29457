# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# The library's examples with other programs as their peers, in either lab. Servers are on host 2.
source "$checkout/tests/support/examples.sh"

give_guests_the_examples() {
  build_examples "$@"
  cp -fu "$built_examples"/* "$CMKIT_BIN"
}

# publish_to_stock_mckey DEVICE MTU: ours receives beside it.
publish_to_stock_mckey() {
  give_guests_the_examples publish-clang
  start_receiver 2 ours -C 50 -S "$2"
  start_on 3 stock "stdbuf -oL /usr/bin/mckey -m $GROUP -b $NETWORK.3 -C 50 -S $2"
  await stock 'joined dgid'
  run_on 1 example 0 "publish-clang cma $GROUP $NETWORK.1 50 $2"
  expect_lines example "joined on $1, MTU $2" 'sent 50 datagrams'
  run_on 1 oversize 1 "publish-clang cma $GROUP $NETWORK.1 1 $(($2 + 1))"
  expect_err oversize "^message_too_large: .* carries $2\."
  finish ours
  finish stock
  expect_json ours '.flows[0].received == 50'
  expect_out stock 'data transfers complete'
}

stop_server() {
  signal server TERM
  finish server any
}

echo_with_stock_udaddy() {
  give_guests_the_examples ud_echo-clang
  start_server 2 ud_echo-clang cma
  run_on 1 stock 0 /usr/bin/udaddy -s node2 -c 3 -C 50 -S 1000
  expect_out stock 'data transfers complete'
  stop_server
  start_on 2 stock /usr/bin/udaddy -C 50 -S 1000
  run_on 1 example 0 ud_echo-clang cma node2 50 1000
  finish stock
  expect_out example "^50 of 50 replies from $NETWORK.2$"
  expect_out stock 'data transfers complete'
}

# echo_with_our_udaddy PROVIDER
echo_with_our_udaddy() {
  give_guests_the_examples ud_echo-clang
  start_server 2 ud_echo-clang "$1"
  run_on 1 tool 0 "udaddy --provider $1 -s node2 --json"
  expect_json tool 'any(.flows[]; .received == 10)'
  run_on 3 example 0 "ud_echo-clang $1 node2 10 100"
  stop_server
  start_server 2 "udaddy --provider $1"
  run_on 1 example 0 "ud_echo-clang $1 node2 10 100"
  finish server
}

# ping_pong_with PROVIDER PEER: 50 round trips of 5,000 bytes with that command, in either role.
ping_pong_with() {
  give_guests_the_examples ping_pong-clang
  start_server 2 "ping_pong-clang $1 50 5000"
  run_on 1 peer 0 "$2 node2"
  finish server
  expect_out server '^50 round trips'
  start_on 2 peer "$2"
  run_on 1 example 0 "ping_pong-clang $1 50 5000 node2"
  finish peer
  expect_out example '^50 round trips'
}

# watch_two_feeds DEVICE
watch_two_feeds() {
  give_guests_the_examples feed_watch-clang
  start_on 2 example "feed_watch-clang 15 239.1.1.2 239.1.1.9 $GROUP"
  await example "joined on $1"
  run_sender 1 sender 0 --groups 2 -C 20 --rate 40
  finish example
  expect_lines example '239.1.1.2: 20 datagrams, longest gap [1-9][0-9.]+ ms' '239.1.1.9: 0 datagrams.*' \
    "$GROUP: 20 datagrams.*"
}
