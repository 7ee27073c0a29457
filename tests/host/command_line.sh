# shellcheck shell=bash disable=SC2154
# What scripts rely on in every tool: flags, statuses, --json, and a report that cannot be written.

sender=(mckey -P ip -m 239.1.1.1 -b 127.0.0.1 -s --settle 0)

# misuse PATTERN TOOL ARGUMENT...: one line on stderr, status 1, and with --json a document too.
misuse() {
  run tool 1 "${@:2}"
  expect_equal "$(<tool.out)" ''
  expect_equal "$(wc -l <tool.err)" 1
  expect_err tool "^$2: .*$1"
  run tool 1 "$2" --json "${@:3}"
  expect_error tool bad_argument "$1"
}

test_last_repeated_flag_wins_and_counts_are_decimal() {
  run sender 0 "${sender[@]}" -C 5 -C 010 -S64 -S 0200 -s --json
  expect_json sender '.flows[0] | .sent == 10 and .size == 200'
  expect_err sender '^mckey: warning: -C is given more than once. The last, "010", counts, and "5" is ignored.$'
  expect_causes sender 'bad_argument bad_argument'
}

# ignores OPTIONS STATUS TOOL ARGUMENT...: it warns of just these options, on stderr and in the document.
ignores() {
  run tool "$2" "${@:3}" --json
  expect_equal "$(json tool '[.findings[].evidence.option // empty] | join(" ")')" "$1"
  local option
  for option in $1; do expect_err tool "^$3: warning: $option is ignored: "; done
}

test_no_option_is_ignored_without_a_word() {
  local receiver=(mckey -P ip -m 239.1.1.1 -b 127.0.0.1 --wait 0.01)
  ignores '' 0 "${sender[@]}" --rate 1000 --tos 32 --hop-limit 2
  ignores --receivers 0 "${sender[@]}" -C 0 --receivers 5
  ignores '--inline -C --senders --wait' 0 "${sender[@]}" --inline 64 -C 5 --duration 0.01 --senders 2 --wait 1
  ignores '--rate --settle --hop-limit' 146 "${receiver[@]}" --rate 10 --settle 1 --hop-limit 2
  ignores '-S --rate --b-bind' 146 "${receiver[@]}" --feed raw -S 10 --rate 1Mbit --b-bind 127.0.0.1
  ignores '--max-gap --source' 0 "${sender[@]}" --max-gap 1 --source 127.0.0.2
  ignores '--duration --ping-pong' 146 udaddy --provider ip --wait 0.01 --duration 1 --ping-pong
  ignores --events 1 rc_pingpong --provider ip -e --poll busy
}

test_doubtful_values_are_questioned_by_every_tool() {
  run tool 0 "${sender[@]}" -m 239.1.1.2
  expect_err tool '^mckey: warning: -m is given more than once.*"239.1.1.1" is ignored'
  run tool 0 fabcheck mesh --list-hosts --hosts a,b --hosts c,d --partition 8001
  expect_err tool '^fabcheck: warning: --hosts is given more than once'
  expect_err tool '^fabcheck: warning: --partition: 8001 is read as decimal, which is 0x1f41. Was 0x8001 meant\?$'
  misuse 'Was 0xffff meant' udaddy --partition ffff
}

test_stock_abbreviations() {
  misuse '-n/--iters: "x"' rc_pingpong --iter x
  misuse '-s/--size: "x"' rc_pingpong --si=x
  misuse '-g/--gid-idx: "x"' rc_pingpong --gid x
  misuse 'could be' rc_pingpong --ib 1
}

test_wrong_usage() {
  misuse '"abc" is not a whole number' mckey -m 239.1.1.1 -S abc
  misuse '"-1" is not a whole number' udaddy -C -1
  misuse '-m' mckey
  misuse '-m' mckey -m
  misuse '-z' udaddy -z
  misuse 'requires binding to source address' mckey -M ff12::1
  misuse 'add -s' mckey -m 239.1.1.1 -o
  misuse 'cma.*scm.*ip' mckey -m 239.1.1.1 -P verbs
  misuse 'use --provider ip' udaddy -P ip
  misuse '--port' udaddy -p 7174
  misuse '--partition 0x8001' rc_pingpong -Y 0x8001
  misuse 'not 256, 512' rc_pingpong -m 1500
  misuse 'needs -o or -O' rc_pingpong -P
  misuse '"100MB/s" is not a number of messages' mckey -m 239.1.1.1 -s --rate 100MB/s
  misuse 'only listens' mckey -m 239.1.1.1 -s --feed raw
  misuse '1 to 8 bytes' mckey -m 239.1.1.1 --feed 0:9
  misuse 'takes the place of -m' mckey -m 239.1.1.1 --group-list groups
  misuse 'needs --rate' mckey -m 239.1.1.1 -s --burst 4
}

test_help_and_version() {
  local tool
  for tool in mckey udaddy rc_pingpong fabcheck; do
    run tool 0 $tool --version
    expect_out tool "^$tool \\(cmkit\\) [0-9]+\\.[0-9]+"
    run tool 0 $tool --help
    expect_out tool "^Usage: $tool"
  done
  run tool 1 mckey -h # as stock does
  expect_out tool '^Usage: mckey'
}

test_signal_gives_a_document_and_then_kills() {
  start receiver mckey -P ip -m 239.1.1.1 -b 127.0.0.1 --json
  start server udaddy --provider ip --json
  start sender "${sender[@]}" --duration 600 --rate 100 --threads 2 --port 7000 --interval 0.1 --json
  await receiver joined
  await server listening
  await sender 'sent [1-9]'
  signal receiver INT
  signal server TERM
  signal sender INT
  finish receiver 130
  finish server 143
  finish sender 130
  local name
  for name in receiver server sender; do expect_error $name interrupted; done
}

test_progress_line_is_only_for_a_terminal() {
  run terminal 0 script -qec "${sender[*]} --duration 1.2 --rate 100" /dev/null
  expect_out terminal $'\r.*s: sent [0-9]+'
  run piped 0 "${sender[@]}" --duration 1.2 --rate 100
  expect_equal "$(<piped.err)" ''
  refute_out piped $'\r'
}

into_full_disk() { "$@" >/dev/full; }
into_closed_pipe() {
  local pipe
  exec {pipe}> >(:)
  wait $! || true # bash has no status for one that it has reaped already.
  "$@" >&"$pipe"
}

test_lost_report_is_a_failure() {
  local sink json
  for sink in into_full_disk into_closed_pipe; do
    for json in '' --json; do
      start server udaddy --provider ip
      run tool 1 $sink udaddy --provider ip -s 127.0.0.1 --wait 60 $json
      expect_err tool '^udaddy: could not write the report'
      finish server
      run tool 1 $sink "${sender[@]}" $json
      expect_err tool '^mckey: could not write the report'
      run tool 3 $sink fabcheck doctor -P ip -b 127.0.0.1 $json
      expect_err tool '^fabcheck: could not write the report'
    done
    run tool 1 $sink rc_pingpong --version
    expect_err tool '^rc_pingpong: could not write the report'
  done
}
