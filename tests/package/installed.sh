# shellcheck shell=bash disable=SC2154,SC2034
# What `cmake --install` gives, under a prefix of the scenario's own.
source "$checkout/tests/support/examples.sh"
source "$checkout/tests/package/exchange.sh"

install_tools() { run install 0 cmake --install "$CMKIT_BIN/.." --prefix "$scratch/prefix" --component tools; }

is_listening() { [[ -n $(ss -Hltn 'sport = 7176') ]]; }

test_examples_run_from_both_compilers() {
  build_examples
  example_receives receive-gcc
  example_receives receive-clang
  run refused 1 receive-clang ip 239.1.1.1 198.18.0.1 1
  expect_err refused '^[a-z_]+: .*198\.18\.0\.1'

  local hosts=127.0.0.1,127.0.0.2
  start member check_mtu-clang ip $hosts 127.0.0.2
  run leader 0 check_mtu-gcc ip $hosts 127.0.0.1
  finish member
  expect_equal "$(grep -Ecx '127.0.0.. -> 127.0.0..: 65[0-9]{3}' leader.out)" 2
  expect_equal "$(<member.out)" 'passed; the leader was 127.0.0.1'

  start alone check_mtu-clang ip $hosts 127.0.0.1
  eventually is_listening
  signal alone INT
  finish alone 3
  expect_out alone '^not checked: Operation aborted'
}

options_in() { grep -Eo -- '(^|[ ,])--?[a-zA-Z][a-z_-]*' | tr -d ' ,' | sort -u; }
options_of() { "$@" --help | grep -E '^  -' | sed -E 's/^  //; s/  .*//' | options_in; }

# completions WORD...: for a command line that ends in the last word.
completions() {
  local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
  _cmkit "$1" "${*: -1}" "${*: -2:1}" || true
  printf '%s\n' "${COMPREPLY[@]}"
}

test_pages_and_completion_have_every_option() {
  install_tools
  PATH=$scratch/prefix/bin:$PATH
  # shellcheck source=/dev/null
  source prefix/share/bash-completion/completions/bringup
  local line command
  for line in cmkit-mckey cmkit-udaddy rc_pingpong bringup fabcheck 'fabcheck '{info,doctor,mesh,subnet,partitions,multicast,watch,report}; do
    read -ra command <<<"$line"
    options_of "${command[@]}" >wanted
    grep -qx -- --help wanted
    zcat "prefix/share/man/man1/${command[0]}.1.gz" >page
    run page 0 groff -man -ww -Tascii -P-cbou page
    refute_err page .
    expect_lines page NAME SYNOPSIS DESCRIPTION OPTIONS EXAMPLES 'EXIT STATUS' 'SEE ALSO'
    expect_equal "$(options_in <page.out | comm -13 - wanted)" ''
    expect_equal "$(completions "${command[@]}" - | sort | comm -13 - wanted)" ''
  done
  expect_equal "$(completions fabcheck me)" mesh
  expect_equal "$(completions bringup --expect-m)" --expect-mtu
  expect_equal "$(completions bringup multicast --expect-j)" --expect-join
  expect_equal "$(completions fabcheck info --expect)" ''
  expect_equal "$(completions fabcheck mesh --port -)" ''
}

test_installed_tree_can_move() {
  install_tools
  mv prefix moved
  expect_equal "$(find moved -xtype l)" ''
  multicast_exchange moved/bin/cmkit-mckey
  run bringup 0 env PATH=/usr/bin moved/bin/bringup --version
  expect_out bringup '^bringup \(cmkit\) [0-9]'
}

# Not among the host tests, because a sanitizer cannot run under a limit on its address space.
long_report_fits_a_large_run_in_memory_or_says_so() {
  jq -c '.flows[0] as $flow | .flows = [range(176000) | $flow + {from: "n\(. % 420)", to: "n\(. / 420 | floor)"}]' \
    "$checkout/tests/fixtures/runs/made-up-three-hosts.json" >large.json
  run text 1 prlimit --as=$((256 << 20)) fabcheck report large.json
  run compared 1 prlimit --as=$((512 << 20)) \
    sh -c 'fabcheck report large.json --baseline large.json --json >compared.json'
  expect_err compared 'no change'
  run short 3 prlimit --as=$((64 << 20)) fabcheck report large.json --json
  expect_error short resource_limit 'run out of memory'
}
