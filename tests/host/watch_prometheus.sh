# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034,SC2016
# What monitoring/ ships, under the real Prometheus.
source "$checkout/tests/support/host_watch.sh"

monitoring=$checkout/monitoring

long_the_alert_rules_pass_their_tests() { run rules 0 promtool test rules "$monitoring/alerts_test.yml"; }

long_the_unit_is_sound_and_unprivileged() {
  sed "s|=fabcheck |=$CMKIT_BIN/fabcheck |" "$monitoring/fabcheck-watch.service" >watch.service
  run verify 0 systemd-analyze verify --man=no ./watch.service
  refute_err verify watch.service
  grep -qx DynamicUser=yes watch.service
  # As it would run: no user of note, and no capability.
  make_hosts 2
  chmod a+rx . && cp "$CMKIT_BIN/fabcheck" .
  for i in 1 2; do
    start "watch$i" in_host $i setpriv --reuid 65534 --regid 65534 --clear-groups --bounding-set -all \
      ./fabcheck watch -P ip --hosts '198.18.0.[1-2]' --interval 1 --listen 127.0.0.1:9176
  done
  eventually is_watching 1 2
}

ask() { in_host 1 curl --silent --get http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1"; }
has_series() { ask "$1" | jq -e '.status == "success" and (.data.result | length) > 0' >/dev/null; }
firing() { ask 'ALERTS{alertstate="firing"}' | jq -r '.data.result[].metric | "\(.alertname) \(.endpoint) \(.cause)"'; }
is_firing() { [[ $(firing) == "$1" ]]; }

long_prometheus_scrapes_draws_and_alerts() {
  local query queries=0
  watch_hosts 4
  metrics 1 | promtool check metrics
  cat >prometheus.yml <<END
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: ["$monitoring/alerts.yml"]
scrape_configs: [{job_name: fabric, static_configs: [{targets: ["127.0.0.1:9176"]}]}]
END
  start prometheus in_host 1 prometheus --config.file prometheus.yml --storage.tsdb.path data \
    --web.listen-address 127.0.0.1:9090
  eventually has_series 'fabcheck_watch_leader == 1'
  is_firing ''
  switch_does 'oifname p3 meta l4proto udp numgen random mod 20 0 drop'
  eventually is_firing 'FabricPortFault 198.18.0.3 loss'
  while read -r query; do
    queries=$((queries + 1))
    # A bridge has no link between switches to blame.
    if [[ $query == *link_finding* ]]; then query+=' or vector(0)'; fi
    eventually has_series "${query//'$__rate_interval'/10s}"
  done < <(jq -r '.panels[].targets[].expr' "$monitoring/dashboard.json")
  ((queries >= 10))
  switch_does ''
  eventually is_firing ''
}
