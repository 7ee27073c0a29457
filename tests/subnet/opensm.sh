# shellcheck shell=bash disable=SC2016,SC2154
# fabcheck subnet against the real opensm, on four hosts that ibsim simulates.
# Host hN has the port GUID 0x10000(2N-1). Links are 4X at 10 Gb/s, but h4's is 1X; all have MTU 2048.

# on HOST CMD...: the simulator's library comes before a sanitizer's runtime, and frees nothing at exit.
on() {
  local known_faults="suppressions='${checkout:?}/tests/subnet/asan-suppressions.txt'"
  SIM_HOST=$1 ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0:$known_faults exec ibsim-run "${@:2}"
}

start_fabric() {
  cat >net <<'NET'
Switch 8 "sw"
[1] "h1"[1]
[2] "h2"[1]
[3] "h3"[1]
[4] "h4"[1] w=1

Hca 1 "h1"
[1] "sw"[1]

Hca 1 "h2"
[1] "sw"[2]

Hca 1 "h3"
[1] "sw"[3]

Hca 1 "h4"
[1] "sw"[4] w=1

Hca 1 "uncabled"
NET
  start ibsim stdbuf -oL ibsim -s -n net
  await ibsim 'simulator ready'
}

# start_subnet [LINE...]: with these partitions beside the usual ones.
start_subnet() {
  start_fabric
  printf '%s\n' \
    'Default=0x7fff,ipoib,rate=2: ALL=full;' \
    'blue=0x0001,ipoib,mtu=4,rate=3:' \
    '  mgid=ff12:401b::1,mtu=4,rate=3' \
    '  0x100001=full, 0x100003=limited, 0x100005=limited;' \
    'red=0x0002: 0x100001=full, 0x100007=full;' \
    "$@" >partitions.conf
  export OSM_TMP_DIR=$PWD OSM_CACHE_DIR=$PWD
  start opensm on h1 opensm -P "$PWD/partitions.conf" -f "$PWD/opensm.log" -d2
  eventually grep -qs 'SUBNET UP' opensm.log
}

# ask HOST STATUS OPTION...
ask() { run subnet "$2" on "$1" fabcheck subnet --json "${@:3}"; }

expect_causes() { expect_equal "$(json subnet '[.findings[].cause] | join(" ")')" "$*"; }

# field NAME KEY: a value that saquery or smpquery printed as "KEY....VALUE".
field() { sed -n "s/^[[:space:]]*$2:*\.\.*//p" "$1.out"; }

lid_of() {
  run port 0 on "$1" smpquery -D portinfo 0 1
  field port Lid
}

test_healthy_subnet_agrees_with_smpquery() {
  start_subnet
  ask h2 0
  expect_causes
  expect_json subnet '.result == "pass" and .manager.answers and .port.port_state == "ACTIVE"'
  run port 0 on h2 smpquery -D portinfo 0 1
  expect_equal "$(json subnet '.port | "\(.lid) \(.width)X \(.active_mtu) \(.rate_gbps / .width) Gbps"')" \
    "$(field port Lid) $(field port LinkWidthActive) $(field port NeighborMTU) $(field port LinkSpeedActive)"
  expect_equal "$(json subnet .manager.lid)" "$(field port SMLid)"
  run pkeys 0 on h2 smpquery pkeys "$(field port Lid)"
  expect_out pkeys "^ +0: $(json subnet '[.port.pkeys[].pkey] | join(" ")') 0x0000"
  expect_json subnet '[.port.pkeys[].membership] == ["full", "limited"]'
}

test_groups_agree_with_saquery() {
  start_subnet
  ask h2 0
  expect_json subnet '.groups_complete and (.groups | length) == 3'
  local mgid mlid pkey qkey mtu rate
  local -A mtus=([0x84]=2048) rates=([0x82]=2.5 [0x83]=10)
  while read -r mgid mlid pkey qkey mtu rate; do
    run record 0 on h2 saquery MCMR --mgid "$mgid"
    expect_equal "$mlid $pkey $((qkey))" "$(($(field record mlid))) $(field record pkey) $(($(field record qkey)))"
    expect_equal "$mtu $rate" "${mtus[$(field record mtu)]} ${rates[$(field record rate)]}"
  done < <(json subnet '.groups[] | "\(.mgid) \(.mlid) \(.pkey) \(.qkey) \(.mtu) \(.rate_gbps)"')
}

test_path_by_lid_and_by_guid_agrees_with_saquery() {
  start_subnet
  local peer lid
  lid=$(lid_of h1)
  run record 0 on h2 saquery PR --slid "$(lid_of h2)" --dlid "$lid" --pkey 0x8001
  expect_equal "$(field record mtu) $(field record rate)" "0x84 0x83"
  for peer in "$lid" 0x100001 fe80::10:1; do
    ask h2 0 --partition 0x8001 --peer "$peer" --expect-mtu 2048
    expect_causes
    expect_json subnet ".path | .exists and .mtu == 2048 and .rate_gbps == 10 and .lid == $lid"
    expect_equal "$(json subnet '.path | "\(.gid) \(.pkey)"')" "$(field record dgid) $(field record pkey)"
  done
}

test_text_report() {
  start_subnet
  run subnet 0 on h2 fabcheck subnet --partition 1 --peer 0x100001 -d ibsim0:1
  expect_out subnet '^link +4X, 10 Gb/s, MTU 2048$'
  expect_out subnet '^manager +LID 1, answers$'
  expect_out subnet '^partitions +\[0\] 0xffff full, \[1\] 0x0001 limited$'
  expect_out subnet '^group +ff12:401b:8001::ffff:ffff .*MTU 2048, 10 Gb/s, Q_Key 0x00000b1b'
  expect_out subnet '^path +to LID 1 .*MTU 2048'
}

test_group_by_address_or_mgid() {
  start_subnet 'green=0x0003,ipoib:' '  mgid=ff12:4001:8003::f01:101' '  ALL=full;' \
    'plain=0x0004:' '  mgid=ff12::77' '  ALL=full;'
  ask h2 0 --partition 3 --group 239.1.1.1
  expect_json subnet '.group | .exists and .mgid == "ff12:4001:8003::f01:101"'
  ask h2 0 --partition 1 --group 224.0.0.1
  expect_json subnet '.group | .exists and .mgid == "ff12:401b:8001::1"'
  ask h2 0 --group ff12::77
  expect_json subnet '.group | .exists and .pkey == "0x8004"'
  ask h2 1 --group ff12::77 --partition 1
  expect_causes pkey_mismatch
}

test_port_down() {
  start_fabric
  ask uncabled 1
  expect_causes port_down
}

test_no_subnet_manager_ever_ran() {
  start_fabric
  ask h2 1
  expect_causes no_subnet_manager
  expect_json subnet '.port.port_state == "INIT" and .port.width == 4 and (has("groups") | not)'
}

test_subnet_manager_has_stopped() {
  start_subnet
  signal opensm STOP
  ask h2 1 --timeout 0.5 --partition 1 --peer 1
  expect_causes no_subnet_manager
  expect_json subnet '.manager.answers == false and ([has("groups", "group", "path")] | any | not)'
}

test_port_outside_the_partition() {
  start_subnet
  ask h4 1 --partition 0x8001
  expect_causes pkey_missing
  expect_json subnet '.findings[0].fix | test("0x0000000000100007=full.*0x0001 in partitions.conf")'
  ask h4 1 --group ff12:401b:8001::1
  expect_causes pkey_missing
}

test_peer_outside_the_partition() {
  start_subnet
  local host
  for host in h1 h2; do
    ask $host 1 --partition 0x8001 --peer 0x100007
    expect_causes pkey_missing
    expect_json subnet '.findings[0] | .confidence == "proven" and (.message | test("\\(h4\\).*0x8002 full"))'
  done
}

test_two_limited_members() {
  start_subnet
  local lid
  lid=$(lid_of h3)
  ask h2 1 --partition 0x8001 --peer "$lid"
  expect_causes pkey_both_limited
  expect_json subnet '.path.exists == false and .findings[0].confidence == "proven"'
  run record any on h2 saquery PR --slid "$(json subnet .port.lid)" --dlid "$lid" --pkey 0x8001
  refute_out record dlid
}

test_unknown_peer() {
  start_subnet
  ask h2 1 --peer 0x0002c90300001234
  expect_causes peer_unreachable
  ask h2 1 --peer 99 --timeout 2
  expect_causes peer_unreachable
}

test_group_missing() {
  start_subnet
  ask h1 1 --partition 0x8002
  expect_causes group_missing
  expect_json subnet '.group == {mgid: "ff12:401b:8002::ffff:ffff", exists: false} and (.findings[0].fix | test("ipoib"))'
  ask h1 1 --partition 0x8001 --group 239.1.1.1
  expect_causes group_missing
  expect_json subnet '.findings[0].evidence.mgid == "ff12:4001:8001::f01:101"'
}

test_group_mtu_above_the_port() {
  start_subnet 'big=0x0003,ipoib,mtu=5: ALL=full;'
  ask h2 1 --partition 3
  expect_causes group_mtu
  expect_json subnet '.findings[0] | .evidence.group_mtu == 4096 and .evidence.port_mtu == 2048 and (.fix | test("mtu=4"))'
}

test_group_mtu_below_expected() {
  start_subnet 'small=0x0003,ipoib,mtu=3: ALL=full;'
  ask h2 1 --partition 3 --expect-mtu 2048
  expect_causes group_mtu
  expect_json subnet '.findings[0].evidence | .group_mtu == 1024 and .expected_mtu == 2048'
  ask h2 1 --expect-mtu 4096
  expect_causes mtu_below_expected
}

test_group_faster_than_the_link() {
  start_subnet 'fast=0x0003,ipoib,rate=3: ALL=full;'
  ask h2 0 --partition 3
  ask h4 1 --partition 3
  expect_causes group_rate
  expect_json subnet '.findings[0] | .evidence.group_rate_gbps == 10 and .evidence.port_rate_gbps == 2.5 and (.fix | test("rate=2"))'
}

# ibsim carries one packet of a reply, which holds three groups.
test_list_that_is_cut_short_says_so() {
  start_subnet 'many=0x0003,ipoib:' '  mgid=ff12::'{1..5} '  ALL=full;'
  ask h2 0 --group ff12::5
  expect_causes subnet_query_failed
  expect_json subnet '.groups_complete == false and .group.exists and .findings[0].severity == "warning"'
}

test_asking_changes_nothing() {
  start_subnet
  ask h2 1 --partition 1 --group 239.1.1.1
  ask h2 0 --partition 1 --peer 1
  run members 0 on h1 saquery --smkey 1 MCMR --gid fe80::10:3
  refute_out members MGID
  run group any on h1 saquery MCMR --mgid ff12:4001:8001::f01:101
  refute_out group MGID
}

test_refused_joins_and_routes_are_explained() {
  start_subnet 'big=0x0003,ipoib,mtu=5: ALL=full;'
  run library 0 on h2 subnet_refusal_test --gtest_filter='OnHost2.*'
  expect_out library 'PASSED.* [1-9][0-9]* tests'
}

# ibsim opens its device for anyone. So the real libibumad gets a copy of the simulated sysfs, and a node that
# nobody may open.
without_permission() {
  exec unshare --mount sh -ec 'mount --bind class /sys/class; mount -t tmpfs none /dev
    mkdir /dev/infiniband; install -m 0 net /dev/infiniband/umad0
    exec setpriv --bounding-set -all --inh-caps -all "$@"' sh "$@"
}

test_no_permission_on_the_umad_device() {
  start_subnet
  start holder on h2 ibping --Server # the simulated sysfs lasts as long as a program that uses it
  local sysfs=sys-${command_pid[holder]}/sys/class
  eventually test -s "$sysfs/infiniband_mad/issm0/port"
  cp -r "$sysfs" class
  run subnet 3 without_permission fabcheck subnet --json --partition 1
  expect_causes subnet_query_failed
  expect_json subnet '.result == "error" and .port.pkeys[1].pkey == "0x0001" and (.findings[0].message | test("Permission denied"))'
  run subnet 1 without_permission fabcheck subnet --json --partition 2
  expect_causes pkey_missing
  run library 0 without_permission subnet_refusal_test --gtest_filter='WithoutPermission.*'
  expect_out library 'PASSED.* 1 test'
}

test_bad_arguments() {
  start_fabric
  local arguments
  for arguments in '--group 10.0.0.1' '--peer 0' '--peer 0xc000' '--peer node2' '--partition 0x8000' '-d ibsim0:2'; do
    # shellcheck disable=SC2086
    run subnet 2 on h2 fabcheck subnet $arguments
  done
  ask h2 3 -d mlx5_9
  expect_json subnet '.findings[0] | .cause == "no_device" and (.fix | test("ibsim0"))'
}
