# shellcheck shell=bash disable=SC2154
# Every tool at the edge of what its process is given: a stdout that nobody reads, and many groups.

loopback=(mckey -P ip -m 239.1.1.1 -b 127.0.0.1)

# Runs a command whose stdout and stderr are a pipe that is full, and stays so.
into_full_pipe() {
  local pipe
  mkfifo "pipe$BASHPID"
  exec {pipe}<>"pipe$BASHPID"
  dd if=/dev/zero of="pipe$BASHPID" oflag=nonblock bs=4096 2>/dev/null || true
  exec "$@" >&"$pipe" 2>&1
}

# In the mask, SIGINT is bit 1 and SIGTERM bit 14.
catches_signals() {
  local mask
  mask=$(sed -n 's/^SigCgt:.*\(....\)$/\1/p' "/proc/${command_pid[$1]}/status")
  [[ $(<"/proc/${command_pid[$1]}/comm") != bash ]] && (((0x$mask & 0x4002) == 0x4002))
}

test_signal_ends_a_tool_whose_output_is_blocked() {
  start mckey into_full_pipe "${loopback[@]}" --groups 100
  start udaddy into_full_pipe udaddy --provider ip --json
  start rc_pingpong into_full_pipe rc_pingpong
  start mesh into_full_pipe fabcheck mesh -P ip --hosts '127.0.0.[1-2]' --self 127.0.0.1
  local name
  for name in mckey udaddy rc_pingpong mesh; do eventually catches_signals $name; done
  signal mckey TERM
  signal udaddy INT
  signal rc_pingpong TERM
  signal mesh TERM
  finish mckey 143
  finish udaddy 130
  finish rc_pingpong 143
  finish mesh 143
}

test_many_silent_groups_make_a_short_report() {
  run text 146 "${loopback[@]}" --groups 300 --wait 0.01
  (($(wc -l <text.out) < 100)) || fail "it has $(wc -l <text.out) lines"
  expect_out text '^mckey: joined 284 more, up to ::ffff:239.1.2.44$'
  expect_out text 'no_traffic: Nothing arrived on 239.1.1.1 and 299 more groups'
}

test_many_groups_deliver_and_tell_a_wrong_size() {
  start receiver "${loopback[@]}" --groups 300 -S 1000 --json
  start smaller "${loopback[@]}" --groups 300 -S 64 --json
  await receiver 'receiving data'
  await smaller 'receiving data'
  run sender 0 "${loopback[@]}" --groups 300 -S 1000 -s --settle 0
  finish receiver
  expect_delivered receiver 300 10
  finish smaller 234
  expect_error smaller parameter_mismatch '1000 bytes, larger than the 64'
}
