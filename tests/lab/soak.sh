# shellcheck shell=bash disable=SC2016,SC2154
# A receiver and a sender that outlive link flaps and the deaths of their peers.

# Prints the private resident KiB and the open descriptors of a command's program.
footprint() {
  on 2 "pid=\$(pgrep -x -g $(guest_pid "$1") mckey); echo \$(awk '/^RssAnon/ {print \$2}' /proc/\$pid/status) \$(ls /proc/\$pid/fd | wc -l)"
}

# One flap, and peers on hosts 1 and 3 that are killed at random moments.
upheaval() {
  local peer
  start_sender 1 passing_sender --duration 600 --rate 100 --interval 0.2
  GROUP=239.1.1.2 start_receiver 3 passing_receiver --duration 600 --timeout 60 --interval 0.2
  await passing_sender 'sent [1-9]'
  await passing_receiver 'received [1-9]' # so the long-lived sender has survived the flaps so far
  inject link_flap
  for peer in $(shuf -e passing_sender passing_receiver); do
    sleep "$((RANDOM % 3)).$((RANDOM % 10))"
    signal "$peer" KILL
    finish "$peer" any
  done
}

# CMKIT_SOAK_SECONDS sets the length.
long_soak() {
  local end=$((SECONDS + ${CMKIT_SOAK_SECONDS:-1800})) rounds=0 name
  local -A first
  start_receiver 2 receiver --duration 1000000 --timeout 120
  GROUP=239.1.1.2 start_sender 2 sender --duration 1000000 --rate 100 --timeout 120
  upheaval
  for name in receiver sender; do first[$name]=$(footprint $name); done
  while ((rounds++ == 0 || SECONDS < end)); do upheaval; done

  local memory descriptors
  for name in receiver sender; do
    read -r memory descriptors <<<"$(footprint $name)"
    echo "$name: KiB and descriptors went from ${first[$name]} to $memory $descriptors in $rounds rounds"
    expect_equal "$descriptors" "${first[$name]#* }"
    # The receiver keeps each sender's counts for its report.
    local allowance=128
    [[ $name == sender ]] || allowance=$((allowance + 12 * rounds))
    ((memory <= ${first[$name]% *} + allowance)) || fail "$name grew"
    signal $name INT
    finish $name 130
  done
  expect_json receiver "[.flows[] | select(.received > 0)] | length == $rounds"
}
