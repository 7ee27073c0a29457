# shellcheck shell=bash disable=SC2154
# Both releases in the lab, for what the ip provider lacks: RDMA datagrams and RC.
source "$checkout/tests/compat/releases.sh"

# Guests have this build on their PATH.
declare -A directory=([old]="${bin[old]@Q}/" [new]='')

# mixed_mesh LEADER MEMBER STATUS: host 1 runs one release, and hosts 2 and 3 the other.
mixed_mesh() {
  local arguments="mesh --json --hosts 'node[1-3]'"
  start_on 2 member2 "${directory[$2]}fabcheck $arguments"
  start_on 3 member3 "${directory[$2]}fabcheck $arguments"
  run_on 1 leader "$3" "${directory[$1]}fabcheck $arguments"
  finish member2 "$3"
  finish member3 "$3"
}

# Six pairs, for each of UD, RC and multicast.
expect_every_pair_tested() {
  expect_json leader '[.flows[] | select(.received > 0) | [.kind, .from, .to]] | unique | length == 18'
}

test_either_release_leads() {
  mixed_mesh old new 0
  expect_findings leader
  expect_every_pair_tested
  mixed_mesh new old 0
  expect_older_hosts_named node2 node3
  expect_findings leader 'warning untested node2 node3'
  expect_every_pair_tested

  inject mcast_drop switch_mtu
  local faults=('error multicast_blocked node2' 'error path_mtu node2')
  mixed_mesh old new 1
  expect_findings leader "${faults[@]}"
  mixed_mesh new old 1
  expect_findings leader "${faults[@]}" 'warning untested node2 node3'
}

# exchange CLIENT SERVER COMMAND TARGET: 50 messages must arrive each way.
exchange() {
  start_server 2 "${directory[$2]}$3 --json"
  run_on 1 client 0 "${directory[$1]}$3 --json $4"
  finish server
  expect_delivered client 2 50
  expect_delivered server 2 50
}

# peers_exchange CLIENT SERVER
peers_exchange() {
  local provider
  for provider in cma scm; do
    exchange "$1" "$2" "udaddy --provider $provider -C 50" '-s node2'
    exchange "$1" "$2" "rc_pingpong --provider $provider -c -n 50" node2
  done
}

test_old_tools_call_new() { peers_exchange old new; }
test_new_tools_call_old() { peers_exchange new old; }
