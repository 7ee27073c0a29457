# shellcheck shell=bash source-path=SCRIPTDIR
# Helpers for scenario tests: bash functions named test_NAME or long_NAME that drive whole programs.
#
# A scenario starts commands under names of its choice, and asserts on them by name. It runs under
# `set -euo pipefail` in an empty directory, where NAME.out and NAME.err hold each command's output.
# Patterns are extended regular expressions. When a scenario fails, all output is printed.

source "$(dirname "${BASH_SOURCE[0]}")/verdicts.sh"

# Seconds that `await` and `finish` wait. A scenario may assign another value.
patience=60

declare -A command_line command_pid command_status
declare -A command_signaller # a function NAME SIGNAL, for a command that runs elsewhere
command_names=()
exit_actions=()

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# nap SECONDS: sleeps without starting a program, on a pipe that nobody writes to. Polling would cost much otherwise.
# Commands inherit the descriptor, so it is above the limits that tests give them.
nap() { read -r -t "$1" -u 200 || true; }
exec 200<> <(:)

# at_exit CMD...: runs when the scenario ends, after its commands are killed; the last one first.
at_exit() { exit_actions=("${*@Q}" "${exit_actions[@]}"); }

# start NAME CMD...: runs a program or function in the background, in a process group of its own.
start() {
  local name=$1
  shift
  [[ ! -v command_pid[$name] ]] || fail "'$name' is started twice without a finish"
  [[ -v command_line[$name] ]] || command_names+=("$name")
  unset "command_status[$name]" "command_signaller[$name]"
  command_line[$name]=$*
  : >"$scratch/$name.out" 2>"$scratch/$name.err"
  set -m # also leaves SIGINT alone, which a background command would otherwise ignore
  "$@" </dev/null >>"$scratch/$name.out" 2>>"$scratch/$name.err" &
  set +m
  command_pid[$name]=$!
}

is_running() { [[ -v command_pid[$1] ]] && kill -0 "${command_pid[$1]}" 2>/dev/null; }

# await NAME PATTERN: waits for a line on the command's stdout or stderr.
await() {
  local deadline=$((SECONDS + patience)) running
  while true; do
    is_running "$1" && running=true || running=false
    if grep -Eq -- "$2" "$scratch/$1".{out,err}; then return; fi
    $running || fail "$1 ended without printing /$2/"
    ((SECONDS <= deadline)) || fail "$1 did not print /$2/ in $patience s"
    nap 0.05
  done
}

# eventually CMD...: repeats a command until it succeeds.
eventually() {
  local deadline=$((SECONDS + patience))
  until "$@"; do
    ((SECONDS <= deadline)) || fail "still false after $patience s: $*"
    nap 0.05
  done
}

# signal NAME SIGNAL: signals the command's process group, as a terminal does.
signal() {
  is_running "$1" || fail "$1 ended before it could be sent SIG$2"
  "${command_signaller[$1]:-signal_locally}" "$1" "$2"
}
signal_locally() { kill "-$2" -- "-${command_pid[$1]}"; }

reap() {
  local status=0
  wait "${command_pid[$1]}" 2>/dev/null || status=$?
  command_status[$1]=$status
  unset "command_pid[$1]"
}

# finish NAME [STATUS]: waits for the command to end with STATUS: a number (default 0), nonzero or any.
# Death by a signal is 128 plus its number.
finish() {
  local name=$1 wanted=${2:-0} deadline=$((SECONDS + patience))
  [[ -v command_pid[$name] ]] || fail "there is no command '$name' to finish"
  while is_running "$name"; do
    ((SECONDS <= deadline)) || fail "$name did not end in $patience s"
    nap 0.02
  done
  reap "$name"
  case $wanted in
    any) ;;
    nonzero) ((command_status[$name] != 0)) ;;
    *) [[ ${command_status[$name]} == "$wanted" ]] ;;
  esac || fail "$name ended with status ${command_status[$name]}, not $wanted"
}

# run NAME STATUS CMD...: start and finish.
run() {
  start "$1" "${@:3}"
  finish "$1" "$2"
}

# expect_out NAME PATTERN, and so on: some line matches; for refute_, none does.
expect_out() { grep -Eq -- "$2" "$scratch/$1.out" || fail "no line of $1's stdout matches /$2/"; }
expect_err() { grep -Eq -- "$2" "$scratch/$1.err" || fail "no line of $1's stderr matches /$2/"; }
refute_out() { lacks "$1.out" "$2" || fail "$1's stdout must not match /$2/"; }
refute_err() { lacks "$1.err" "$2" || fail "$1's stderr must not match /$2/"; }
lacks() { [[ $(grep -Ec -- "$2" "$scratch/$1") == 0 ]]; } # false for a missing file or a bad pattern too

# expect_json NAME FILTER: stdout is one JSON document, for which the jq filter gives true and nothing else.
expect_json() {
  jq -es "length == 1 and ([.[0] | ($2)] | length > 0 and all(. == true))" "$scratch/$1.out" >/dev/null ||
    fail "$1's stdout is not one JSON document with: $2"
}

# json NAME FILTER: prints a value from the command's stdout.
json() { jq -r "$2" "$scratch/$1.out"; }

# expect_equal ACTUAL WANTED
expect_equal() { [[ $1 == "$2" ]] || fail "got '$1', not '$2'"; }

print_outputs() {
  local name stream
  for name in "${command_names[@]}"; do
    echo "--- $name (status ${command_status[$name]}): ${command_line[$name]}"
    for stream in out err; do
      awk -v stream="$stream" '{print "  " stream "| " $0}' "$scratch/$name.$stream"
    done
  done
}

end_scenario() {
  local status=$? name action
  trap - ERR
  set +e
  for name in "${!command_pid[@]}"; do
    if is_running "$name"; then signal_locally "$name" KILL; fi
    reap "$name"
  done 2>/dev/null
  ((status == 0)) || print_outputs >&2
  for action in "${exit_actions[@]}"; do
    (eval "$action") || { echo "FAILED: clean-up: $action" >&2 && status=1; }
  done
  rm -rf "$scratch"
  exit "$status"
}

run_scenario() {
  scratch=$(mktemp -d)
  trap end_scenario EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
  trap 'echo "FAILED: ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR
  set -Eeuo pipefail
  cd "$scratch"
  if declare -F before_scenario >/dev/null; then before_scenario; fi
  "$1"
  exit 0
}

# run_scenarios FILE [FUNCTION]: runs one scenario, or else every test_ function, each in a new process.
run_scenarios() {
  [[ ($# == 1 || $# == 2) && -f $1 ]] || fail "usage: $0 FILE [FUNCTION]"
  local function functions failed=0
  checkout=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
  CMKIT_BIN=$(readlink -m "${CMKIT_BIN:-$checkout/build/bin}")
  export CMKIT_BIN PATH=$CMKIT_BIN:$PATH:/usr/sbin
  # shellcheck source=/dev/null
  source "$(readlink -f "$1")" || fail "cannot load $1"
  if (($# == 2)); then
    declare -F "$2" >/dev/null || fail "$1 has no function $2"
    run_scenario "$2"
  fi
  functions=$(compgen -A function test_) || fail "$1 has no test_ function"
  for function in $functions; do
    if "$0" "$1" "$function"; then echo "ok     $function"; else echo "FAILED $function" && failed=1; fi
  done
  return "$failed"
}
