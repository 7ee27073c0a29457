# shellcheck shell=bash disable=SC2016,SC2034  # single-quoted commands expand in the guest
# The lab and its harness, tried with stock programs only.

# Every latency and pacing figure rests on this.
test_guests_have_a_fine_clock() {
  local guest
  for guest in 1 2 3; do
    run_on "$guest" clock 0 'cat /sys/devices/system/clocksource/clocksource0/current_clocksource'
    expect_out clock '^(tsc|hpet|acpi_pm)$'
    on "$guest" 'grep -Eq "\.resolution: +1 nsecs" /proc/timer_list'
  done
}

test_status_and_both_streams_come_back() {
  run_on 2 command 7 'hostname; printf "no newline" >&2; exit 7'
  expect_equal "$(<command.out)" node2
  expect_equal "$(<command.err)" "no newline"
}

test_rebuilt_program_is_first_on_path_for_any_user() {
  export CMKIT_BIN="$PWD/private bin"
  mkdir -m 700 "$CMKIT_BIN"
  local version
  for version in one two; do
    printf '#!/bin/sh\necho %s\n' "$version" >"$CMKIT_BIN/mckey"
    chmod 700 "$CMKIT_BIN/mckey"
    expect_equal "$(on 1 "$AS_NOBODY mckey")" "$version"
  done
}

test_signals_reach_the_command() {
  start_on 1 sleeper 'echo started; exec sleep 100'
  await sleeper started
  signal sleeper INT
  finish sleeper 130
}

test_command_dies_with_its_client() {
  start_on 1 sleeper 'sleep 100'
  local pid
  pid=$(guest_pid sleeper)
  signal_locally sleeper KILL
  eventually on 1 "[[ ! -e /proc/$pid ]]"
}

long_faults_heal_independently() {
  inject duplicate reorder jumbo host_mtu
  heal duplicate host_mtu
  run_on 2 settings 0 'tc qdisc show dev eth0; ip link show eth0'
  expect_out settings 'reorder 50%'
  refute_out settings duplicate
  expect_out settings 'mtu 9000'
}

long_connection_manager_works_after_a_link_is_healed() {
  inject port_down
  heal port_down
  start_on 2 server /usr/bin/udaddy
  eventually on 2 'rdma resource show cm_id | grep -q LISTEN'
  run_on 1 client 0 /usr/bin/udaddy -s node2
  finish server
}

long_stock_multicast_gets_through() {
  start_on 2 receiver 'stdbuf -oL /usr/bin/mckey -m 239.1.1.1 -b 198.18.0.2'
  await receiver joined
  run_on 1 sender 0 "$LINGER /usr/bin/mckey -m 239.1.1.1 -b 198.18.0.1 -s"
  finish receiver
  expect_out receiver 'test complete'
}

# What a fault can change, in the guests and on the switch.
describe_lab() {
  local guest
  for guest in 1 2; do
    on "$guest" 'rdma link; ip -brief address; ip route; tc qdisc show dev eth0; ls /etc/libibverbs.d
      stat -c "%a %n" /dev/infiniband/*; grep . /sys/class/net/*/mtu
      grep -sv 0000:0000:0000:0000:0000:0000:0000:0000 /sys/class/infiniband/*/ports/1/gids/[0-7]; true'
  done
  lab switch sh -c 'nft list ruleset; cat /sys/class/net/p2/mtu /sys/class/net/p2/brport/multicast_flood
    tc qdisc show dev p2; readlink /sys/class/net/p2/master'
}

lab_differs_from() { [[ $(describe_lab) != "$1" ]]; }

long_every_fault_changes_the_lab_and_heals() {
  local healthy before fault on_second_rail patience=10
  healthy=$(describe_lab)
  for fault in $(lab faults | cut -d' ' -f1); do
    echo "$fault"
    on_second_rail=false before=$healthy
    case $fault in
      lossy_cable | dead_cable | lossy_spine) continue ;; # These are inside routers, where the mesh finds them.
      second_rail_gone | no_rail_address | same_address | swapped_cables) on_second_rail=true ;;
    esac
    if $on_second_rail; then inject second_rail && before=$(describe_lab); fi
    inject "$fault"
    eventually lab_differs_from "$before"
    heal "$fault"
    if $on_second_rail; then heal second_rail; fi
    diff <(echo "$healthy") <(describe_lab)
  done
}

long_faults_on_one_host_heal_in_either_order() {
  local healthy faults=(gid_holes vlan port_down siw dev_perm no_ucm)
  healthy=$(describe_lab)
  inject "${faults[@]}"
  heal "${faults[@]}"
  diff <(echo "$healthy") <(describe_lab)
  inject "${faults[@]}"
  heal all # newest first
  diff <(echo "$healthy") <(describe_lab)
}
