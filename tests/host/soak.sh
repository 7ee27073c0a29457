# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# What befalls a mesh in the middle of a long run.
source "$checkout/tests/support/mesh.sh"

# start_soak OPTION...: three hosts that have begun to soak.
start_soak() {
  local options=(-P ip --json --hosts '198.18.0.[1-3]' --only ud "$@")
  make_hosts 3
  switch_does 'iifname p3 meta l4proto udp counter'
  start member2 in_host 2 fabcheck mesh "${options[@]}"
  start member3 in_host 3 fabcheck mesh "${options[@]}"
  start leader in_host 1 fabcheck mesh "${options[@]}"
  eventually is_soaking
}
# Before that, a host sends 2,000 probes and some 130 echoes.
is_soaking() { (($(packets_counted) > 2200)); }

test_a_host_that_hangs_is_named_and_keeps_its_results() {
  start_soak --duration 2 --timeout 1.5
  signal member3 STOP
  finish leader 1
  finish member2 1
  expect_findings leader 'error host_missing 198.18.0.3'
  expect_json leader '.coverage.tested == 6 and all(.flows[]; .sent >= 1000 and .lost == 0)'
}

test_a_cut_is_an_outage_whatever_loss_is_allowed() {
  start_soak --duration 4 --max-loss 60
  sleep 0.5
  switch_does 'oifname p2 meta l4proto udp drop'
  sleep 2
  switch_does ''
  finish leader 1
  expect_findings leader 'error outage 198.18.0.2'
  expect_json leader '.findings[0].evidence | .length_seconds >= 1.9 and .outages == 1 and (.started | fromdate) <= now'
}

# Control stalls too, so the hosts wait for each other and no pass is under way.
long_a_cut_of_the_whole_link_is_timed_wherever_it_falls() {
  local delay
  start_soak --duration 40 --timeout 10
  for delay in 1.{0..7}; do
    sleep "$delay"
    switch_does 'oifname p2 drop' 'iifname p2 drop'
    sleep 1
    switch_does ''
    sleep 1
  done
  finish leader 1
  expect_findings leader 'error outage 198.18.0.2'
  expect_json leader '.findings[0].evidence.outages == 8 and all(.flows[].outages[]?; .length_seconds >= 0.95)'
}

test_paused_time_is_not_soak_time() {
  start_soak --duration 4
  signal leader STOP
  sleep 4
  signal leader CONT
  finish leader
  expect_findings leader
  # The pause may have used up one pass, which counts for at most 2.2 s. Each pass has 128 probes.
  expect_json leader 'all(.flows[]; .sent >= 1000 + 2 * 128)'
}

test_a_leader_that_is_cut_off_suspects_itself() {
  start_soak --duration 600 --timeout 1.5
  switch_does 'iifname p1 meta l4proto tcp drop' 'oifname p1 meta l4proto tcp drop'
  finish leader 1
  expect_findings leader 'error host_missing 198.18.0.1'
  expect_json leader '.findings[0].confidence == "likely" and .coverage.tested == 6'
}

test_members_that_lose_their_leader_report_what_they_saw() {
  start_soak --duration 600
  signal leader KILL
  finish member2 nonzero
  expect_error member2 peer_lost
  expect_json member2 'all(.flows[]; .size == 64 and .flow_labels == null)'
  expect_json member2 '.role == "member" and ([.flows[] | select(.to == "198.18.0.2" and .received >= 1000)] | length) == 2'
}

test_an_interrupted_leader_reports_what_it_had_and_ends_its_members() {
  start_soak --duration 600
  signal leader INT
  finish leader 130
  finish member2 3
  expect_json leader '.result == "error" and .findings[0].cause == "interrupted" and (.flows | length) == 6'
}

# A member waits 30 s and twice its --timeout for the leader.
long_a_leader_that_stood_still_suspects_itself() {
  start_soak --duration 600 --timeout 1.5
  signal leader STOP
  finish member2 nonzero
  finish member3 nonzero
  signal leader CONT
  finish leader 1
  expect_findings leader 'error host_missing 198.18.0.1'
  expect_error leader host_missing 'stood still'
  expect_json leader '.coverage.tested == 6'
}
