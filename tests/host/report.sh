# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# What `fabcheck report` does with a user's files, and with what a real mesh prints.
source "$checkout/tests/support/leaf_spine.sh"

copy_run() { cp "$checkout/tests/fixtures/runs/made-up-three-hosts.json" run.json; }

test_no_output_goes_over_an_input() {
  local command
  copy_run
  cp run.json original.json
  ln -s run.json symbolic
  ln run.json hard
  for command in 'run.json -o ./run.json' 'run.json -o symbolic' 'run.json -o hard' '- -o run.json <run.json' \
    'original.json --baseline run.json -o run.json' 'run.json >>run.json'; do
    run report 2 sh -c "fabcheck report $command"
    expect_err report 'would be written over the saved run'
    cmp run.json original.json
  done
}

test_an_output_keeps_its_links_and_mode() {
  copy_run
  mkdir site
  echo old >site/page.html
  chmod 664 site/page.html
  ln -s site/page.html latest.html
  umask 077
  run report 1 fabcheck report run.json -o latest.html
  [[ -L latest.html ]] || fail "the link is gone"
  grep -q '</html>' site/page.html
  expect_equal "$(stat -c %a site/page.html) $(ls -A site)" '664 page.html'
}

test_an_output_that_does_not_fit_leaves_the_old_one() {
  local output
  copy_run
  mkdir site
  echo old >site/page.html
  ln -s page.html site/link.html
  for output in site/page.html site/link.html; do
    run report 2 prlimit --fsize=1000 fabcheck report run.json -o "$output"
    expect_err report "Cannot write \"$output\": File too large"
    expect_equal "$(<site/page.html) $(find site -type f)" 'old site/page.html'
  done
}

test_an_output_keeps_its_owner_or_stays_as_it_was() {
  copy_run
  mkdir -m 777 site
  echo old >site/page.html
  chmod 666 site/page.html
  # A namespace that maps only one user has no other to own the file.
  chown 1234:1235 site/page.html || exit 77
  run user 2 setpriv --bounding-set=-chown fabcheck report run.json -o site/page.html
  expect_err user 'and keep its owner and group'
  expect_equal "$(<site/page.html) $(ls -A site)" 'old page.html'
  run root 1 fabcheck report run.json -o site/page.html
  grep -q '</html>' site/page.html
  expect_equal "$(stat -c '%u:%g %a' site/page.html)" '1234:1235 666'
}

test_dry_run_writes_nothing() {
  copy_run
  run report 0 fabcheck report run.json -o new.html --dry-run
  [[ ! -e new.html ]] || fail "a dry run wrote its output"
  run report 2 fabcheck report run.json -o absent/new.html --dry-run
}

test_json_keeps_the_fields_of_a_later_release() {
  copy_run
  jq '.later = 1 | .flows[0].later = 2 | .flows[0] += {lost: 50, received: 50}' run.json >later.json
  run report 1 fabcheck report later.json --baseline run.json --format json
  expect_json report '.later == 1 and .flows[0].later == 2 and .changes.flows[0].what == "loss"'
}

test_the_hosts_of_a_mesh_may_share_one_stream() {
  local mesh=(fabcheck mesh -P ip --hosts '127.0.0.[1-3]' --only ud --wait 3 --json)
  start member "${mesh[@]}" --self 127.0.0.2
  start refused "${mesh[@]}" --self 127.0.0.3 --max-loss 5
  run leader 1 "${mesh[@]}" --self 127.0.0.1
  finish member 1
  finish refused nonzero
  cat refused.out member.out leader.out >all.json
  run report 1 fabcheck report all.json --json
  cmp report.out leader.out
  expect_err report "not in the leader's report: error: parameter_mismatch"

  cat leader.out leader.out >twice.json
  run report 2 fabcheck report twice.json
  expect_err report 'It holds 2 runs, which are not those of one mesh'

  { head -n 9 leader.out && cat refused.out && tail -n +10 leader.out; } >mixed.json
  run report 2 fabcheck report mixed.json
  expect_err report 'One run begins in the middle of another'
}

has_carried_datagrams() { (($(nstat -asz UdpInDatagrams | awk '/^Udp/ { print $2 }') > $1)); }

test_members_that_lose_their_leader_make_one_report() {
  local mesh=(fabcheck mesh -P ip --hosts '127.0.0.[1-3]' --only ud --duration 600 --json) number
  for number in 1 2 3; do start "host$number" "${mesh[@]}" --self "127.0.0.$number"; done
  eventually has_carried_datagrams 15000
  signal host1 KILL
  finish host2 3
  finish host3 3
  cat host2.out host3.out >all.json
  run report 3 fabcheck report all.json --json
  expect_causes report peer_lost
  expect_json report '[.endpoints[].device] == [null, "lo", "lo"]'
  expect_json report '[.flows[] | select(.from == "127.0.0.2" and .to == "127.0.0.3" and .size == 64)] |
    length == 1 and .[0].received > 0 and .[0].rtt_us.p50 > 0'
}

test_a_routed_mesh_shows_no_loss() {
  local name members=(host1_2 host2_1 host2_2) mesh=(fabcheck mesh -P ip --json --hosts @hosts)
  make_leaf_spine 2 2 2
  for name in "${members[@]}"; do start "on_$name" inside "$name" "${mesh[@]}"; done
  run leader 0 inside host1_1 "${mesh[@]}"
  run text 0 fabcheck report leader.out
  expect_out text '- not routed'
  refute_out text 'none arrived'
  run metrics 0 fabcheck report leader.out --format prometheus
  refute_out metrics '_loss_ratio.* 1$'
}

test_labels_keep_two_prometheus_files_apart() {
  local label
  copy_run
  run labelled 1 fabcheck report run.json --format prometheus --label 'run=a"b' --label partition=0x8001
  expect_out labelled '^fabcheck_passed\{partition="0x8001",run="a\\"b"\} 0$'
  expect_equal "$(grep -v '^#' labelled.out | grep -vc 'partition="0x8001",run=')" 0
  for label in run run= 1a=b cause=x; do run refused 2 fabcheck report run.json --format prometheus --label "$label"; done
  run as_text 2 fabcheck report run.json --label run=a
}
