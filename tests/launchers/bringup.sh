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
  eventually all_nodes_idle
  expect_healthy inside_a_job salloc -N 4 "${bringup[@]}"
  expect_healthy with_tasks_for_each_gpu salloc -N 4 env SLURM_NTASKS_PER_GPU=1 "${bringup[@]}" --label run=a -o run.prom
  expect_equal "$(grep '^fabcheck_passed' run.prom)" 'fabcheck_passed{run="a"} 1'
  scontrol update NodeName=node04 State=DOWN Reason=test
  run known_down 1 "${bringup[@]}" --hosts 'node[01-04]' --probe-timeout 3 --wait 2 --json
  expect_missing known_down '["node04"]'
}

test_srun_with_hosts_down_before_slurm_knows() {
  use srun
  expect_two_hosts_down slurmd
}

long_srun_inside_a_job_whose_first_host_died() {
  use srun
  run down 1 salloc -N 4 sh -c 'ip link set node01 down && exec "$@"' sh "${bringup[@]}" --probe-timeout 4 --json
  expect_missing down '["node01"]'
}

test_mpirun() {
  use mpirun
  expect_healthy healthy "${bringup[@]}" --hosts 'node[01-04]'
  expect_two_hosts_down sshd
}

test_mpich_is_not_taken_for_open_mpi() {
  use mpirun
  mkdir mpich
  printf '%s\n' '#!/bin/sh' 'echo "HYDRA build details:"' >mpich/mpirun
  chmod +x mpich/mpirun
  PATH=$scratch/mpich:$PATH run hydra 2 "${bringup[@]}" --hosts 'node[01-04]'
  expect_err hydra "not Open MPI's"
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

# expect_stopped_soak SIGNAL STATUS: the leader reports what it had, and no host goes on.
expect_stopped_soak() {
  local node
  start soak "${bringup[@]}" --hosts 'node[01-04]' --duration 600 --save soak.json --json
  eventually mesh_has_met_on node01
  signal soak "$1"
  finish soak "$2"
  expect_error soak interrupted 'The run was stopped'
  expect_json soak '.role == "leader" and .findings[0].cause == "interrupted"'
  expect_json soak 'all(.findings[1:][]; .severity == "warning")'
  cmp soak.out soak.json
  for node in "${nodes[@]}"; do eventually mesh_has_ended_on "$node"; done
}

test_interrupt_gives_a_report_through_clush() {
  use clush
  expect_stopped_soak INT 130
}

test_interrupt_gives_a_report_through_srun() {
  use srun
  expect_stopped_soak TERM 143
  eventually all_nodes_idle
}

test_interrupt_gives_a_report_through_mpirun() {
  use mpirun
  expect_stopped_soak HUP 129
}

test_interrupt_before_the_mesh_replaces_an_old_report() {
  use clush
  unplug node01
  echo 'fabcheck_passed 1' >fabric.prom
  start early "${bringup[@]}" --hosts 'node[01-04]' --probe-timeout 600 -o fabric.prom
  await node02-sshd 'Accepted publickey'
  signal early INT
  finish early 130
  grep -q '^fabcheck_finding{cause="interrupted"' fabric.prom
}

test_time_limit_ends_a_mesh() {
  use mpirun
  run late 3 "${bringup[@]}" --hosts 'node[01-04]' --duration 600 --time-limit 3 --json
  expect_error late interrupted
  expect_err late 'time-limit of 3 s'
  for node in "${nodes[@]}"; do eventually mesh_has_ended_on "$node"; done
}

# expect_second_try COMMAND...: the leader's host dies in mid-run.
expect_second_try() {
  start soak "$@" --hosts 'node[01-04]' --only ud --duration 2 --probe-timeout 4 --wait 4 --json
  eventually mesh_has_met_on node01
  # The members learn of it at once. The launcher never does.
  freeze node01
  kill_mesh_on node01
  patience=150 finish soak 1
  expect_err soak 'node02 leads'
  expect_missing soak '["node01"]'
}

long_a_dead_leader_earns_a_second_try_through_clush() {
  use clush
  expect_second_try "${bringup[@]}"
}

long_a_dead_leader_earns_a_second_try_through_mpirun() {
  use mpirun
  expect_second_try "${bringup[@]}"
}

test_a_dead_leader_earns_a_second_try_inside_a_slurm_job() {
  use srun
  expect_second_try salloc -N 4 "${bringup[@]}"
}

long_a_dead_leader_earns_a_second_try_outside_a_slurm_job() {
  use srun
  expect_second_try "${bringup[@]}"
}

test_a_leader_that_crashes_leaves_what_its_members_saw() {
  use clush
  start soak "${bringup[@]}" --hosts 'node[01-04]' --duration 600 --json
  eventually mesh_has_met_on node01
  kill_mesh_on node01
  finish soak 3
  expect_json soak '.role == "member" and .result == "error" and any(.findings[]; .hosts == ["node01"])'
  expect_err soak "The leader's report is missing"
}

# Under srun, the hosts' documents share the job's stdout.
test_report_reads_what_srun_collects() {
  use srun
  # shellcheck disable=SC2016
  run job nonzero srun -N 4 --kill-on-bad-exit=0 --wait=0 sh -c '
    case $SLURMD_NODENAME in node0[34]) odd="--flows 1";; esac
    exec fabcheck mesh -P ip --only ud --wait 5 $odd --json'
  expect_err job 'parameter_mismatch.*--flows'
  run report 1 fabcheck report job.out --json
  expect_missing report '["node03", "node04"]'
}

test_a_baseline_is_replaced_after_the_comparison() {
  use clush
  cp "$checkout/tests/fixtures/runs/made-up-three-hosts.json" last.json
  run first 0 "${bringup[@]}" --hosts 'node[01-02]' --only ud --baseline last.json --save last.json
  expect_out first 'endpoint node01 came'
  jq -e '.endpoints[0].host == "node01" and (has("changes") | not)' last.json
  cp last.json kept.json
  run failed 3 "${bringup[@]}" --hosts 127.0.0.1,127.0.0.2 --baseline last.json --save last.json
  cmp last.json kept.json
  rm last.json
  run no_baseline 0 "${bringup[@]}" --hosts 'node[01-02]' --only ud --baseline last.json --save last.json
  expect_err no_baseline 'This run will be the first'
  jq -e '.result == "pass"' last.json
}

test_a_full_disk_loses_nothing() {
  use clush
  mkdir small
  mount -t tmpfs -o size=8k tmpfs small
  at_exit umount "$scratch/small"
  echo old >small/run.json
  head -c 4k /dev/zero >small/filler
  TMPDIR=$scratch run save 3 "${bringup[@]}" --hosts 'node[01-02]' --only ud --save small/run.json
  expect_out save '^PASS'
  expect_err save 'No space left on device'
  expect_equal "$(<small/run.json)" old
  run kept 0 fabcheck report "$(sed -n 's/.*The run is kept in \(.*\)\.$/\1/p' save.err)"

  TMPDIR=$scratch/small run work 3 "${bringup[@]}" --hosts 'node[01-02]' --json
  expect_error work resource_limit "working files in $scratch/small"
}

test_no_output_goes_over_an_input_or_another_output() {
  local bringup=("$checkout/scripts/bringup" --fabcheck "$CMKIT_BIN/fabcheck" --hosts @list) options
  echo 'node[01-02]' >list
  ln -s list link
  cp "$checkout/tests/fixtures/runs/made-up-three-hosts.json" old.json
  for options in '-o list' '--save link' '--save new -o ./new' '--baseline old.json -o old.json' '--save clash.out'; do
    # shellcheck disable=SC2086
    run clash 2 "${bringup[@]}" $options
    expect_err clash 'would be written over'
  done
  expect_equal "$(<list)" 'node[01-02]'
  cmp old.json "$checkout/tests/fixtures/runs/made-up-three-hosts.json"
  run nowhere 2 "${bringup[@]}" --save absent/run.json
  expect_err nowhere 'Cannot write "absent/run.json"'
}

# These hosts have no InfiniBand, so they can only say so. The plan is on the launching host alone.
test_partitions_takes_its_plan_along() {
  use srun
  echo "Default=0x7fff : ALL=full; # it's \$HOME" >plan.conf
  run partitions 3 "${bringup[0]}" partitions "${bringup[@]:1}" --hosts 'node[01-04]' --plan plan.conf --json
  expect_error partitions unsupported 'no partitions'
  echo 'Default=0x7fff : ALL=full' >plan.conf
  run half_read 2 "${bringup[@]}" partitions --hosts 'node[01-04]' --plan plan.conf
  expect_err half_read 'plan.conf.*line 1|[Ll]ine 1.*plan.conf'
}

test_wrong_usage_launches_nothing() {
  local bringup=("$checkout/scripts/bringup" --fabcheck "$CMKIT_BIN/fabcheck") name
  for name in 'a;id' -oProxyCommand=id @group 'node[2-1]'; do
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

test_multicast_takes_its_groups_along() {
  use clush
  printf '%s\r\n' "# it's \$HOME" 239.1.1.1-239.1.1.3 >groups.txt
  # A bash before 5.1 has no SRANDOM.
  echo 'unset SRANDOM' >old_bash
  BASH_ENV=$scratch/old_bash run groups 0 "${bringup[@]}" multicast --hosts 'node[01-04]' --group-list groups.txt --json
  expect_json groups '[.endpoints[].groups_carried] == [3, 3, 3, 3]'
}

watch_has_ended_on() { ! ip netns pids "$1" | xargs -r ps -o args= -p | grep "^[^ ]*fabcheck watch" >/dev/null; }

long_a_watch_passes_on_its_events_until_it_is_stopped() {
  local watch=(watch --hosts 'node[01-04]' --interval 1 --timeout 2)
  use clush
  run no_report 2 "${bringup[@]}" "${watch[@]}" -o night.html
  run quiet 0 "${bringup[@]}" "${watch[@]}" --duration 3
  refute_out quiet .
  start night "${bringup[@]}" "${watch[@]}" --json
  await night Watching
  sleep 5
  ip link set node03 down && sleep 1 && ip link set node03 up
  await night '^\{"time":.*"event":"cleared".*"hosts":\["node03"\]'
  signal night INT
  finish night 130
  eventually watch_has_ended_on node01
}

long_a_watch_under_srun_ends_with_its_verdict() {
  use srun
  run low 1 "${bringup[@]}" watch --hosts 'node[01-04]' --interval 1 --duration 5 --expect-mtu 8000
  expect_out low ' raised  error: mtu_below_expected'
}
