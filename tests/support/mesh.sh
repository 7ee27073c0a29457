# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck mesh on the ip provider, on the hosts of namespaces.sh.
source "$checkout/tests/support/namespaces.sh"

# mesh COUNT STATUS OPTION...: on that many hosts. The report is `leader`'s stdout.
mesh() {
  local i options=(-P ip --json --hosts "198.18.0.[1-$1]" "${@:3}")
  for ((i = 2; i <= $1; i++)); do start "member$i" in_host $i fabcheck mesh "${options[@]}"; done
  run leader "$2" in_host 1 fabcheck mesh "${options[@]}"
  for ((i = 2; i <= $1; i++)); do finish "member$i" "$2"; done
}

# By the `counter` of the rules that `switch_does` was given.
packets_counted() { nft -j list ruleset bridge | jq '[.. | .counter?.packets // empty] | add'; }
