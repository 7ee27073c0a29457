# shellcheck shell=bash
# The project's files, new ones included, found without git so that an unpacked release can be tested too.

project_files() {
  find . -path './build' -prune -o -path './build-*' -prune -o -path './.git' -prune -o -path './.cache' -prune \
    -o -path './dist' -prune -o -type f "$@" -printf '%P\n' | sort
}

cpp_files() { project_files \( -name '*.cpp' -o -name '*.hpp' \); }

shell_files() {
  local files
  mapfile -t files < <(project_files)
  awk 'FNR == 1 { if (FILENAME ~ /\.(sh|bash)$/ || /^#!.*[\/ ](ba)?sh( |$)/) print FILENAME; nextfile }' "${files[@]}"
}
