# shellcheck shell=bash disable=SC2016,SC2154
# fabcheck subnet, with smpquery and saquery as referees.

# ask HOST STATUS OPTION...
ask() { run_on "$1" subnet "$2" "${prefix:-} fabcheck subnet --json ${*:3}"; }

# field NAME KEY: a value that saquery or smpquery printed as "KEY....VALUE".
field() { sed -n "s/^[[:space:]]*$2:*\.\.*//p" "$1.out"; }

test_port_and_groups_agree_with_the_stock_tools() {
  ask 2 0
  expect_causes subnet ''
  run_on 2 port 0 smpquery -D portinfo 0 1
  expect_equal "$(json subnet '"\(.port | "\(.lid) \(.width)X \(.active_mtu)") \(.manager.lid)"')" \
    "$(field port Lid) $(field port LinkWidthActive) $(field port NeighborMTU) $(field port SMLid)"
  run_on 2 pkeys 0 smpquery pkeys "$(field port Lid)"
  expect_out pkeys "^ +0: $(json subnet '[.port.pkeys[].pkey] | join(" ")') 0x0000"
  run_on 2 groups 0 saquery MCMR
  expect_json subnet '.groups_complete'
  expect_equal "$(json subnet '.groups[] | "\(.mgid) \(.mlid)"' | sort)" \
    "$(paste <(field groups MGID) <(field groups mlid) | while read -r mgid mlid; do echo "$mgid $((mlid))"; done | sort -u)"
  expect_json subnet '.groups[] | select(.mgid == "ff12:401b:8003::ffff:ffff") | .mtu == 4096 and .rate_gbps == 10'
  run_on 2 text 0 "fabcheck subnet --partition 1 --peer $(guid 1) -d softib0:1"
  expect_lines text 'link +4X, 100 Gb/s, MTU 4096' 'manager +LID [0-9]+, answers' 'path +to LID .*MTU 4096.*'
}

test_path_by_lid_guid_and_gid() {
  local peer lid
  lid=$(lid 1)
  for peer in "$lid" "$(guid 1)" fe80::5054:ff:fe00:1; do
    ask 2 0 --partition 0x8002 --peer "$peer" --expect-mtu 4096
    expect_json subnet ".path | .exists and .mtu == 4096 and .rate_gbps == 100 and .lid == $lid and .pkey == \"0x8002\""
  done
}

test_ports_that_cannot_talk() {
  ask 3 1 --partition 0x8002
  expect_error subnet pkey_missing "$(guid 3)=full.*0x0002 in partitions.conf"
  ask 2 1 --partition 0x8002 --peer "$(lid 3)"
  expect_error subnet pkey_missing "$(guid 3)=full"
  ask 2 1 --partition 0x8001 --peer "$(lid 3)"
  expect_error subnet pkey_both_limited
  ask 2 1 --peer 0x0002c90300001234
  expect_causes subnet peer_unreachable
  ask 2 1 --peer 99 --timeout 1
  expect_causes subnet peer_unreachable
}

long_peer_is_asked_for_in_the_default_partition() {
  usual_conf | sed '/^Default/ s/ALL=full/ALL=limited, SELF=full/' | lab sm load -
  ask 2 1 --peer "$(lid 3)"
  expect_error subnet pkey_both_limited 'partition 0x[7f]fff'
  ask 2 0 --peer "$(lid 3)" --partition 0x8003
}

long_groups_by_address_or_mgid() {
  { usual_conf && printf '%s\n' 'Plain=0x0004 :' ' mgid=ff12::77,' ' ALL=full;'; } | lab sm load -
  ask 2 0 --group 224.0.0.1
  expect_json subnet '.group | .exists and .mgid == "ff12:401b:ffff::1"'
  ask 2 0 --group ff12::77
  expect_json subnet '.group | .exists and .pkey == "0x8004"'
  ask 2 1 --group ff12::77 --partition 1
  expect_causes subnet pkey_mismatch
  ask 2 1 --partition 4
  expect_error subnet group_missing ipoib
  ask 2 1 --partition 1 --group "$GROUP"
  expect_causes subnet group_missing
  # Asking makes no group.
  run_on 1 group any saquery MCMR --mgid ff12:4001:8001::f01:101
  refute_out group MGID
}

long_group_below_the_expected_mtu() {
  ask 2 1 --partition 1 --expect-mtu 4096
  expect_error subnet group_mtu 'mtu=5'
  restart_with_lines_on_top subnet
  ask 2 0 --partition 1 --expect-mtu 4096
}

long_groups_that_the_port_cannot_carry() {
  { usual_conf && echo 'Fast=4, ipoib, rate=7 : ALL=full;'; } | lab sm load -
  ask 2 0 --partition 4
  inject narrow_link link_mtu
  ask 2 1 --partition 4
  expect_error subnet group_rate 'rate='
  ask 2 1 --partition 3
  expect_error subnet group_mtu 'mtu=4'
  ask 2 1 --expect-mtu 4096
  expect_causes subnet mtu_below_expected
}

long_port_that_is_down_and_one_that_no_manager_has_set_up() {
  inject no_sm
  ask 2 1 --partition 1 --peer 1
  expect_causes subnet no_subnet_manager
  expect_json subnet '.manager.answers == false and ([has("groups", "group", "path")] | any | not)'
  lab link node2 down
  ask 2 1
  expect_causes subnet port_down
  lab link node2 up
  ask 2 1
  expect_causes subnet no_subnet_manager
  expect_json subnet '.port.port_state == "INIT"'
}

test_without_access_to_umad() {
  on 2 'stat -c %a /dev/infiniband/umad0 >mode && chmod 600 /dev/infiniband/umad0'
  at_exit on 2 'chmod $(<mode) /dev/infiniband/umad0'
  prefix=$AS_NOBODY ask 2 3 --partition 1
  expect_error subnet subnet_query_failed 'Permission denied'
  expect_json subnet '.port | .active_mtu == 4096 and .width == 4'
  prefix=$AS_NOBODY ask 2 1 --partition 9
  expect_causes subnet pkey_missing
}

test_bad_arguments() {
  ask 2 2 -d softib0:2
  ask 2 3 -d mlx5_9
  expect_error subnet no_device softib0
}
