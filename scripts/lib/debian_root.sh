# shellcheck shell=bash
# Other Debian releases, each as a directory in the user's cache. Making one needs root.

# debian_root SUITE PACKAGE...: prints the directory of a minimal system with these packages.
debian_root() (
  local suite=$1 packages root
  packages=$(IFS=, && echo "${*:2}")
  root=${XDG_CACHE_HOME:-$HOME/.cache}/cmkit/roots/$suite-$(cksum <<<"$packages" | cut -d' ' -f1)
  mkdir -p "${root%/*}"
  exec 9>"$root.lock"
  flock 9
  if [[ ! -e $root/complete ]]; then
    rm -rf "$root"
    # In a mount namespace, so that an interrupt leaves nothing mounted there.
    PATH=$PATH:/usr/sbin unshare --mount debootstrap --variant=minbase --include="$packages" "$suite" "$root" \
      ${CMKIT_DEBIAN_MIRROR:+"$CMKIT_DEBIAN_MIRROR"} >"$root.log" 2>&1 || { tail "$root.log" >&2 && exit 1; }
    : >"$root/complete"
  fi
  echo "$root"
)
