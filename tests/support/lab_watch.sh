# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck watch on the three guests of a lab.
source "$checkout/tests/support/lab_mesh.sh"
source "$checkout/tests/support/watch.sh"

lab_metrics() { on 1 "printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' | socat -t 5 - TCP:127.0.0.1:9176"; }
probes_into() { lab_metrics | awk -v port="endpoint=\"node$1\",direction=\"in\"" '/^fabcheck_watch_probes/ && index($1, port) { n = $2 } END { print n + 0 }'; }
has_more_probes() { (($(probes_into "$1") > $2)); }

# all_are_probed: waits until probes come in at every port.
all_are_probed() {
  local guest
  for guest in 1 2 3; do eventually has_more_probes $guest "$(probes_into $guest)"; done
}

# watch_guests OPTION...
watch_guests() {
  local guest
  for guest in 1 2 3; do
    start_on $guest "watch$guest" "fabcheck watch --json --hosts-text '$HOSTS' --interval 2 --flows 4 --listen 127.0.0.1:9176 $*"
  done
  await watch1 'This host leads'
  all_are_probed
}

# expect_all_cleared HOST: each event is of that host and is cleared, and then all ports are probed again.
expect_all_cleared() {
  eventually has_events watch1 'length > 0 and (group_by(.id) | all(length == 2))'
  all_are_probed
  expect_events watch1 "all(.finding.hosts == [\"$1\"])"
}
