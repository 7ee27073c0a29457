# shellcheck shell=bash
# Completion for cmkit's programs. The build appends _cmkit_words, the table of their options and commands.

_cmkit() {
  local name=${1##*/} current=$2 previous=$3 check=mesh word words
  # The stock programs of the same names have other options.
  [[ $(type -P -- "$1") =~ ^(/usr)?/bin/(mckey|udaddy)$ ]] && return
  name=${name#cmkit-}
  read -ra words <<<"$(_cmkit_words "$name ${COMP_WORDS[1]}")"
  ((COMP_CWORD > 1 && ${#words[@]} > 0)) || read -ra words <<<"$(_cmkit_words "$name")"
  [[ ! ${COMP_WORDS[1]} =~ ^(partitions|multicast|watch)$ ]] || check=${COMP_WORDS[1]}
  [[ $name != bringup ]] || read -ra words <<<"${words[*]} $(_cmkit_words "fabcheck $check" |
    sed -E 's/--(self|hosts-text|plan-text|group-list-text|list-hosts)[^ ]*//g')"

  for word in "${words[@]}"; do
    [[ $word == "$previous="* ]] || continue
    case ${word#*=} in
      DEVICE*) mapfile -t COMPREPLY < <(cd /sys/class/infiniband 2>/dev/null && compgen -f -- "$current") ;;
      HOST) mapfile -t COMPREPLY < <(compgen -A hostname -- "$current") ;;
      FILE | PATH) ;; # Left to the shell.
      *) compopt +o default 2>/dev/null ;;
    esac
    return 0
  done
  [[ $current == -* || ($name == fabcheck && $COMP_CWORD == 1) ]] || return 0
  mapfile -t COMPREPLY < <(compgen -W "${words[*]%%=*}" -- "$current" | sort -u)
}
complete -o default -F _cmkit fabcheck bringup rc_pingpong mckey udaddy cmkit-mckey cmkit-udaddy
