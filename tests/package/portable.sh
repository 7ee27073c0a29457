# shellcheck shell=bash disable=SC2154,SC2016
# The tarball, the .deb and the RPM, on systems that did not build them.
source "$checkout/scripts/lib/conda.sh"
source "$checkout/tests/package/exchange.sh"
source "$checkout/tests/package/portable_packages.sh"

# boot SUITE: that system, with a network of its own, and with changes that go with the scenario.
# The directory shared/ is its /shared, which it cannot write.
boot() {
  local root
  root=$(bare_debian "$1")
  mkdir -p layers shared
  start system unshare --mount --net sh -ec 'ip link set lo up
    mount -t tmpfs layers layers
    mkdir layers/upper layers/work layers/root
    mount -t overlay overlay -o "lowerdir=$0,upperdir=layers/upper,workdir=layers/work" layers/root
    mkdir layers/root/shared
    mount --bind -o ro shared layers/root/shared
    mount -t proc proc layers/root/proc
    echo ready; exec sleep 1200' "$root"
  await system ready
}
enter() { nsenter --target "${command_pid[system]}" --mount --net /usr/sbin/chroot "$@"; }
as_root() { enter "$scratch/layers/root" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin "$@"; }
as_user() { enter --userspec 65534:65534 "$scratch/layers/root" env -i PATH=/usr/bin:/bin "$@"; }

# expect_working PREFIX: for an ordinary user of the system.
expect_working() {
  local tool mesh=("$1/bin/fabcheck" mesh -P ip --hosts '127.0.0.[1-2]' --only ud --json)
  for tool in fabcheck bringup rc_pingpong cmkit-mckey cmkit-udaddy; do
    run version 0 as_user "$1/bin/$tool" --version
    expect_out version "^${tool#cmkit-} \(cmkit\) [0-9]"
  done
  run loaded 0 as_user ldd "$1/bin/fabcheck"
  expect_out loaded 'libibverbs.so.1 => (/usr)?/lib/x86_64-linux-gnu/'
  expect_out loaded 'librdmacm.so.1 => (/usr)?/lib/x86_64-linux-gnu/'
  multicast_exchange as_user "$1/bin/cmkit-mckey"
  start member as_user "${mesh[@]}" --self 127.0.0.2
  run leader 0 as_user "${mesh[@]}" --self 127.0.0.1
  finish member
  expect_json leader '.coverage.tested == 2'
}

tarball_runs_in() {
  unpack_tarball_in 'shared/any name'
  boot "$1"
  expect_working '/shared/any name'
}

deb_installs_in() {
  boot "$1"
  cp "$packages"/cmkit_*.deb shared/cmkit.deb
  run dpkg 0 as_root dpkg --install /shared/cmkit.deb
  expect_working /usr
  run purge 0 as_root dpkg --purge cmkit
  as_root test ! -e /usr/lib/cmkit
}

long_tarball_runs_in_debian_11() { tarball_runs_in bullseye; }
long_tarball_runs_in_debian_13() { tarball_runs_in trixie; }
long_deb_installs_in_debian_11() { deb_installs_in bullseye; }
long_deb_installs_in_debian_13() { deb_installs_in trixie; }

# No system of RPMs is at hand, so rpm installs into Debian, where it cannot check what the package requires.
long_rpm_installs() {
  local rpm package=("$packages"/cmkit-*.rpm)
  rpm=$(conda_environment portable)/bin/rpm
  run requires 0 "$rpm" --query --package --requires "${package[@]}"
  expect_equal "$(grep -v ^rpmlib requires.out | sort | xargs)" \
    '/bin/bash libc.so.6(GLIBC_2.28)(64bit) libibverbs libibverbs.so.1(IBVERBS_1.11)(64bit) librdmacm.so.1()(64bit)'
  run provides 0 "$rpm" --query --package --provides "${package[@]}"
  refute_out provides '\.so'
  # Another package owns each directory that is not cmkit's own.
  run files 0 "$rpm" --query --package --queryformat '[%{FILEMODES:perms} %{FILENAMES}\n]' "${package[@]}"
  expect_equal "$(grep ^d files.out | grep -v /cmkit)" ''
  boot bullseye
  run rpm 0 nsenter --target "${command_pid[system]}" --mount \
    "$rpm" --root "$scratch/layers/root" --install --nodeps "${package[@]}"
  expect_working /usr
}

# newest_version PREFIX: of the symbols that the files of `elf` ask for.
newest_version() { grep -oP "Name: $1_\K[0-9.]+" elf.out | sort -V | tail -n 1; }
expect_at_most() { [[ $1 && $(printf '%s\n' "$1" "$2" | sort -V | tail -n 1) == "$2" ]] || fail "'$1' is not $2 or older"; }

long_tarball_asks_only_for_old_glibc_and_the_verbs() {
  local files
  unpack_tarball_in cmkit
  mapfile -t files < <(find cmkit -type f -exec file {} + | sed -n 's/: *ELF .*//p')
  run elf 0 readelf --wide --dynamic --version-info "${files[@]}"
  expect_at_most "$(newest_version GLIBC)" 2.28
  expect_at_most "$(newest_version IBVERBS)" 1.11
  expect_at_most "$(newest_version RDMACM)" 1.3
  refute_out elf 'GLIBC_(PRIVATE|ABI)|IBVERBS_PRIVATE|GLIBCXX'
  refute_out elf '(RPATH|RUNPATH).*(\[|:)/'
  ls cmkit/lib/cmkit/lib >carried
  expect_equal "$(grep -oP 'NEEDED.*\[\K[^]]+' elf.out | grep -vxFf carried |
    grep -Ev '^(ld-linux-x86-64|lib(c|m|dl|rt|pthread|resolv))\.so' | sort -u | xargs)" 'libibverbs.so.1 librdmacm.so.1'
  grep -q LGPL cmkit/share/doc/cmkit/third-party/libnl-*/NOTICE
}
