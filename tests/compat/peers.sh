# shellcheck shell=bash disable=SC2154
# The last release's mckey and udaddy as peers of these, in each role.
source "$checkout/tests/compat/releases.sh"

# multicast SENDER RECEIVER: the sender knows its receiver, so the receiver's answers cross too.
multicast() {
  local options=(-P ip -m 239.1.1.1 -C 200 -S 1000 --json)
  make_hosts 2
  start receiver in_host 2 "${bin[$2]}/mckey" "${options[@]}" -b 198.18.0.2
  await receiver joined
  run sender 0 in_host 1 "${bin[$1]}/mckey" "${options[@]}" -b 198.18.0.1 -s --receivers 1
  finish receiver
  expect_delivered sender 1 200
  expect_delivered receiver 1 200
  expect_json receiver '.flows[0].unverified == 0'

  switch_does 'oifname p2 udp length 1008 numgen inc mod 10 5 drop'
  start receiver in_host 2 "${bin[$2]}/mckey" "${options[@]}" -b 198.18.0.2
  await receiver joined
  run sender 251 in_host 1 "${bin[$1]}/mckey" "${options[@]}" -b 198.18.0.1 -s --receivers 1 --rate 1000
  finish receiver 251
  expect_error sender loss
  expect_error receiver loss
  expect_equal "$(json sender '.flows[0].lost')" "$(json receiver '.flows[0].lost')"
}

test_old_mckey_sends_to_new() { multicast old new; }
test_new_mckey_sends_to_old() { multicast new old; }

# datagrams CLIENT SERVER
datagrams() {
  local options=(--provider ip -c 2 -C 50 --json)
  make_hosts 2
  start server in_host 2 "${bin[$2]}/udaddy" "${options[@]}"
  run client 0 in_host 1 "${bin[$1]}/udaddy" "${options[@]}" -s 198.18.0.2 --wait 60
  finish server
  expect_delivered client 4 50
  expect_delivered server 4 50

  # With two connections, the client may see the second break off before it reads the answer to the first.
  options=(--provider ip --json)
  start server in_host 2 "${bin[$2]}/udaddy" "${options[@]}"
  run client 234 in_host 1 "${bin[$1]}/udaddy" "${options[@]}" -s 198.18.0.2 --wait 60 -S 200
  finish server 234
  expect_error client parameter_mismatch 'size is 200 here and 100 at the peer'
  expect_error server parameter_mismatch 'size is 100 here and 200 at the peer'
}

test_old_udaddy_calls_new() { datagrams old new; }
test_new_udaddy_calls_old() { datagrams new old; }
