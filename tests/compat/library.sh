# shellcheck shell=bash source-path=SCRIPTDIR disable=SC2154
# Programs that were written against the last release, with this build's headers and library.
source "$checkout/tests/package/exchange.sh"

test_released_examples_compile_and_run_unchanged() {
  local commit compiler
  commit=$(sed -n 's/^commit=//p' "$checkout/tests/compat/released")
  git -C "$checkout" archive "$commit" examples | tar -x || fail "this checkout lacks commit $commit"
  run install 0 cmake --install "$CMKIT_BIN/.." --prefix "$scratch/prefix" --component library
  for compiler in g++ clang++-16; do
    run configure 0 cmake -G Ninja -S examples -B $compiler -DCMAKE_PREFIX_PATH="$scratch/prefix" \
      -DCMAKE_CXX_COMPILER=$compiler -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
    patience=170 run build 0 cmake --build $compiler
    example_receives "$compiler/receive"
  done
  start member clang++-16/check_mtu ip 127.0.0.1,127.0.0.2 127.0.0.2
  run leader 0 g++/check_mtu ip 127.0.0.1,127.0.0.2 127.0.0.1
  finish member
  expect_out leader '^passed'
}
