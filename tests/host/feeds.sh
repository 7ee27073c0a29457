# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2016
# mckey --feed, group lists and many groups, on loopback. tests/unit/feed_test.cpp has the finer points of counting.
source "$checkout/tests/support/namespaces.sh"

mckey=(mckey -P ip -b 127.0.0.1 --port 5004)
send_feed() { "$checkout/tests/support/send_feed.py" "$@"; }

# listen NAME OPTION...: it waits for the first packet, and then for 2 s.
listen() {
  start "$1" "${mckey[@]}" --wait 60 --duration 2 --max-gap 5 --json "${@:2}"
  await "$1" 'receiving data'
}

udp_sent() { awk '/^Udp: [0-9]/ { print $5 }' /proc/net/snmp; }

test_a_feed_is_counted_exactly_and_nothing_is_sent() {
  listen rtp -m 239.1.1.1 --feed rtp
  listen field -m 239.1.1.1 --feed 4:4
  listen raw -m 239.1.1.1 --feed raw
  listen wrong -m 239.1.1.1 --feed 100:4
  send_feed 239.1.1.1 127.0.0.1 65500-65540 65544-65550 65550 65552 65551 junk=0 junk=3 ssrc 0-99
  finish rtp 251
  finish field 251
  finish raw
  finish wrong 234
  local name
  for name in rtp field; do
    expect_json $name '.flows[0] | .received == 150 and .lost == 3 and .duplicated == 1 and .reordered == 1 and
      (.feed | .packets == 153 and .bytes == 30203 and .malformed == 2 and .restarts == 1 and .ttl == 8)'
    expect_error $name loss 'on 239.1.1.1, 3 of 153'
  done
  expect_json raw '.flows[0] | .received == 153 and .lost == null and .group_port == 5004'
  expect_error wrong parameter_mismatch 'did not fit --feed 100:4'
  expect_equal "$(udp_sent)" 153
}

test_silence_and_gaps_fail_a_feed() {
  printf '%s\n' 239.1.1.1 239.1.1.2 >groups
  listen partly --group-list groups --feed raw
  listen paused -m 239.1.1.1 --feed raw --max-gap 0.3 --duration 1
  send_feed 239.1.1.1 127.0.0.1 0-9 sleep=0.6 junk=65000 10-19
  finish partly 146
  expect_error partly no_traffic 'Nothing arrived on 239.1.1.2 '
  finish paused 251
  expect_error paused outage 'was silent for'
  expect_json paused '.flows[0].feed.longest_gap_ms >= 600'
  expect_json partly '.flows[0].feed.largest_packet == 65000'
}

# The kernel's times count, and not those at which the packets were read.
test_a_feed_without_numbers_has_no_loss_to_bound() {
  run raw 146 "${mckey[@]}" -m 239.1.1.1 --feed raw --max-loss 1 --duration 0.1
  expect_err raw 'max-loss is ignored'
}

test_a_listener_that_stalls_sees_no_gap() {
  listen stalled -m 239.1.1.1 --feed rtp --max-gap 1
  start sender send_feed 239.1.1.1 127.0.0.1 0-99999 --rate 50
  await sender sending
  signal stalled STOP
  sleep 1.5
  signal stalled CONT
  finish stalled
  expect_json stalled '.flows[0] | .lost == 0 and .feed.largest_burst < 50 and (.bits_per_second / .messages_per_second | round) == 1600'
}

test_a_and_b_copies() {
  listen both -m 239.1.1.1 --b-feed 239.2.2.2:5006 --feed rtp
  start a send_feed 239.1.1.1 127.0.0.1 65500-65529 65540-65600 65602-65700 --rate 500
  run b 0 send_feed 239.2.2.2 127.0.0.2 65500-65535 65545-65700 --rate 500 --port 5006
  finish a
  finish both 251
  expect_json both '.feed_pairs == [{a: "239.1.1.1", b: "239.2.2.2", sent: 201, lost_a: 11, lost_b: 9, lost_both: 4}]'
  expect_error both loss '4 of 201 packets reached this host on neither'
  expect_err both '^A 239.1.1.1 and B 239.2.2.2: sent 201, A lost 11, B lost 9, both lost 4$'
  run same 234 "${mckey[@]}" -m 239.1.1.1 --b-feed 239.1.1.1 --feed rtp --json
  expect_error same bad_argument 'its own B copy'
}

test_a_test_receiver_says_what_to_do_with_a_feed() {
  start sender send_feed 239.1.1.1 127.0.0.1 0-99999 --rate 200
  await sender sending
  start timed "${mckey[@]}" -m 239.1.1.1 -S 200 --duration 1 --json
  run counted 146 "${mckey[@]}" -m 239.1.1.1 --wait 1 --json
  expect_error counted no_traffic 'Datagrams arrived on 239.1.1.1, but none of this test.*--feed'
  finish timed
  expect_json timed '.flows[0].unverified > 0 and (.findings[0] | .cause == "untested" and (.fix | contains("--feed")))'
}

test_a_list_as_a_spreadsheet_saves_it() {
  printf '\xef\xbb\xbfName,Group,Port,Source\r\n"A, the first",239.1.1.1-3,5001,\r\nB,239.1.1.1,5002,\r\nC,232.1.1.1,,127.0.0.1\r\n' >groups.csv
  start receiver "${mckey[@]}" --group-list groups.csv --json
  await receiver 'receiving data'
  run stranger 0 "${mckey[@]}" -m 232.1.1.1 -b 127.0.0.2 -s --settle 0
  run sender 0 "${mckey[@]}" --group-list groups.csv -s --receivers 1 --json
  finish receiver
  expect_delivered receiver 5 10
  expect_json receiver '[.flows[].group] == ["239.1.1.1:5001", "239.1.1.2", "239.1.1.3", "239.1.1.1:5002", "232.1.1.1"]'
  expect_causes receiver ''
  printf '239.1.1.1\n\n239.1.1.300\n' >groups
  run bad 234 "${mckey[@]}" --group-list groups --json
  expect_error bad bad_argument 'groups, line 3: "239.1.1.300"'
}

test_each_named_source_must_be_heard() {
  start receiver "${mckey[@]}" -m 232.1.1.1 --source 127.0.0.1 --source 127.0.0.2 --wait 2 --timeout 0.5 --json
  start bare "${mckey[@]}" -m 232.1.1.1 --json
  await receiver joined
  await bare joined
  run sender 0 "${mckey[@]}" -m 232.1.1.1 -s --settle 0
  finish bare
  expect_causes bare source_missing
  finish receiver 146
  expect_error receiver no_traffic 'Only 1 of 2 senders'
}

test_many_groups_are_a_total_and_the_exceptions() {
  nft -f - <<<'table ip faults { chain in { type filter hook input priority 0
    ip daddr 239.1.1.7 udp length 108 numgen inc mod 10 5 drop; }; }'
  start receiver "${mckey[@]}" -m 239.1.1.1 --groups 50
  await receiver 'receiving data'
  run sender 251 "${mckey[@]}" -m 239.1.1.1 --groups 50 -s --receivers 1 --rate 800kbit --json
  finish receiver 251
  expect_lines receiver '127.0.0.1 +127.0.0.1 +50 groups +100 +500 +499 +1 .*' '1 of 50 flows had trouble:' \
    '127.0.0.1 +127.0.0.1 +239.1.1.7 .*' 'mckey: total: 50 groups, 50 flows, sent 500, received 499, lost 1, .* Mbit/s'
  expect_json sender '(.flows | length) == 50 and .findings[0].evidence.groups == "239.1.1.7"'
  fabcheck report sender.out --format prometheus >metrics || true
  expect_equal "$(grep -c '^fabcheck_flow_loss_ratio.*group=' metrics)" 50
}

test_a_rate_in_bits_is_that_of_the_payload() {
  run sender 0 "${mckey[@]}" -m 239.1.1.1 -s --settle 0 -S 128 --sweep --duration 0.2 --rate 256kbit --json
  expect_json sender '[.flows[].sent] | .[0] <= 200 and .[0] > 100 and .[2] <= 50 and .[2] > 25'
}

test_a_sender_names_the_receiver_and_the_groups_that_it_misses() {
  make_hosts 3
  switch_does 'oifname p3 ip daddr 239.1.1.11-239.1.1.20 drop'
  local groups=(mckey -P ip -m 239.1.1.1 --groups 50 --json) i
  for i in 2 3; do
    start receiver$i in_host $i "${groups[@]}" -b 198.18.0.$i --timeout 3
    await receiver$i 'receiving data'
  done
  run sender 146 in_host 1 "${groups[@]}" -b 198.18.0.1 -s --receivers 2 --wait 1.5
  expect_findings sender 'error group_limit 198.18.0.3'
  expect_error sender group_limit '40 of 50 groups, and not on 239.1.1.11-239.1.1.20\.'
  finish receiver2
  finish receiver3 146
  expect_json receiver3 '.findings[0].evidence.groups == "239.1.1.11-239.1.1.20"'
}

# The same packets, as tshark's RTP analysis counts them at the receiver's port.
long_ffmpeg_with_tshark_as_the_referee() {
  make_hosts 2
  switch_does 'udp dport 5004 numgen inc mod 97 50 drop'
  ip link set sw gso_max_segs 1
  start capture in_host 2 tcpdump -Ui eth0 -B 65536 -w - udp port 5004
  await capture listening
  start listener in_host 2 mckey -P ip -m 239.1.1.1 --port 5004 -b 198.18.0.2 --feed rtp --wait 60 --duration 20 --max-gap 20 --json
  await listener 'receiving data'
  local first
  for first in 65000 1000; do # The first wraps, and the second is its restart.
    run ffmpeg 0 in_host 1 ffmpeg -re -f lavfi -i testsrc2=size=320x240:rate=25 -t 3 -c:v mpeg2video -q:v 1 -g 1 -seq $first \
      -f rtp 'rtp://239.1.1.1:5004?localaddr=198.18.0.1&pkt_size=400'
  done
  finish listener 251
  signal capture INT
  finish capture any
  run tshark 0 tshark -r capture.out -d udp.port==5004,rtp -q -z rtp,streams
  local streams packets lost
  read -r streams packets lost < <(sed -nE 's/.* ([0-9]+) +([0-9]+) \([0-9.]+%\).*/\1 \2/p' tshark.out |
    awk '{ packets += $1; lost += $2 } END { print NR, packets, lost }')
  echo "tshark: $streams streams, $packets packets, $lost lost"
  ((streams == 2 && packets > 1100 && lost > 10)) || fail "the capture is not what was planned"
  expect_json listener ".flows[0] | .received == $packets and .lost == $lost and .feed.restarts == 1"
  run times 0 tshark -r capture.out -T fields -e frame.time_relative -e udp.length
  local bytes burst
  read -r bytes burst < <(awk '{ bytes += $2 - 8; time[NR] = $1; while ($1 - time[old + 1] >= 0.001) old++
    if (NR - old > most) most = NR - old } END { print bytes, most }' times.out)
  expect_json listener ".flows[0].feed | .bytes == $bytes and (.largest_burst - $burst | fabs) <= 1"
}
