# shellcheck shell=bash disable=SC2034,SC2154
# The two releases that these scenarios mix: "old" is the last one, and "new" is this build.
source "$checkout/tests/support/namespaces.sh"

declare -A bin=([new]=$CMKIT_BIN)
bin[old]=$("$checkout/tests/compat/released") || fail "there is no build of the last release"

# mesh_of "RELEASE..." STATUS OPTION...: host I runs the Ith release. The report is `leader`'s stdout.
mesh_of() {
  local releases i
  read -ra releases <<<"$1"
  local count=${#releases[@]}
  local options=(mesh -P ip --json --hosts "198.18.0.[1-$count]" "${@:3}")
  for ((i = 2; i <= count; i++)); do start "member$i" in_host $i "${bin[${releases[i - 1]}]}/fabcheck" "${options[@]}"; done
  run leader "$2" in_host 1 "${bin[${releases[0]}]}/fabcheck" "${options[@]}"
  for ((i = 2; i <= count; i++)); do finish "member$i" "$2"; done
}

# expect_older_hosts_named HOST...: `leader` says once, as a warning, that these hosts lack some checks.
expect_older_hosts_named() {
  expect_json leader '[.findings[] | select(.cause == "untested")] | length == 1 and (.[0].message | test("older release"))'
  expect_equal "$(json leader '.findings[] | select(.cause == "untested") | [.severity] + .hosts | join(" ")')" "warning $*"
}
