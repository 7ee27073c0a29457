# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# The library's examples on soft-RoCE, built against the installed package.
source "$checkout/tests/support/examples.sh"

give_guests_the_examples() {
  build_examples
  cp -fu "$built_examples"/* "$CMKIT_BIN"
}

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

test_check_mtu_finds_a_small_switch_port() {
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
