# shellcheck shell=bash source-path=SCRIPTDIR/../.. disable=SC2154
# The fabric that works but is slow, on soft-RoCE and soft-iWARP. Emulated guests may well be the limit, which
# is only a warning.
source "$checkout/tests/support/lab_mesh.sh"

long_delay() { under delay --only ud -- 'warning high_latency node2'; }
test_dscp_rewrite() { under dscp_rewrite --only ud --tos 104 -- 'error class_rewritten node2'; }

test_healthy_under_load() {
  mesh 0 --only ud --load
  expect_json leader '[.flows[] | select(.gbps > 0 and .kind == "rc" and .size == 65536)] | length == 6'
  expect_json leader '(.incasts | length) == 3 and all(.endpoints[]; .guid and .mac and .send_gbps > 0)'
}

long_a_port_at_80_percent() {
  inject shaped slow_port
  mesh 1 --only ud --load
  expect_errors leader 'low_bandwidth node2'
  expect_json leader '.findings[0].evidence.direction == "receive"'
}

long_a_slow_port_among_fast_ones() {
  inject slow_port
  mesh 1 --load -P scm
  expect_errors leader 'low_bandwidth node2'
}

long_drops_under_load() {
  inject shaped short_queue
  mesh 1 --only ud --load --lossless
  expect_errors leader 'loss_under_load node2'
}

long_iwarp_under_load() {
  inject siw
  mesh 0 --load
  expect_json leader '([.flows[] | select(.gbps > 0)] | length) == 6 and .incasts == null'
}

long_too_little_memory() {
  prefix="prlimit --memlock=8388608 $AS_NOBODY" mesh 1 --only ud --load
  expect_errors leader 'memlock_limit node2'
}

long_twenty_healthy_loaded_runs() { for _ in {1..20}; do mesh 0 --only ud --load; done; }
