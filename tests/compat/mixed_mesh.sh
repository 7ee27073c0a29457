# shellcheck shell=bash disable=SC2154
# The last release's fabcheck and this one in one mesh of four namespaces, with either leading.
source "$checkout/tests/compat/releases.sh"

# expect_same_verdict STATUS [FINDING...]: from a mesh of old hosts, and from each mix. A fault is always at host 2,
# which is old in some mixes and new in others.
expect_same_verdict() {
  local mix releases i older
  for mix in 'old old old old' 'old new old new' 'old old new new' 'new old new old' 'new new old old'; do
    echo "hosts 1 to 4 are: $mix"
    mesh_of "$mix" "$1"
    if [[ $mix == old* ]]; then
      expect_findings leader "${@:2}"
    else
      read -ra releases <<<"$mix"
      older=()
      for i in "${!releases[@]}"; do
        if [[ ${releases[i]} == old ]]; then older+=("198.18.0.$((i + 1))"); fi
      done
      expect_older_hosts_named "${older[@]}"
      expect_findings leader "${@:2}" "warning untested ${older[*]}"
    fi
    expect_json leader '[.flows[] | select(.kind == "ud") | [.from, .to]] | unique | length == 12'
  done
}

test_healthy() {
  make_hosts 4
  expect_same_verdict 0
}

test_blocked_host() {
  make_hosts 4
  switch_does {iifname,oifname}' p2 meta l4proto udp drop'
  expect_same_verdict 1 'error peer_unreachable 198.18.0.2'
}

test_blocked_multicast() {
  make_hosts 4
  switch_does 'oifname p2 ip daddr 224.0.0.0/4 drop'
  expect_same_verdict 1 'error multicast_blocked 198.18.0.2'
}

test_loss() {
  make_hosts 4
  switch_does 'iifname p2 meta l4proto udp numgen random mod 10 0 drop'
  expect_same_verdict 1 'error loss 198.18.0.2'
}

test_small_mtu() {
  make_hosts 4
  switch_does 'oifname p2 udp length > 1280 drop'
  expect_same_verdict 1 'error path_mtu 198.18.0.2'
}
