# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# The two sides of a default run's sensitivity: it finds faint loss, and finds none where there is none.
source "$checkout/tests/support/mesh.sh"

find_light_loss() {
  local round direction=(oifname iifname)
  make_hosts 4
  for ((round = 0; round < $1; round++)); do
    switch_does "${direction[round % 2]} p3 meta l4proto udp numgen random mod 1000 < 3 drop"
    mesh 4 1
    expect_findings leader 'error loss 198.18.0.3'
  done
}

find_nothing_while_busy() {
  local round
  make_hosts 4
  for ((round = 0; round < 2 * $(nproc); round++)); do start "load$round" sh -c 'while :; do :; done'; done
  for ((round = 0; round < $1; round++)); do
    mesh 4 0
    expect_findings leader
  done
}

test_three_in_a_thousand_are_found_and_placed() { find_light_loss 1; }
long_three_in_a_thousand_are_found_and_placed_every_time() { find_light_loss 20; }
long_a_busy_machine_loses_nothing() { find_nothing_while_busy 100; }
