# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# fabcheck multicast on the ip provider, on the hosts of namespaces.sh.
source "$checkout/tests/support/mesh.sh"

# multicast COUNT STATUS OPTION...: on that many hosts, each after $prefix. The report is `leader`'s stdout.
multicast() {
  local i command=("${prefix[@]}" fabcheck multicast -P ip --json --hosts "${hosts:-198.18.0.[1-$1]}" "${@:3}")
  for ((i = 2; i <= $1; i++)); do start "member$i" in_host $i "${command[@]}"; done
  run leader "$2" in_host 1 "${command[@]}"
  for ((i = 2; i <= $1; i++)); do finish "member$i" "$2"; done
}
prefix=()

# switch_prunes [BRIDGE_OPTION...]: it snoops, and queries every 2 s from 198.18.0.254. A leave takes 0.4 s.
switch_prunes() {
  ip address replace 198.18.0.254/24 dev sw
  ip link set sw type bridge mcast_query_use_ifaddr 1 mcast_igmp_version 3 mcast_query_interval 200 \
    mcast_startup_query_interval 200 mcast_query_response_interval 100 mcast_last_member_interval 20 \
    mcast_hash_max 8192 "$@"
  ip link set sw type bridge mcast_snooping 1 mcast_querier 1
  sleep 1.1 # It floods until its querier has had one response interval.
}

# expect_check NAME PATTERN: leader's line of that name is "RESULT: FIGURE".
expect_check() {
  grep -Eq -- "$2" <<<"$(json leader ".checklist[] | select(.name == \"$1\") | \"\(.result): \(.figure)\"")" ||
    fail "the check $1 does not match /$2/"
}
