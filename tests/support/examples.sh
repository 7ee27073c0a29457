# shellcheck shell=bash disable=SC2154
# The examples, as a user of the installed library gets them.

# Installs libcm from the build that $CMKIT_BIN is in, and builds the examples against it with GCC and Clang.
# They go into $built_examples and onto PATH, as receive-gcc, check_mtu-clang and so on.
# Scenarios share the build: a second call waits for the first, and rebuilds only what has changed.
build_examples() {
  local work=$CMKIT_BIN/../examples name example lock
  local -A compilers=([gcc]=g++ [clang]=clang++-16)
  built_examples=$work/bin
  PATH=$built_examples:$PATH
  mkdir -p "$built_examples"
  exec {lock}>"$work/lock"
  flock "$lock"
  run install 0 cmake --install "$CMKIT_BIN/.." --prefix "$work/prefix" --component library
  for name in gcc clang; do
    run configure 0 cmake -G Ninja -S "$work/prefix/share/doc/cmkit/examples" -B "$work/$name" \
      -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CXX_COMPILER="${compilers[$name]}" \
      -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
    patience=170 run build 0 cmake --build "$work/$name"
    for example in receive check_mtu; do cp -fu "$work/$name/$example" "$built_examples/$example-$name"; done
  done
  exec {lock}>&-
}
