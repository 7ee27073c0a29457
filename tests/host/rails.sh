# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck mesh on hosts with two rails: finding them, and what is wrong with their cables, addresses and routes.
source "$checkout/tests/support/rails.sh"

readonly both=(--rails 'eth0,eth1' --only ud)

test_rails_are_named_by_interface_or_found() {
  make_switched_rails
  railed_mesh 0 --rails eth1
  expect_findings leader
  expect_json leader '[.endpoints[].address] == ["198.18.1.1", "198.18.1.2", "198.18.1.3"]'
  run text 0 fabcheck report leader.out
  expect_lines text 'Ports tested: eth1 on 3 hosts\.' 'Active ports left out: eth0 and mgmt on 3 hosts\.'
  railed_mesh 0 --rails all --only ud
  expect_json leader '.coverage.tested == 18 and .left_out == null'
}

test_a_rail_without_an_address_is_missing() {
  make_switched_rails
  batch h1 'address flush dev eth0'
  railed_mesh 1 --rails all --only ud
  expect_findings leader 'error rail_missing h1'
  expect_error leader rail_missing 'eth0 has no IP address'
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error no_rdma_on_interface h1'
}

test_udp_does_not_pass_by_way_of_another_rail() {
  make_switched_rails
  railed_mesh 1 "${both[@]}" --pairs all
  expect_findings leader 'error peer_unreachable'
  expect_error leader peer_unreachable 'from one rail to another'
}

long_swapped_cables_whatever_arp_does() {
  local settings host
  make_switched_rails
  plug r0_2 sw1
  plug r1_2 sw0
  for settings in 'arp_ignore=0 rp_filter=0' 'arp_ignore=1 arp_announce=2' 'arp_ignore=2 rp_filter=1'; do
    # shellcheck disable=SC2086
    set_on_hosts $settings
    for host in "${railed_hosts[@]}"; do batch "h$host" 'neighbour flush all'; done
    railed_mesh 1 "${both[@]}"
    expect_findings leader 'error miswired h2'
    expect_error leader miswired 'Swap the cables of h2/eth0 and h2/eth1'
  done
  plug r0_2 sw0
  plug r1_2 sw1
  for host in "${railed_hosts[@]}"; do batch "h$host" 'neighbour flush all'; done
  railed_mesh 0 "${both[@]}"
}

test_cables_swapped_between_two_hosts_and_one_in_the_wrong_switch() {
  make_switched_rails
  plug r0_2 sw1
  plug r1_3 sw0
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error miswired h2 h3'
  expect_error leader miswired 'Swap the cables of h2/eth0 and h3/eth1'
  plug r1_3 sw1
  plug r0_2 mgmt
  batch h3 'neighbour flush all'
  batch h1 'neighbour flush all'
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error miswired h2'
  expect_error leader miswired 'h2/eth0 reaches h[13]/mgmt'
}

test_a_cut_cable_is_not_called_miswired() {
  make_switched_rails
  batch fabric 'link set r1_2 nomaster'
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error peer_unreachable h2'
}

test_duplicate_address() {
  make_switched_rails
  batch h3 'address flush dev eth1
    address add 198.18.1.2/24 dev eth1'
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error duplicate_address h2 h3'
  expect_error leader duplicate_address 'h2/eth1 and h3/eth1 have the same address, 198.18.1.2'
}

test_a_subnet_for_each_port() {
  make_routed_rails
  railed_mesh 0 "${both[@]}"
  expect_findings leader
  expect_json leader '.coverage.tested == 12'
  batch h3 'route change 198.18.1.0/24 via 198.18.1.7 dev eth1 hoplimit 1'
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error ttl_too_low h3'
  run doctor 1 inside h3 fabcheck doctor -P ip --json 198.18.1.2
  expect_error doctor ttl_too_low 'the router 198.18.1.7'
}

test_a_default_route_vouches_for_no_address() {
  make_routed_rails
  batch h3 'route delete 198.18.0.0/24
    route add default via 198.18.0.7'
  railed_mesh 1 --rails eth0 --only ud
  expect_json leader 'any(.findings[]; .cause == "untested" and .hosts == ["h3"] and .severity == "error")'
}

test_swapped_cables_to_a_router() {
  make_routed_rails r0_1 r1_1 r1_2 r0_2
  for ignore in 0 1; do
    inside fabric sysctl -qw "net.ipv4.conf.all.arp_ignore=$ignore"
    set_on_hosts "arp_ignore=$ignore"
    batch h2 'neighbour flush all'
    batch fabric 'neighbour flush all'
    railed_mesh 1 "${both[@]}"
    expect_findings leader 'error miswired h2'
    expect_error leader miswired 'Swap the cables of h2/eth0 and h2/eth1'
  done
}

in_h1() { nsenter --target "$(pgrep -o -g "${command_pid[agent]}" lldpd)" --mount --net --wd="$scratch" "$@"; }
has_heard() { [[ $(in_h1 lldpctl 2>&1 | grep -c leaf7) == 2 ]]; }

test_the_switch_port_is_learnt_from_lldpd() {
  make_switched_rails
  # It is set-group-id, and makes its own directory and root in /run.
  local lldpd='mount -t tmpfs none /run && mkdir /run/lldpd && exec lldpd -d -O /dev/null'
  start switch inside fabric unshare --mount --uts sh -c "hostname leaf7 && $lldpd -I 'r*'"
  start agent inside h1 unshare --mount sh -c "$lldpd"
  eventually has_heard
  start member2 inside h2 fabcheck mesh -P ip --hosts @hosts "${both[@]}"
  start member3 inside h3 fabcheck mesh -P ip --hosts @hosts "${both[@]}"
  batch fabric 'link set r1_1 nomaster'
  run leader 1 in_h1 fabcheck mesh -P ip --json --hosts @hosts "${both[@]}"
  expect_json leader '[.endpoints[] | select(.host == "h1") | [.switch, .switch_port]] == [["leaf7", "r0_1"], ["leaf7", "r1_1"]]'
  expect_json leader '.findings[0].evidence.cables | test("leaf7.*r1_1")'
}

# On one wire, and with arp_ignore=0, either port may answer for both addresses.
test_an_address_that_another_port_has_answered_for() {
  local host other_port
  make_switched_rails
  for host in "${railed_hosts[@]}"; do plug "r1_$host" sw0; done
  set_on_hosts arp_ignore=1 arp_announce=2
  railed_mesh 0 "${both[@]}"
  other_port=$(inside h2 ip -json link show eth1 | jq -r '.[0].address')
  for host in h1 h3; do batch $host "neighbour replace 198.18.0.2 lladdr $other_port dev eth0"; done
  railed_mesh 1 "${both[@]}"
  expect_findings leader 'error overlapping_subnets h2'
  expect_error leader overlapping_subnets 'comes in by eth1.*arp_ignore=1'
}
