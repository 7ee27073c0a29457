# shellcheck shell=bash
# multicast_exchange MCKEY...: that command sends to itself on loopback, and everything arrives.
multicast_exchange() {
  local mckey=("$@" -P ip -m 239.1.1.1 -b 127.0.0.1 -C 50 --json)
  start receiver "${mckey[@]}"
  await receiver joined
  run sender 0 "${mckey[@]}" -s --receivers 1
  finish receiver
  expect_delivered receiver 1 50
}

# example_receives RECEIVE...: that command, a build of examples/receive.cpp, hears this build's mckey.
example_receives() {
  start example "$@" ip 239.1.1.1 127.0.0.1 20
  await example 'joined on lo'
  run sender 0 mckey -P ip -m 239.1.1.1 -b 127.0.0.1 -s --settle 0 -C 20 -S 300
  finish example
  expect_equal "$(grep -cx '300 bytes from 127.0.0.1' example.out)" 20
}
