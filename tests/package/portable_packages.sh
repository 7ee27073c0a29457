# shellcheck shell=bash disable=SC2154
# The packages of scripts/package, which are in $CMKIT_PACKAGES, and Debian systems to try them in.
source "$checkout/scripts/lib/debian_root.sh"

packages=$(readlink -f "${CMKIT_PACKAGES:-$checkout/dist}")

# bare_debian SUITE: prints a root that has nothing for cmkit but the verbs libraries and their drivers.
bare_debian() {
  local rdmacm=librdmacm1t64
  if [[ $1 == bullseye ]]; then rdmacm=librdmacm1; fi
  debian_root "$1" ibverbs-providers $rdmacm
}

unpack_tarball_in() {
  mkdir -p "$1"
  tar -xf "$packages"/cmkit-*.tar.gz -C "$1" --strip-components 1
}
