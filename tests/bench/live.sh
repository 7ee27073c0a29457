# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# fabcheck multicast and fabcheck watch, on namespaces.
source "$checkout/tests/bench/figures.sh"
source "$checkout/tests/support/multicast.sh"
source "$checkout/tests/support/host_watch.sh"

patience=300

# The capture is on host 2's interface. The switch misses its first report, so that a delay of 0 would be wrong.
delays_against_a_capture() {
  sleep 3 # Until the last round's leave is over.
  nft -f - <<<'flush ruleset bridge
    table bridge slow { chain reports { type filter hook prerouting priority 0
      iifname p2 ip protocol igmp numgen inc mod 100000 0 drop; }; }'
  start capture in_host 2 tcpdump -l -n -tt -v -i eth0 'igmp or dst 239.1.1.1'
  await capture listening
  hosts=@hosts multicast 2 0 --group 239.1.1.1
  signal capture INT
  finish capture any
  figure=$(awk -v join="$(json leader '.endpoints[1].join_delay_ms')" -v leave="$(json leader '.endpoints[1].leave_delay_ms')" '
    function off(by) { return by < 0 ? -by : by }
    /^[0-9]/ { time = $1 }
    /198.18.0.2 > .*to_ex/ { if (!joined) joined = time; else if (left) exit }
    /198.18.0.2 > .*to_in/ && !left { left = time }
    /> 239.1.1.1.7176/ && joined { if (!first) first = time; last = time }
    END { join = off(join - 1000 * (first - joined)); leave = off(leave - 1000 * (last - left)); print (join > leave ? join : leave) }
    ' capture.out)
}

a_thousand_groups() {
  multicast 16 0 --groups 1000
  expect_json leader '.endpoints[].groups_carried == 1000'
  figure=$(json leader .seconds)
}

bench_multicast() {
  make_hosts 16
  switch_prunes mcast_last_member_interval 100 mcast_query_interval 12500 mcast_startup_query_count 1
  printf '%s\n' '198.18.0.1 multicast=sender' '198.18.0.2 multicast=receiver' >hosts
  measure delays_against_a_capture
  show 'join or leave, ms off the capture' delays_against_a_capture
  measure a_thousand_groups
  show '16 hosts and 1,000 groups, seconds' a_thousand_groups
}

a_cut_of_one_second() {
  local cleared
  cleared=$(events watch1 'map(select(.event == "cleared")) | length')
  timed_fault 1 "cut_port $((cleared + 2))" "switch_does ''"
  await_event watch1 cleared $((cleared + 1))
  figure=$(errors_in_time watch1 | jq -s max)
}

# Nanoseconds on a processor, and bytes both ways.
use_by() {
  echo "$(cat "/proc/${command_pid[watch$1]}"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }')" \
    "$(ip -json -stats link show "p$1" | jq '.[0].stats64 | .rx.bytes + .tx.bytes')"
}

show_cost_of() {
  local -a before after
  read -ra before < <(use_by "$2")
  sleep 30
  read -ra after < <(use_by "$2")
  printf '%-24s %.2f%% of a core, %.1f MiB, %.2f Mbit/s\n' "$1" "$(jq -n "(${after[0]} - ${before[0]}) / 3e8")" \
    "$(awk '/^VmHWM/ { print $2 / 1024 }' "/proc/${command_pid[watch$2]}/status")" \
    "$(jq -n "(${after[1]} - ${before[1]}) * 8 / 3e7")"
}

bench_watch() {
  watch_options=(--tos 104)
  watch_hosts 16
  show_cost_of 'a member of 16' 9
  measure a_cut_of_one_second
  show 'a cut of 1 s: start or length, s off' a_cut_of_one_second
}

bench_large_watch() {
  watch_options=(--tos 104)
  watch_hosts 128
  show_cost_of 'a member of 128' 70
  expect_story watch1
}

bench_simulated_watch() { "$CMKIT_BIN/../tests/bench/bench_watch"; }
