# shellcheck shell=bash disable=SC2154
# The examples, as a user of the installed library gets them.

# build_examples [EXAMPLE-COMPILER...]: installs libcm from the build that $CMKIT_BIN is in, and builds those examples
# against it; by default receive and check_mtu, with gcc and clang. They go into $built_examples and onto PATH.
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
  (($#)) || set -- {receive,check_mtu}-{gcc,clang}
  for name in gcc clang; do
    local targets=()
    for example; do [[ $example != *-$name ]] || targets+=("${example%-*}"); done
    ((${#targets[@]})) || continue
    run configure 0 cmake -G Ninja -S "$work/prefix/share/doc/cmkit/examples" -B "$work/$name" \
      -DCMAKE_PREFIX_PATH="$work/prefix" -DCMAKE_CXX_COMPILER="${compilers[$name]}" \
      -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
    patience=170 run build 0 cmake --build "$work/$name" --target "${targets[@]}"
    for example in "${targets[@]}"; do cp -fu "$work/$name/$example" "$built_examples/$example-$name"; done
  done
  exec {lock}>&-
}
