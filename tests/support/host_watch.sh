# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck watch on the ip provider, on the hosts of namespaces.sh.
source "$checkout/tests/support/mesh.sh"
source "$checkout/tests/support/watch.sh"

watch_options=(--interval 1 --timeout 2)

# start_watch I [OPTION...]: with the file `hosts`. It serves its metrics on its own loopback.
start_watch() {
  start "watch$1" nsenter --net="/proc/${command_pid[host$1]}/ns/net" fabcheck watch -P ip --json --hosts @hosts \
    --listen 127.0.0.1:9176 "${watch_options[@]}" "${@:2}"
}

stop_watch() {
  signal "watch$1" "${2:-KILL}"
  finish "watch$1" any
}

metrics() { in_host "$1" sh -c 'curl --silent --max-time 5 http://127.0.0.1:9176/metrics || true'; }

# is_watching LEADER COUNT: probes have come in at that many ports.
is_watching() { [[ $(metrics "$1" | awk '/^fabcheck_watch_probes_total.*"in"} [1-9]/ { n++ } END { print n }') == "$2" ]]; }

# watch_hosts COUNT [OPTION...]: makes the hosts, and returns once all are probed.
watch_hosts() {
  local i
  make_hosts "$1"
  echo "198.18.0.[1-$1]" >hosts
  for ((i = 1; i <= $1; i++)); do start_watch $i "${@:2}"; done
  eventually is_watching 1 "$1"
}

cut_port() { switch_does "iifname p$1 drop" "oifname p$1 drop"; }
