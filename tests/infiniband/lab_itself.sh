# shellcheck shell=bash disable=SC2016,SC2034,SC2154  # single-quoted commands expand in the guest
# The InfiniBand fabric and its faults, tried with stock programs only.

test_stock_tools_see_the_leaves_spines_and_partitions() {
  run_on 3 links 0 'iblinkinfo --line'
  expect_equal "$(grep -Ec '"[ ]*leaf[12]".* 4X .*Active.*"spine[12]"' links.out)" 4
  expect_equal "$(on 3 'grep -hv 0x0000 /sys/class/infiniband/softib0/ports/1/pkeys/*' | sort | xargs)" '0x0001 0x8003 0xffff'
}

long_switches_enforce_partitions() {
  inject children
  run_on 2 to_full 0 'ping -c 1 -W 20 198.18.9.1'
  run_on 2 to_limited 1 'ping -c 1 -W 1 198.18.9.3'
}

# Debian's package would start a subnet manager on the user's own ports.
test_opensm_is_not_among_the_packages_to_install() {
  run packages 1 grep -E '^[^#]*\bopensm\b' "$checkout/scripts/install-packages"
  run_on 1 manager 0 'readlink /proc/$(</run/opensm/pid)/exe'
  expect_out manager '^/run/cmkit/opensm$'
}

# What a fault can change.
describe_lab() {
  lab link
  on 2 'cd /sys/class/infiniband/softib0/ports/1; cat state rate; grep -hv 0x0000 pkeys/* | sort; ip -4 -brief address
    ls /etc/libibverbs.d; stat -c "%a %n" /dev/infiniband/*'
  on 1 'pgrep -a opensm | cut -d" " -f2-'
}

lab_differs_from() { [[ $(describe_lab) != "$1" ]]; }
lab_equals() { ! lab_differs_from "$1"; }

long_every_fault_changes_the_lab_and_heals() {
  local healthy fault patience=20
  healthy=$(describe_lab)
  for fault in $(lab faults | cut -d' ' -f1); do
    echo "$fault"
    inject "$fault"
    eventually lab_differs_from "$healthy"
    heal "$fault"
    eventually lab_equals "$healthy"
  done
}
