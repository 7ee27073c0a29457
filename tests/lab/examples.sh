# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# The library's examples on soft-RoCE, built against the installed package.
source "$checkout/tests/support/lab_examples.sh"

test_receive_hears_our_sender() {
  give_guests_the_examples
  start_on 2 gcc "receive-gcc cma $GROUP 198.18.0.2 20"
  start_on 3 clang "receive-clang cma $GROUP 198.18.0.3 20"
  await gcc 'joined on rxe0, MTU 1024'
  await clang 'joined on rxe0, MTU 1024'
  run_sender 1 sender 0 -C 20 -S 1024
  local name
  for name in gcc clang; do
    finish $name
    expect_equal "$(grep -cx '1024 bytes from 198.18.0.1' $name.out)" 20
  done
}

# check_mtu STATUS: on all three hosts, with both builds.
check_mtu() {
  start_on 2 second "check_mtu-clang cma node1,node2,node3"
  start_on 3 third "check_mtu-gcc cma node1,node2,node3"
  run_on 1 leader "$1" "check_mtu-gcc cma node1,node2,node3"
  finish second "$1"
  finish third "$1"
}

long_check_mtu_finds_a_small_switch_port() {
  give_guests_the_examples
  check_mtu 0
  expect_equal "$(grep -Ecx 'node. -> node.: 1024' leader.out)" 6
  inject switch_mtu
  check_mtu 1
  expect_out leader '^node1 -> node3: 4096$'
  expect_out leader '^node1 -> node2: 14[0-9]{2}$'
  expect_out leader '^path_mtu: .*node2'
  expect_out second '^failed; the leader was node1$'
}

test_examples_meet_the_stock_tools() {
  publish_to_stock_mckey rxe0 1024
  echo_with_stock_udaddy
}

long_ping_pong_meets_each_peer() {
  ping_pong_with cma 'ping_pong-clang cma 50 5000'
  ping_pong_with cma 'rc_pingpong --provider cma -n 50 -s 5000'
  ping_pong_with scm 'rc_pingpong -n 50 -s 5000'
  ping_pong_with scm 'ibv_rc_pingpong -g 1 -e -n 50 -s 5000'
}

long_ping_pong_runs_on_iwarp() {
  give_guests_the_examples ud_echo-clang publish-clang
  inject siw
  ping_pong_with cma 'ping_pong-clang cma 50 5000'
  expect_out example '^connected to 198.18.0.2 on siw0$'
  ping_pong_with cma 'rc_pingpong --provider cma -n 50 -s 5000'
  run_on 1 refused 1 ud_echo-clang cma node2 1 1
  expect_err refused '^unsupported: .*does not support UD'
  run_on 1 refused 1 "publish-clang cma $GROUP 198.18.0.1 1 1"
  expect_err refused '^unsupported: .*does not support multicast'
}

long_echo_meets_our_udaddy_under_each_provider() {
  local provider
  for provider in cma scm ip; do echo_with_our_udaddy $provider; done
}

long_ping_pong_says_that_its_peer_died() {
  give_guests_the_examples ping_pong-clang
  start_server 2 ping_pong-clang cma 100000000 64
  start_on 1 client ping_pong-clang cma 100000000 64 node2
  await server connected
  signal server KILL
  finish client 1
  expect_err client '^failed: (End of file|Broken pipe)'
}

long_feed_watch_counts_each_group() { watch_two_feeds rxe0; }
