# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# The library's examples on InfiniBand, built against the installed package.
source "$checkout/tests/support/lab_examples.sh"

long_publish_reaches_stock_mckey() { publish_to_stock_mckey softib0 4096; }

# Host 2 joins first, so the group's MTU is below that of the publisher's port.
long_publish_keeps_to_the_mtu_of_the_group() {
  inject link_mtu
  publish_to_stock_mckey softib0 2048
}

long_echo_meets_stock_udaddy() { echo_with_stock_udaddy; }

long_echo_meets_our_udaddy_with_plain_verbs() { echo_with_our_udaddy scm; }

long_ping_pong_meets_each_peer() {
  ping_pong_with cma 'ping_pong-clang cma 50 5000'
  ping_pong_with scm 'ibv_rc_pingpong -e -n 50 -s 5000'
}

long_feed_watch_counts_each_group() { watch_two_feeds softib0; }
