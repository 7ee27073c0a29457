# shellcheck shell=bash disable=SC2016,SC2154
# The manual against the product: its flags, links and commands.

# each_help FUNCTION: calls it with each program and subcommand, whose --help is then in help.out.
each_help() {
  local subcommands command words
  subcommands=$(fabcheck --help | sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/fabcheck \1/p' | grep .)
  while read -r command; do
    read -ra words <<<"$command"
    PATH=$PATH:$checkout/scripts run help 0 "${words[@]}" --help
    "$1" "$command"
  done < <(printf '%s\n' mckey udaddy rc_pingpong bringup fabcheck "$subcommands")
}

# The pages that may explain a command's flags. A letter means different things in different tools.
pages_of() {
  case $1 in
    fabcheck* | bringup) echo bring-up multicast partitions reports subnet watch ;;
    *) echo tools stock-tools ;;
  esac
}

note_missing_flags() {
  local flags flag page
  flags=$(grep -Eo '^  -[^ ,]+(, ?-[^ ,]+)*' help.out | grep -Eo -- '-[^ ,]+')
  for page in $(pages_of "$1"); do cat "$checkout/docs/$page.md"; done >pages
  for flag in $flags; do
    grep -Eq -- "(^|[^[:alnum:]_-])$flag([^[:alnum:]_-]|\$)" pages || echo "$1 $flag" >>missing
  done
}

test_every_flag_is_in_the_manual() {
  each_help note_missing_flags
  [[ ! -e missing ]] || fail "the manual lacks: $(<missing)"
}

require_examples() { grep -Fq "  $1" <<<"$(grep -A1 '^Examples:' help.out)" || fail "$1 --help has no example"; }

test_every_help_has_examples() { each_help require_examples; }

without_code() { sed '/^```/,/^```/d' "$1"; }
anchors_of() { without_code "$1" | sed -n 's/^#\+ //p' | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'; }

test_every_relative_link_resolves() {
  local page link target links=0
  for page in "$checkout/README.md" "$checkout"/docs/*.md; do
    without_code "$page" >text
    while read -r link; do
      links=$((links + 1))
      target=${page%/*}/${link%%#*}
      [[ $link != '#'* ]] || target=$page
      if [[ ! -e $target ]] || { [[ $link == *'#'* ]] && ! grep -Fxq -- "${link#*#}" <(anchors_of "$target"); }; then
        echo "${page##*/}: $link" >>broken
      fi
    done < <(grep -Po '\]\(\K(?![a-z]+:)[^) ]+' text || true)
  done
  ((links > 0)) || fail "found no link"
  [[ ! -e broken ]] || fail "these lead nowhere: $(<broken)"
}

# Writes each of a page's sh blocks to a file block.N.
split_blocks() {
  awk '/^```/ { file = $0 == "```sh" ? "block." NR : ""; next } file { print >file }' "$checkout/$1"
}

# Runs the blocks that need no device. What one leaves in the background must pass too, which a bare `wait`
# would not tell.
run_loopback_blocks() {
  local blocks block
  split_blocks "$1"
  blocks=$(grep -l -- '-P ip' block.*) || fail "$1 has no sh block with -P ip"
  for block in $blocks; do
    {
      echo 'wait() { local job; for job in ${*:-$(jobs -p)}; do builtin wait "$job"; done; }'
      sed -E 's,(\./)?build/bin,"$CMKIT_BIN",g' "$block"
      echo wait
    } >script
    run "$block" 0 bash -euo pipefail script
  done
}

test_readme_commands_pass_on_loopback() { run_loopback_blocks README.md; }

test_bring_up_commands_pass_on_loopback() { run_loopback_blocks docs/bring-up.md; }

test_readme_names_only_scripts_that_exist() {
  local scripts script
  split_blocks README.md
  scripts=$(grep -Eoh 'scripts/[[:alnum:]_/-]+' block.*) || fail "the README's commands name no script"
  for script in $scripts; do
    [[ -f $checkout/$script && -x $checkout/$script ]] || fail "$script is not an executable file"
  done
}
