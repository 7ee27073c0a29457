# shellcheck shell=bash
# Compilers and libraries from conda-forge. Each list of packaging/environments/ becomes a directory in the user's cache.

environment_lists=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../../packaging/environments")

has_micromamba() {
  command -v micromamba >/dev/null && return
  echo "${0##*/}: this needs micromamba on PATH. It is one file, and needs no root: https://mamba.readthedocs.io" >&2
  return 1
}

# conda_environment NAME: prints its directory, after making it if the list is new or has changed.
conda_environment() (
  local list=$environment_lists/$1.txt prefix=${XDG_CACHE_HOME:-$HOME/.cache}/cmkit/environments/$1
  mkdir -p "${prefix%/*}"
  exec 9>"$prefix.lock"
  flock 9
  if ! cmp -s "$list" "$prefix/made-from"; then
    has_micromamba || exit 1
    echo "${0##*/}: fetching the packages of ${list##*/} from conda-forge into $prefix" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge --file "$list" >&2 || exit 1
    cp "$list" "$prefix/made-from"
  fi
  echo "$prefix"
)

# build_with PREFIX: from here on, CMake and pkg-config find that environment's compiler and libraries, and none of the host's.
build_with() {
  unset CFLAGS CXXFLAGS CPPFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH
  export PATH=$1/bin:$PATH CMAKE_GENERATOR=Ninja CMAKE_PREFIX_PATH=$1 PKG_CONFIG_LIBDIR=$1/lib/pkgconfig:$1/share/pkgconfig
  export CXX=$1/bin/x86_64-conda-linux-gnu-g++ LDFLAGS=-Wl,-rpath-link,$1/lib
}
