# shellcheck shell=bash disable=SC2154
# A run that one release saved, in the other's `fabcheck report`.
source "$checkout/tests/compat/releases.sh"

essentials='[.result, .coverage, (.findings[] | [.severity, .cause, .hosts, .message]),
  (.endpoints[] | [.host, .active_mtu]), (.flows[] | [.kind, .from, .to, .sent, .received, .lost, .path_mtu])]'

# expect_opens READER NAME STATUS: NAME's stdout opens in every format, and says what it said.
expect_opens() {
  local report=("${bin[$1]}/fabcheck" report "$2.out") format
  for format in text html junit prometheus; do
    run "$format" "$3" "${report[@]}" --format $format --baseline "$2.out"
    expect_out "$format" .
  done
  run reread "$3" "${report[@]}" --json
  expect_equal "$(json reread "$essentials")" "$(json "$2" "$essentials")"
}

# saved_runs_open WRITER READER
saved_runs_open() {
  make_hosts 3
  mesh_of "$1 $1 $1" 0
  expect_opens "$2" leader 0
  run sender 0 in_host 1 "${bin[$1]}/mckey" -P ip -m 239.1.1.1 -b 198.18.0.1 -s --settle 0 --json
  expect_opens "$2" sender 0
  switch_does 'oifname p2 ip daddr 224.0.0.0/4 drop'
  mesh_of "$1 $1 $1" 1
  expect_opens "$2" leader 1
  expect_out text 'multicast_blocked'
}

test_old_runs_open_in_new() { saved_runs_open old new; }
test_new_runs_open_in_old() { saved_runs_open new old; }
