# shellcheck shell=bash
# Alternating runs, and their medians.

rounds=${CMKIT_BENCH_ROUNDS:-5}
# A round trip in the lab varies by a third from run to run, which is more than the programs differ by.
# shellcheck disable=SC2034
many_rounds=${CMKIT_BENCH_ROUNDS:-25}

# summary FILE: the median and the range of its numbers.
summary() {
  sort -g "$1" | awk '{ v[NR] = $1 }
    END { printf "%.6g (%.6g to %.6g)", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}

# measure FUNCTION...: calls them in turn, $rounds times. Each sets `figure`.
measure() {
  local round function figure
  for ((round = 0; round < rounds; round++)); do
    for function; do
      figure=''
      "$function"
      [[ $figure =~ ^[0-9.e+]+$ ]] || fail "$function gave '$figure', not a number"
      echo "$figure" >>"$function.figures"
    done
  done
}

# show TITLE FUNCTION [PEER]: with a peer, also the ratio in each round, and how often that was below 1.
show() {
  printf '%-46s %s' "$1" "$(summary "$2.figures")"
  if (($# == 3)); then
    paste "$2.figures" "$3.figures" | awk '{ printf "%.3f\n", $1 / $2 }' >ratios
    printf ', ratio %s, lower in %s' "$(summary ratios)" "$(awk '{ lower += $1 < 1 } END { print lower, "of", NR }' ratios)"
  fi
  echo
}
