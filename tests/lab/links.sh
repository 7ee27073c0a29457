# shellcheck shell=bash source-path=SCRIPTDIR/../.. disable=SC2154,SC2034
# Naming the cable, with soft-RoCE guests behind routers.
source "$checkout/tests/support/lab_mesh.sh"

HOSTS=$(for i in 1 2 3; do echo "node$i control=node$i-mgmt rails=198.18.10$i.1"; done)

on_router() { ip netns exec "${LAB_NAME:-cmkit-lab}-$1" "${@:2}"; }

# ports_with FILTER: each source port and destination of the captured RoCE packets that match.
ports_with() { tcpdump -nr wire.pcap "udp dst port 4791 and $1" 2>/dev/null | awk '{ print $3, $5 }' | sort -u; }

test_a_trace_takes_its_flows_path_and_names_the_cable() {
  inject routed lossy_cable
  start capture on_router leaf1 tcpdump -Z root -s 64 -ni up1 -Q out -w wire.pcap udp
  await capture listening
  prefix=$AS_NOBODY mesh 1 --only ud
  expect_findings leader 'error loss'
  expect_json leader '[.findings[0].links[].to] | sort == ["198.19.102.4", "198.19.102.5"]'
  signal capture INT
  finish capture any
  # Every trace that left by this uplink has the ports of probes that did, and none could reach an adapter.
  ports_with 'ip[8] < 9' >traces
  ports_with 'ip[8] > 9' >probes
  (($(wc -l <traces) >= 4)) || fail "too few traces were seen"
  expect_equal "$(comm -23 traces probes)" ''
  expect_equal "$(ports_with 'ip[8] > 2 and ip[8] < 9')" ''
}

long_a_dead_cable() {
  under 'routed dead_cable' --only ud -- 'error path_dependent_loss'
  expect_json leader '.findings[0].links | length == 2'
}

long_a_lossy_spine() {
  under 'routed lossy_spine' --only ud -- 'error loss'
  expect_json leader '[.findings[0].links[].to] | sort == ["198.19.101.3", "198.19.102.3", "198.19.103.3"]'
}
