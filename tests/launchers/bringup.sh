# shellcheck shell=bash disable=SC2154  # cluster.sh sets bringup
# bringup through the real srun, mpirun and clush.

expect_healthy() {
  run "$1" 0 "${@:2}" --json
  expect_json "$1" '.result == "pass" and ([.endpoints[].host] | sort) == ["node01", "node02", "node03", "node04"]'
  expect_json "$1" '.coverage.tested > 0 and .coverage.tested == .coverage.planned'
}

# expect_missing NAME HOSTS: HOSTS, a JSON list, are the only suspects, and the rest were tested.
expect_missing() {
  expect_json "$1" '[.findings[] | select(.severity == "error")] | all(.cause == "host_missing")'
  expect_json "$1" "[.findings[] | select(.severity == \"error\") | .hosts[]] | sort == $2"
  expect_json "$1" '.result == "fail" and .coverage.tested > 0'
}

# The first host, which would have led, is silent. Another refuses connections.
expect_two_hosts_down() {
  unplug node01
  stop_daemon "node03-$1"
  run down 1 "${bringup[@]}" --hosts 'node[01-04]' --probe-timeout 4 --json
  expect_missing down '["node01", "node03"]'
  expect_err down 'node02 leads'
}

test_srun() {
  use srun
  expect_healthy outside_a_job "${bringup[@]}" --hosts 'node[01-04]'
  expect_healthy inside_a_job salloc -N 4 "${bringup[@]}"
  scontrol update NodeName=node04 State=DOWN Reason=test
  run known_down 1 "${bringup[@]}" --hosts 'node[01-04]' --probe-timeout 3 --wait 2 --json
  expect_missing known_down '["node04"]'
}

test_srun_with_hosts_down_before_slurm_knows() {
  use srun
  expect_two_hosts_down slurmd
}

test_srun_inside_a_job_whose_first_host_died() {
  use srun
  run down 1 salloc -N 4 sh -c 'ip link set node01 down && exec "$@"' sh "${bringup[@]}" --probe-timeout 4 --json
  expect_missing down '["node01"]'
}

test_mpirun() {
  use mpirun
  expect_healthy healthy "${bringup[@]}" --hosts 'node[01-04]'
  expect_two_hosts_down sshd
}

test_clush() {
  use clush
  # The host file goes through a login shell, where its labels must stay text.
  local label="';touch\${IFS}$scratch/ran;'\$(id)"
  expect_healthy healthy "${bringup[@]}" --hosts @<(printf '# Row 1\r\nnode[01-04] rack=%s\r\n' "$label")
  expect_equal "$(json healthy '.endpoints[0].labels.rack')" "$label"
  [[ ! -e ran ]] || fail "a label ran as a command"
  expect_two_hosts_down sshd
}

test_no_host_up_replaces_an_old_report() {
  use clush
  for node in "${nodes[@]}"; do stop_daemon "$node-sshd"; done
  echo 'fabcheck_passed 1' >fabric.prom
  run none 3 "${bringup[@]}" --hosts 'node[01-04]' -o fabric.prom
  expect_err none 'Connection refused'
  expect_equal "$(grep '^fabcheck_passed' fabric.prom)" 'fabcheck_passed 0'
}

test_interrupt_stops_the_hosts() {
  use clush
  start soak "${bringup[@]}" --hosts 'node[01-04]' --duration 600
  for node in "${nodes[@]}"; do eventually mesh_runs_on "$node"; done
  signal soak INT
  finish soak 130
  for node in "${nodes[@]}"; do eventually mesh_has_ended_on "$node"; done
}

test_time_limit_ends_a_mesh() {
  use mpirun
  run late 3 "${bringup[@]}" --hosts 'node[01-04]' --duration 600 --time-limit 3 --json
  expect_json late '.result == "error"'
  for node in "${nodes[@]}"; do eventually mesh_has_ended_on "$node"; done
}

test_wrong_usage_launches_nothing() {
  local bringup=("$checkout/scripts/bringup" --fabcheck "$CMKIT_BIN/fabcheck") name
  for name in 'a;id' -oProxyCommand @group 'node[2-1]'; do
    run name 2 "${bringup[@]}" --hosts "node01,$name" --json
    expect_json name '.findings[0].cause == "bad_argument"'
  done
  run no_hosts 2 "${bringup[@]}"
  expect_err no_hosts '--hosts is required'
  run format 2 "${bringup[@]}" --hosts node01,node02 --format pdf
  expect_err format '"pdf" is not text'
  run mesh_option 2 "${bringup[@]}" --hosts node01,node02 --no-such-option
  expect_err mesh_option 'no-such-option'
  run version 0 "${bringup[@]}" --version
  expect_out version '^bringup \(cmkit\) [0-9]'
}
