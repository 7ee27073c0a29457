# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# An hour of fabcheck watch on 16 hosts. CMKIT_WATCH_SECONDS gives another length.
source "$checkout/tests/support/host_watch.sh"

length=${CMKIT_WATCH_SECONDS:-3600}

long_busy_hosts_are_no_broken_fabric() {
  local end host hog pauses=0
  patience=300
  watch_options=(--tos 104)
  watch_hosts 16
  for ((hog = 0; hog < ${CMKIT_WATCH_HOGS:-4 * $(nproc)}; hog++)); do start "hog$hog" sha256sum /dev/zero; done
  for ((end = SECONDS + length; SECONDS < end; pauses++)); do
    host=$((RANDOM % 16 + 1))
    signal "watch$host" STOP
    # One pause in eight outlasts the receive queue, and the others' patience.
    nap "$((RANDOM % 8 == 0 ? RANDOM % 40 : RANDOM % 4)).$((RANDOM % 10))"
    signal "watch$host" CONT
    nap "$((RANDOM % 3))"
  done
  eventually is_watching 1 16
  cat watch*.out >all.out
  expect_events all 'all(.finding | .severity == "warning" or .cause == "host_missing")'
  echo "$pauses pauses; raised: $(events all 'map(select(.event == "raised").finding | "\(.severity) \(.cause)") |
    group_by(.) | map("\(length) \(.[0])") | join(", ")')"
}

# The log of all hosts, with that of the processes that have been killed.
join_logs() { cat killed.jsonl watch*.out >all.out; }

# has_new raised|cleared HOST: since the time `since`.
has_new() {
  join_logs
  has_events all "map(select(.event == \"$1\" and .finding.hosts == [\"198.18.0.$2\"] and .noticed > \"$since\")) | length > 0"
}

all_are_cleared() {
  join_logs
  has_events all 'group_by(.id) | all(any(.event == "cleared"))'
}

kill_watch() {
  stop_watch "$1"
  cat "watch$1.out" >>killed.jsonl
}

# Resident KiB and descriptors.
size_of() {
  echo "$(awk '/^VmRSS/ { print $2 }' "/proc/${command_pid[$1]}/status") $(find "/proc/${command_pid[$1]}/fd" -mindepth 1 | wc -l)"
}

long_every_fault_is_raised_and_cleared_and_nothing_grows() {
  local end host since fault faults=0 name
  local -a early late
  local -A first_sizes
  patience=180
  watch_options=(--interval 2)
  watch_hosts 16
  : >killed.jsonl
  for ((end = SECONDS + length; SECONDS < end; faults++)); do
    # The first host and the last are never killed, so that their sizes can be compared.
    fault=$((RANDOM % 6)) host=$((RANDOM % 16 + 1)) since=$(date -u +%FT%T.%3NZ)
    ((fault != 5)) || host=$((RANDOM % 14 + 2))
    case $fault in
      0) cut_port $host && nap 1 && switch_does '' ;;
      1) cut_port $host ;;
      2) ip link set "p$host" down ;;
      3) switch_does "oifname p$host meta l4proto udp numgen random mod 25 0 drop" ;;
      4) switch_does "iifname p$host meta l4proto udp drop" ;;
      5) kill_watch $host ;;
    esac
    echo "$since fault $fault on host $host"
    eventually has_new raised $host
    nap $((RANDOM % 10))
    switch_does ''
    ip link set "p$host" up
    is_running "watch$host" || start_watch $host
    eventually all_are_cleared
    eventually is_watching 1 16
    expect_events all "all(.noticed < \"$since\" or .finding.hosts == [\"198.18.0.$host\"])"
    if ((SECONDS > end - length * 3 / 4 && ${#first_sizes[@]} == 0)); then
      first_sizes=([watch1]=$(size_of watch1) [watch16]=$(size_of watch16))
    fi
  done
  for name in watch1 watch16; do
    read -ra early <<<"${first_sizes[$name]}"
    read -ra late <<<"$(size_of $name)"
    echo "after $faults faults, $name went from ${early[0]} to ${late[0]} KiB, and from ${early[1]} to ${late[1]} descriptors"
    ((late[0] <= early[0] + 1024 && late[1] <= early[1] + 2)) || fail "$name has grown"
  done
}
