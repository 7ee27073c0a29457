# shellcheck shell=bash disable=SC2154
# Tools that run out of descriptors, threads or memory end with a report. The sanitizers cannot run under such
# limits, so only a build without them has these scenarios.

loopback=(mckey -P ip -m 239.1.1.1 -b 127.0.0.1 --wait 0.1 --json)
mebibyte=$((1 << 20))

test_descriptor_limit_is_named() {
  run threads 244 prlimit --nofile=1024 "${loopback[@]}" --threads 256
  run groups 244 prlimit --nofile=48 "${loopback[@]}" --groups 100
  run udaddy 244 prlimit --nofile=5 udaddy --provider ip --json
  run rc_pingpong 1 prlimit --nofile=5 rc_pingpong --json
  run doctor 1 prlimit --nofile=5 fabcheck doctor --json
  local name
  for name in threads groups udaddy rc_pingpong doctor; do expect_error $name resource_limit 'ulimit -n'; done
}

test_thread_that_cannot_start_is_named() {
  run receiver 244 prlimit --as=$((256 * mebibyte)) --stack=$((8 * mebibyte)) "${loopback[@]}" --threads 64
  expect_error receiver resource_limit 'ulimit'
}

test_memory_limit_is_named() {
  local size
  for size in 24 32 48; do
    run receiver 244 prlimit --as=$((size * mebibyte)) "${loopback[@]}" -c 900 -S 16000
    expect_error receiver resource_limit 'out of memory'
  done
}

test_report_of_a_run_too_large_for_memory_says_so() {
  jq -c '.flows = [range(100000) as $i | .flows[0]]' "$checkout/tests/fixtures/runs/made-up-three-hosts.json" >large.json
  run report 3 prlimit --as=$((32 * mebibyte)) fabcheck report large.json --json
  expect_error report resource_limit 'out of memory'
}

# Each limit stops it at another call, from the first QP to the last prober.
long_mesh_names_the_descriptor_limit() {
  local limit mesh=(fabcheck mesh -P ip --hosts '127.0.0.[1-2]' --json)
  for limit in 12 20 28 32; do
    start member "${mesh[@]}" --self 127.0.0.2
    run leader nonzero prlimit --nofile=$limit "${mesh[@]}" --self 127.0.0.1
    expect_error leader resource_limit 'ulimit -n'
    # At the lowest limits the leader ends before it takes a call.
    signal_locally member TERM 2>/dev/null || true
    finish member nonzero
  done
}
