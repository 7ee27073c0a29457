# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# What needs no guests: the ip provider, instruction counts, and the mesh at scale.
source "$checkout/tests/bench/figures.sh"
source "$checkout/tests/support/mesh.sh"
source "$checkout/tests/support/leaf_spine.sh"

programs=$CMKIT_BIN/../tests/bench
patience=300

# Each sends for 3 s; the figure is what the receiver got, over that time.
has_joined() { grep -q 239.1.1.1 <<<"$(in_host 2 ip maddress show dev eth0)"; }
sockperf_rate() {
  start receiver in_host 2 sockperf sr -i 239.1.1.1 -p 11111
  eventually has_joined
  run sender 0 in_host 1 sockperf tp -i 239.1.1.1 -p 11111 -m 64 -t 3 --dontwarmup
  signal receiver INT
  finish receiver any
  figure=$(awk -v seconds="$(awk '/Total of .* messages sent in/ { print $(NF - 1) }' sender.out)" \
    '/messages received and handled/ { print $3 / seconds }' receiver.out)
}
iperf_rate() {
  start receiver in_host 2 iperf -s -u -B 239.1.1.1%eth0 -l 64 -e
  eventually has_joined
  run sender 0 in_host 1 iperf -c 239.1.1.1 -u -l 64 -b 20000000pps -t 3 -T 1
  sleep 0.5
  signal receiver TERM
  finish receiver any
  figure=$(grep -Eom 1 '[0-9]+/ *[0-9]+ +\(' receiver.out | awk -F '[/ (]+' '{ print ($2 - $1) / 3 }')
}
our_rate() {
  local mckey=(mckey -P ip -m 239.1.1.1 -S 64 --max-loss 100 --json)
  start receiver in_host 2 "${mckey[@]}" -b 198.18.0.2
  await receiver joined
  run sender 0 in_host 1 "${mckey[@]}" -b 198.18.0.1 -s --settle 0 --duration 3
  finish receiver
  figure=$(json receiver '.flows[0].received / 3')
}
our_unsegmented_rate() { unsegmented our_rate; }
unsegmented() {
  ip link set sw gso_max_segs 1
  in_host 1 ip link set eth0 gso_max_segs 1
  "$@"
  in_host 1 ip link set eth0 gso_max_segs 65535
  ip link set sw gso_max_segs 65535
}

bench_ip() {
  make_hosts 2
  in_host 1 ip route add 224.0.0.0/4 dev eth0
  in_host 2 ip route add 224.0.0.0/4 dev eth0
  measure sockperf_rate iperf_rate our_rate our_unsegmented_rate
  paste {sockperf,iperf}_rate.figures | awk '{ print ($1 > $2 ? $1 : $2) }' >faster.figures
  show 'sockperf, messages/s' sockperf_rate
  show 'iperf 2, messages/s' iperf_rate
  show 'mckey -P ip, messages/s' our_rate faster
  show 'the same, cut into frames before the link' our_unsegmented_rate faster
}

# As our_rate, with --feed as the receiver, which follows mckey's own sequence numbers. It notes the share that it got.
feed_rate() {
  start receiver in_host 2 mckey -P ip -m 239.1.1.1 -b 198.18.0.2 --feed 9:7:le --wait 60 --duration 4 --max-gap 5 --max-loss 100 --json
  await receiver joined
  run sender 0 in_host 1 mckey -P ip -m 239.1.1.1 -S 64 -b 198.18.0.1 -s --settle 0 --duration 3 --json
  finish receiver
  figure=$(json receiver '.flows[0].received / 3')
  json sender '.flows[0].sent / 3' >>"${1:-offered}.figures"
}
unsegmented_feed_rate() { unsegmented feed_rate unsegmented_offered; }

bench_feed() {
  make_hosts 2
  in_host 1 ip route add 224.0.0.0/4 dev eth0
  in_host 2 ip route add 224.0.0.0/4 dev eth0
  measure sockperf_rate feed_rate unsegmented_feed_rate
  show 'sockperf, messages/s' sockperf_rate
  show '--feed, and its ratio to sockperf' feed_rate sockperf_rate
  show '--feed, and its ratio to what was sent' feed_rate offered
  show 'cut into frames, to sockperf' unsegmented_feed_rate sockperf_rate
  show 'cut into frames, to what was sent' unsegmented_feed_rate unsegmented_offered
}

# receiver_memory OPTION...: in MiB, with a sender.
receiver_memory() {
  local mckey=(mckey -P ip -m 239.1.1.1 --groups 10000 --json)
  start receiver in_host 2 /usr/bin/time -f %M -o peak "${mckey[@]}" -b 198.18.0.2 "$@"
  await receiver 'receiving data'
  run sender 0 in_host 1 "${mckey[@]}" -b 198.18.0.1 -s --settle 0 --rate 20000
  finish receiver
  expect_delivered receiver 10000 10
  figure=$(($(<peak) / 1024))
}
feed_memory() { receiver_memory --feed 9:7:le --duration 10 --max-gap 10 --wait 60; }

bench_groups() {
  make_hosts 2
  measure receiver_memory feed_memory
  show 'receiver of 10,000 groups, peak resident MiB' receiver_memory
  show 'the same with --feed' feed_memory
}

# count_instructions PROGRAM SIZE MESSAGES THREAD: prints all that the pump executes outside the double, and the part of it
# that is in the allocator. $counted may name another function than the pump.
count_instructions() {
  local call options=(--tool=callgrind --separate-threads=yes --toggle-collect="${counted:-cm::Pump::run()}")
  for call in post_send post_recv poll_cq req_notify_cq; do
    options+=("--toggle-collect=verbs_double::(anonymous namespace)::$call(*")
  done
  local counts=$1.$2.$3
  [[ -e $counts-01 ]] || run callgrind 0 valgrind "${options[@]}" --callgrind-out-file="$counts" "$programs/bench_${1%%-*}" "$3" "$2" "${@:5}"
  callgrind_annotate --threshold=100 "$counts-0$4" | tr -d , |
    awk '/PROGRAM TOTALS/ { all = $1 } /malloc|[^:]:operator new/ { allocating += $1 } END { print all, allocating + 0 }'
}

# The difference between two runs leaves out what is done once.
bench_instructions() {
  local work thread roles=('' send receive)
  for work in datapath:64 datapath:4096 flood:4096; do
    for thread in 1 2; do
      count_instructions "${work%:*}" "${work#*:}" 8000 $thread >few
      count_instructions "${work%:*}" "${work#*:}" 24000 $thread >many
      paste few many | awk -v title="${work/:/, } bytes, instructions to ${roles[thread]}" '{
        printf "%-46s %.1f, of which %g in the allocator\n", title, ($3 - $1) / 16000, ($4 - $2) / 16000 }'
    done
  done
}

# In Mbit/s of payload, from host 1 to host 2.
shaped_iperf() {
  start receiver in_host 2 iperf -s -u -f m
  await receiver listening
  run sender 0 in_host 1 iperf -c 198.18.0.2 -u -l 1472 -b 200M -t 2
  await receiver 'Mbits/sec'
  signal receiver TERM
  finish receiver any
  figure=$(grep -Eom 1 '[0-9.]+ Mbits/sec' receiver.out | cut -d ' ' -f 1)
}

shaped_load() {
  mesh 2 0 --only ud --load
  figure=$(json leader '.endpoints[0].send_gbps * 1000')
}

half_rate_among_64() {
  mesh 64 1 --load
  expect_errors leader 'low_bandwidth 198.18.0.41'
  figure=$(json leader .seconds)
}

bench_shaped() {
  make_hosts 64
  shape_all 2 100mbit
  measure shaped_iperf shaped_load
  show 'iperf 2 through 100 Mbit/s (97.2 of payload)' shaped_iperf
  show '--load' shaped_load shaped_iperf
  shape_all 64 20mbit
  shape 41 10mbit 10mbit
  measure half_rate_among_64
  show '64 namespaces, one at half rate, seconds' half_rate_among_64
}

timed_routed_mesh() { routed_mesh "$@" && figure=$(json leader .seconds); }
untraced() { timed_routed_mesh 0 --no-trace; }
traced() { timed_routed_mesh 0; }

# with_bad_cable MATCH OPTION...
with_bad_cable() {
  cable_does 2 3 both "meta l4proto udp $1"
  timed_routed_mesh 1 "${@:2}"
  inside leaf2 nft flush ruleset
  inside spine3 nft flush ruleset
}
names_the_cable() { with_bad_cable "$@" && expect_links 'leaf2>spine3' 'spine3>leaf2'; }
dead_cable() { names_the_cable ''; }
one_percent() { names_the_cable 'numgen random mod 100 0'; }
a_tenth_in_a_soak() { names_the_cable 'numgen random mod 1000 0' --duration 20; }

two_cables() {
  cable_does 4 1 both 'meta l4proto udp numgen random mod 100 0'
  with_bad_cable ''
  expect_links 'leaf2>spine3' 'spine3>leaf2' 'leaf4>spine1' 'spine1>leaf4'
  inside leaf4 nft flush ruleset
  inside spine1 nft flush ruleset
}

bench_cables() {
  local row rows=(untraced traced dead_cable one_percent two_cables a_tenth_in_a_soak)
  make_leaf_spine 4 4 4
  measure "${rows[@]}"
  for row in "${rows[@]}"; do show "4 by 4, ${row//_/ }, seconds" "$row"; done
}

bench_inference() {
  patience=1800 run inference 0 /usr/bin/time -f 'peak resident KiB: %M' "$programs/bench_links" "${CMKIT_SEEDS:-500}"
  cat inference.out inference.err
}

cut_off_mesh() {
  local i began=$EPOCHREALTIME mesh=(fabcheck mesh -P ip --hosts '198.18.0.[1-128]' --only 'ud,multicast' --json)
  for ((i = 2; i <= 128; i++)); do start "member$i" in_host $i "${mesh[@]}"; done
  run leader 1 in_host 1 "${mesh[@]}"
  figure=$(awk "BEGIN { print $EPOCHREALTIME - $began }")
  for ((i = 2; i <= 128; i++)); do finish "member$i" 1; done
  expect_findings leader 'error multicast_blocked 198.18.0.77'
}

diagnosis() {
  run diagnosis 0 /usr/bin/time -f '%e %M' "$programs/bench_diagnosis"
  expect_equal "$(cut -d : -f 1 diagnosis.out | tail -n +2 | xargs)" 'rdma_blocked path_mtu loss reordering'
  read -r figure kibibytes <diagnosis.err
  echo $((kibibytes / 1024)) >>diagnosis_memory.figures
}

bench_scale() {
  make_hosts 128
  switch_does 'oifname p77 ip daddr 224.0.0.0/4 drop'
  measure cut_off_mesh diagnosis
  show 'mesh of 128 namespaces, one cut off, seconds' cut_off_mesh
  show 'diagnosis and reports, 4,096 endpoints, seconds' diagnosis
  show 'the same, peak resident MiB' diagnosis_memory
}

# The time and the memory are the leader's and all the stand-in members' together.
bench_partitions() {
  local size
  for size in '128 100' '256 100' '512 100' '1024 100' '1024 25'; do
    # shellcheck disable=SC2086
    run simulated 0 /usr/bin/time -f '%U s of CPU, %M KiB' "$programs/bench_partitions" $size
    echo "${size/ / ports, } partitions: $(<simulated.out), $(<simulated.err)"
  done
}

bench_ports() {
  local provider
  for provider in cma scm; do
    run opening 0 "$programs/bench_ports" $provider
    echo "ten ports under $provider: $(<opening.out)"
  done
}
