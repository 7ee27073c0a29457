# shellcheck shell=bash
# Assertions on the --json document of a tool.

# expect_error NAME CAUSE [PATTERN]: the first finding is this error, and it has a next step.
# The pattern is for its message and fix together.
expect_error() {
  expect_json "$1" ".result != \"pass\" and (.findings[0] | .severity == \"error\" and .cause == \"$2\" and .fix != \"\")"
  grep -Eq -- "${3:-}" <<<"$(json "$1" '.findings[0] | .message + " " + .fix')" ||
    fail "$1's finding does not match /$3/"
}

# expect_causes NAME CAUSES: these findings, in this order, and no other.
expect_causes() { expect_equal "$(json "$1" '[.findings[].cause] | join(" ")')" "$2"; }

# expect_delivered NAME FLOWS COUNT: a pass, with that many flows, each of which delivered COUNT sound messages.
expect_delivered() {
  expect_json "$1" ".result == \"pass\" and (.flows | length) == $2 and
    all(.flows[]; .received == $3 and .lost == 0 and (.corrupt // 0) == 0)"
}

# expect_lines NAME PATTERN...: stdout has lines that match the whole of each pattern, in this order.
expect_lines() {
  local name=$1 line
  shift
  # shellcheck disable=SC2154  # scenario.sh sets scratch
  while IFS= read -r line; do
    if (($# > 0)) && [[ $line =~ ^($1)$ ]]; then shift; fi
  done <"$scratch/$name.out"
  (($# == 0)) || fail "$name's stdout lacks /$1/ in its place"
}

# expect_findings NAME [FINDING...]: a mesh's findings, in any order, and no other. Each is written as
# "SEVERITY CAUSE SUSPECT...".
expect_findings() {
  expect_equal "$(json "$1" '.findings[] | [.severity, .cause] + .hosts | join(" ")' | sort)" "$(printf '%s\n' "${@:2}" | sort)"
}

# expect_errors NAME [ERROR...]: the same for the errors alone, each written as "CAUSE SUSPECT...".
expect_errors() {
  expect_equal "$(json "$1" '.findings[] | select(.severity == "error") | [.cause] + .hosts | join(" ")' | sort)" \
    "$(printf '%s\n' "${@:2}" | sort)"
}
