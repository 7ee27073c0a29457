# shellcheck shell=bash disable=SC2016,SC2154
# fabcheck doctor and info on host 2.

doctor() {
  run_on 2 doctor "$1" "${prefix:-} fabcheck doctor --json ${*:2}"
  refute_ethernet_advice doctor
}

test_healthy() {
  lab child 2 0x8003
  doctor 0 node3
  expect_causes doctor ''
  prefix=$AS_NOBODY doctor 0
  expect_causes doctor ''
  doctor 0 --partition 0x8003 "$GROUP"
  expect_causes doctor ''
  run_on 2 info 0 fabcheck info
  expect_out info 'rate_gbps +100$'
  expect_equal "$(grep -o '198\.18\.8\.2' info.out | wc -l)" 1
}

test_subnet_manager_has_stopped() {
  inject no_sm
  doctor 1
  expect_causes doctor no_subnet_manager
  prefix=$AS_NOBODY doctor 1 node3
  expect_error doctor no_subnet_manager 'Restart opensm'
  run_on 2 mckey nonzero "$AS_NOBODY mckey -m $GROUP -b $NETWORK.2 --json"
  expect_error mckey no_subnet_manager
  run_on 2 udaddy nonzero 'udaddy -s node3 --json'
  expect_error udaddy no_subnet_manager
  run_on 2 subnet 1 'fabcheck subnet --json --timeout 1 --partition 1 --peer 1'
  expect_causes subnet no_subnet_manager
  lab sm start
  eventually on 2 'fabcheck doctor node3 >/dev/null'
}

long_interface_whose_group_is_too_large() {
  inject link_mtu
  lab child 2 0x8003
  doctor 0
  expect_findings doctor 'warning group_mtu node2'
  doctor 1 --partition 0x8003
  expect_error doctor group_mtu 'ib0.8003 has no carrier'
  restart_with_lines_on_top doctor
  eventually has_carrier 2 ib0.8003
  doctor 0 --partition 0x8003
  expect_causes doctor ''
}

long_peer_whose_link_has_just_gone_down() {
  on 1 'fabcheck doctor node2 >/dev/null'
  inject cable_pulled
  run_on 1 user 1 "$AS_NOBODY fabcheck doctor --json node2"
  expect_error user peer_unreachable
  run_on 1 root 1 'fabcheck doctor --json node2'
  expect_error root peer_unreachable
  refute_ethernet_advice root
  doctor 1
  expect_error doctor port_down cable
}

long_limited_member_says_so() {
  lab child 2 0x8001
  lab child 3 0x8001
  doctor 1 198.18.9.3
  expect_error doctor peer_unreachable "limited member of partition 0x8001.*$(guid 2)=full"
  run_on 2 udaddy nonzero 'udaddy -s 198.18.9.3 --wait 1 --json'
  expect_error udaddy peer_unreachable 'limited member of partition 0x8001'
  { usual_conf && echo "Mixed=0x0001 : $(guid 2)=full;"; } | lab sm load -
  eventually on 2 'fabcheck doctor 198.18.9.3 >/dev/null'
}
