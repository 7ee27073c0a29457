# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154,SC2034
# Beside perftest and ibv_rc_pingpong, on soft-RoCE, with 64-byte messages.
source "$checkout/tests/bench/figures.sh"

# stock_pair CMD: a server on host 2, and its client on host 1.
stock_pair() {
  start_on 2 server "$*"
  on 2 'for _ in {1..200}; do ss -ltn | grep -q :18515 && exit; sleep 0.05; done; exit 1'
  run_on 1 client 0 "$* node2"
  finish server
}

our_pair() {
  start_server 2 "$1"
  run_on 1 client 0 "$1 $2"
  finish server
}

# Every rate is the receiver's.
perftest_rate() {
  stock_pair ib_send_bw -c UD -x 1 -s 64 -l 32 -Q 32 -F -D 4 -f 1
  figure=$(awk '$1 == 64 { print $5 * 1e6 }' server.out)
}
multicast_rate() {
  start_receiver 2 receiver -S 64 --max-loss 100
  run_sender 1 sender 0 -S 64 --duration 3
  finish receiver
  figure=$(json receiver '.flows[0].messages_per_second')
}
datagram_rate() {
  our_pair 'udaddy -S 64 --max-loss 100 --json' '-s node2 --duration 3'
  figure=$(json server '.flows[0].messages_per_second')
}

bench_rates() {
  # As a snooping switch would, keep the group from the third guest, whose emulation would take a share of the cores.
  local port=(ip netns exec "$LAB_NAME" bridge link set dev p3 mcast_flood)
  at_exit "${port[@]}" on
  "${port[@]}" off
  measure perftest_rate multicast_rate datagram_rate
  show 'ib_send_bw -c UD -l 32 -Q 32, messages/s' perftest_rate
  show 'mckey, messages/s' multicast_rate perftest_rate
  show 'udaddy, messages/s' datagram_rate perftest_rate
}

time_for_an_iteration() { figure=$(awk '/usec\/iter/ { print $(NF - 1) }' client.out); }
stock_rc() { stock_pair ibv_rc_pingpong -g 1 -s 64 -n 2000 && time_for_an_iteration; }
our_rc() { our_pair 'rc_pingpong -c -s 64 -n 2000' node2 && time_for_an_iteration; }

perftest_ud() {
  stock_pair ib_send_lat -c UD -x 1 -s 64 -n 2000 -F
  figure=$(awk '$1 == 64 { print 2 * $5 }' client.out)
}
our_ud() {
  our_pair 'udaddy -S 64 -C 2000 --json' '-s node2 --ping-pong'
  figure=$(json client '.flows[0].rtt_us.p50')
}

bench_round_trips() {
  measure stock_rc our_rc
  rounds=$many_rounds measure perftest_ud our_ud
  show 'ibv_rc_pingpong, mean round trip in us' stock_rc
  show 'rc_pingpong -c, mean round trip in us' our_rc stock_rc
  show 'ib_send_lat -c UD, median round trip in us' perftest_ud
  show 'udaddy --ping-pong, median round trip in us' our_ud perftest_ud
}

resident_memory() {
  prefix='/usr/bin/time -f %M' start_receiver 2 receiver -C "$1"
  prefix='/usr/bin/time -f %M' run_sender 1 sender 0 -C "$1"
  finish receiver
  figure=$(tail -qn 1 receiver.err sender.err | sort -n | tail -n 1)
}
default_memory() { resident_memory 10; }
tenfold_memory() { resident_memory 100; }

bench_memory() {
  measure default_memory tenfold_memory
  show 'mckey, default run, peak resident KiB' default_memory
  show 'mckey, ten times the messages' tenfold_memory default_memory
}

source "$checkout/tests/lab/mesh.sh"

# In Mbit/s, from host 1 to host 2.
perftest_bandwidth() {
  stock_pair ib_send_bw -x 1 -s 65536 -F -D 4 -f 1
  figure=$(awk '$1 == 65536 { print $4 * 8 * 1.048576 }' server.out)
}

load_bandwidth() {
  mesh 0 --only ud --load
  figure=$(json leader '.flows[] | select(.gbps and .from == "node1" and .to == "node2") | .gbps * 1000')
}

bench_load() {
  measure perftest_bandwidth load_bandwidth
  show 'ib_send_bw -s 65536, Mbit/s' perftest_bandwidth
  show 'fabcheck mesh --load, Mbit/s' load_bandwidth perftest_bandwidth
}

# From the first command to the last exit.
timed_mesh() {
  local began=$EPOCHREALTIME
  mesh "$@"
  figure=$(awk "BEGIN { print $EPOCHREALTIME - $began }")
}
healthy_mesh() { timed_mesh 0; }
faulty_mesh() {
  inject loss switch_mtu
  timed_mesh 1
  heal all
}

bench_mesh() {
  measure healthy_mesh faulty_mesh
  show 'mesh of 3 guests, healthy, seconds' healthy_mesh
  show 'the same with loss and a short MTU' faulty_mesh
}
