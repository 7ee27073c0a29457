# shellcheck shell=bash
# Alternating runs, and their medians.

rounds=${CMKIT_BENCH_ROUNDS:-5}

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

# show TITLE FUNCTION [PEER]: with a peer, also the ratio in each round.
show() {
  printf '%-46s %s' "$1" "$(summary "$2.figures")"
  if (($# == 3)); then
    paste "$2.figures" "$3.figures" | awk '{ printf "%.2f\n", $1 / $2 }' >ratios
    printf ', ratio %s' "$(summary ratios)"
  fi
  echo
}
