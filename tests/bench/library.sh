# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# The public library beside the tools and perftest: on the verbs double, and on soft-RoCE.
if [[ ${FABRIC:-} ]]; then source "$checkout/tests/bench/lab.sh"; else source "$checkout/tests/bench/host.sh"; fi

# per_message PROGRAM THREAD: prints the instructions for a 64-byte message, and those of them in the allocator.
per_message() {
  paste <(count_instructions "$1" 64 8000 "$2") <(count_instructions "$1" 64 24000 "$2") |
    awk '{ print ($3 - $1) / 16000, ($4 - $2) / 16000 }'
}

count_library() {
  counted='*::measured(*' VERBS_DOUBLE=roce LD_PRELOAD=$programs/../double/libverbs_double.so count_instructions "$@"
}

bench_library_instructions() {
  local thread roles=('' send receive) messages work
  for messages in 8000 24000; do
    count_instructions datapath 64 $messages 1
    for work in eager batches singly; do count_library library-$work 64 $messages 1 $work; done
  done >/dev/null
  for work in eager batches singly; do
    for thread in 1 2; do
      paste <(per_message library-$work $thread) <(per_message datapath $thread) |
        awk -v title="library, $work, instructions to ${roles[thread]}" '{
          printf "%-46s %.1f, of which %g in the allocator; ratio to mckey %.2f\n", title, $1, $2, $1 / $3 }'
    done
  done
}

library_rate() {
  start_on 2 receiver bench_library subscribe 198.18.0.2
  await receiver joined
  run_on 1 sender 0 bench_library publish 198.18.0.1
  finish receiver
  figure=$(tail -n 1 receiver.out)
}

# As the library's publisher, it makes a send-only join.
send_only_rate() {
  start_receiver 2 receiver -S 64 --max-loss 100
  run_sender 1 sender 0 -S 64 --duration 3 -o
  finish receiver
  figure=$(json receiver '.flows[0].messages_per_second')
}

library_round_trip() {
  start_server 2 bench_library echo "$1"
  run_on 1 client 0 bench_library ping "$1" node2
  finish server
  figure=$(<client.out)
}
waiting_round_trip() { library_round_trip wait; }
polling_round_trip() { library_round_trip poll; }

give_guests_the_program() {
  cp -f "$CMKIT_BIN/../tests/bench/bench_library" "$CMKIT_BIN"
  at_exit rm -f "$CMKIT_BIN/bench_library"
}

bench_library_rates() {
  give_guests_the_program
  measure send_only_rate library_rate
  show 'mckey -o, messages/s' send_only_rate
  show 'library, messages/s' library_rate send_only_rate
}

bench_library_round_trips() {
  give_guests_the_program
  rounds=$many_rounds measure perftest_ud waiting_round_trip polling_round_trip
  show 'ib_send_lat -c UD, median round trip in us' perftest_ud
  show 'library, async_send and async_borrow' waiting_round_trip perftest_ud
  show 'library, try_reserve and try_borrow' polling_round_trip perftest_ud
}
