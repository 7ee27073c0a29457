# shellcheck shell=bash disable=SC2154
# The examples, as a user of the installed library gets them.

# Installs libcm from the build that $CMKIT_BIN is in, and builds the examples against it with GCC and Clang.
# They go into $CMKIT_BIN, where guests see them too, as receive-gcc, check_mtu-clang and so on.
# A second call rebuilds only what has changed.
build_examples() {
  local work=$CMKIT_BIN/../examples name example
  local -A compilers=([gcc]=g++ [clang]=clang++-16)
  run install 0 cmake --install "$CMKIT_BIN/.." --prefix "$work/prefix" --component library
  for name in gcc clang; do
    run configure 0 cmake -G Ninja -S "$work/prefix/share/doc/cmkit/examples" -B "$work/$name" \
      -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CXX_COMPILER="${compilers[$name]}" \
      -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
    patience=170 run build 0 cmake --build "$work/$name"
    for example in receive check_mtu; do cp -fu "$work/$name/$example" "$CMKIT_BIN/$example-$name"; done
  done
}
