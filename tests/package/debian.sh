# shellcheck shell=bash disable=SC2154,SC2016
# The .deb, installed by dpkg beside the stock tools, in a mount namespace whose changes go with the scenario.
source "$checkout/tests/package/exchange.sh"

start_system() {
  mkdir layers
  start system unshare --mount sh -ec 'mount -t tmpfs layers layers
    for tree in /usr /etc /var/cache /var/lib /var/log; do
      mkdir -p "layers$tree/upper" "layers$tree/work"
      mount -t overlay overlay -o "lowerdir=$tree,upperdir=$PWD/layers$tree/upper,workdir=$PWD/layers$tree/work" "$tree"
    done
    echo ready; exec sleep 1200'
  await system ready
}
in_system() { nsenter --target "${command_pid[system]}" --mount --wd env PATH=/usr/sbin:/usr/bin "$@"; }
ours_first() { in_system sh -c 'export PATH=/usr/lib/cmkit/bin:$PATH; "$@"' sh "$@"; }

# package BUILD: makes the .deb, and sets $deb.
package() {
  run cpack 0 cpack -G DEB --config "$1/CPackConfig.cmake" -B "$scratch/packaged"
  deb=$(echo "$scratch"/packaged/cmkit_*.deb)
  run depends 0 dpkg-deb --field "$deb" Depends
}

# dpkg itself refuses a dependency that is not met, and a file that another package owns.
install_and_exchange() {
  run stock 0 dpkg-query --listfiles rdmacm-utils ibverbs-utils
  cksum /usr/bin/{mckey,udaddy} >stock.sums
  run dpkg 0 in_system dpkg --path-include='/usr/*' --install "$deb"
  expect_equal "$(in_system cksum /usr/bin/{mckey,udaddy})" "$(<stock.sums)"
  local tool
  for tool in fabcheck bringup rc_pingpong cmkit-mckey cmkit-udaddy; do
    run version 0 in_system $tool --version
    expect_out version "^${tool#cmkit-} \(cmkit\) $(dpkg-deb --field "$deb" Version)$"
  done
  expect_equal "$(in_system sh -c 'command -v mckey')" /usr/bin/mckey
  expect_equal "$(ours_first man --where udaddy)" /usr/share/man/man1/cmkit-udaddy.1.gz
  multicast_exchange ours_first mckey
}

test_installs_beside_the_stock_tools() {
  package "$CMKIT_BIN/.."
  local needed
  for needed in 'librdmacm1 \(>=' 'libibverbs1 \(>=' libfmt9 ibverbs-providers libasio-dev; do
    expect_out depends "$needed"
  done
  start_system
  install_and_exchange
  run compile 0 in_system sh -c \
    'g++ -std=c++20 /usr/share/doc/cmkit/examples/receive.cpp $(pkg-config --cflags --libs cmkit) -o receive'
  example_receives ./receive
  run find_package 0 in_system cmake -S /usr/share/doc/cmkit/examples -B examples
  run purge 0 in_system dpkg --purge cmkit
  in_system test ! -e /usr/lib/cmkit
}

# This builds the last commit, not the files of the checkout. Compiling each source alone shows a missing #include.
long_builds_from_a_git_url() {
  run clone 0 git clone "file://$checkout" source
  # Other builds cover the optimiser, and compiling each source apart is slow enough without it.
  run configure 0 cmake -S source -B source/build -DBUILD_TESTING=OFF -DCMKIT_UNITY=OFF -DCMAKE_BUILD_TYPE=None
  patience=2200 run build 0 cmake --build source/build --parallel "$(nproc)"
  run install 0 cmake --install source/build --prefix "$scratch/prefix"
  package source/build
  start_system
  install_and_exchange

  run configure 0 cmake source/build -DCMKIT_INSTALL_LIBRARY=OFF
  package source/build
  refute_out depends -dev
  rm -rf source
  install_and_exchange
  in_system test ! -e /usr/include/cm
  multicast_exchange prefix/lib/cmkit/bin/mckey
}
