# shellcheck shell=bash disable=SC2154
# Runs commands in guests, with the programs as they are built now.
#
# Guests cache the host's files for ever, which makes programs start fast but would hide a rebuild. So
# each state of $programs is copied to a directory with a new name, which no guest can have cached.
# Guests read only the pages that they run, and the copy is open to every user.

snapshots_kept=3 # commands that are still running may need the earlier ones

# Sets snapshot to the name of a copy of $programs.
take_snapshot() {
  snapshot=$({ find -L "$programs" -type f -printf '%p %i %s %C@\n' 2>/dev/null || true; } | md5sum)
  snapshot=${snapshot%% *}
  [[ -d $state/snapshots/$snapshot ]] || copy_programs
}

copy_programs() (
  exec 9>"$state/snapshot.lock"
  flock 9
  local copy=$state/snapshots/$snapshot partial=$state/snapshots/.partial
  [[ ! -d $copy ]] || exit 0
  rm -rf "$partial"
  mkdir "$partial"
  if [[ -d $programs ]]; then cp -RL "$programs/." "$partial" || die "cannot copy $programs for the guests"; fi
  chmod -R a+rX "$partial"
  mv -T "$partial" "$copy"
  find "$state/snapshots/" -mindepth 1 -maxdepth 1 -printf '%T@ %p\n' | sort -rn |
    tail -n +$((snapshots_kept + 1)) | cut -d' ' -f2- | xargs -r rm -rf
)

# Sets guest_argv to the host command that runs CMD in guest I. As with ssh, the words are joined.
guest_command() {
  take_snapshot
  guest_argv=(nsenter "--net=/run/netns/$lab_name" "$scripts/lib/guest-client" "$1" "$snapshot" "${*:2}")
}

on() {
  require_guest "$1"
  guest_command "$@"
  "${guest_argv[@]}"
}

# Calls FUNCTION I ARGUMENT... for all guests at once.
for_each_guest() {
  local i pid pids=() result=0
  for ((i = 1; i <= guest_count; i++)); do
    "$1" "$i" "${@:2}" &
    pids+=($!)
  done
  for pid in "${pids[@]}"; do wait "$pid" || result=$?; done
  return "$result"
}
on_numbered() { on "$1" "i=$1; $2"; }
on_each() { for_each_guest on_numbered "$1"; }

# put I PATH: writes stdin to a file in guest I, which cannot see changes to the host's files.
put() {
  local text
  text=$(base64 -w0)
  ((${#text} <= 100000)) || die "put takes at most 75,000 bytes"
  on "$1" "base64 -d <<<'$text' >${2@Q}"
}

# Passes rebuilds on to guest I for as long as this script runs.
follow_rebuilds() {
  local sent=$snapshot
  while sleep 1 && kill -0 $$ 2>/dev/null && [[ -d $state ]]; do
    take_snapshot
    [[ $snapshot == "$sent" ]] || on "$1" true
    sent=$snapshot
  done
}

open_shell() {
  [[ -t 0 ]] || die "shell needs a terminal; in a script, use: scripts/lab on $1 CMD"
  on "$1" true
  follow_rebuilds "$1" >/dev/null 2>&1 &
  # telnet ends with status 1 when the shell exits.
  switch busybox telnet "198.19.0.$1" || true
  kill $! 2>/dev/null || true
}
