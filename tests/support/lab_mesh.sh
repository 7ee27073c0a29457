# shellcheck shell=bash
# fabcheck mesh, or the command in $check, on the three guests of a lab.

HOSTS='node1 control=node1-mgmt
node2 control=node2-mgmt
node3 control=node3-mgmt'

# start_mesh OPTION...: $prefix goes before host 2's command. The report is `leader`'s stdout.
start_mesh() {
  local command="fabcheck ${check:-mesh} --json --hosts-text '$HOSTS' $*"
  start_on 2 member2 "${prefix:-} $command"
  start_on 3 member3 "$command"
  start_on 1 leader "$command"
}
finish_mesh() {
  finish leader "$1"
  finish member2 "$1"
  finish member3 "$1"
}
mesh() {
  start_mesh "${@:2}"
  finish_mesh "$1"
}

# under FAULTS [OPTIONS] -- FINDING...: an error among the findings means status 1.
under() {
  local -a faults
  local options=() status=0
  read -ra faults <<<"$1"
  shift
  while [[ $1 != -- ]]; do options+=("$1") && shift; done
  shift
  [[ $* != *error* ]] || status=1
  inject "${faults[@]}"
  mesh $status "${options[@]}"
  expect_findings leader "$@"
}
