# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034,SC2016
# fabcheck watch on a bridge of namespaces. Control runs over the fabric, so a cut takes it along.
source "$checkout/tests/support/host_watch.sh"

test_a_cut_is_one_event_with_its_time() {
  watch_hosts 4 --tos 104
  timed_fault 1 'cut_port 3' "switch_does ''"
  await_event watch1 cleared 1
  expect_story watch1 'raised outage 198.18.0.3' 'cleared outage 198.18.0.3'
  expect_events watch1 '.[0].id == .[1].id and (.[1].finding.evidence | .direction == "both" and .link == "stayed up")'
  expect_timed watch1 1
  stop_watch 1 TERM
  expect_equal "${command_status[watch1]}" 143
  run night 1 fabcheck report watch1.out
  expect_out night '^198.18.0.3 +\.*#+\.* +1, [0-9.]+ s$'
}

test_the_next_host_leads_and_clears_what_the_last_one_raised() {
  watch_hosts 4
  switch_does 'oifname p4 meta l4proto udp drop'
  await_event watch1 raised 1
  sleep 1
  stop_watch 1
  await_event watch2 raised 2
  switch_does ''
  await_event watch2 cleared 1
  expect_story watch2 'raised outage 198.18.0.4' 'raised host_missing 198.18.0.1' 'cleared outage 198.18.0.4'
  expect_events watch2 ".[0].id == \"$(events watch1 '.[0].id')\""
  start_watch 1
  await_event watch2 cleared 2
  eventually is_watching 1 4
}

long_a_long_cut_of_a_member() {
  watch_hosts 4
  timed_fault 20 'cut_port 3' "switch_does ''"
  await_event watch1 cleared 1
  await_event watch3 cleared 1
  sleep 5
  expect_story watch1 'raised outage 198.18.0.3' 'cleared outage 198.18.0.3'
  expect_timed watch1 0.5
  expect_events watch3 'all(.finding.hosts == ["198.18.0.3"] and .finding.confidence == "likely")'
}

long_a_leader_that_is_cut_off_accuses_nobody_else() {
  watch_hosts 4
  timed_fault 15 'cut_port 1' "switch_does ''"
  await_event watch1 cleared 1
  await_event watch2 cleared 1
  sleep 5
  expect_story watch1 'raised outage 198.18.0.1' 'cleared outage 198.18.0.1'
  expect_story watch2 'raised outage 198.18.0.1' 'cleared outage 198.18.0.1'
  expect_timed watch1 0.5
  eventually is_watching 1 4
}

long_a_short_cut_of_the_leader() {
  watch_hosts 4
  timed_fault 1 'cut_port 1' "switch_does ''"
  await_event watch1 cleared 1
  expect_story watch1 'raised outage 198.18.0.1' 'cleared outage 198.18.0.1'
  expect_timed watch1 0.5
}

long_a_link_that_flaps_is_no_flood() {
  local flap
  watch_hosts 4
  for flap in {1..12}; do timed_fault 1 'ip link set p2 down' 'ip link set p2 up' && sleep $((flap % 4 + 2)); done
  eventually has_events watch1 'length > 0 and .[-1].event == "cleared"'
  expect_events watch1 'length <= 6 and all(.finding | .cause == "outage" and .hosts == ["198.18.0.2"])'
  expect_events watch1 '(map(select(.event == "cleared").episodes) | add) >= 10 and .[-1].finding.evidence.link == "went down"'
}

long_faults_that_last() {
  local fault raised=0
  watch_hosts 5 --tos 104
  while IFS=: read -r fault cause; do
    switch_does "$fault"
    await_event watch1 raised $((++raised))
    sleep 6
    switch_does ''
    await_event watch1 cleared $raised
    expect_events watch1 "length == 2 * $raised and (.[-1].finding | .cause == \"$cause\" and .hosts == [\"198.18.0.3\"])"
  done <<'END'
oifname p3 meta l4proto udp numgen random mod 50 0 drop:loss
oifname p3 ip daddr 224.0.0.0/4 drop:multicast_expired
oifname p3 ip dscp 26 drop:traffic_class_blocked
oifname p3 ip dscp 26 ip dscp set 0:class_rewritten
oifname p3 meta l4proto udp ip length > 1000 drop:path_mtu
END
}

long_hosts_come_late_restart_and_stand_still() {
  make_hosts 4
  echo '198.18.0.[1-4]' >hosts
  start_watch 1 && start_watch 2 && start_watch 3
  await_event watch1 raised 1
  start_watch 4
  await_event watch1 cleared 1
  stop_watch 3
  start_watch 3
  signal watch2 STOP
  await_event watch1 raised 2
  signal watch2 CONT
  await_event watch1 cleared 2
  eventually is_watching 1 4
  expect_story watch1 {raised,cleared}' host_missing 198.18.0.4' {raised,cleared}' host_missing 198.18.0.2'
  expect_events watch1 '.[2].finding.severity == "warning"'
}

long_an_interface_that_vanishes_and_returns() {
  watch_hosts 4
  ip link delete p3
  await_event watch1 raised 1
  ip link add p3 up master sw type veth peer name eth0 address 02:00:00:00:00:03 netns "${command_pid[host3]}"
  in_host 3 ip -batch - <<<$'link set eth0 up\naddress add 198.18.0.3/24 dev eth0'
  eventually has_events watch1 '(map(select(.event == "cleared")) | length) * 2 == length'
  eventually is_watching 1 4
  sleep 8
  expect_events watch1 'length == 2 and all(.finding.hosts == ["198.18.0.3"])'
}

long_sighup_reads_the_host_file_again() {
  make_hosts 4
  echo '198.18.0.[1-3]' >hosts
  start_watch 1 && start_watch 2 && start_watch 3
  eventually is_watching 1 3
  echo '198.18.0.[1-' >hosts
  signal watch1 HUP
  await watch1 'The old host list is kept\. .*hosts'
  is_watching 1 3
  echo '198.18.0.[1-4]' >hosts
  start_watch 4
  for i in 1 2 3; do signal watch$i HUP; done
  eventually is_watching 1 4
  sleep 6
  expect_story watch1
}

long_a_host_that_is_struck_off_the_list_accuses_nobody_else() {
  make_hosts 3
  echo '198.18.0.[1-3]' >hosts
  start_watch 1 && start_watch 2 && start_watch 3
  eventually is_watching 1 3
  echo '198.18.0.[1-2]' >hosts
  for i in 1 2 3; do signal watch$i HUP; done
  await_event watch3 raised 1
  sleep 3
  signal watch3 TERM
  finish watch3 any
  # Nor does its end pass for the end of the fault.
  expect_events watch3 'length == 1 and (.[0].finding | .confidence == "likely" and .hosts == [])'
  expect_story watch1
}

long_only_hosts_with_the_secret_join_or_lead() {
  make_hosts 4
  echo '198.18.0.[1-4]' >hosts
  echo 'a secret that is long enough' >secret
  printf '\xef\xbb\xbfa secret that is long enough\r\n' >as_saved
  echo 'another one, just as long' >wrong
  start_watch 1 --secret-file wrong
  start_watch 2 --secret-file secret && start_watch 3 --secret-file as_saved && start_watch 4 --secret-file secret
  eventually is_watching 2 3
  await watch3 "198.18.0.1 is passed over: it does not have this host's secret"
  await_event watch2 raised 1
  expect_story watch2 'raised host_missing 198.18.0.1'
  expect_equal "$(metrics 1 | grep ^fabcheck_watch_hosts_present)" 'fabcheck_watch_hosts_present 1'
}

descriptors_of() { find "/proc/${command_pid[$1]}/fd" -mindepth 1 | wc -l; }
has_at_most() { (($(descriptors_of "$1") <= $2)); }

long_slow_and_garbled_clients_delay_nothing() {
  local before
  watch_hosts 3
  before=$(descriptors_of watch1)
  start crowd in_host 1 bash -c 'trap "" PIPE
    for port in 198.18.0.1/7176 127.0.0.1/9176; do
      for _ in {1..20}; do head -c 100K /dev/urandom >"/dev/tcp/$port"; done
      for _ in {1..400}; do exec {socket}<>"/dev/tcp/$port" && sockets+=("$socket"); done
    done 2>/dev/null
    echo connected
    while sleep 1; do for socket in "${sockets[@]}"; do printf G >&"$socket"; done 2>/dev/null; done'
  await crowd connected
  has_at_most watch1 $((before + 256 + 3 + 64))
  timed_fault 1 'cut_port 3' "switch_does ''"
  await_event watch1 cleared 1
  expect_story watch1 'raised outage 198.18.0.3' 'cleared outage 198.18.0.3'
  expect_timed watch1 0.5
  eventually has_at_most watch1 "$before"
  is_watching 1 3
}

long_a_clock_that_steps_changes_no_length() {
  make_hosts 3
  echo '198.18.0.[1-3]' >hosts
  echo +0 >clock
  LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_TIMESTAMP_FILE=$PWD/clock FAKETIME_NO_CACHE=1 \
    FAKETIME_DONT_FAKE_MONOTONIC=1 start_watch 1
  start_watch 2 && start_watch 3
  eventually is_watching 1 3
  timed_fault 5 "switch_does 'oifname p3 meta l4proto udp drop'" "echo -3600 >clock; switch_does ''"
  await_event watch1 cleared 1
  expect_events watch1 ".[1].noticed < .[0].noticed and (.[1].length_seconds - ($ended - $began) | fabs) < 0.5"
}

test_options_that_cannot_work() {
  local watch=(fabcheck watch -P ip --hosts '127.0.0.[1-2]' --self 127.0.0.1)
  echo short >secret
  run short 2 "${watch[@]}" --secret-file secret
  expect_err short 'has 5 bytes, and needs 16'
  run portless 2 "${watch[@]}" --listen 127.0.0.1
  run connections 2 "${watch[@]}" --only rc
  run foreign 3 "${watch[@]}" --listen 198.18.0.9:9176
  expect_err foreign 'Cannot serve metrics at 198.18.0.9:9176'
}

test_a_watch_that_nobody_can_hear_ends() {
  local alone="fabcheck watch -P ip --hosts '127.0.0.[1-2]' --self 127.0.0.1 --interval 0.5 --timeout 0.5 --wait 0.5"
  run full 1 sh -c "exec $alone >/dev/full"
  expect_err full 'could not write the report: No space left'
  start served sh -c "exec $alone --listen 127.0.0.1:9176 >/dev/full"
  await served 'goes on for its metrics'
  run metrics 0 curl --silent --noproxy '*' http://127.0.0.1:9176/metrics
  expect_out metrics '^fabcheck_watch_finding.*host_missing'
}

test_the_stored_log_is_read_whole_or_cut() {
  local log=$checkout/tests/fixtures/watch/events-1.jsonl
  run whole 1 fabcheck report "$log" --format json
  expect_json whole '.damaged_lines == 0 and [.faults[] | [.finding.cause, .length_seconds, .open]] ==
    [["outage", 20.1, false], ["loss", 1800, false], ["host_missing", null, true]]'
  { head -c -40 "$log" && head -n 2 "$log" | sed 's/^/Jan 31 03:02:12 gpu01 fabcheck[7]: /; s/$/\r/'; } >cut.jsonl
  run cut 1 fabcheck report cut.jsonl
  expect_lines cut 'FAIL: 2 errors, 0 warnings' 'Cut short or damaged.*: 1 line, the first at line 5.' \
    '198.19.1.2 > 198.19.1.3 +\.+#+ +1, 30 min 0 s' 'gpu07/mlx5_1 +#\.+ +1, 20.1 s'
  sed 's/"proven"/"likely"/' "$log" >doubtful.jsonl
  run doubtful 1 fabcheck report doubtful.jsonl
  expect_out doubtful 'outage on gpu07/mlx5_1 \(likely\): '
  sed 's/gpu07/<script>\\u001b/g' "$log" >hostile.jsonl
  run page 1 fabcheck report hostile.jsonl --format html
  refute_out page $'<script|\e'
  expect_out page '<rect .*outage'
  sed 's/"log":1/"log":2/' "$log" >later.jsonl
  run later 2 fabcheck report later.jsonl
  expect_err later 'version 2 of the event log'
}
