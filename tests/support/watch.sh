# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# Assertions on the events of a watch. Those of host I are the stdout of the command watchI.

# events NAME FILTER: prints what the jq filter makes of the list of its events.
events() { jq -rs "$2" "$1.out"; }
has_events() { [[ $(events "$1" "$2" 2>/dev/null) == true ]]; }
expect_events() { has_events "$@" || fail "$1's events do not give: $2"; }

# await_event NAME raised|cleared COUNT
await_event() { eventually has_events "$1" "map(select(.event == \"$2\")) | length >= $3"; }

# expect_story NAME EVENT...: its events in this order and no other, each as "raised|cleared CAUSE SUSPECT...".
expect_story() {
  expect_equal "$(events "$1" '.[] | [.event, .finding.cause] + .finding.hosts | join(" ")')" "$(printf '%s\n' "${@:2}")"
}

# timed_fault SECONDS BREAK MEND: sets `began` and `ended`, each to the middle of its command, and `doubt` to how
# far off those may be together.
timed_fault() {
  local before=$EPOCHREALTIME
  eval "$2"
  began=$(jq -n "($before + $EPOCHREALTIME) / 2")
  local first=$before
  nap "$1"
  before=$EPOCHREALTIME
  eval "$3"
  ended=$(jq -n "($before + $EPOCHREALTIME) / 2")
  doubt=$(jq -n "$began - $first + $ended - $before")
}

# errors_in_time NAME: prints by how much its latest cleared event misses `began`, and the length.
errors_in_time() {
  events "$1" "map(select(.event == \"cleared\"))[-1] |
    ((.started[:19] + \"Z\" | fromdate) + (\"0\" + .started[19:23] | tonumber) - $began | fabs),
    (.length_seconds - ($ended - $began) | fabs)"
}

# expect_timed NAME TOLERANCE
expect_timed() {
  errors_in_time "$1" | jq -es "max <= $2 + $doubt" >/dev/null || fail "the times are off by $(errors_in_time "$1" | xargs) s"
}
